"""Noise is no change, a possible finding is no fact, and what nobody looked for is never "none"."""

import json
from datetime import date

from opgnode.pipeline.questions.answer import look_up
from opgnode.pipeline.questions.question import Question
from opgnode.review.edits import Edits
from opgnode_reporting import caveats, drafting, prose
from opgnode_reporting.changes import compare, with_comparison
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.fhir import build_bundle
from opgnode_reporting.report import Review
from tests.support.edits import apply
from tests.support.evidence import box_of, dentition, report_of, seen, with_added
from tests.support.images import dicom


def changes(earlier, later):
    return [f"{change.kind} {change.location} {change.value}" for change in compare(earlier, date.min, later).changes]


def signed(report, **review):
    return report.model_copy(update={"review": Review(user="a", name="A", organisation="O", amends=False, **review)})


def with_filling(confidence):
    return report_of(*dentition(), seen("filling", "36", confidence))


def test_between_drafts_only_a_sure_finding_without_a_trace_in_the_other_is_a_change():
    healthy = report_of(*dentition())
    assert changes(healthy, with_filling(0.95)) == ["new 36 filling"]
    assert changes(with_filling(0.95), healthy) == ["gone 36 filling"]
    assert changes(with_filling(0.3), with_filling(0.95)) == changes(healthy, with_filling(0.7)) == []


def test_a_tooth_that_took_its_neighbours_number_is_no_change_and_an_extraction_is():
    assert changes(report_of(*dentition("37")), report_of(*dentition("38"))) == []
    assert changes(report_of(*dentition()), report_of(*dentition("36"))) == ["new 36 missing"]


def test_a_number_that_is_left_over_between_teeth_that_touch_is_no_extraction():
    left, top, _, bottom = box_of("31")
    merged = seen("31", (left, top, box_of("32")[2], bottom))
    later = report_of(*dentition("31", "32", "33"), merged, seen("32", "33"))
    assert changes(report_of(*dentition()), later) == []


def test_a_signature_makes_no_change_of_noise_unless_the_reader_confirms_it():
    earlier = signed(with_filling(0.3))
    filling = [("36", "restoration", "filling")]
    later = signed(with_filling(0.7))

    assert changes(earlier, later) == changes(later, earlier) == []
    assert [one.triple for one in compare(earlier, date.min, later).unclear] == filling
    assert "may be chance" in drafting.changes(with_comparison(later, compare(earlier, date.min, later)))[-1]
    assert changes(earlier, signed(later, confirmed_changes=filling)) == ["new 36 filling"]


def test_what_a_reader_adds_is_new_against_a_signed_report_and_is_not_gone_when_detectors_miss_it_again():
    healthy = report_of(*dentition())
    carious = with_added(healthy, "36 caries present")

    assert changes(signed(healthy), signed(carious)) == ["new 36 present"]
    assert changes(signed(healthy), signed(carious, rejected_changes=[("36", "caries", "present")])) == []
    assert changes(signed(carious), signed(healthy)) == changes(healthy, signed(carious)) == []


def test_teeth_that_are_back_put_the_patient_in_doubt():
    later = report_of(*dentition())
    doubted = with_comparison(later, compare(report_of(*dentition("36", "46")), date.min, later))
    assert (
        "cannot be those of the patient's earlier radiograph. A lost tooth is back, or a treatment undone, at 36, 46"
        in doubted.warnings[0]
    )
    assert (
        with_comparison(doubted, compare(report_of(*dentition("18", "28", "38", "48")), date.min, later)).warnings == ()
    )


def test_a_possible_finding_is_worded_so_and_has_no_observation_until_it_is_accepted():
    def observations(report):
        entries = json.loads(build_bundle(report, clean_header(dicom()), None))["entry"]
        return sum(entry["resource"]["resourceType"] == "Observation" for entry in entries)

    draft = report_of(*dentition(), seen("caries", "36", 0.55), seen("caries", "46", 0.9))
    assert prose.impression(draft) == ["Needs attention: caries (46).", "Also noted: possible caries (36)."]
    assert look_up(Question.parse("Is there caries?"), draft).text == "Yes. Caries (2): 36 (possible), 46."
    accepted = apply(
        draft,
        Edits(revision=1, decisions=[{"action": "accept", "location": "36", "field": "caries", "value": "present"}]),
    )
    assert (observations(draft), observations(accepted)) == (1, 2)


def test_a_childs_missing_teeth_are_not_assessed():
    child = report_of(*dentition("17", "18"), age_years=11)
    assert "Missing and impacted: the dentition is developing." in caveats.not_assessed(child)
    answer = look_up(Question.parse("Which teeth are missing?"), child)
    assert answer.text == "Missing: not assessed (the dentition is developing)."


def test_a_root_remnant_that_one_reading_overlooks_is_no_change():
    gap = report_of(*dentition("36"))
    remnant = report_of(*dentition(), seen("root_remnant", "36"))
    assert changes(gap, remnant) == changes(remnant, gap) == []
    assert changes(report_of(*dentition()), remnant) == ["new 36 root_remnant"]


def test_a_gap_between_teeth_of_doubtful_numbers_is_no_extraction():
    later = report_of(*dentition("35", "36", "37"), seen("35", confidence=0.6), seen("37", confidence=0.6))
    assert changes(report_of(*dentition()), later) == []


def test_a_mouth_that_has_grown_younger_puts_the_patient_in_doubt():
    def impossible(earlier, later):
        return compare(earlier, date.min, later).impossible

    adult = report_of(*dentition())
    buried = report_of(*dentition(), seen("impacted", "38"), seen("impacted", "48"))
    child = report_of(*dentition("35", "45"), seen("75", "35"), seen("85", "45"), age_years=9)
    assert impossible(adult, buried) == impossible(report_of(*dentition("38", "48")), adult) == ("38", "48")
    assert impossible(adult, child) == ("75", "85")
    assert impossible(buried, adult) == impossible(child, adult) == ()
    assert "look younger" in with_comparison(buried, compare(adult, date.min, buried)).warnings[0]

    germs = [seen(tooth, (box_of(tooth)[0], 380, box_of(tooth)[2], 420)) for tooth in ("38", "48")]
    assert impossible(report_of(*dentition("18", "28", "38", "48"), *germs), buried) == ()
