"""Smooth outlines in image pixels from the network's coarse grids."""

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import Contour

_ZOOM = 8
"""A grid is enlarged this many times before it is traced, so that outlines have no steps."""
_TOLERANCE_ZOOMED_PX = 1.0
_FEWEST_POINTS = 3


def trace_outline(grid: NDArray[np.float32], level: float, shape_px: tuple[int, ...]) -> Contour:
    """Return the outline of the largest region where `grid` reaches `level`; empty if there is none.

    The grid covers an image of `shape_px` (rows, columns). The outline is in that image's pixels, to a tenth.
    """
    ys, xs = np.nonzero(grid >= level)
    if not len(ys):
        return ()
    # Only the region and one cell around it are enlarged.
    left = max(xs.min() - 1, 0)
    top = max(ys.min() - 1, 0)
    zoomed = cv2.resize(grid[top : ys.max() + 2, left : xs.max() + 2], None, fx=_ZOOM, fy=_ZOOM)
    contours, _ = cv2.findContours((zoomed >= level).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return ()
    largest = max(contours, key=cv2.contourArea)
    points = cv2.approxPolyDP(largest, _TOLERANCE_ZOOMED_PX, closed=True)[:, 0]
    if len(points) < _FEWEST_POINTS:
        return ()
    cell_size_px = (shape_px[1] / grid.shape[1], shape_px[0] / grid.shape[0])
    points_px = ((points + 0.5) / _ZOOM + (left, top)) * cell_size_px
    return tuple((x, y) for x, y in points_px.round(1).tolist())
