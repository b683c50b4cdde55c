"""The figures of `eval ablation`: each row of OPGAgent's table 3 against the truth."""

from collections import Counter
from collections.abc import Mapping, Sequence

from opgnode.errors import in_english
from opgnode.tools.evaluation.comparison import ALL_FINDINGS, compare, resampled_sums
from opgnode.tools.evaluation.opgagent import PAPERS_ROWS, RowReading
from opgnode.tools.evaluation.output import TableRow
from opgnode.tools.evaluation.truth import Case
from opgnode_models.evaluation.intervals import Estimate


def table_rows(cases: Sequence[Case], readings: Mapping[str, Sequence[RowReading]]) -> list[TableRow]:
    """Score each row's readings of the same cases. The keys are those of a row of results.json."""
    triples = {name: [reading.triples for reading in own] for name, own in readings.items()}
    sums = {name: resampled_sums(cases, triples[name])[ALL_FINDINGS] for name in readings}
    rows: list[TableRow] = []
    above = None
    for name, own in readings.items():
        results = compare(cases, triples[name])
        looks = [look for reading in own for look in reading.looks]
        row = {
            "name": name,
            "labelled": round(sums[name].labelled[0]),
            **sums[name].estimates(),
            "false_per_case": results.false_per_case,
            "score": results.score,
            "gain": Estimate.of(sums[name].f1 - sums[above].f1) if above and name in PAPERS_ROWS else None,
            "replies": len(looks),
            "unusable": dict(Counter(f"{look.source}: {in_english(look.why)}" for look in looks if look.failed)),
            "classes": results.classes,
            "errors": results.errors,
        }
        rows.append(row)
        above = name
    return rows
