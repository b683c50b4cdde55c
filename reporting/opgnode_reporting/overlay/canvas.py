"""The radiograph at the overlay's size, on which outlines are drawn."""

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_reporting.kinds import Colour
from opgnode_reporting.overlay.style import WIDTH_PX
from opgnode_reporting.report import Report
from opgnode_reporting.view import Outline

Points = NDArray[np.float64]
"""Rows of (x, y), in the canvas's pixels."""

_MAX_HEIGHT_PX = 1400
_PATCH_MARGIN_PX = 4
"""Room around an outline for the width of its line."""
_SUBPIXEL_BITS = 4
"""OpenCV takes coordinates as fixed-point numbers."""


class Canvas:
    """RGB `pixels` of the overlay's width, with the radiograph centred in them in the standard view."""

    def __init__(self, report: Report, source_pixels: NDArray[np.float32]) -> None:
        self._view = report.source.view
        x0, y0, x1, y1 = (max(round(coordinate), 0) for coordinate in report.radiograph_box)
        self._origin = (x0, y0)
        standard = self._view.standard_image(cv2.convertScaleAbs(source_pixels, alpha=255))[y0:y1, x0:x1]
        standard_height, standard_width = standard.shape
        scale = min(WIDTH_PX / standard_width, _MAX_HEIGHT_PX / (standard_height * self._view.height_scale))
        self._scale = (scale, scale * self._view.height_scale)
        width = max(round(standard_width * scale), 1)
        height = max(round(standard_height * scale * self._view.height_scale), 1)
        self._left = (WIDTH_PX - width) // 2

        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        grey = cv2.resize(standard, (width, height), interpolation=interpolation)
        self.pixels = np.zeros((height, WIDTH_PX, 3), np.uint8)
        self.pixels[:, self._left : self._left + width] = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

    def to_canvas(self, outline: Outline) -> Points:
        """Convert points from source pixels to the canvas's."""
        standard = np.array(self._view.to_standard(outline)) - self._origin
        return np.asarray(standard * self._scale + (self._left, 0), np.float64)

    def draw_outline(self, outline: Outline, colour: Colour, *, opacity: float = 1, width_px: int = 1) -> None:
        """Blend an outline, which is in source pixels, into the picture. `opacity` is from 0 to 1."""
        points = self.to_canvas(outline)
        x0, y0 = (points.min(axis=0) - _PATCH_MARGIN_PX).clip(0).astype(int)
        x1, y1 = (points.max(axis=0) + _PATCH_MARGIN_PX + 1).astype(int)
        patch = self.pixels[y0:y1, x0:x1]
        in_patch = points - (x0, y0) - 0.5  # OpenCV counts from the first pixel's centre
        polygons = [np.round(in_patch * 2**_SUBPIXEL_BITS).astype(np.int32)]

        line = np.zeros(patch.shape[:2], np.uint8)
        cv2.polylines(line, polygons, True, round(opacity * 255), width_px, cv2.LINE_AA, shift=_SUBPIXEL_BITS)
        _, columns, _ = patch.shape
        drawn = np.divmod(np.flatnonzero(line), columns)
        alpha = line[drawn][:, None] / np.float32(255)
        patch[drawn] = patch[drawn] * (1 - alpha) + alpha * colour
