"""The part of a panoramic that was exposed. A programme may leave out a segment, a jaw or a quadrant.

A unit shows what it left out as black, white or grey. No anatomy is even over so long a stretch. The shadows of an
image that is far too dark may be, but they fade out, and a collimator's shadow has an edge.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import Box, Detection, Grey

_COLUMNS = 200
_ROWS = 100
"""Of the grid. Averaging over a cell removes the noise of scattered radiation."""
_LETTERING_CELLS = 5
_MOST_UNEVENNESS = 1.5 / 255
_LEAST_STRETCHES = ((35, 5), (11, 71))
"""The rows and columns of an upright stretch, and of a level one."""
_EDGE_CELLS = 3
_LEAST_STEP = 0.06
"""By how much the grey beyond the edge differs, on average."""

_TEETH = (0.22, 0.35, 0.78, 0.78)
_RIGHT_RAMUS = (0.05, 0.2, 0.2, 0.8)
_LEFT_RAMUS = (0.8, 0.2, 0.95, 0.8)
_LEAST_SHARE_OF_TEETH = 0.02
_MOSTLY = 0.75
_WHOLLY = 0.9


@dataclass(frozen=True)
class ExposedField:
    """What was exposed of an image in the standard view. All boxes are in shares of its width and height."""

    unexposed: tuple[Box, ...] = ()
    """They do not overlap."""

    def share_outside(self, box: Box) -> float:
        """Return how much of a box was not exposed."""
        x0, y0, x1, y1 = box
        overlaps = np.reshape(self.unexposed, (-1, 4)).clip((x0, y0, x0, y0), (x1, y1, x1, y1))
        area = (overlaps[:, 2:] - overlaps[:, :2]).prod(axis=1).sum()
        return float(area / ((x1 - x0) * (y1 - y0))) if area else 0

    @property
    def is_partial(self) -> bool:
        """Whether it leaves out any of the place where teeth usually are."""
        return self.share_outside(_TEETH) > _LEAST_SHARE_OF_TEETH

    @property
    def cut_side(self) -> Literal["left", "right"] | None:
        """The patient's side, if one side alone was left out."""
        right, left = map(self.share_outside, (_RIGHT_RAMUS, _LEFT_RAMUS))
        if max(right, left) < _WHOLLY or min(right, left) > _MOSTLY:
            return None
        return "left" if left > right else "right"

    def inside(self, detections: Iterable[Detection], image: Grey) -> list[Detection]:
        """Return the detections that lie mostly in the field. A network may fill in what it expects beyond that."""
        rows, columns = image.shape
        kept = []
        for detection in detections:
            x0, y0, x1, y1 = detection.box_px
            if self.share_outside((x0 / columns, y0 / rows, x1 / columns, y1 / rows)) < _MOSTLY:
                kept.append(detection)
        return kept

    def mask(self, rows: int, columns: int) -> NDArray[np.bool_]:
        """Return which pixels were exposed, in an image of this size."""
        mask = np.ones((rows, columns), np.bool_)
        for x0, y0, x1, y1 in self.unexposed:
            mask[round(y0 * rows) : round(y1 * rows), round(x0 * columns) : round(x1 * columns)] = False
        return mask


def find_exposed_field(image: Grey) -> ExposedField:
    """Find what was exposed of an image in the standard view."""
    sample = cv2.resize(image, (4 * _COLUMNS, 4 * _ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
    grid = cv2.medianBlur(cv2.resize(sample, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA), _LETTERING_CELLS)
    count, areas = cv2.connectedComponents(_even_stretches(grid))
    unexposed = np.zeros(grid.shape, np.bool_)
    for label in range(1, count):
        area = areas == label
        beyond_edge = _grown(area, _EDGE_CELLS + 1) & ~_grown(area, _EDGE_CELLS)
        if beyond_edge.any() and np.abs(grid[beyond_edge] - np.median(grid[area])).mean() > _LEAST_STEP:
            unexposed |= _grown(area, 1)  # the cells next to an edge are not even
    return ExposedField(tuple(_boxes(unexposed)))


def _even_stretches(grid: cv2.typing.MatLike) -> NDArray[np.uint8]:
    unevenness = cv2.morphologyEx(grid, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    even = (unevenness < _MOST_UNEVENNESS).astype(np.uint8)
    stretches = [
        cv2.morphologyEx(even, cv2.MORPH_OPEN, np.ones(shape, np.uint8), borderValue=(0,)) for shape in _LEAST_STRETCHES
    ]
    return np.asarray(np.max(stretches, axis=0), np.uint8)


def _grown(area: NDArray[np.bool_], cells: int) -> NDArray[np.bool_]:
    return cv2.dilate(area.view(np.uint8), np.ones((3, 3), np.uint8), iterations=cells) > 0


def _boxes(cells: NDArray[np.bool_]) -> Iterator[Box]:
    """Yield boxes that cover the cells: one for each run of columns, in each run of rows that are alike."""
    for _, alike in groupby(range(_ROWS), key=lambda row: cells[row].tobytes()):
        rows = list(alike)
        ends = np.flatnonzero(np.diff(cells[rows[0]], prepend=False, append=False))
        for left, right in ends.reshape(-1, 2).tolist():
            yield left / _COLUMNS, rows[0] / _ROWS, right / _COLUMNS, (rows[-1] + 1) / _ROWS
