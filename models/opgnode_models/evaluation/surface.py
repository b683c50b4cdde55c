"""How far a detected outline lies from the labelled one, by MONAI's surface distances. Needs the `train` extra.

Pictures state no pixel size and differ in resolution, so distances are in percent of the image's width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation
from opgnode_models.detection import Detection

_GRID_WIDTH_CELLS = 1000
"""Outlines are filled on a grid of square cells that is this wide, so the cost does not grow with the resolution."""
_TOLERANCE_CELLS = 3
_PERCENT_PER_CELL = 100 / _GRID_WIDTH_CELLS
_HAUSDORFF_PERCENTILE = 95

TOLERANCE_PERCENT_OF_WIDTH = _TOLERANCE_CELLS * _PERCENT_PER_CELL


class SurfaceMetrics(NamedTuple):
    """For one pair of outlines."""

    hd95_percent_of_width: float
    """The 95th percentile of the distance from one outline to the other, in the direction where it is greater."""
    surface_dice: float
    """The share of both outlines that lies within `TOLERANCE_PERCENT_OF_WIDTH` of the other."""


def compare_outlines(annotation: Annotation, detection: Detection, size_px: tuple[int, int]) -> SurfaceMetrics:
    """Compare an outlined object with its detection, in an image of this width and height."""
    cells_per_px = _GRID_WIDTH_CELLS / size_px[0]
    labelled = [np.reshape(polygon, (-1, 2)) * size_px * cells_per_px for polygon in annotation.polygons]
    detected = [np.array(detection.mask_px) * cells_per_px]
    return compare_masks(*_cropped_masks(labelled, detected))


def compare_masks(labelled: NDArray[np.bool_], detected: NDArray[np.bool_]) -> SurfaceMetrics:
    """Compare two masks on the grid, neither of them empty.

    The figures are those of MONAI's `compute_hausdorff_distance` and `compute_surface_dice`. Each of those crops the
    masks and finds the distances anew, which takes several times as long as finding them once for both.
    """
    from monai.metrics.utils import get_mask_edges, get_surface_distance

    detected_edge: NDArray[np.bool_]
    labelled_edge: NDArray[np.bool_]
    detected_edge, labelled_edge = get_mask_edges(detected, labelled, crop=False)
    distances_cells = [
        np.asarray(get_surface_distance(detected_edge, labelled_edge)),
        np.asarray(get_surface_distance(labelled_edge, detected_edge)),
    ]
    hd95_cells = max(float(np.percentile(one_way, _HAUSDORFF_PERCENTILE)) for one_way in distances_cells)
    within_tolerance = np.concatenate(distances_cells) <= _TOLERANCE_CELLS
    return SurfaceMetrics(hd95_cells * _PERCENT_PER_CELL, float(within_tolerance.mean()))


def _cropped_masks(*shapes: Sequence[NDArray[np.float64]]) -> list[NDArray[np.bool_]]:
    """Fill each shape's polygons, on the smallest part of the grid that holds them all."""
    all_points = np.concatenate([polygon for polygons in shapes for polygon in polygons]).round()
    origin = all_points.min(axis=0)
    width, height = (all_points.max(axis=0) - origin + 1).astype(int)
    masks = []
    for polygons in shapes:
        mask = np.zeros((height, width), np.uint8)
        for polygon in polygons:  # one by one, since OpenCV leaves the overlap of two empty
            cv2.fillPoly(mask, [(polygon.round() - origin).astype(np.int32)], (1,))
        masks.append(mask.astype(bool))
    return masks
