"""From a dataset to a report, with the real network."""

import cv2
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.data import get_testdata_file

from opgnode.errors import UnsuitableImage
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.pipeline.image.synthetic import draw_panoramic
from opgnode_dicom.conformance import Limits
from opgnode_reporting.overlay import draw_overlay
from opgnode_reporting.tooth import LOWER, UPPER
from tests.support.evidence import NOW, triples
from tests.support.images import case_pixels, dicom, needs_cases, synthetic

REAL = pytest.param(lambda: case_pixels("akudental_35.jpg"), marks=needs_cases, id="real")
either_image = pytest.mark.parametrize("pixels", [pytest.param(synthetic, id="synthetic"), REAL])


@pytest.fixture(scope="module")
def radiograph():
    return open_radiograph(dicom(), Limits())


@pytest.fixture(scope="module")
def report(detector, radiograph):
    return ground(detector.detect(radiograph), NOW)


def read(detector, dataset, *, force=False):
    return ground(detector.detect(open_radiograph(dataset, Limits()), force=force), NOW)


def test_what_was_drawn_is_found_on_its_own_side(report):
    assert triples(report) >= {
        ("36", "restoration", "crown"),
        ("36", "endodontic", "root_canal_filling"),
        ("47", "restoration", "filling"),
        ("46", "status", "missing"),
    }


@pytest.mark.slow
@either_image
def test_other_forms_give_the_same_findings_on_their_own_grid(detector, pixels):
    grey = pixels()
    inverted_12_bits = 4095 - (grey / 255 * 4095).round().astype(np.uint16)
    clean = read(detector, dicom(grey))
    deep = read(detector, dicom(inverted_12_bits, bits=12, photometric="MONOCHROME1"))
    mirrored = read(detector, dicom(grey[:, ::-1], PatientOrientation=["R", "F"]))
    assert triples(deep) == triples(mirrored) == triples(clean)
    width = grey.shape[1]
    for tooth, mirrored_tooth in zip(clean.teeth, mirrored.teeth, strict=True):
        x0, y0, x1, y1 = tooth.box
        assert mirrored_tooth.box == pytest.approx((width - x1, y0, width - x0, y1), abs=0.11)


@pytest.mark.slow
@either_image
@pytest.mark.parametrize(("fault", "words"), [(np.flipud, "upside down"), (np.invert, "inverted")])
def test_an_undeclared_flip_or_inversion_gets_a_warning_and_no_findings(detector, pixels, fault, words):
    report = read(detector, dicom(fault(pixels())))
    assert report.withheld
    assert report.teeth == ()
    assert report.findings == ()
    assert words in report.warnings[0]


@pytest.mark.slow
def test_an_operator_can_force_a_reading_but_the_warning_stays(detector):
    report = read(detector, dicom(np.flipud(synthetic())), force=True)
    assert report.teeth
    assert not report.is_trusted
    assert "upside down" in report.warnings[0]


@pytest.mark.parametrize("width", [2000, 1111])
def test_our_overlay_is_recognised_under_another_header(detector, report, width):
    overlay = draw_overlay(report, synthetic() / np.float32(255))
    resized = overlay.resize((width, overlay.height * width // 2000))
    with pytest.raises(UnsuitableImage, match="overlay drawn by opgnode"):
        read(detector, dicom(np.asarray(resized), photometric="RGB"))


@pytest.mark.slow
def test_jaws_without_teeth_are_read(detector):
    report = read(detector, dicom(draw_panoramic(absent=UPPER + LOWER)))
    assert triples(report) == {(tooth, "status", "missing") for tooth in UPPER + LOWER}


@pytest.mark.slow
@either_image
def test_a_bitewings_field_is_skipped_whatever_its_header_says(detector, pixels):
    field = cv2.resize(pixels(), (2000, 1000))[330:750, 400:1000]
    with pytest.raises(UnsuitableImage, match="both sides"):
        read(detector, dicom(field))


@pytest.mark.parametrize("size", [pytest.param((1200, 600), marks=pytest.mark.slow), (600, 600), (120, 60)])
def test_a_ct_slice_is_skipped_whatever_its_header_says(detector, size):
    ct_slice = dcmread(get_testdata_file("CT_small.dcm", download=False)).pixel_array.astype(np.uint16)
    with pytest.raises(UnsuitableImage):
        read(detector, dicom(cv2.resize(ct_slice, size)))
