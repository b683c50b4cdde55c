"""Teeth and findings are things with IDs: two cysts are two findings, and a bridge is one."""

from datetime import date

import pytest

from opgnode.pipeline.questions.answer import look_up
from opgnode.pipeline.questions.question import Question
from opgnode_reporting import prose, rules
from opgnode_reporting.bridges import with_bridges
from opgnode_reporting.changes import compare
from opgnode_reporting.ids import finding_id
from opgnode_reporting.report import Review
from opgnode_reporting.vocabulary import BRIDGE
from tests.support.evidence import EXPERT_OF, dentition, report_of, seen, triples, with_added

RIGHT_CYST = seen("jaw_lucency", (400, 480, 460, 540), 0.8)
LEFT_CYST = seen("jaw_lucency", (740, 480, 800, 540), 0.7)
BRIDGED = (seen("crown", "35"), seen("pontic", "36"), seen("crown", "37"))


def read(*detections, without=()):
    return report_of(*dentition(*without), *detections, labels=frozenset([*EXPERT_OF, "jaw_lucency"]))


def ids_by_outline(report):
    return {(*one.triple, one.outline): one.id for one in report.findings} | {one.fdi: one.id for one in report.teeth}


def bridges(report):
    return [finding for finding in report.findings if finding.term is BRIDGE]


def test_ids_are_unique_and_a_reread_that_finds_more_in_another_order_keeps_them():
    first = ids_by_outline(read(RIGHT_CYST, LEFT_CYST, *BRIDGED, without=["18"]))
    second = ids_by_outline(read(seen("caries", "11"), *BRIDGED[::-1], LEFT_CYST, RIGHT_CYST, without=["18"]))

    assert len(set(second.values())) == len(second)
    assert first.items() < second.items()


def test_an_id_is_the_same_in_every_release():
    report = read(seen("crown", "36"))
    assert (report.tooth("36").id, report.findings[0].id) == ("tbc9f48df23", "f6bf39421b4")


def test_what_a_reader_adds_never_gets_the_id_of_what_was_removed():
    triple = ("36", "caries", "present")
    assert len({finding_id(triple), finding_id(triple, added_in=2), finding_id(triple, added_in=3)}) == 3


def test_two_cysts_in_one_jaw_are_two_findings_and_two_outlines_of_one_cyst_are_one():
    report = read(LEFT_CYST, RIGHT_CYST, seen("jaw_lucency", (410, 490, 470, 550), 0.55))

    assert [(one.confidence, len(one.lesions), len(one.evidence)) for one in report.findings] == [
        (0.8, 2, 2),
        (0.7, 1, 1),
    ]
    assert triples(report) == {("mandible", "finding", "lucent_lesion")}
    assert prose.impression(report) == ["Needs attention: lucent lesion (mandible x 2)."]
    assert look_up(Question.parse("How many cysts?"), report).text.count("mandible (lucent lesion") == 2


def test_a_second_cyst_is_a_difference_between_signed_reports():
    signature = {"review": Review(user="reader", name="Reader", organisation="Clinic", amends=False)}
    one, two = (read(*cysts).model_copy(update=signature) for cysts in ([LEFT_CYST], [LEFT_CYST, RIGHT_CYST]))

    assert [change.kind for change in compare(one, date.min, two).unclear] == ["new"]
    assert compare(two, date.min, two).unclear == ()


@pytest.mark.parametrize(
    ("crowns", "pontics", "spans"),
    [
        ("35 37", "36", [("35", "36", "37")]),
        ("12 22", "11 21", [("12", "11", "21", "22")]),
        ("13", "12", [("13", "12")]),
        ("14 16 24 26", "15 25", [("16", "15", "14"), ("24", "25", "26")]),
        ("26", "36", []),
        ("", "35 36", []),
    ],
)
def test_a_bridge_is_one_finding_with_a_span_and_its_parts_keep_their_triples(crowns, pontics, spans):
    report = read(*(seen("crown", one) for one in crowns.split()), *(seen("pontic", one) for one in pontics.split()))

    assert [bridge.span for bridge in bridges(report)] == spans
    assert {(tooth, "status", "pontic") for tooth in pontics.split()} <= triples(report)
    for bridge in bridges(report):
        assert {one.location for one in report.findings if one.id in bridge.parts} == set(bridge.span)


def test_a_bridge_keeps_its_id_while_it_has_parts_and_goes_with_them():
    report = read(*BRIDGED)
    assert "fixed bridge (35 to 37)" in prose.treatment(report)[0]
    assert bridges(with_added(report, "11 caries present")) == bridges(report)

    def without(*teeth):
        kept = tuple(one for one in report.findings if one.parts or one.location not in teeth)
        return with_bridges(report.model_copy(update={"findings": kept}), added_in=2)

    assert [(one.id, one.span) for one in bridges(without("35"))] == [(bridges(report)[0].id, ("36", "37"))]
    assert bridges(without("35", "37")) == []
    assert not rules.rules_out(without("35", "37"), [BRIDGE], ["36"])
    assert rules.rules_out(report, [BRIDGE], ["46"])
