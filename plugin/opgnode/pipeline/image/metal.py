"""Find metal at the ears. An earring casts a blurred ghost over the other side's sinus and back teeth.

The ghost is hard to tell from bone. The metal itself is small and bright, and stands out from all that is around it.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from opgnode_models import Grey
from opgnode_reporting.view import Box, Point, part_of

_EARS = ((0.01, 0.2, 0.16, 0.667), (0.84, 0.2, 0.99, 0.667))
"""In shares of the image's width and height."""
_EAR_SIZE_PX = (90, 140)
_THICKEST_PX = 17
_LEAST_AREA_PX = 15
_LEAST_GREY = 0.8
_LEAST_RISE = 0.2
_SURROUND_PERCENTILE = 80
_LEAST_STEP = 0.15


def measure_metal(film: Grey, is_explained: Callable[[Point], bool]) -> float:
    """Return by how much the most distinct bright spot at the ears exceeds its surround. 0 if there is none.

    `is_explained` says whether a point of the film lies on something else that is bright, such as a tooth or a letter.
    """
    spots = sorted((spot for ear in _EARS for spot in _spots(film, ear)), reverse=True)
    return next((round(step, 3) for step, centre in spots if step > _LEAST_STEP and not is_explained(centre)), 0)


def _spots(film: Grey, shares: Box) -> Iterator[tuple[float, Point]]:
    """Yield each thin, bright spot that lies wholly in a part of the film: its step in grey, and its centre."""
    rows, columns = film.shape
    x0, y0, x1, y1 = map(int, part_of((0, 0, columns, rows), shares))
    ear = cv2.resize(film[y0 : y1 + 1, x0 : x1 + 1], _EAR_SIZE_PX, interpolation=cv2.INTER_AREA)
    rise = cv2.morphologyEx(ear, cv2.MORPH_TOPHAT, np.ones((_THICKEST_PX, _THICKEST_PX), np.uint8))
    is_bright = (rise > _LEAST_RISE) & (ear > _LEAST_GREY)
    count, labels, stats, centres = cv2.connectedComponentsWithStats(is_bright.astype(np.uint8))
    width, height = _EAR_SIZE_PX
    for label in range(1, count):
        left, top, across, down, area_px = stats[label]
        if area_px < _LEAST_AREA_PX or min(left, top, width - left - across, height - top - down) == 0:
            continue
        spot = labels == label
        with_edge = cv2.dilate(spot.astype(np.uint8), np.ones((3, 3), np.uint8))
        surround = cv2.dilate(with_edge, np.ones((3, 3), np.uint8)) > with_edge
        step = np.median(ear[spot]) - np.percentile(ear[surround], _SURROUND_PERCENTILE)
        x, y = centres[label].tolist()
        yield float(step), (x0 + x * (x1 - x0) / width, y0 + y * (y1 - y0) / height)
