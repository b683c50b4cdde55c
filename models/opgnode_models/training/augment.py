"""Random changes of position and exposure. A radiograph is never turned upside down."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from opgnode_models.detection import Box, Grey


@dataclass(frozen=True)
class Warp:
    """From shares of the source to pixels of the network's input."""

    linear: NDArray[np.float64]
    shift: NDArray[np.float64]
    size_px: tuple[int, int]

    @classmethod
    def around(
        cls, window: Box, size_px: tuple[int, int], rng: np.random.Generator, *, tilt: float, zoom: tuple[float, float]
    ) -> Self:
        """Roughly `window`, mirrored half of the time and turned by up to `tilt` radians. `zoom` is logarithmic."""
        low, high = np.reshape(window, (2, 2))
        scale = np.exp(rng.uniform(*zoom) + rng.uniform(-0.08, 0.08, 2)) * (rng.choice([-1, 1]), 1)
        angle = rng.uniform(-tilt, tilt)
        linear = np.array([[1, -angle], [angle, 1]]) @ np.diag(scale * size_px / (high - low))
        return cls(linear, (0.5 + rng.uniform(-0.05, 0.05, 2)) * size_px - linear @ (low + high) / 2, size_px)

    @property
    def mirrors(self) -> bool:
        return bool(self.linear[0, 0] < 0)

    def points(self, shares: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.reshape(shares, (-1, 2)) @ self.linear.T + self.shift, np.float64)

    def image(self, source: NDArray[np.uint8]) -> NDArray[np.uint8]:
        per_pixel = self.linear / source.shape[::-1]
        matrix = np.c_[per_pixel, self.shift + per_pixel.sum(1) / 2 - 0.5]
        return np.asarray(cv2.warpAffine(source, matrix, self.size_px), np.uint8)


def expose(image: NDArray[np.uint8], rng: np.random.Generator) -> Grey:
    """Another unit's gamma, sharpening and noise."""
    curve = np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(np.exp(rng.uniform(-0.4, 0.4)))
    grey = curve[image]
    detail = grey - cv2.blur(grey, (3, 3))
    noise = rng.standard_normal(grey.shape, np.float32) * rng.uniform() ** 2 * 0.02
    return np.asarray(grey + rng.uniform(-0.8, 0.8) * detail + noise, np.float32)


def fill(plane: NDArray[np.float32] | NDArray[np.uint8], points_px: ArrayLike, stride: int, value: float) -> None:
    """Draw a polygon on a plane that is `stride` times coarser than its points."""
    cv2.fillPoly(plane, [((np.asarray(points_px) / stride - 0.5) * 16).astype(np.int32)], value, shift=4)
