"""What edits make of a reading, one step off the straight path."""

import pytest
from pydantic import ValidationError

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.edits import Edits
from opgnode.review.labels import training_labels
from tests.support.console import decision
from tests.support.edits import apply
from tests.support.evidence import dentition, report_of, seen, triples

LEANING = ((885, 345), (915, 335), (925, 450), (895, 460))
IMPACTED = report_of(
    *dentition("38"), seen("38", LEANING), seen("impacted", LEANING), seen("mandibular_canal", (700, 440, 1000, 490))
)


def edited(report, *decisions, **more):
    return apply(report, Edits(revision=report.revision, decisions=decisions, **more))


def fields_at(report, location):
    return {finding.field for finding in report.findings_at(location)}


def test_qualifiers_go_with_their_impaction():
    assert fields_at(IMPACTED, "38") == {"status", "angulation", "proximity"}

    assert triples(edited(IMPACTED, decision("reject", "38 status impacted"))) == set()
    assert triples(edited(IMPACTED, decision("accept", "38 status impacted", move_to="37"))) == {
        ("37", "status", "impacted")
    }
    assert fields_at(edited(IMPACTED, renumbered={"38": "28", "28": "38"}), "28") == {"status", "angulation"}


def test_a_move_to_the_same_tooth_changes_nothing():
    stayed = edited(IMPACTED, decision("accept", "38 proximity mandibular_canal", move_to="38"))

    assert stayed.findings_at("38")[-1].distance == IMPACTED.findings_at("38")[-1].distance is not None


def test_a_number_that_a_tooth_has_left_is_a_gap_unless_the_reader_rejects_that():
    report = report_of(*dentition("26"))
    filled = decision("reject", "26 status missing")

    assert triples(edited(report, filled, renumbered={"27": "26"})) == {("27", "status", "missing")}
    assert triples(edited(report, filled, decision("reject", "27 status missing"), renumbered={"27": "26"})) == set()


def test_an_amendment_brings_back_a_tooth_that_was_called_missing():
    without = edited(report_of(*dentition()), decision("add", "44 status missing"))
    assert without.tooth("44") is None

    assert edited(without, decision("reject", "44 status missing")).tooth("44")


def test_a_real_tooth_takes_the_number_of_a_removed_one_without_its_findings():
    report = report_of(*dentition(), seen("filling", "44"), seen("crown", "45"))
    false, real = report.tooth("44"), report.tooth("45")
    steps = [{"action": "remove_tooth", "id": false.id}, {"action": "renumber", "numbers": {real.id: "44"}}]

    after = edited(report, steps=steps)

    assert (after.tooth("44").id, after.tooth("44").outline) == (real.id, real.outline)
    assert triples(after) == {("44", "restoration", "crown"), ("45", "status", "missing")}
    with pytest.raises(OperatorError) as refusal:
        edited(report, steps=[*steps, {"action": "restore_tooth", "id": false.id}])
    assert refusal.value.reason == refusals.NUMBER_TAKEN(tooth="44")


@pytest.mark.parametrize("added", ["36 status root_remnant", "mandible finding lucent_lesion", "55 caries present"])
def test_no_outline_is_invented_where_no_tooth_is_outlined(added):
    after = edited(report_of(*dentition("36")), decision("add", added))

    assert [finding.outlines for finding in after.findings if finding.by_reviewer] == [()]


def test_one_of_two_cysts_is_rejected_by_its_id_and_both_by_their_triple():
    boxes = (300, 480, 340, 520), (800, 480, 840, 520)
    report = report_of(*dentition(), *(seen("jaw_lucency", box) for box in boxes))
    first, second = report.findings

    assert edited(report, steps=[{"action": "reject", "id": first.id}]).findings == (second,)
    assert edited(report, decision("reject", "mandible finding lucent_lesion")).findings == ()


def test_a_bridge_keeps_its_id_follows_its_teeth_and_is_rejected_with_its_parts():
    report = report_of(*dentition("38"), seen("bridge", (725, 335, 835, 380)), seen("pontic", "35"))
    (bridge,) = (finding for finding in report.findings if finding.span)

    shifted = edited(report, renumbered={"34": "35", "35": "36", "36": "37", "37": "38"})

    assert [(one.id, one.span) for one in shifted.findings if one.span] == [(bridge.id, ("35", "36", "37"))]
    assert triples(edited(report, decision("reject", " ".join(bridge.triple)))) == {("38", "status", "missing")}


def test_a_step_rejects_a_bridge_by_its_id():
    report = report_of(*dentition(), seen("bridge", (725, 335, 835, 380)), seen("pontic", "35"))
    (bridge,) = (finding for finding in report.findings if finding.span)

    assert edited(report, steps=[{"action": "reject", "id": bridge.id}]).findings == ()


def test_a_childs_tooth_that_is_called_missing_is_removed_and_reported():
    report = report_of(*dentition()).model_copy(update={"dentition": "developing"})
    step = {"action": "add", "id": "gap", "location": "35", "field": "status", "value": "missing"}

    after = edited(report, steps=[step])

    assert (after.tooth("35"), triples(after)) == (None, {("35", "status", "missing")})


def test_steps_make_no_more_measurements_than_an_amendment_can_start_from():
    rulers = [{"kind": "length", "points": [[0, 0], [n, 50]]} for n in range(51)]
    steps = [{"action": "measure", "measurement": ruler} for ruler in rulers]

    assert len(edited(IMPACTED, steps=steps[:50]).measurements) == 50
    with pytest.raises(OperatorError, match="up to 50 measurements"):
        edited(IMPACTED, steps=steps)


def test_a_word_processors_line_break_is_one_and_a_control_character_is_named():
    assert Edits(revision=1, comment="a\vb\r\nc").comment == "a\nb\nc"
    with pytest.raises(ValidationError, match="control character"):
        Edits(revision=1, comment="a\x07")


def test_an_export_holds_what_was_drawn_in_a_gap_and_denies_nothing_generalised():
    drawn = decision("add", "36 status root_remnant", box=[800, 400, 830, 450])
    decisions = [decision("reject", "36 status missing"), drawn, decision("add", "periodontium bone_loss severe")]

    labels = training_labels(edited(report_of(*dentition("36")), *decisions))

    assert [item["states"] for item in labels["objects"] if item["label"] == "36"] == [["root_remnant"]]
    assert "root_remnant" in labels["known"]
    assert {"bone_loss", "bone_loss_severe"}.isdisjoint(labels["known"])


def test_a_tooth_without_a_number_keeps_the_numbers_from_being_known():
    assert "11" not in training_labels(report_of(*dentition(), seen("tooth", (100, 200, 140, 325))))["known"]
