"""Programmes that expose only part of the jaws. What was not exposed is not assessed, and the rest is read."""

import cv2
import numpy as np
import pytest

from opgnode.config.settings import Settings
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.image.surround import find_frame
from opgnode.pipeline.run import Pipeline
from opgnode_models.geometry.exposed_field import ExposedField, find_exposed_field
from opgnode_models.inference.passes import PreparedImage
from opgnode_reporting.chart import NOT_ASSESSED, chart_rows
from opgnode_reporting.tooth import LOWER, UPPER
from tests.support.evidence import dentition, report_of, seen, triples
from tests.support.images import dicom, synthetic

PROGRAMMES = {
    "no front": [(0, 0, 0.42, 1), (0.58, 0, 1, 1)],
    "lower jaw": [(0, 0.48, 1, 1)],
    "upper jaw": [(0, 0, 1, 0.62)],
    "ended early": [(0, 0, 0.69, 1)],
    "one quadrant": [(0.48, 0.48, 1, 1)],
    "bitewing": [(0.18, 0.33, 0.44, 0.78), (0.56, 0.33, 0.82, 0.78)],
}
FILM = synthetic() / np.float32(255)


def windows(programme):
    mask = np.zeros(FILM.shape, np.bool_)
    for x0, y0, x1, y1 in PROGRAMMES[programme]:
        mask[round(600 * y0) : round(600 * y1), round(1200 * x0) : round(1200 * x1)] = True
    return mask


def unassessed(report, field="status"):
    return {entry.location for entry in report.not_assessed if entry.field == field and not entry.values}


def missing(report):
    return {finding.location for finding in (*report.findings, *report.uncertain) if finding.value == "missing"}


@pytest.mark.parametrize("blank", [0, 1])
@pytest.mark.parametrize("programme", PROGRAMMES)
def test_the_field_is_found_and_is_not_taken_for_a_picture_on_a_screen(programme, blank):
    film = np.where(windows(programme), FILM, np.float32(blank))
    field = find_exposed_field(film)
    assert (field.mask(600, 1200) != windows(programme)).mean() < 0.02
    assert field.cut_side == {"ended early": "left", "one quadrant": "right"}.get(programme)
    assert find_frame(film) is None


def test_scatter_a_soft_edge_and_lettering_do_not_hide_the_field():
    beam = cv2.GaussianBlur(windows("lower jaw").astype(np.float32), (0, 0), 5)
    scatter = np.random.default_rng(0).normal(0.04, 0.008, FILM.shape).astype(np.float32)
    pixels = cv2.convertScaleAbs(beam * FILM + (1 - beam) * scatter, alpha=255)
    film = cv2.putText(pixels, "L 68 kV", (1000, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 1) / np.float32(255)
    assert find_exposed_field(film).share_outside((0, 0, 1, 0.45)) > 0.97


@pytest.mark.parametrize("film", [FILM, FILM**4, np.zeros_like(FILM)], ids=["sound", "far too dark", "blank"])
def test_shadows_without_an_edge_were_exposed(film):
    assert not find_exposed_field(film).is_partial


def test_what_was_not_exposed_does_not_darken_the_measures():
    film = FILM * windows("no front")
    whole = measure_pixels(FILM, ExposedField())
    assert measure_pixels(film, find_exposed_field(film)) == pytest.approx(whole, abs=0.1)


def test_only_a_gap_within_the_field_is_a_missing_tooth():
    front = [quadrant + position for quadrant in "1234" for position in "12"]
    report = report_of(*dentition("46", *front), exposed_field=ExposedField(((0.45, 0, 0.55, 1),)))
    assert missing(report) == {"46"}
    assert {location for location in unassessed(report) if location.isdigit()} == set(front)
    assert {cell.tooth for row in chart_rows(report) for cell in row if NOT_ASSESSED in cell.symbols} == set(front)
    assert report.warnings[0] == "Only part of the jaws was exposed."


def test_a_jaw_that_was_not_exposed_is_not_edentulous_and_its_regions_are_not_assessed():
    report = report_of(*dentition(*UPPER), exposed_field=ExposedField(((0, 0, 1, 0.5),)))
    cut_off = {entry.location for entry in report.not_assessed if entry.why.code == "cut_off_there"}
    assert cut_off == {*UPPER, "maxilla", "sinus_left", "sinus_right", "tmj_left", "tmj_right"}
    assert missing(report) == set()


def test_a_jaw_beyond_the_images_edge_is_not_edentulous():
    report = report_of(*(seen(tooth, (280 + 40 * tooth.column, 40, 320 + 40 * tooth.column, 165)) for tooth in LOWER))
    assert missing(report) == set()
    assert unassessed(report) >= set(UPPER)


def test_a_stray_tooth_does_not_bring_the_gaps_of_a_cut_off_jaw_into_view():
    crowns = [seen("47", (320, 570, 360, 600)), seen("37", (840, 570, 880, 600))]
    report = report_of(*dentition(*LOWER), *crowns, seen("41"))
    assert missing(report) == set()


@pytest.mark.parametrize(
    ("unexposed", "kept"),
    [((0, 0.74, 1, 1), {"caries"}), ((0, 0.6, 1, 1), set()), ((0, 0, 1, 0.58), set()), ((0, 0.9, 1, 1), None)],
    ids=["apex", "all but the crown", "crown", "nothing"],
)
def test_a_tooth_at_the_fields_edge_keeps_what_was_seen_whole(unexposed, kept):
    found = [seen("caries", "36"), seen("periapical", "36")]
    report = report_of(*dentition(), *found, exposed_field=ExposedField((unexposed,)))
    assert {finding.field for finding in report.findings} == ({"caries", "periapical"} if kept is None else kept)


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(Settings())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("programme", "outside", "crown"),
    [
        ("no front", {"11", "21", "31", "41"}, True),
        ("lower jaw", {"11", "21"}, True),
        ("upper jaw", {"31", "34", "36", "41", "44", "46"}, False),
        ("ended early", {"27", "28", "37", "38"}, False),
        ("one quadrant", {"11", "17", "45", "46", "47"}, True),
        ("bitewing", {"11", "21", "31", "41"}, True),
    ],
)
def test_the_rest_of_the_image_is_read(pipeline, programme, outside, crown):
    reading = pipeline.read(dicom(synthetic() * windows(programme)))
    report = reading.report
    assert not report.withheld
    assert missing(report).isdisjoint(outside)
    assert unassessed(report) >= outside
    assert (("36", "restoration", "crown") in triples(report)) == crown
    assert [fault.code for fault in report.quality.faults] == ["cut_off"]
    stored = Evidence.model_validate_json(reading.evidence.model_dump_json())
    assert stored.exposed_field == reading.evidence.exposed_field


@pytest.mark.slow
def test_the_experts_get_a_white_canvas_as_a_black_one(pipeline):
    verdict = pipeline.detector.check.judge(PreparedImage(np.where(windows("bitewing"), FILM, np.float32(1))))
    assert verdict.defect is None
    assert np.abs(verdict.centred.pixels - FILM * windows("bitewing")).mean() < 0.01


@pytest.mark.slow
def test_a_lower_jaw_that_is_upside_down_is_not_read_as_an_upper_one(pipeline):
    assert pipeline.read(dicom((synthetic() * windows("lower jaw"))[::-1])).report.withheld
