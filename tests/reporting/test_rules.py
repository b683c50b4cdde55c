"""The dental rules, and the comparison of two radiographs, which rests on them."""

from dataclasses import replace

import pytest

from opgnode_models import ExpertName
from opgnode_reporting import rules
from opgnode_reporting.changes import compare
from opgnode_reporting.report import Review
from opgnode_reporting.vocabulary import CROWN, IMPACTED, IMPLANT, PONTIC, TERMS
from tests.support.evidence import NOW, dentition, report_of, seen, with_added

SOUND = report_of(*dentition())
CHILD = report_of(*dentition("18"), age_years=10)
UNGRADED = report_of(*dentition(), seen("caries", "36"))


def term(words):
    field, value = words.split()
    return TERMS[field, value]


def without(expert):
    return report_of(*dentition(), switched_off={expert})


@pytest.mark.parametrize(
    ("first", "second", "contradict"),
    [
        ("status implant", "restoration crown", False),
        ("status implant", "bone_loss severe", False),
        ("status implant", "proximity maxillary_sinus", False),
        ("status implant", "periapical present", False),
        ("status implant", "caries present", True),
        ("status implant", "endodontic post", True),
        ("status implant", "status pontic", True),
        ("status pontic", "restoration crown", True),
        ("status missing", "status root_remnant", True),
        ("caries present", "caries early", True),
        ("angulation vertical", "angulation horizontal", True),
        ("restoration crown", "restoration filling", False),
    ],
)
def test_what_contradicts_what(first, second, contradict):
    assert rules.contradict(term(first), term(second)) is contradict
    assert rules.contradict(term(second), term(first)) is contradict


@pytest.mark.parametrize(("kind", "status"), [("implant", IMPLANT), ("pontic", PONTIC)])
def test_grounding_and_signing_agree_on_what_implants_and_pontics_can_have(kind, status):
    for other in TERMS.values():
        assert rules.can_have(kind, other) != rules.contradict(status, other)


def test_a_term_can_exclude_one_value_of_another_field():
    assert rules.contradict(replace(CROWN, excludes=("status.impacted",)), IMPACTED)


@pytest.mark.parametrize(
    ("report", "location", "words", "assessed"),
    [
        (SOUND, "36", "caries present", True),
        (SOUND, "36", "bone_loss mild", False),
        (SOUND, "sinus_left", "finding opacification", False),
        (with_added(SOUND, "sinus_left finding mucosal_change"), "sinus_left", "finding opacification", True),
        (with_added(SOUND, "sinus_left finding mucosal_change"), "sinus_right", "finding opacification", False),
        (with_added(without(ExpertName.CARIES), "11 caries present"), "36", "caries present", False),
        (without(ExpertName.BONE_LOSS), "periodontium", "bone_loss severe", False),
        (without(ExpertName.HISTORY), "36", "restoration bridge", False),
        (CHILD, "38", "status impacted", False),
        (CHILD, "18", "status missing", False),
        (CHILD, "36", "status missing", True),
        (UNGRADED, "36", "caries advanced", False),
        (UNGRADED, "11", "caries advanced", True),
        (report_of(withheld=True), "36", "caries present", False),
    ],
)
def test_what_was_assessed(report, location, words, assessed):
    assert rules.was_assessed(report, location, term(words)) is assessed


CROWNED = with_added(SOUND, "35 restoration crown")
BRIDGED = with_added(SOUND, "35 restoration bridge")
GRADED = with_added(SOUND, "36 caries early")


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (SOUND, CROWNED, ["new crown"]),
        (CROWNED, SOUND, ["gone crown"]),
        (CROWNED, BRIDGED, ["new bridge"]),
        (BRIDGED, without(ExpertName.HISTORY), []),
        (UNGRADED, GRADED, []),
        (GRADED, UNGRADED, []),
        (GRADED, with_added(SOUND, "36 caries advanced"), ["new advanced", "gone early"]),
        (CHILD, report_of(*dentition("18", "36"), seen("impacted", "38")), ["new missing"]),
    ],
)
def test_a_finding_is_new_or_gone_only_if_the_other_reading_ruled_it_out(earlier, later, expected):
    signed = {"review": Review(user="a", name="A", organisation="B", amends=False)}
    comparison = compare(earlier.model_copy(update=signed), NOW.date(), later.model_copy(update=signed))
    changes = [*comparison.changes, *comparison.unclear]
    assert [f"{change.kind} {change.value}" for change in changes] == expected
