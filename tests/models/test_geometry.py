"""Tooth numbers, tiles, preprocessing and close-ups, with no network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgnode_models import ExpertName
from opgnode_models.detection import PERMANENT
from opgnode_models.geometry.boxes import bounding_box
from opgnode_models.geometry.padding import Padding
from opgnode_models.geometry.tiling import suppress_duplicates, tiles
from opgnode_models.inference.close_up import close_up_window, cut_close_ups
from opgnode_models.inference.numbering import assign_numbers
from opgnode_models.packs.agenteeth import INPUTS
from opgnode_models.packs.objects import preprocess
from tests.support.evidence import seen


def numbered(*teeth):
    """Each tooth is its scores for some numbers. They are given from the image's left to its right."""
    scores = np.array([[tooth.get(number, 0) for number in PERMANENT] for tooth in teeth], np.float32)
    positions = range(len(teeth))
    assigned = assign_numbers(scores, positions, PERMANENT)
    return [PERMANENT[assigned[position]] for position in positions]


def test_doubtful_neighbours_are_numbered_in_order_and_a_clear_transposition_stands():
    assert numbered({"36": 0.6, "37": 0.7}, {"36": 0.7, "37": 0.6}) == ["36", "37"]
    assert numbered({"46": 0.7, "47": 0.6}, {"46": 0.6, "47": 0.7}) == ["47", "46"]
    assert numbered({"24": 0.95, "23": 0.1}, {"23": 0.95, "24": 0.1}) == ["24", "23"]


@given(st.integers(0, 40), st.integers())
def test_no_number_is_given_twice(count, seed):
    rng = np.random.default_rng(abs(seed))
    assigned = assign_numbers(rng.random((count, 32), np.float32) ** 8, rng.random(count), PERMANENT)
    assert len(set(assigned.values())) == len(assigned) == min(count, 32)


@given(st.integers(2, 400), st.integers(4, 900))
def test_tiles_partition_any_image(rows, columns):
    cover = np.zeros((rows, columns), int)
    for left, top, right, bottom in tiles((rows, columns)):
        cover[top:bottom, left:right] += 1
    assert (cover == 1).all()


def test_padded_tiles_share_256_pixels_and_stop_at_the_edge():
    padded = tiles((1400, 2900), 128)
    assert padded[0] == (0, 0, 853, 828)
    assert padded[1] == (597, 0, 1578, 828)
    assert padded[7] == (2047, 572, 2900, 1400)


def test_merging_ignores_the_class_and_keeps_overlaps_up_to_four_tenths():
    best = seen("caries_lesion", (0, 0, 100, 10))
    regraded = seen("periapical_lesion", (0, 0, 41, 10), 0.8)
    beside = seen("caries_lesion", (61, 0, 100, 10), 0.7)
    assert suppress_duplicates([regraded, beside, best]) == [best, beside]


@pytest.mark.parametrize(
    ("name", "shape", "grey_range"),
    [
        ("numbering", (384, 768), 40),
        ("history", (448, 768), 40),
        ("jaw", (288, 576), 40),
        ("bone_loss", (384, 768), 255),
    ],
)
def test_the_papers_preprocessing(name, shape, grey_range):
    dull = np.tile(np.linspace(100, 140, 2000).astype(np.uint8), (1000, 1))
    preprocessed = preprocess(dull, INPUTS[ExpertName(name)])
    assert preprocessed.shape == shape
    assert np.ptp(preprocessed) == pytest.approx(grey_range, abs=1)


def test_a_close_up_has_the_crown_at_the_top_in_both_jaws():
    brighter_downwards = np.tile(np.linspace(0, 1, 700, dtype=np.float32)[:, None], 1400)
    box = (0.5, 0.4, 0.54, 0.6)
    upper, lower = cut_close_ups(
        brighter_downwards, [close_up_window(box, "26"), close_up_window(box, "36")], (96, 192)
    )
    assert upper[0].mean() > 0 > lower[0].mean()


@pytest.mark.parametrize(
    ("side", "boxes_px"), [("right", [(10, 0, 30, 9)]), ("left", [(10, 0, 30, 9), (50, 0, 70, 9)])]
)
def test_detections_in_a_padded_image_come_back_in_the_images_own_pixels(side, boxes_px):
    image = np.zeros((10, 100), np.float32)
    padding = Padding(side, 40)
    detections = padding.take_from([seen("crown", (10, 0, 30, 9)), seen("crown", (50, 0, 70, 9))], image)
    assert padding.add_to(image).shape == (10, 140)
    assert [one.box_px for one in detections] == [bounding_box(one.mask_px) for one in detections] == boxes_px
