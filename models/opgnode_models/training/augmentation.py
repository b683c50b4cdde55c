"""Random changes of position and exposure. Each is drawn from the caller's generator, and from nothing else.

Intensities go through MONAI's transforms. Warping and sharpening stay with OpenCV: MONAI's take about twenty times as
long, and outlines must follow the pixels as points.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from monai.data.meta_obj import get_track_meta, set_track_meta
from monai.transforms.intensity.array import AdjustContrast, RandGaussianNoise, RandScaleIntensity, RandShiftIntensity
from numpy.typing import ArrayLike, NDArray

from opgnode_models.detection import Box, Grey

_MAX_LOG_STRETCH = 0.08
_MAX_SHIFT = 0.05
"""As a fraction of the output's size."""
_MAX_LOG_GAMMA = 0.4
_MAX_SHARPENING = 0.8
_MAX_NOISE_STD = 0.015


@dataclass(frozen=True)
class RandomWarp:
    """An affine map from fractions of a source image to pixels of a network's input."""

    linear: NDArray[np.float64]
    shift_px: NDArray[np.float64]
    size_px: tuple[int, int]

    @classmethod
    def draw(
        cls,
        window: Box,
        size_px: tuple[int, int],
        rng: np.random.Generator,
        *,
        max_tilt_rad: float,
        log_zoom: tuple[float, float],
    ) -> Self:
        """Draw a warp that shows roughly `window` (in fractions) at `size_px` (width, height).

        Half of the warps mirror left and right. None turns the window upside down.
        """
        start, end = np.reshape(window, (2, 2))
        zoom = rng.uniform(*log_zoom)
        stretch = rng.uniform(-_MAX_LOG_STRETCH, _MAX_LOG_STRETCH, 2)
        mirror = (rng.choice([-1, 1]), 1)
        scale = np.exp(zoom + stretch) * mirror * size_px / (end - start)
        tilt_rad = rng.uniform(-max_tilt_rad, max_tilt_rad)
        linear = np.array([[1, -tilt_rad], [tilt_rad, 1]]) @ np.diag(scale)
        centre_px = (0.5 + rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2)) * size_px
        return cls(linear, centre_px - linear @ (start + end) / 2, size_px)

    @classmethod
    def showing(cls, window: Box, size_px: tuple[int, int]) -> Self:
        """Return the warp that shows exactly `window`."""
        start, end = np.reshape(window, (2, 2))
        linear = np.diag(size_px / (end - start))
        return cls(linear, -linear @ start, size_px)

    @property
    def mirrors(self) -> bool:
        """Whether left and right are exchanged, in which case tooth numbers must change sides."""
        return bool(self.linear[0, 0] < 0)

    def map_points(self, fractions: ArrayLike) -> NDArray[np.float64]:
        """Map (x, y) points from fractions of the source to pixels of the output."""
        return np.asarray(np.reshape(fractions, (-1, 2)) @ self.linear.T + self.shift_px, np.float64)

    def map_image(self, source: NDArray[np.uint8], *, covering: Box = (0, 0, 1, 1)) -> NDArray[np.uint8]:
        """Resample a source of any size, which shows the image or a window of it. What lies outside it is black."""
        start, end = np.reshape(covering, (2, 2))
        per_pixel = self.linear * (end - start) / source.shape[::-1]
        # OpenCV counts from the centre of the first pixel, and our points from its corner.
        shift_px = self.shift_px + self.linear @ start + per_pixel.sum(1) / 2 - 0.5
        return np.asarray(cv2.warpAffine(source, np.c_[per_pixel, shift_px], self.size_px), np.uint8)


def vary_exposure(image: NDArray[np.uint8], rng: np.random.Generator) -> Grey:
    """Imitate another X-ray unit's gamma, sharpening and noise. The result runs from about 0 to 1."""
    gamma = float(np.exp(rng.uniform(-_MAX_LOG_GAMMA, _MAX_LOG_GAMMA)))
    grey = _apply(AdjustContrast(gamma), image / np.float32(255))
    detail = grey - cv2.blur(grey, (3, 3))
    grey = grey + rng.uniform(-_MAX_SHARPENING, _MAX_SHARPENING) * detail
    return _apply(RandGaussianNoise(prob=1, std=_MAX_NOISE_STD), grey, rng)


def vary_gain(image: Grey, rng: np.random.Generator, gains: tuple[float, float]) -> Grey:
    """Multiply a standardised image by a factor between the two `gains`."""
    lowest, highest = gains
    return _apply(RandScaleIntensity((lowest - 1, highest - 1), prob=1), image, rng)


def vary_offset(image: Grey, rng: np.random.Generator, max_offset: float) -> Grey:
    """Brighten or darken a standardised image by up to `max_offset` standard deviations."""
    return _apply(RandShiftIntensity(max_offset, prob=1), image, rng)


def _apply(transform: Any, image: NDArray[Any], rng: np.random.Generator | None = None) -> Grey:
    """Run a MONAI transform, which expects a channel axis, on a plain two-dimensional image.

    A random one draws from `rng`. Tracking metadata is off meanwhile: on a close-up it costs more than the transform.
    """
    if rng:
        transform.set_random_state(state=np.random.RandomState(rng.bit_generator))
    was_tracking = get_track_meta()
    set_track_meta(False)
    try:
        return np.asarray(transform(image[None]).numpy()[0], np.float32)
    finally:
        set_track_meta(was_tracking)
