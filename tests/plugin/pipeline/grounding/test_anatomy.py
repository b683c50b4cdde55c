"""A draft says only what can be true of a mouth."""

import pytest

from opgnode_reporting import caveats
from tests.support.evidence import box_of, dentition, report_of, seen, triples


@pytest.mark.parametrize(("crown", "expected"), [(0.9, "crown"), (0.6, "filling")])
def test_a_tooth_has_a_crown_or_a_filling_whichever_is_likelier(crown, expected):
    report = report_of(*dentition(), seen("crown", "36", crown), seen("filling", "36", 0.7))

    assert triples(report) == {("36", "restoration", expected)}


def test_a_weak_pontic_between_crowns_is_a_possible_bridge_and_no_carious_tooth():
    crowns = [seen("crown", "35"), seen("crown", "37")]

    report = report_of(*dentition(), *crowns, seen("pontic", "36", 0.3), seen("caries", "36"))

    (bridge,) = (finding for finding in report.findings if finding.parts)
    assert (bridge.span, bridge.possible, report.tooth("36").kind) == (("35", "36", "37"), True, "pontic")
    assert ("36", "caries", "present") not in triples(report)


@pytest.mark.parametrize("others", [[], [seen("crown", "35"), seen("root_canal_filling", "36")]])
def test_a_weak_pontic_is_a_tooth_if_nothing_carries_it_or_it_has_a_root(others):
    assert report_of(*dentition(), *others, seen("pontic", "36", 0.3)).tooth("36").kind == "tooth"


def test_a_crowned_tooth_that_may_be_an_implant_is_in_doubt():
    report = report_of(*dentition(), seen("crown", "36"), seen("implant", "36", 0.3))

    assert caveats.doubts(report) == ["36: possible implant."]


@pytest.mark.parametrize(
    ("buried", "age", "expected"),
    [
        (("17", "27"), None, "developing"),
        (("17", "27"), 14, "developing"),
        (("17", "27"), 30, "permanent"),
        (("17",), None, "permanent"),
    ],
)
def test_unerupted_upper_second_molars_show_a_child_without_any_primary_tooth(buried, age, expected):
    in_the_bone = [seen(tooth, (box_of(tooth)[0], 190, box_of(tooth)[2], 260)) for tooth in buried]

    report = report_of(*dentition(*buried, "18", "28"), *in_the_bone, age_years=age)

    assert report.dentition == expected
    assert (("18", "status", "missing") in triples(report)) == (expected == "permanent")
