"""Shapes are given for an image 1,000 pixels wide, in which a pixel is 0.1% of the width and the tolerance is 3."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.evaluation.matching import EvaluatedImage
from opgnode_models.evaluation.metrics import measure
from opgnode_models.evaluation.surface import compare_masks, compare_outlines
from tests.support.evidence import seen

pytestmark = pytest.mark.slow  # MONAI imports torch

SIZE_PX = (1000, 500)
SINUS = "maxillary_sinus"


def square(left, top, side):
    """Anticlockwise, so that it counts as an outline and not as a box's corners."""
    return [(left, top), (left, top + side), (left + side, top + side), (left + side, top)]


def circle(radius):
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return [(500 + radius * np.cos(angle), 250 + radius * np.sin(angle)) for angle in angles]


def labelled(*outlines, size_px=SIZE_PX):
    points = np.concatenate(outlines)
    box = (*points.min(axis=0), *points.max(axis=0))
    return Annotation.from_pixels(SINUS, box, [np.ravel(outline) for outline in outlines], size_px)


def image_with(truth, detections):
    return EvaluatedImage(Sample(id="s/1", file="x", known={SINUS}), SIZE_PX, truth, detections)


@pytest.mark.parametrize(("shift_px", "hd95"), [(0, 0), (3, 0.3)])
def test_a_shift_within_the_tolerance_is_a_distance_but_costs_no_surface_dice(shift_px, hd95):
    shifted = seen(SINUS, square(100 + shift_px, 100, 100))
    assert compare_outlines(labelled(square(100, 100, 100)), shifted, SIZE_PX) == pytest.approx((hd95, 1))


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_a_shifted_square_has_the_same_figures_at_any_resolution(scale):
    size_px = (round(1000 * scale), round(500 * scale))
    truth = labelled(square(100 * scale, 100 * scale, 100 * scale), size_px=size_px)
    shifted = seen(SINUS, square(110 * scale, 100 * scale, 100 * scale))
    # Of 400 edge pixels, 2 x 91 lie on the other outline, and 4 x 3 next to those are within the tolerance.
    assert compare_outlines(truth, shifted, size_px) == pytest.approx((1.0, 194 / 400))


def test_concentric_circles_are_as_far_apart_as_their_radii():
    surface = compare_outlines(labelled(circle(100)), seen(SINUS, circle(80)), SIZE_PX)
    assert surface.hd95_percent_of_width == pytest.approx(2, abs=0.1)
    assert surface.surface_dice == 0


def test_an_object_in_overlapping_parts_has_the_outline_of_their_union():
    upper = [(100, 100), (200, 100), (200, 170), (100, 170)]
    lower = [(100, 130), (200, 130), (200, 200), (100, 200)]
    assert compare_outlines(labelled(upper, lower), seen(SINUS, square(100, 100, 100)), SIZE_PX) == (0, 1)


def test_the_figures_are_those_of_monais_own_metrics():
    import torch
    from monai.metrics import compute_hausdorff_distance, compute_surface_dice

    truth = cv2.ellipse(np.zeros((130, 80), np.uint8), (40, 65), (22, 55), 0, 0, 360, 1, cv2.FILLED) > 0
    detected = cv2.ellipse(np.zeros((130, 80), np.uint8), (43, 60), (25, 45), 10, 0, 360, 1, cv2.FILLED) > 0
    batches = [torch.from_numpy(mask)[None, None] for mask in (detected, truth)]
    hd95 = compute_hausdorff_distance(*batches, include_background=True, percentile=95, spacing=0.1)
    surface_dice = compute_surface_dice(*batches, class_thresholds=[3], include_background=True)
    assert compare_masks(truth, detected) == pytest.approx((hd95.item(), surface_dice.item()), rel=1e-5)


def test_a_class_gets_the_mean_over_its_true_positives_with_an_interval():
    truth = [labelled(square(100, 100, 100))]
    images = [image_with(truth, [seen(SINUS, square(100 + shift_px, 100, 100))]) for shift_px in (0, 10) * 10]
    missed = image_with(truth, [])
    false = image_with([], [seen(SINUS, square(600, 100, 100))])
    below_threshold = image_with(truth, [seen(SINUS, square(120, 100, 100), 0.2)])
    (sinuses,) = measure([*images, missed, false, below_threshold], [SINUS])
    assert astuple(sinuses.figures["hd95_percent_of_width"]) == pytest.approx((0.5, 0.28, 0.72), abs=0.03)
    assert sinuses.figures["hd95_percent_of_width"].value == 0.5
    assert sinuses.figures["surface_dice"].value == pytest.approx((1 + 194 / 400) / 2)


def test_a_box_on_either_side_gives_no_surface_metrics():
    box = (100, 100, 200, 200)
    outline = square(100, 100, 100)
    box_labelled = image_with([Annotation.from_pixels(SINUS, box, [], SIZE_PX)], [seen(SINUS, outline)])
    box_detected = image_with([labelled(outline)], [seen(SINUS, box)])
    (sinuses,) = measure([box_labelled, box_detected], [SINUS])
    assert sinuses.figures["f1"].value == 1
    assert sinuses.figures["hd95_percent_of_width"] is None
    assert sinuses.figures["surface_dice"] is None
