"""AgenTeeth's grid for small lesions (its section 3.4), and the merging of what the tiles saw."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from opgnode_models.detection import Detection
from opgnode_models.geometry.boxes import suppress_overlaps

Tile = tuple[int, int, int, int]
"""Left, top, right and bottom, in whole pixels."""

PADDING_PX = 128
_COLUMNS = 4
_ROWS = 2
_SAME_LESION_IOU = 0.4


def tiles(shape_px: tuple[int, ...], padding_px: int = 0) -> list[Tile]:
    """Return the tiles of an image of `shape_px` (rows, columns), row by row. Unpadded, they partition it."""
    vertical_spans = _spans(shape_px[0], _ROWS, padding_px)
    horizontal_spans = _spans(shape_px[1], _COLUMNS, padding_px)
    return [(left, top, right, bottom) for top, bottom in vertical_spans for left, right in horizontal_spans]


def suppress_duplicates(detections: Iterable[Detection], iou: float = _SAME_LESION_IOU) -> list[Detection]:
    """Keep the most confident of detections that overlap by more than `iou` (non-maximum suppression).

    Classes are ignored, so one lesion never gets two grades. A weak candidate never hides a finding.
    """
    ranked = sorted(detections, key=lambda detection: (detection.weak, -detection.confidence))
    boxes = np.array([detection.box_px for detection in ranked], np.float32)
    return [ranked[index] for index in suppress_overlaps(boxes, np.arange(len(ranked)), iou)]


def _spans(length_px: int, count: int, padding_px: int) -> list[tuple[int, int]]:
    seams = [round(index * length_px / count) for index in range(count + 1)]
    return [(max(start - padding_px, 0), min(end + padding_px, length_px)) for start, end in pairwise(seams)]
