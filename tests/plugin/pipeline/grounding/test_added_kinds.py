"""A kind that is added at run time is bound, graded and assessed by its entry alone."""

from dataclasses import replace

import pytest

from opgnode.pipeline.questions.answer import look_up
from opgnode.pipeline.questions.question import Question
from opgnode.pipeline.vlm import guard, parser
from opgnode_models import ExpertName
from opgnode_reporting import causes, rules
from opgnode_reporting.kinds import JAWS, PRESENT, Binding, Kind, Priority
from opgnode_reporting.report import ModelRecord
from opgnode_reporting.sections import plain_text
from opgnode_reporting.vocabulary import KINDS, TERMS, add_kind
from opgnode_reporting.wording import Wording
from tests.support.evidence import EXPERT_OF, box_of, dentition, report_of, seen, triples
from tests.support.kinds import EROSION, EROSION_WORDS, added

RIGHT_JOINT = (60, 60, 140, 140)
LEFT_JOINT = (1060, 60, 1140, 140)
GRADES = ("erosion_mild", "erosion_severe")
GREY = (128, 128, 128)


@pytest.fixture
def erosion():
    with added(EROSION, EROSION_WORDS):
        yield


def read(*detections, labels=GRADES, **facts):
    return report_of(*dentition(), *detections, labels=frozenset([*EXPERT_OF, *labels]), **facts)


def answer(question, report):
    return look_up(Question.parse(question), report).text


def test_each_joint_gets_its_own_worst_grade(erosion):
    report = read(
        seen("erosion_mild", RIGHT_JOINT), seen("erosion_mild", LEFT_JOINT), seen("erosion_severe", LEFT_JOINT)
    )

    assert [(one.location, one.kind, one.grade) for one in report.findings] == [
        ("tmj_left", "condylar_erosion", "severe"),
        ("tmj_right", "condylar_erosion", "mild"),
    ]
    assert "Examine the joints (left temporomandibular joint, right temporomandibular joint)." in plain_text(report)
    assert "chwere Kondyluserosion" in plain_text(report.worded(Wording("de")))


def test_language_models_may_report_it_and_are_held_to_it(erosion):
    report = read(seen("erosion_severe", LEFT_JOINT))

    assert "tmj_left; condylar_erosion; present, mild, severe" in parser.vocabulary_in_words()
    assert guard.vet("Severe condylar erosion of the left joint.", report).dropped == 0
    assert guard.vet("Severe condylar erosion of the right joint.", report).dropped == 1


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "Condylar erosion: none detected."),
        ({"labels": ()}, "Condylar erosion: not assessed (there is no detector)."),
        ({"labels": GRADES[1:]}, "Condylar erosion: not assessed (there is no detector)."),
        ({"switched_off": {ExpertName.JAW}}, "Condylar erosion: not assessed (there is no detector)."),
        (
            {"models": [ModelRecord(name="remote", classes=GRADES, hosted=True)]},
            "Condylar erosion: not assessed (the hosted model got the image with its margins blanked).",
        ),
    ],
)
def test_silence_denies_it_only_if_a_model_looked_at_the_whole_joint_for_every_grade(erosion, facts, expected):
    assert answer("Is there a worn condyle?", read(**facts)) == expected


def test_a_report_from_before_the_kind_was_added_does_not_deny_it():
    report = read(labels=())
    with added(EROSION):
        assert answer("Is there condylar erosion?", report) == "Condylar erosion: not assessed."


def test_a_kind_with_a_span_is_one_finding_on_all_its_teeth():
    wire = Kind("splint", PRESENT, "Splint", Priority.TREATMENT, GREY, binding=Binding.SPAN, labels=("wire",))
    left, top, _, _ = box_of("42")
    with added(wire):
        report = read(seen("wire", (left, top + 10, left + 160, top + 20)), labels=["wire"])

        assert [finding.span for finding in report.findings] == [("42", "41", "31", "32")]
        assert answer("Is there a splint on 31?", report) == "Yes. Splint (1): 32 to 42."
        assert not rules.rules_out(report, [TERMS["splint", PRESENT]], ["32"])
        assert rules.rules_out(report, [TERMS["splint", PRESENT]], ["33"])


def test_a_kind_of_the_apex_is_rejected_at_the_crown():
    kind = Kind("hypercementosis", PRESENT, "Hypercementosis", Priority.NOTE, GREY, binding=Binding.APEX)
    with added(replace(kind, lesion_labels=("bulb",))):
        report = read(seen("bulb", (805, 440, 835, 470)), seen("bulb", (765, 340, 795, 360)), labels=["bulb"])

        assert triples(report) == {("36", "hypercementosis", PRESENT)}
        assert report.audit[-1].why == causes.OFF_APEX()


def test_a_class_that_is_no_kind_is_named_in_a_warning_and_its_detections_are_listed():
    report = read(seen("erosion_severe", LEFT_JOINT))

    assert report.warning_reasons == (causes.UNKNOWN_CLASSES(classes=GRADES),)
    assert [item.label for item in report.unbound] == ["erosion_severe"]
    assert "erosion_severe (patient's left" in plain_text(report)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"field": "caries"}, "is taken"),
        ({"field": "finding"}, "is taken"),
        ({"field": "Condyle erosion"}, "lower case"),
        ({"value": "erosion"}, "with grades"),
        ({"value": "", "grades": ()}, "a value or grades"),
        ({"labels": ("crown",)}, "another meaning"),
        ({"labels": ("erosion_mild",)}, "another meaning"),
        ({"places": JAWS}, "do not fit its binding"),
        ({"binding": Binding.TOOTH}, "do not fit its binding"),
        ({"is_a": "wear"}, "broader value"),
    ],
)
def test_a_kind_that_does_not_fit_is_refused_and_leaves_nothing_behind(change, fault):
    before = (dict(KINDS), dict(TERMS))
    with pytest.raises(ValueError, match=fault):
        add_kind(replace(EROSION, **change))
    assert before == (KINDS, TERMS)
