"""The areas that Dice is made of. Outlines are filled as COCO fills them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask

from opgnode_models.datasets.samples import Annotation
from opgnode_models.detection import Detection


def overlap_areas(
    annotations: Sequence[Annotation], detections: Sequence[Detection], size_px: tuple[int, int]
) -> tuple[float, float]:
    """Return the area that labels and detections both cover, and the sum of their two areas, as shares of the image."""
    labelled_px = [
        np.reshape(polygon, (-1, 2)) * size_px for annotation in annotations for polygon in annotation.polygons
    ]
    detected_px = [detection.mask_px for detection in detections]
    masks = [_union(polygons, size_px) for polygons in (labelled_px, detected_px) if polygons]
    shared_px = 0
    if labelled_px and detected_px:
        shared_px = int(mask.area(mask.merge(masks, intersect=True)))
    summed_px = sum(int(mask.area(encoded)) for encoded in masks)
    width, height = size_px
    return shared_px / (width * height), summed_px / (width * height)


def _union(polygons_px: Sequence[Any], size_px: tuple[int, int]) -> Any:
    """Return one run-length mask of all the polygons."""
    width, height = size_px
    flat_polygons = [np.ravel(polygon).tolist() for polygon in polygons_px]
    return mask.merge(mask.frPyObjects(flat_polygons, height, width))
