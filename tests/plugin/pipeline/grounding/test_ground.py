"""From detections that are laid out by rule to a report."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgnode_models import ExpertName
from opgnode_reporting import Report, causes
from opgnode_reporting.report import Spacing
from opgnode_reporting.sections import plain_text
from opgnode_reporting.tooth import LOWER, UPPER
from opgnode_reporting.view import View, bounds
from opgnode_reporting.wording import Wording
from tests.support.evidence import EXPERT_OF, box_of, dentition, report_of, seen, tilted, triples


def audit_entry(report, label):
    (entry,) = (entry for entry in report.audit if entry.label == label)
    return entry


def test_a_sound_dentition_has_no_findings():
    report = report_of(*dentition())
    assert (len(report.teeth), report.findings, report.uncertain) == (32, (), ())
    assert "does not rule it out" in plain_text(report)


def test_what_covers_a_tooth_goes_to_the_best_overlap_and_cites_its_detection():
    x0, y0, x1, y1 = box_of("36")
    report = report_of(*dentition(), seen("crown", (x0 + 8, y0, x1 + 8, y1)))
    assert triples(report) == {("36", "restoration", "crown")}
    assert report.findings[0].evidence == (audit_entry(report, "crown").id,)


def test_masks_settle_a_lesion_in_two_overlapping_boxes():
    leaning = seen("37", [(860, 335), (900, 335), (860, 460), (820, 460)])
    upright = seen("36", [(800, 335), (850, 335), (815, 460), (800, 460)])
    report = report_of(*dentition("36", "37"), leaning, upright, seen("caries_lesion", (832, 435, 842, 445)))
    assert triples(report) == {("37", "caries", "present")}


@pytest.mark.parametrize(
    ("label", "box", "outcome", "reason"),
    [
        ("periapical_lesion", (810, 475, 830, 495), "finding", "nearest"),
        ("periapical_lesion", (810, 610, 830, 630), "finding", "nearest"),  # 1.7 of the tooth's diagonals away
        ("periapical_lesion", (760, 590, 880, 710), "unbound", "within reach"),  # 1.9 of them, and larger
        ("periapical_lesion", (810, 340, 830, 360), "rejected", "apex"),
        ("caries_lesion", (810, 465, 830, 485), "rejected", "on a tooth"),
        ("caries_lesion", (50, 50, 60, 60), "rejected", "within reach"),
        ("filling", (50, 50, 60, 60), "unbound", "within reach"),
    ],
)
def test_lesions_are_bound_rejected_or_left_unbound_with_a_reason(label, box, outcome, reason):
    report = report_of(*dentition(), seen(label, box))
    entry = audit_entry(report, label)
    assert entry.outcome == outcome
    assert reason in entry.reason
    assert [finding.location for finding in report.findings] == (["36"] if outcome == "finding" else [])
    assert len(report.unbound) == (1 if outcome == "unbound" else 0)


@pytest.mark.parametrize("label", ["implant", "pontic", "root_remnant", "crown"])
def test_what_stands_in_a_gap_is_not_given_to_the_neighbour(label):
    report = report_of(*dentition("36"), seen(label, "36"))
    assert not report.findings_at("35") + report.findings_at("37")
    assert [item.label for item in report.unbound] == [label]


@pytest.mark.parametrize("label", ["implant", "pontic", "root_remnant", "crown"])
def test_what_stands_in_a_gap_is_not_given_to_a_neighbour_that_leans_over_it(label):
    leaning = seen("37", tilted((855, 400), -30))
    report = report_of(*dentition("36", "37"), leaning, seen(label, (805, 400, 835, 455)))
    assert not report.findings_at("35") + report.findings_at("37")
    assert [item.label for item in report.unbound] == [label]
    assert report_of(*dentition("36", "37"), leaning, seen(label, (840, 380, 870, 420))).findings_at("37")


def test_bone_loss_below_a_tooth_is_bound_within_one_diagonal_of_that_tooth():
    near = report_of(*dentition(), seen("bone_loss", (815, 510, 825, 520)))
    far = report_of(*dentition(), seen("bone_loss", (815, 530, 825, 540)))
    assert (triples(near), triples(far)) == ({("36", "bone_loss", "moderate")}, set())


def test_an_upper_tooths_apex_is_at_its_top():
    assert triples(report_of(*dentition(), seen("periapical_lesion", (810, 185, 830, 205)))) == {
        ("26", "periapical", "present")
    }


def test_a_weak_lesion_only_outlines_what_the_tooths_state_supports():
    lesion = seen("caries_lesion", (805, 340, 815, 350), 0.3)
    assert not report_of(*dentition(), lesion).findings
    (finding,) = report_of(*dentition(), lesion, seen("caries", "36", 0.7)).findings
    assert (finding.confidence, bounds(finding.outline)) == (0.7, (805, 340, 815, 350))


def test_a_finding_on_an_unnumbered_tooth_does_not_slide_onto_its_neighbour():
    report = report_of(*dentition("36"), seen("tooth", "36"), seen("crown", "36"))
    assert (triples(report), {item.label for item in report.unbound}) == (set(), {"tooth", "crown"})
    assert [finding.triple for finding in report.uncertain] == [("36", "status", "missing")]


def test_a_missing_tooth_is_placed_in_its_gap_and_called_not_seen():
    report = report_of(*dentition("46"))
    (finding,) = report.findings
    x0, y0, x1, y1 = bounds(finding.outline)
    assert finding.triple == ("46", "status", "missing")
    assert box_of("46")[0] < (x0 + x1) / 2 < box_of("46")[2]
    assert (y0, y1) == (335, 460)
    assert "Not seen: 46." in plain_text(report)


def test_a_weak_candidate_makes_a_missing_tooth_uncertain():
    report = report_of(*dentition("46"), seen("tooth", "46", 0.3))
    assert (report.findings, audit_entry(report, "tooth").outcome) == ((), "uncertain")


def test_a_tooth_whose_place_is_cut_off_is_not_called_missing():
    report = report_of(*dentition("38", "28"), view=View(rows=600, columns=882))
    assert (report.findings, report.uncertain) == ((), ())
    assert {"28", "38"} <= {entry.location for entry in report.not_assessed}
    assert "cut off" in report.warnings[0]


def test_a_bridge_is_the_crowns_beside_a_pontic():
    crowns = [seen("crown", tooth) for tooth in ("33", "35", "36", "37", "26")]
    assert triples(report_of(*dentition(), *crowns, seen("pontic", "36"), seen("caries", "36"))) == {
        ("33", "restoration", "crown"),
        ("26", "restoration", "crown"),
        ("35", "prosthesis", "fixed_bridge"),
        ("35", "restoration", "bridge"),
        ("36", "status", "pontic"),
        ("37", "restoration", "bridge"),
    }


def test_an_implant_is_not_missing_and_has_no_root_filling():
    report = report_of(*dentition(), *(seen(label, "46") for label in ("implant", "crown", "root_canal_filling")))
    assert triples(report) == {("46", "status", "implant"), ("46", "restoration", "crown")}
    assert [tooth.fdi for tooth in report.teeth if tooth.kind == "implant"] == ["46"]


def test_a_lesion_at_an_implants_apex_is_reported():
    report = report_of(*dentition(), seen("implant", "46"), seen("periapical", "46"))
    assert triples(report) == {("46", "status", "implant"), ("46", "periapical", "present")}


def test_a_detected_bridge_rests_on_its_outermost_teeth():
    x0, y0, _, y1 = box_of("35")
    report = report_of(*dentition(), seen("bridge", (x0, y0, x0 + 120, y1)))
    bridge, *retainers = report.findings
    assert bridge.span == ("35", "36", "37")
    assert [finding.triple for finding in retainers] == [
        ("35", "restoration", "bridge"),
        ("37", "restoration", "bridge"),
    ]
    assert [finding.triple for finding in report.uncertain] == [("36", "status", "pontic")]


@pytest.mark.parametrize(
    ("tooth", "degrees", "value"),
    [
        ("48", 40, "mesioangular"),
        ("38", 40, "distoangular"),
        ("38", -40, "mesioangular"),
        ("18", -40, "mesioangular"),  # its crown is at the bottom
        ("28", -40, "distoangular"),
        ("38", 8, "vertical"),
        ("48", 85, "horizontal"),
        ("48", 100, "horizontal"),
    ],
)
def test_angulation_is_where_the_crown_leans(tooth, degrees, value):
    outline = tilted((200 if tooth[0] in "14" else 1000, 300), degrees)
    report = report_of(*dentition(tooth), seen(tooth, outline), seen("impacted", outline))
    assert triples(report) == {(tooth, "status", "impacted"), (tooth, "angulation", value)}


@pytest.mark.parametrize(("gap_px", "millimetres", "expected"), [(-5, True, 0.0), (10, True, 2.0), (-5, False, None)])
def test_distance_to_the_canal_has_millimetres_only_if_the_weights_allow(gap_px, millimetres, expected):
    spacing = Spacing(between_rows_mm=0.2, between_columns_mm=0.1, attribute="PixelSpacing")
    canal = seen("mandibular_canal", (700, 460 + gap_px, 1000, 490))
    report = report_of(*dentition(), seen("impacted", "38"), canal, spacing=spacing, millimetres=millimetres)
    (finding,) = (finding for finding in report.findings if finding.field == "proximity")
    assert (finding.distance.px, finding.distance.mm) == (max(gap_px, 0), expected)
    assert ("PixelSpacing" in plain_text(report)) == bool(expected)


def test_only_close_impacted_teeth_and_implants_get_proximity():
    near = seen("maxillary_sinus", (300, 100, 500, 215))
    far = seen("mandibular_canal", (700, 460, 1000, 520))
    report = report_of(*dentition(), seen("implant", "16"), seen("impacted", "38"), near, far)
    assert {triple for triple in triples(report) if triple[1] == "proximity"} == {
        ("16", "proximity", "maxillary_sinus")
    }
    assert [(item.name, item.side) for item in report.structures] == [
        ("maxillary_sinus", "right"),
        ("mandibular_canal", "left"),
    ]


def test_severe_bone_loss_replaces_moderate_and_many_teeth_make_it_general():
    report = report_of(
        *dentition(), *(seen("bone_loss", tooth) for tooth in LOWER[:10]), seen("bone_loss_severe", "46")
    )
    assert {triple for triple in triples(report) if triple[0] in ("46", "periodontium")} == {
        ("46", "bone_loss", "severe"),
        ("periodontium", "bone_loss", "moderate"),
    }


@pytest.mark.parametrize(
    ("primary", "age", "child"),
    [(["55", "65", "75"], None, True), ([], 9, True), (["75"], None, False), (["55", "65", "75"], 40, False)],
)
def test_a_childs_unerupted_teeth_are_neither_missing_nor_impacted(primary, age, child):
    primary_teeth = [seen(tooth, (10 + 30 * index, 10, 30 + 30 * index, 60)) for index, tooth in enumerate(primary)]
    report = report_of(*dentition("18"), *primary_teeth, seen("impacted", "13"), age_years=age)
    assert (report.dentition == "developing", not report.findings) == (child, child)


def test_jaws_without_teeth_have_32_not_seen_and_a_warning():
    report = report_of(seen("maxillary_sinus", (300, 100, 500, 205)))
    assert triples(report) == {(tooth, "status", "missing") for tooth in UPPER + LOWER}
    assert report.warnings


def test_what_nobody_looked_for_is_listed():
    report = report_of(*dentition(), switched_off={ExpertName.CARIES}, labels=frozenset(EXPERT_OF) - {"post"})
    gaps = {(item.location, item.field, item.values) for item in report.not_assessed}
    assert {("teeth", "caries", ()), ("teeth", "endodontic", ("post",)), ("tmj_left", "morphology", ())} <= gaps
    assert "Caries: the expert is switched off." in plain_text(report)


def test_without_numbering_no_tooth_is_called_missing():
    report = report_of(seen("crown", "36"), switched_off={ExpertName.NUMBERING})
    assert (report.findings, len(report.unbound)) == ((), 1)


def test_a_withheld_reading_keeps_only_its_audit_trail():
    report = report_of(*dentition("46"), seen("crown", "36"), withheld=True, warnings=(causes.UPSIDE_DOWN(),))
    assert (report.teeth, report.findings, {entry.outcome for entry in report.audit}) == ((), (), {"withheld"})


@st.composite
def detections(draw):
    label = draw(st.sampled_from([*EXPERT_OF, *UPPER, *LOWER, "55", "tooth"]))
    x = draw(st.integers(0, 1100))
    y = draw(st.integers(0, 500))
    box = (x, y, x + draw(st.integers(1, 100)), y + draw(st.integers(1, 100)))
    return seen(label, draw(st.sampled_from([box, *UPPER[:3], *LOWER[-3:]])), draw(st.floats(0.25, 1)))


@given(st.lists(detections(), max_size=40), st.booleans(), st.booleans(), st.booleans())
def test_any_detections_give_a_whole_report_that_does_not_depend_on_the_files_orientation(
    found, transposed, mirrored, upside_down
):
    rows, columns = (1200, 600) if transposed else (600, 1200)
    view = View(rows=rows, columns=columns, transposed=transposed, mirrored=mirrored, upside_down=upside_down)
    report = report_of(*found, view=view)
    ids = {entry.id for entry in report.audit}
    assert len(ids) == len(found)
    assert all(finding.evidence and set(finding.evidence) <= ids for finding in report.findings)
    assert all(0 <= x <= columns and 0 <= y <= rows for finding in report.findings for x, y in finding.outline)
    assert triples(report) == triples(report_of(*found))
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_a_tooth_that_may_have_drifted_leaves_its_gap_in_doubt():
    report = report_of(*dentition("36", "37"), replace(seen("37"), other_number="36"))
    assert report.findings == ()
    assert "36: possibly missing (the tooth beside the gap is 36 or 37)." in plain_text(report)
    assert "neben der Lücke ist #19 oder #18" in plain_text(report.worded(Wording("de", "universal")))


def test_an_apex_that_the_image_cuts_off_is_not_assessed_but_its_crown_is():
    report = report_of(*dentition(), seen("periapical", "36"), seen("caries", "36"), view=View(rows=462, columns=1200))

    assert triples(report) == {("36", "caries", "present")}
    assert {entry.field for entry in report.not_assessed if entry.location == "36"} == {"periapical", "proximity"}
