"""Where the radiograph lies in a larger picture, such as a screenshot, a printed page or a photograph."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_reporting.records import Record
from opgnode_reporting.view import Outline, Point, corners


class Frame(Record):
    """The radiograph's corners in pixels of the standard view, clockwise from its top left."""

    corners: tuple[Point, Point, Point, Point]

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height of the radiograph once it is cut out and straightened."""
        top_left, top_right, bottom_right, bottom_left = self.corners
        width = (math.dist(top_left, top_right) + math.dist(bottom_left, bottom_right)) / 2
        height = (math.dist(top_left, bottom_left) + math.dist(top_right, bottom_right)) / 2
        return round(width), round(height)

    def cut_out(self, picture: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the radiograph alone, straightened, with its own grey values stretched from 0 to 1."""
        from_centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV counts from the first pixel's centre
        matrix = np.linalg.inv(from_centres) @ self._to_picture_matrix @ from_centres
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpPerspective(picture, matrix, self.size_px, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.normalize(cut, cut, 0, 1, cv2.NORM_MINMAX), np.float32)

    def to_picture(self, points: Iterable[Point]) -> Outline:
        """Convert points from pixels of the cut-out radiograph to those of the whole picture."""
        moved = cv2.perspectiveTransform(np.array([list(points)], float), self._to_picture_matrix)
        return tuple((x, y) for x, y in moved[0].tolist())

    @property
    def _to_picture_matrix(self) -> NDArray[np.float64]:
        straight = np.array(corners((0, 0, *self.size_px)), np.float32)
        return np.asarray(cv2.getPerspectiveTransform(straight, np.array(self.corners, np.float32)), np.float64)
