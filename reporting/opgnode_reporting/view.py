"""How a file's pixel grid relates to the standard view: head up, the patient's right on the image's left."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from opgnode_reporting.records import Record

Point = tuple[float, float]
"""(x, y) in pixels, where (0, 0) is the outer corner of the first pixel, as in DICOM's spatial coordinates."""
Outline = tuple[Point, ...]
Box = tuple[float, float, float, float]
"""(x0, y0, x1, y1), with the smaller coordinates first."""

_Pixel = TypeVar("_Pixel", bound=np.generic)


def bounds(points: Iterable[Point]) -> Box:
    """Return the smallest box that holds the points."""
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def corners(box: Box) -> Outline:
    """Return a box as an outline, clockwise from its top left corner."""
    x0, y0, x1, y1 = box
    return (x0, y0), (x1, y0), (x1, y1), (x0, y1)


def centre(box: Box) -> Point:
    """Return the middle of a box."""
    x0, y0, x1, y1 = box
    return (x0 + x1) / 2, (y0 + y1) / 2


def part_of(box: Box, shares: Box) -> Box:
    """Return the part of a box that is given in shares of its width and height."""
    left, top, right, bottom = box
    width = right - left
    height = bottom - top
    x0, y0, x1, y1 = shares
    return left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height


class OrientationStep(StrEnum):
    """What a person can do to an image that is shown the wrong way."""

    FLIP = "flip"
    """Swap its left and right."""
    TURN = "turn"
    """Turn it a quarter clockwise."""


class View(Record):
    """The source's size, and the steps that bring it to the standard view, in this order."""

    rows: int
    columns: int
    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False
    pixel_aspect: float = 1
    """A source pixel's height over its width."""

    @property
    def standard_size_px(self) -> tuple[int, int]:
        """Width and height in the standard view."""
        return (self.rows, self.columns) if self.transposed else (self.columns, self.rows)

    @property
    def height_scale(self) -> float:
        """The factor by which heights in the standard view are stretched to give the anatomy its true shape."""
        return 1 / self.pixel_aspect if self.transposed else self.pixel_aspect

    @property
    def is_reflected(self) -> bool:
        """Whether text that reads right in the source is reversed in the standard view."""
        return self.transposed ^ self.mirrored ^ self.upside_down

    def after(self, step: OrientationStep) -> "View":
        """Return the view whose standard image is this one's, flipped or turned."""
        if step is OrientationStep.FLIP:
            return self.model_copy(update={"mirrored": not self.mirrored})
        turned = {"transposed": not self.transposed, "mirrored": not self.upside_down, "upside_down": self.mirrored}
        return self.model_copy(update=turned)

    def standard_image(self, source: NDArray[_Pixel]) -> NDArray[_Pixel]:
        """Turn an image on the source's pixel grid into the standard view."""
        image = source.T if self.transposed else source
        if self.upside_down:
            image = np.flipud(image)
        if self.mirrored:
            image = np.fliplr(image)
        return np.ascontiguousarray(image)

    def source_image(self, standard: NDArray[_Pixel]) -> NDArray[_Pixel]:
        """Turn an image in the standard view back onto the source's pixel grid."""
        image = np.fliplr(standard) if self.mirrored else standard
        if self.upside_down:
            image = np.flipud(image)
        return np.ascontiguousarray(image.T if self.transposed else image)

    def to_standard(self, points: Iterable[Point]) -> Outline:
        """Convert points from source pixels to pixels of the standard view, rounded to a tenth."""
        return tuple(self._flip(self._transpose(point)) for point in points)

    def to_source(self, points: Iterable[Point]) -> Outline:
        """Convert points from pixels of the standard view to source pixels, rounded to a tenth."""
        return tuple(self._transpose(self._flip(point)) for point in points)

    def _transpose(self, point: Point) -> Point:
        x, y = point
        return (y, x) if self.transposed else (x, y)

    def _flip(self, point: Point) -> Point:
        x, y = point
        width, height = self.standard_size_px
        if self.mirrored:
            x = width - x
        if self.upside_down:
            y = height - y
        return round(x, 1), round(y, 1)
