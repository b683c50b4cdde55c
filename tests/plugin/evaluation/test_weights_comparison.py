import pytest

from opgnode.tools.evaluation.truth import Case
from opgnode.tools.evaluation.weights_comparison import judge, paired_rows
from tests.support.evidence import dentition, report_of, seen

TRUTH = {("36", "caries", "present"), ("16", "restoration", "filling"), ("17", "restoration", "filling")}
CASE = Case("a", TRUTH, {triple[1:] for triple in TRUTH})
RIGHT = report_of(*dentition(), seen("caries", "36"), seen("filling", "16"), seen("filling", "17"))
NO_FILLINGS = report_of(*dentition(), seen("caries", "36"))
NO_CARIES = report_of(*dentition(), seen("filling", "16"), seen("filling", "17"))


@pytest.mark.parametrize(
    ("current", "new", "verdict", "reason"),
    [
        ([NO_FILLINGS] * 8 + [RIGHT] * 12, [RIGHT] * 20, "switch", "better at all findings"),
        ([RIGHT] * 20, [NO_FILLINGS] * 8 + [RIGHT] * 12, "keep", "worse at all findings, restoration filling"),
        ([NO_FILLINGS] * 20, [NO_CARIES] * 20, "keep", "worse at caries present"),
        ([NO_FILLINGS] + [RIGHT] * 19, [RIGHT] * 20, "undecided", "chance"),
        ([RIGHT] * 20, [RIGHT] * 20, "undecided", "chance"),
        ([NO_FILLINGS] * 19, [RIGHT] * 19, "undecided", "needs 20"),
    ],
)
def test_the_verdict(current, new, verdict, reason):
    said, why = judge(paired_rows([CASE] * len(new), current, new), len(new))
    assert said == verdict
    assert reason in why


def test_pairing_finds_a_difference_that_the_separate_intervals_hide():
    current = [NO_CARIES] * 24 + [RIGHT] * 16
    new = [NO_CARIES] * 18 + [RIGHT] * 22
    _, caries, _ = paired_rows([CASE] * 40, current, new)
    assert caries["new"].low < caries["current"].high
    assert caries["difference"].low > 0
