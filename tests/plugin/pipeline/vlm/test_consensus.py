"""What the models' votes make of a report."""

import pytest

from opgnode.pipeline.vlm.consensus import decide
from opgnode.pipeline.vlm.log import ReadLog
from opgnode_models import ExpertName
from opgnode_reporting import causes
from opgnode_reporting.sections import plain_text
from tests.support.evidence import dentition, report_of, seen, triples

REPORT = report_of(*dentition("46"), seen("caries", "36"), seen("implant", "25"), seen("impacted", "38"))


def decided(votes, policy="evidence", tool="read_whole", target="", report=REPORT):
    """`votes` has the triples of each model, as "36 caries present"."""
    log = ReadLog()
    for model, reported in votes.items():
        step = log.add_step(tool, target, model, causes.REPORTED(reported=len(reported), rejected=0))
        for words in reported:
            location, field, value = words.split()
            log.add_vote(step, (location, field, value), location)
    return decide(report, log, policy)


@pytest.mark.parametrize(
    ("votes", "added", "removed"),
    [
        ({"a": ["11 caries early"] * 3}, [], []),
        ({"a": ["11 caries early"], "b": ["11 caries early"]}, ["11 caries early"], []),
        ({"a": ["11 caries early"], "b": ["11 caries advanced"]}, [], []),
        (
            {"a": ["11 caries early"], "b": ["11 caries advanced"], "c": ["11 caries moderate"]},
            ["11 caries present"],
            [],
        ),
        (
            {"a": ["11 bone_loss mild"], "b": ["11 bone_loss severe"], "c": ["11 bone_loss moderate"]},
            ["11 bone_loss moderate"],
            [],
        ),
        ({"a": ["36 caries advanced"]}, [], []),
        ({"a": ["36 caries advanced"], "b": ["36 caries advanced"]}, ["36 caries advanced"], ["36 caries present"]),
        ({"a": ["37 caries present"], "b": ["37 caries present"]}, [], []),  # the map says that it is 36
        ({model: ["36 caries present", "37 caries present"] for model in "ab"}, ["37 caries present"], []),
        (
            {"a": ["13 endodontic post"], "b": ["14 endodontic post"], "c": ["15 endodontic post"]},
            ["14 endodontic post"],
            [],
        ),
        ({"a": ["13 endodontic post"], "b": ["23 endodontic post"], "c": ["43 endodontic post"]}, [], []),
        ({model: ["sinus_left finding opacification"] for model in "ab"}, ["sinus_left finding opacification"], []),
        ({"a": ["sinus_left finding opacification"], "b": ["sinus_right finding opacification"]}, [], []),
        ({model: ["46 status root_remnant"] for model in "ab"}, ["46 status root_remnant"], ["46 status missing"]),
        ({model: ["46 status root_remnant", "46 status implant"] for model in "ab"}, [], []),
        ({model: ["25 periapical present"] for model in "ab"}, ["25 periapical present"], []),
        ({"a": ["11 restoration crown"], "b": ["11 restoration bridge"]}, ["11 restoration crown"], []),
        (
            {
                model: ["46 caries present", "55 restoration crown", "25 caries early", "11 status missing"]
                for model in "abc"
            },
            [],
            [],
        ),
    ],
)
def test_what_votes_add_to_the_detections(votes, added, removed):
    before = triples(REPORT)
    after = triples(decided(votes))
    assert [" ".join(triple) for triple in after - before] == added
    assert [" ".join(triple) for triple in before - after] == removed


def test_a_finding_by_votes_cites_them_and_says_so():
    report = decided(
        {
            model: ["tmj_left morphology degenerative", "11 caries early" if model == "a" else "21 caries early"]
            for model in "ab"
        }
    )
    (finding,) = report.findings_at("tmj_left")
    assert finding.evidence == tuple(vote.id for vote in report.votes if vote.counted) == ("v1", "v3")
    assert finding.outlines == ()
    assert "degenerative change (by models' votes)" in plain_text(report)


def test_it_takes_two_models_to_have_assessed_the_sinuses():
    unassessed = "SINUSES\n- Not assessed."
    assert unassessed in plain_text(decided({"a": []}))
    assert unassessed not in plain_text(decided({"a": [], "b": []}))


def test_under_evidence_a_disputed_detection_stands_and_says_so():
    report = decided({"a": [], "b": []}, tool="read_tooth", target="36")
    assert triples(report) == triples(REPORT)
    assert report.findings_at("36")[0].disputed_by == ("a", "b")
    assert "36: caries stands" in plain_text(report)


def test_under_consensus_an_unconfirmed_detection_becomes_uncertain():
    report = decided({"a": ["36 caries present"]}, "consensus")
    assert triples(report) == {("36", "caries", "present"), ("46", "status", "missing")}
    assert {finding.location for finding in report.uncertain} == {"25", "38"}


def test_under_consensus_a_vote_confirms_each_lesion_of_a_jaw():
    cysts = [seen("jaw_lucency", (x, 480, x + 60, 540)) for x in (400, 740)]
    detected = report_of(*dentition(), *cysts)
    report = decided({"a": ["mandible finding lucent_lesion"]}, "consensus", report=detected)
    assert [finding.id for finding in report.findings] == [finding.id for finding in detected.findings]


@pytest.mark.parametrize(("confirmed", "spans"), [(["35 restoration crown"], [("35", "36")]), ([], [])])
def test_under_consensus_a_bridge_is_what_its_confirmed_parts_make(confirmed, spans):
    detected = report_of(*dentition(), seen("crown", "35"), seen("pontic", "36"), seen("crown", "37"))
    report = decided({"a": ["36 status pontic", *confirmed]}, "consensus", report=detected)
    assert [finding.span for finding in report.findings if finding.span] == spans


def test_under_consensus_the_audit_says_that_a_retainer_was_not_confirmed():
    detected = report_of(*dentition(), seen("crown", "35"), seen("pontic", "36"), seen("crown", "37"))
    report = decided({"a": ["36 status pontic", "35 restoration crown"]}, "consensus", report=detected)
    outcomes = {entry.location: entry.outcome for entry in report.audit if entry.label == "crown"}
    assert outcomes == {"35": "finding", "37": "uncertain"}


def test_what_models_agree_on_against_the_detectors_is_shown_as_uncertain():
    crowned = report_of(*dentition(), seen("crown", "36"))
    report = decided({model: ["36 status implant"] for model in "abc"}, report=crowned)
    assert triples(report) == {("36", "restoration", "crown")}
    assert "36: possible implant (by the votes of a, b, c)." in plain_text(report)
    assert decided({"a": ["36 status implant"]}, report=crowned).uncertain == ()


def test_models_can_find_an_implant_where_no_detector_looked_for_one():
    without_history = report_of(*dentition(), switched_off={ExpertName.HISTORY})
    report = decided({model: ["24 status implant"] for model in "ab"}, report=without_history)
    assert triples(report) == {("24", "status", "implant")}
    assert report.tooth("24").kind == "implant"
