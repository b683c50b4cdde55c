"""A radiograph inside a screenshot, a page or a photograph is found, and read as the bare one is."""

import numpy as np
import pytest

from opgnode.config.settings import Settings
from opgnode.errors import UnsuitableImage
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.pipeline.run import Pipeline
from opgnode_dicom.conformance import Limits
from opgnode_dicom.pictures import wrap_pixels
from opgnode_reporting.view import centre
from tests.support.evidence import triples
from tests.support.images import case_labels, case_pixels, needs_cases, synthetic
from tests.support.surrounds import SURROUNDS, photograph, screenshot


def frame_in(pixels):
    return open_radiograph(wrap_pixels(pixels), Limits()).frame


@pytest.mark.slow
@pytest.mark.parametrize("surround", SURROUNDS)
def test_the_radiographs_corners_are_found(surround):
    picture, quad = surround(synthetic())

    assert np.abs(frame_in(picture).corners - quad).max() < 0.006 * picture.shape[1]


@pytest.mark.slow
@needs_cases
def test_no_frame_is_found_in_a_bare_radiograph():
    assert [case["file"] for case in case_labels()[::3] if frame_in(case_pixels(case["file"]))] == []


def test_a_radiograph_in_wide_padding_is_cut_out_to_the_pixel():
    padded = wrap_pixels(np.pad(synthetic(2000), ((261, 259), (451, 449))))
    bare, film = (open_radiograph(one, Limits()).film for one in (wrap_pixels(synthetic(2000)), padded))
    assert film.shape == bare.shape
    assert np.abs(film - bare).max() < 0.01


def test_two_radiographs_on_one_screen_are_refused():
    screen = np.full((700, 2600), 255, np.uint8)
    screen[50:650, 50:1250] = synthetic()
    screen[50:650, 1350:2550] = synthetic()

    with pytest.raises(UnsuitableImage, match="two pictures"):
        frame_in(screen)


@pytest.mark.slow
@pytest.mark.parametrize("surround", [screenshot, photograph])
def test_findings_are_the_bare_pictures_and_lie_in_the_whole_pictures_pixels(surround):
    pipeline = Pipeline(Settings())
    bare = pipeline.read(wrap_pixels(synthetic())).report
    picture, quad = surround(synthetic())

    framed = pipeline.read(wrap_pixels(picture)).report

    assert len(triples(framed) ^ triples(bare)) <= 1
    across, down = np.divide(centre(bare.tooth("36").box), (1200, 600))
    expected = (1 - down) * (quad[0] + across * (quad[1] - quad[0])) + down * (quad[3] + across * (quad[2] - quad[3]))
    assert centre(framed.tooth("36").box) == pytest.approx(expected, abs=0.02 * picture.shape[1])  # without perspective
