"""`eval compare`: hold new weights against the current ones, on cases that neither has met, and say which to use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from opgnode.tools.evaluation.comparison import ALL_FINDINGS, CLASSES, TOOTH_NUMBERS, resampled_sums
from opgnode.tools.evaluation.output import TableRow
from opgnode.tools.evaluation.truth import Case
from opgnode_models.evaluation.intervals import Estimate
from opgnode_reporting import Report

Verdict = Literal["switch", "keep", "undecided"]

_LEAST_CASES = 20
_LEAST_INSTANCES = 10
"""Among many rare classes one always seems worse by chance, so a rarer class has no say of its own."""
_ALL = "all findings"


def paired_rows(
    cases: Sequence[Case], current: Sequence[Report | None], new: Sequence[Report | None]
) -> list[TableRow]:
    """Return both F1 and their difference, for all findings together and for each class that occurs."""
    sums = [resampled_sums(cases, reports) for reports in (current, new)]
    rows: list[TableRow] = []
    for name in (ALL_FINDINGS, *CLASSES):
        before, after = (one[name] for one in sums)
        if not (before.labelled[0] or before.reported[0] or after.reported[0]):
            continue
        row = {
            "name": _ALL if name == ALL_FINDINGS else name,
            "labelled": round(before.labelled[0]),
            "current": before.estimates()["f1"],
            "new": after.estimates()["f1"],
            "difference": Estimate.of(after.f1 - before.f1),
        }
        rows.append(row)
    return rows


def judge(rows: Sequence[TableRow], case_count: int) -> tuple[Verdict, str]:
    """Switch where findings or tooth numbers are surely better, and no class is surely worse."""
    if case_count < _LEAST_CASES:
        return "undecided", f"a verdict needs {_LEAST_CASES} held-out cases"
    counted = [row for row in rows if row["labelled"] >= _LEAST_INSTANCES and row["difference"]]
    ends = {row["name"]: row["difference"].ends for row in counted}
    worse = [name for name, (_, high) in ends.items() if high < 0]
    better = [name for name, (low, _) in ends.items() if low > 0 and name in (_ALL, TOOTH_NUMBERS)]
    if worse:
        return "keep", f"the new weights are worse at {', '.join(worse)}"
    if better:
        return "switch", f"the new weights are better at {', '.join(better)}, and at nothing surely worse"
    return "undecided", "the differences may be chance"


def held_out(cases: Sequence[Case], files: Sequence[Path], seen: set[Path]) -> dict[Path, Case]:
    """Return the cases of patients who were not trained on. Another radiograph shows the same teeth."""
    by_file = dict(zip(files, cases, strict=True))
    seen_patients = {by_file[file].patient for file in seen} - {""}
    return {file: case for file, case in by_file.items() if file not in seen and case.patient not in seen_patients}
