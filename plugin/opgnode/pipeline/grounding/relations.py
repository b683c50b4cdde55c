"""Findings that follow from other findings and from geometry."""

import math
from statistics import mean

from shapely import shortest_line

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport
from opgnode_reporting import rules
from opgnode_reporting.kinds import PERIODONTIUM
from opgnode_reporting.report import Distance, Quantity
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.view import bounds, corners
from opgnode_reporting.vocabulary import IMPACTED, IMPLANT, TERMS, Term, terms_of

_LEAST_OVERLAP = {"mandibular_canal": 0.005, "maxillary_sinus": 0.06}
"""The share of a tooth's outline that must lie over the structure. Nearly every impacted tooth merely touches one."""
_CLOSE_MM = 2
"""Only for weights whose outlines are exact enough to give millimetres."""
_GENERALISED_SHARE = 0.3
_GENERALISED_MIN_TEETH = 2


def add_proximity(draft: DraftReport) -> None:
    """Report the impacted teeth and implants whose outlines overlap the sinus or the canal."""
    for status in (IMPACTED, IMPLANT):
        for tooth in draft.teeth_with(status):
            if tooth not in draft.cut_off:
                _add_proximity_of(draft, tooth, status)


def _add_proximity_of(draft: DraftReport, tooth: Tooth, status: Term) -> None:
    name = rules.structure_near(tooth)
    structures = [candidate for candidate in draft.structures if candidate.detection.label == name]
    if not structures:
        return
    seen = draft.teeth[tooth]
    nearest = min(structures, key=lambda structure: structure.shape.distance(seen.shape))
    distance = _distance(seen, nearest, draft.evidence)
    overlaps = seen.shape.intersection(nearest.shape).area >= _LEAST_OVERLAP[name] * seen.shape.area
    if not overlaps and (distance.mm is None or distance.mm > _CLOSE_MM):
        return
    cause = draft.findings[tooth, status]
    confidence = min(cause.confidence, nearest.detection.confidence)
    finding = DraftFinding(confidence, [*cause.evidence, seen, nearest], cause.outline, distance=distance)
    if distance.mm is not None:
        finding.measurements = (Quantity(name="distance", value=distance.mm, unit="mm"),)
    draft.findings[tooth, TERMS["proximity", name]] = finding


def _distance(tooth: Candidate, structure: Candidate, evidence: Evidence) -> Distance:
    """Measure the least distance. It has millimetres only if the header has a spacing and the weights allow them."""
    line = shortest_line(tooth.shape, structure.shape)
    start, end = evidence.to_source(line.coords)
    spacing = evidence.source.spacing
    mm = None
    if spacing and evidence.millimetres:
        mm = round(math.dist(spacing.to_mm(start), spacing.to_mm(end)), 1)
    return Distance(start=start, end=end, px=round(line.length, 1), mm=mm)


def add_periodontium(draft: DraftReport) -> None:
    """Report generalised bone loss, at the worst grade that three teeth in ten reach."""
    rooted_teeth = sum(draft.kind(tooth) != "pontic" for tooth in draft.teeth)
    enough = max(_GENERALISED_SHARE * rooted_teeth, _GENERALISED_MIN_TEETH)
    for bone_loss in reversed(terms_of("bone_loss")):
        affected = [
            finding
            for (_, term), finding in draft.findings.items()
            if term.field == bone_loss.field and term.grade >= bone_loss.grade
        ]
        if len(affected) >= enough:
            confidence = mean(finding.confidence for finding in affected)
            evidence = [candidate for finding in affected for candidate in finding.evidence]
            box = bounds(point for finding in affected for point in finding.outline)
            draft.findings[PERIODONTIUM, bone_loss] = DraftFinding(confidence, evidence, corners(box))
            return
