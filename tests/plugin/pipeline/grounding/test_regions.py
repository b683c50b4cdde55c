"""Findings of the jaws and the sinuses: where they go, and what stays unassessed around them."""

import pytest

from opgnode.review.edits import Edits
from opgnode.review.labels import training_labels
from opgnode_models import ExpertName
from opgnode_models.detection import REGIONAL_LABELS
from opgnode_reporting import drafting, rules
from opgnode_reporting.kinds import JAWS
from opgnode_reporting.sections import unassessed_sections
from opgnode_reporting.view import View
from opgnode_reporting.vocabulary import TERM_OF_LABEL
from tests.support.console import decision
from tests.support.edits import apply
from tests.support.evidence import EXPERT_OF, dentition, report_of, seen, triples

UPPER_CROWNS = (400, 290, 800, 315)
LOWER_CROWNS = (400, 345, 800, 370)
ANATOMY = (
    seen("maxillary_sinus", (300, 80, 480, 190)),
    seen("maxillary_sinus", (720, 80, 900, 190)),
    seen("mandibular_canal", ((120, 240), (135, 240), (250, 480), (450, 500), (450, 515), (240, 495))),
)
APPLIANCE = TERM_OF_LABEL["appliance"]
LUCENCY = TERM_OF_LABEL["jaw_lucency"]


def read(*detections, labels=REGIONAL_LABELS, **facts):
    return report_of(*dentition(), *ANATOMY, *detections, labels=frozenset([*EXPERT_OF, *labels]), **facts)


def edited(report, *decisions):
    return apply(report, Edits(revision=1, decisions=decisions))


def test_every_regional_label_has_a_term():
    assert {label for label, term in TERM_OF_LABEL.items() if term.is_regional} == set(REGIONAL_LABELS)


@pytest.mark.parametrize(
    ("label", "box", "locations"),
    [
        ("appliance", UPPER_CROWNS, {"maxilla"}),
        ("appliance", LOWER_CROWNS, {"mandible"}),
        ("appliance", (400, 290, 800, 370), {"maxilla", "mandible"}),
        ("appliance", (400, 290, 800, 339), {"maxilla"}),
        ("jaw_lucency", (560, 480, 640, 540), {"mandible"}),
        ("jaw_opacity", (560, 140, 640, 190), {"maxilla"}),
        ("hardware", (110, 190, 170, 250), {"mandible"}),  # in the ramus, above the upper teeth's crowns
        ("sinus_opacity", (320, 120, 400, 185), {"sinus_right"}),
        ("sinus_opacity", (780, 120, 860, 185), {"sinus_left"}),
    ],
)
def test_a_finding_goes_to_its_jaw_or_sinus(label, box, locations):
    report = read(seen(label, box))

    assert triples(report) == {(location, "finding", TERM_OF_LABEL[label].value) for location in locations}
    assert len(report.structures) == len(ANATOMY)
    assert not report.unbound


def test_a_mirrored_source_keeps_the_side_and_gets_the_outline_in_its_own_pixels():
    view = View(rows=600, columns=1200, mirrored=True)
    (finding,) = read(seen("sinus_opacity", (320, 120, 400, 185)), view=view).findings

    assert finding.location == "sinus_right"
    assert {x for x, _ in finding.outline} == {800, 880}


def test_pieces_in_one_jaw_are_one_finding_and_weak_ones_are_none():
    pieces = [seen("appliance", (400, 290, 500, 315)), seen("appliance", (600, 290, 800, 315))]
    (finding,) = read(*pieces, seen("appliance", LOWER_CROWNS, confidence=0.3)).findings

    assert (finding.location, len(finding.lesions), len(finding.evidence)) == ("maxilla", 2, 2)


def test_an_appliance_does_not_make_its_jaw_look_free_of_lesions():
    report = read(seen("appliance", UPPER_CROWNS), labels=["appliance"])
    accepted = edited(report, decision("accept", "maxilla finding orthodontic_appliance"))

    for revision in (report, accepted):
        assert rules.rules_out(revision, [APPLIANCE], ["mandible"])
        assert not rules.rules_out(revision, [LUCENCY], ["maxilla"])
        assert drafting.jaws(revision) == [
            "Maxilla: orthodontic appliance. Otherwise not assessed.",
            "Mandible: not assessed.",
        ]
        unassessed = unassessed_sections(revision)
        assert unassessed == ["quality", "sinuses", "joints", "jaws"]


@pytest.mark.parametrize("device", ["orthodontic_appliance", "surgical_hardware"])
def test_a_reader_who_notes_a_device_has_not_ruled_out_lesions(device):
    added = [decision("add", f"{jaw} finding {device}", box=LOWER_CROWNS) for jaw in JAWS]
    report = edited(read(labels=["appliance"]), *added)

    assert not rules.rules_out(report, [LUCENCY], ["mandible"])
    assert "jaw_lucency" not in training_labels(report)["known"]
    assert all(line.endswith("Otherwise not assessed.") for line in drafting.jaws(report))


@pytest.mark.parametrize(
    "facts",
    [
        {"labels": ()},
        {"switched_off": {ExpertName.NUMBERING}},
        {"switched_off": {ExpertName.JAW}},
        {"cut_side": "left"},
        {"withheld": True},
    ],
)
def test_silence_rules_out_nothing_where_the_jaws_could_not_be_read(facts):
    assert rules.rules_out(read(), [APPLIANCE], JAWS)
    assert not rules.rules_out(read(**facts), [APPLIANCE], JAWS)


def test_an_export_teaches_a_regional_class_only_if_all_of_it_is_outlined():
    report = read(seen("appliance", UPPER_CROWNS), labels=["appliance"])
    drawn = edited(report, decision("add", "mandible finding orthodontic_appliance", box=LOWER_CROWNS))
    undrawn = edited(report, decision("add", "mandible finding orthodontic_appliance"))

    labels = training_labels(drawn)
    assert set(labels["known"]).intersection(REGIONAL_LABELS) == {"appliance"}
    assert sum(item["label"] == "appliance" for item in labels["objects"]) == 2
    assert "appliance" not in training_labels(undrawn)["known"]


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((250, 420, 320, 470), "lucent lesion on the right."),
        ((880, 420, 950, 470), "lucent lesion on the left."),
        ((560, 440, 640, 490), "lucent lesion."),
    ],
)
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_lesion_of_a_jaw_is_worded_with_the_patients_side(box, words, mirrored):
    report = read(seen("jaw_lucency", box), view=View(rows=600, columns=1200, mirrored=mirrored))

    assert f"Mandible: {words}" in drafting.region_line(report, "mandible")
