"""The report's words: short, in the order of what needs action, and in the site's language and notation."""

import pytest

from opgnode_reporting import prose, rules
from opgnode_reporting.causes import CUT_OFF_TEETH
from opgnode_reporting.measuring import value_of
from opgnode_reporting.report import Measurement, Review, SectionId, Spacing
from opgnode_reporting.sections import compose, lines_of, plain_text, unassessed_sections
from opgnode_reporting.tooth import LOWER, UPPER
from opgnode_reporting.wording import Wording
from tests.support.evidence import dentition, report_of, seen, triples

SINUS = seen("maxillary_sinus", (300, 100, 500, 190))


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        (UPPER + LOWER, ["Both jaws are edentulous."]),
        ((*UPPER, "36"), ["The maxilla is edentulous.", "Not seen: 36."]),
        (("14", "15", "16", "17", "11", "21", "22"), ["Not seen: 11, 14 to 17, 21, 22."]),
    ],
)
def test_gaps_are_said_once(missing, expected):
    assert prose.missing_teeth(report_of(*dentition(*missing), SINUS)) == expected


def test_teeth_lead_with_what_needs_action_and_fold_the_restorations_into_a_line():
    report = report_of(
        *dentition(), seen("impacted", "18"), seen("caries", "46"), seen("filling", "16"), seen("filling", "26")
    )

    first, second, treatment, _count = lines_of(report, SectionId.TEETH)

    assert (first[:8], second[:8], treatment) == ("Tooth 46", "Tooth 18", "Earlier treatment: filling (16, 26).")
    assert rules.urgent_findings(report) == []
    assert lines_of(report, SectionId.SINUSES, SectionId.JOINTS, SectionId.JAWS) == ["Not assessed."] * 3


@pytest.mark.parametrize(
    ("tooth", "lesion", "surface"),
    [
        ("36", (801, 350, 809, 360), "mesial"),
        ("46", (361, 350, 369, 360), "distal"),
        ("16", (375, 305, 385, 315), "occlusal"),
    ],
)
def test_a_lesion_names_its_surface(tooth, lesion, surface):
    left, _, right, _ = seen(tooth).box_px
    top, bottom = seen(tooth).box_px[1::2]
    outline = ((left, top), (right, top), (right, bottom), ((left + right) / 2, bottom + 1), (left, bottom))

    (finding,) = report_of(*dentition(tooth), seen(tooth, outline), seen("caries_lesion", lesion)).findings

    assert finding.surfaces == (surface,)


def test_a_sliver_of_a_neighbour_is_no_finding():
    sliver = (795, 340, 805, 400)

    assert report_of(*dentition(), seen("tooth", sliver), seen("filling", sliver)).unbound == ()


@pytest.mark.parametrize(
    ("wording", "expected"),
    [
        (Wording("de", "fdi"), "Zahn 36 (erster Molar unten links): Karies."),
        (Wording("es", "palmer"), "Diente LL6 (primer molar inferior izquierdo): caries."),
        (Wording("en", "universal"), "Tooth #19 (lower left first molar): caries."),
    ],
)
def test_words_follow_the_language_and_the_notation_and_triples_do_not(wording, expected):
    report = report_of(*dentition(), seen("caries", "36"), warnings=(CUT_OFF_TEETH(teeth=("18", "48")),))

    worded = report.worded(wording)

    assert expected in plain_text(worded)
    assert wording.names(["18", "48"]) in lines_of(worded, SectionId.WARNINGS)[0]
    assert triples(worded) == triples(report)


@pytest.mark.parametrize(
    ("kind", "points", "square", "stretched"),
    [
        ("length", [(0, 0), (30, 40)], (50, "px"), (8.5, "mm")),
        ("angle", [(10, 0), (0, 0), (10, 10)], (45, "deg"), (63, "deg")),
        ("bone_level", [(0, 0), (0, 30), (0, 100)], (30, "%"), (30, "%")),
    ],
)
def test_millimetres_come_only_from_a_spacing(kind, points, square, stretched):
    measurement = Measurement(kind=kind, points=points)
    spacing = Spacing(between_rows_mm=0.2, between_columns_mm=0.1, attribute="PixelSpacing")

    quantities = [value_of(measurement, report) for report in (report_of(), report_of(spacing=spacing))]
    assert [(quantity.value, quantity.unit) for quantity in quantities] == [square, stretched]


def test_a_line_about_an_implant_says_that_it_is_one():
    report = report_of(*dentition(), seen("implant", "46"), seen("periapical", "46"))

    assert lines_of(report, SectionId.TEETH)[0].endswith(": implant; periapical lesion.")


def test_a_signature_answers_the_warning_that_no_tooth_was_found():
    report = report_of(SINUS)
    signed = report.model_copy(
        update={"review": Review(user="ada", name="Dr A. Example", organisation="Example", amends=False)}
    )

    assert "really have none" in plain_text(report)
    assert "really have none" not in plain_text(signed)


def test_each_kind_of_disease_gets_its_advice_once_whatever_its_grades():
    diseases = [seen("caries", "36"), seen("caries", "11"), seen("bone_loss", "16"), seen("bone_loss_severe", "17")]
    assert lines_of(report_of(*dentition(), *diseases, seen("crown", "21")), SectionId.RECOMMENDATIONS) == [
        "Examine clinically, with bitewings where needed (11, 36).",
        "Examine the periodontium, with probing depths.",
    ]


def test_a_section_that_a_reader_wrote_is_not_called_unassessed():
    report = report_of(*dentition())
    written = report.model_copy(update={"sections": compose(report, {SectionId.JOINTS: "The left condyle is flat."})})
    assert set(unassessed_sections(report)) - set(unassessed_sections(written)) == {SectionId.JOINTS}


@pytest.mark.parametrize(
    ("beside", "advice"),
    [
        ("crown", "Test vitality, and take a periapical radiograph (36)."),
        ("root_canal_filling", "Review the root canal treatment, with a periapical radiograph (36)."),
        ("post", "Review the root canal treatment, with a periapical radiograph (36)."),
        ("implant", "Examine the implant, and take a periapical radiograph (36)."),
        ("impacted", "Examine the area, and take a periapical radiograph (36)."),
        ("root_remnant", "Decide whether to remove the root remnant (36)."),
    ],
)
def test_advice_fits_what_else_the_tooth_has(beside, advice):
    report = report_of(*dentition(), seen("periapical", "36"), seen(beside, "36"))

    assert lines_of(report, SectionId.RECOMMENDATIONS) == [advice]


def test_what_is_only_possible_is_noted_and_does_not_need_attention():
    report = report_of(*dentition(), seen("caries", "36", 0.55))

    assert prose.impression(report) == ["Also noted: possible caries (36)."]
