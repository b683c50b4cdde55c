"""Reports against the truth: tooth numbers, each kind of finding, and the OPG-Bench score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgnode.tools.evaluation.output import TableRow
from opgnode.tools.evaluation.provenance import weights_behind
from opgnode.tools.evaluation.truth import Case, label_sources
from opgnode_models.evaluation.intervals import Estimate, Sums, bootstrap_weights, ratio
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting import Report
from opgnode_reporting.kinds import Triple
from opgnode_reporting.score import STEP_WEIGHTS, Counts, Kind, count_steps, only_assessed, score
from opgnode_reporting.view import Box
from opgnode_reporting.vocabulary import TERMS

TOOTH_NUMBERS = "tooth number"
ALL_FINDINGS = "exact match"
CLASSES = (TOOTH_NUMBERS, *map(" ".join, TERMS))
"""The names under which tooth numbers and each kind of finding are counted."""

Reading = Report | frozenset[Triple] | None
"""What was found in one case: a report, the triples of a written one, or nothing."""

_SAME_TOOTH_IOU = 0.5


@dataclass(frozen=True)
class Comparison:
    """The figures of `eval findings`. The fields are keys of its results.json."""

    cases: int
    assessed: list[str]
    """The kinds of finding that any case counts."""
    unread: list[str]
    """The files without a report, or whose reading was withheld."""
    classes: list[TableRow]
    steps: list[TableRow]
    false_per_case: Estimate | None
    score: Estimate | None
    errors: list[dict[str, Any]]
    """The false and the missed triples of each case that has any."""
    weights: list[str]
    labelled_by: list[str]


def compare(cases: Sequence[Case], reports: Sequence[Reading]) -> Comparison:
    """Score each case's report, with 95% intervals over the cases. A case without a report has missed everything."""
    errors = []
    for case, (reported, labelled) in zip(cases, _counted_triples(cases, reports), strict=True):
        if reported != labelled:
            false = sorted(reported - labelled)
            missed = sorted(labelled - reported)
            errors.append({"file": case.file, "false": false, "missed": missed})
    sums = resampled_sums(cases, reports)
    false_findings = sums[ALL_FINDINGS].reported - sums[ALL_FINDINGS].true_positives
    cases_that_assess = bootstrap_weights(len(cases)) @ [bool(case.assessed) for case in cases]
    return Comparison(
        cases=len(cases),
        assessed=[" ".join(kind) for kind in TERMS if any(kind in case.assessed for case in cases)],
        unread=[case.file for case, report in zip(cases, reports, strict=True) if _is_unread(report)],
        classes=_rows(CLASSES, sums),
        steps=_rows(STEP_WEIGHTS, sums),
        false_per_case=Estimate.of(ratio(false_findings, cases_that_assess)),
        score=_opg_bench_score(sums),
        errors=errors,
        weights=weights_behind([report for report in reports if isinstance(report, Report)]),
        labelled_by=label_sources(cases),
    )


def resampled_sums(cases: Sequence[Case], reports: Sequence[Reading]) -> dict[str, Sums]:
    """Return the counts of each class and each step. Two readings of the same cases get the same resamples."""
    per_case = [
        count_steps(*triples) | _count_kinds(*triples) | {TOOTH_NUMBERS: _count_teeth(case, report)}
        for case, report, triples in zip(cases, reports, _counted_triples(cases, reports), strict=True)
    ]
    weights = bootstrap_weights(len(cases))
    return {name: Sums(*(weights @ [counts[name] for counts in per_case]).T) for name in (*CLASSES, *STEP_WEIGHTS)}


def _counted_triples(cases: Sequence[Case], reports: Sequence[Reading]) -> list[tuple[set[Triple], set[Triple]]]:
    """Return, for each case, what was reported and what was labelled, as far as its readers looked for it."""
    with_periodontium = any(location == "periodontium" for case in cases for location, _, _ in case.findings)
    pairs = []
    for case, report in zip(cases, reports, strict=True):
        reported = only_assessed(_triples_of(report, with_periodontium), case.assessed)
        pairs.append((reported, only_assessed(case.findings, case.assessed)))
    return pairs


def _triples_of(report: Reading, with_periodontium: bool) -> list[Triple]:
    """Return a report's triples. Labels of bone loss on teeth say nothing of the periodontium's."""
    if report is None:
        return []
    triples = [finding.triple for finding in report.findings] if isinstance(report, Report) else report
    return [triple for triple in triples if with_periodontium or triple[0] != "periodontium"]


def _is_unread(report: Reading) -> bool:
    return report.withheld if isinstance(report, Report) else report is None


def _count_kinds(reported: set[Triple], labelled: set[Triple]) -> dict[str, Counts]:
    def of_kind(triples: set[Triple], kind: Kind) -> set[Triple]:
        return {triple for triple in triples if triple[1:] == kind}

    return {" ".join(kind): Counts.of(of_kind(reported, kind), of_kind(labelled, kind)) for kind in TERMS}


def _count_teeth(case: Case, report: Reading) -> Counts:
    """Count the teeth with the right number in the right place. Implants and pontics are not teeth."""
    if case.teeth is None:
        return Counts(0, 0, 0)
    reported_teeth = report.teeth if isinstance(report, Report) else ()
    boxes = {tooth.fdi: tooth.box for tooth in reported_teeth if tooth.kind == "tooth"}
    right = {tooth.fdi for tooth in case.teeth if tooth.fdi in boxes and _is_same_tooth(tooth.box, boxes[tooth.fdi])}
    return Counts(len(right), len(boxes), len(case.teeth))


def _is_same_tooth(labelled_px: Box, reported_px: Box) -> bool:
    return bool(box_iou(labelled_px, reported_px).item() >= _SAME_TOOTH_IOU)


def _rows(names: Iterable[str], sums: Mapping[str, Sums]) -> list[TableRow]:
    """Return one row for each of these names under which anything was reported or labelled."""
    rows: list[TableRow] = []
    for name in names:
        if np.any(sums[name]):
            rows.append({"name": name, "labelled": round(sums[name].labelled[0]), **sums[name].estimates()})
    return rows


def _opg_bench_score(sums: Mapping[str, Sums]) -> Estimate | None:
    """Return the score, or None without any triple on either side. A step with nothing to compare adds 0."""
    total = score(*(np.nan_to_num(sums[step].f1) for step in STEP_WEIGHTS))
    return Estimate.of(np.where(np.isnan(sums[ALL_FINDINGS].f1), np.nan, total))
