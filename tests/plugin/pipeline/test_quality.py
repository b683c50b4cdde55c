"""Image quality, on radiographs that are degraded on purpose."""

import cv2
import numpy as np
import pytest

from opgnode.config.settings import Settings
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.run import Pipeline
from opgnode_models.geometry.exposed_field import ExposedField
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import lines_of
from opgnode_reporting.tooth import PERMANENT_TEETH
from tests.support.evidence import box_of, report_of, seen
from tests.support.images import case_labels, case_pixels, dicom, needs_cases, synthetic

SOUND = {"dark_share": 0, "bright_share": 0, "contrast": 0.5, "sharpness": 1.7, "noise": 0.002}
DEGRADATIONS = {
    "too_dark": lambda image: image**3,
    "too_bright": lambda image: (image * 1.9).clip(0, 1),
    "low_contrast": lambda image: 0.4 + image / 3,
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), image.shape[1] / 350),
    "noisy": lambda image: (
        image + np.random.default_rng(0).normal(0, image.shape[1] / 30_000, image.shape).astype(np.float32)
    ),
}


def faults_of(report):
    return {fault.code for fault in report.quality.faults}


@pytest.fixture(scope="module")
def radiographs():
    images = [case_pixels(case["file"]) for case in case_labels()[::8]]
    return [cv2.normalize(image, None, 0, 1, cv2.NORM_MINMAX, cv2.CV_32F) for image in images]


@needs_cases
@pytest.mark.slow
@pytest.mark.parametrize("fault", DEGRADATIONS)
def test_a_degraded_radiograph_gets_its_fault_and_a_sound_one_does_not(radiographs, fault):
    def share_with_the_fault(images):
        return np.mean(
            [fault in faults_of(report_of(pixel_measures=measure_pixels(image, ExposedField()))) for image in images]
        )

    assert share_with_the_fault(radiographs) < 0.2
    assert share_with_the_fault(map(DEGRADATIONS[fault], radiographs)) > 0.8


@pytest.mark.parametrize(("median", "severe"), [(0.4, None), (0.22, False), (0.14, True)])
def test_dim_jaws_are_too_dark_although_little_of_them_is_black(median, severe):
    film = np.tile(np.interp(np.arange(1200) % 100, (0, 50, 100), (0.1, median, 0.7)), (600, 1)).astype(np.float32)
    faults = report_of(pixel_measures=measure_pixels(film, ExposedField())).quality.faults
    assert [fault.severe for fault in faults if fault.code == "too_dark"] == ([] if severe is None else [severe])


def test_two_measures_of_one_fault_report_it_once():
    report = report_of(pixel_measures=SOUND | {"brightness": 0.05, "dark_share": 0.3})
    assert [(fault.code, fault.severe) for fault in report.quality.faults] == [("too_dark", True)]


@pytest.mark.slow
def test_an_earring_is_a_fault_and_a_marker_at_its_place_is_not():
    pipeline = Pipeline(Settings())
    stud = cv2.circle(cv2.line(synthetic().copy(), (70, 290), (100, 280), 255, 4), (100, 280), 9, 255, -1)
    marker = cv2.putText(synthetic().copy(), "R", (70, 290), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 4)
    with_stud, with_marker = (pipeline.read(dicom(pixels)).report for pixels in (stud, marker))
    assert faults_of(with_stud) - faults_of(with_marker) == {"jewellery"}
    assert not with_stud.quality.consider_retake


@pytest.mark.parametrize(
    ("move", "fault"),
    [
        (lambda x: (x, -0.1 * x * x / 280), None),
        (lambda x: (x, -0.4 * x * x / 280), "chin_down"),
        (lambda x: (x, 0.3 * x * x / 280), "chin_up"),
        (lambda x: (x, 0.14 * x), "tilted"),
        (lambda x: (x * (1.35 if x > 0 else 1), 0), "rotated"),
    ],
)
def test_the_teeth_show_the_heads_position(move, fault):
    """`move` takes a tooth's distance from the midline to its new one, and to how far it sinks."""
    teeth = []
    for tooth in PERMANENT_TEETH:
        left, top, right, bottom = box_of(tooth)
        x, sunk = move((left + right) / 2 - 600)
        teeth.append(seen(tooth, (580 + x, top + sunk, 620 + x, bottom + sunk)))

    report = report_of(*teeth, pixel_measures=SOUND)

    assert faults_of(report) == {fault} - {None}
    assert report.quality.consider_retake == bool(fault)
    assert ("In doubt" in lines_of(report, SectionId.QUALITY)[0]) == bool(fault)
