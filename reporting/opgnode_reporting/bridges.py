"""Join retainers and pontics into bridges. Each bridge is one finding, with a span."""

from collections.abc import Mapping

import shapely

from opgnode_reporting.ids import finding_id
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.tooth import LOWER, UPPER, Tooth
from opgnode_reporting.view import Box, bounds, corners
from opgnode_reporting.vocabulary import BRIDGE, PONTIC, RETAINER


def with_bridges(report: Report, *, added_in: int | None = None) -> Report:
    """Return the report with the bridges that its retainers and pontics make now.

    A bridge that shares a part with an earlier one keeps that one's ID. `added_in` is the revision of a reader's edits.
    """
    earlier = [finding for finding in report.findings if finding.parts]
    findings = [finding for finding in report.findings if not finding.parts]
    taken = {finding.id for finding in report.findings}
    for arch in (UPPER, LOWER):
        for parts in _runs_of_parts(report, arch):
            if len(parts) < 2 or all(part.term is PONTIC for part in parts):
                continue
            same = next((bridge for bridge in earlier if any(part.id in bridge.parts for part in parts)), None)
            new_id = finding_id((parts[0].location, BRIDGE.field, BRIDGE.value), added_in=added_in, taken=taken)
            findings.append(_bridge(same.id if same else new_id, parts, arch))
            earlier = [bridge for bridge in earlier if bridge is not same]
    return report.model_copy(update={"findings": tuple(sorted(findings, key=lambda finding: finding.triple))})


def _runs_of_parts(report: Report, arch: tuple[Tooth, ...]) -> list[list[Finding]]:
    """Return an arch's retainers and pontics in order, grouped by whether they are joined."""
    parts = {finding.location: finding for finding in report.findings if finding.term in (RETAINER, PONTIC)}
    runs: list[list[Finding]] = []
    for part in (parts[tooth] for tooth in arch if tooth in parts):
        if runs and _are_joined(runs[-1][-1], part, report):
            runs[-1].append(part)
        else:
            runs.append([part])
    return runs


def _are_joined(first: Finding, second: Finding, report: Report) -> bool:
    """Return whether two parts are neighbours, or the two ends of one detected bridge."""
    if first.evidence == second.evidence and not first.by_reviewer:
        return True
    boxes = {tooth.fdi: tooth.box for tooth in report.teeth if PONTIC in (first.term, second.term)}
    return are_adjacent(Tooth(first.location), Tooth(second.location), boxes)


def are_adjacent(first: Tooth, second: Tooth, boxes: Mapping[Tooth, Box]) -> bool:
    """Return whether two teeth are neighbours, by number or by their boxes: one pontic often replaces two teeth."""
    arch = UPPER if first.maxillary else LOWER
    if first not in arch or second not in arch:
        return False
    start, end = sorted((first.column, second.column))
    if end - start == 1:
        return True
    outlined = [tooth for tooth in arch[start : end + 1] if tooth in boxes]
    return outlined == [arch[start], arch[end]] and shapely.box(*boxes[first]).intersects(shapely.box(*boxes[second]))


def _bridge(bridge_id: str, parts: list[Finding], arch: tuple[Tooth, ...]) -> Finding:
    points = [point for part in parts for point in part.outline]
    return Finding(
        id=bridge_id,
        location=parts[0].location,
        field=BRIDGE.field,
        value=BRIDGE.value,
        confidence=min(part.confidence for part in parts),
        evidence=tuple(dict.fromkeys(item for part in parts for item in part.evidence)),
        outline=corners(bounds(points)) if points else (),
        span=arch[Tooth(parts[0].location).column : Tooth(parts[-1].location).column + 1],
        parts=tuple(part.id for part in parts),
        possible=any(part.possible for part in parts),
    )
