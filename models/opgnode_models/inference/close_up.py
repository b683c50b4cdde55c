"""A tooth's close-up, in which its states are judged again: crown up, with its apex and the bone beside it."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import Box, Grey
from opgnode_models.weights import INPUT_SIZE_PX

SOURCE_SIZE_PX = (2 * INPUT_SIZE_PX[0], 2 * INPUT_SIZE_PX[1])
# The margins around a tooth's box, as fractions of the image.
_BESIDE = 0.008
_PAST_CROWN = 0.02
_PAST_APEX = 0.05
_UPPER_QUADRANTS = "1256"
_OCCLUSAL_PLANE = 0.55
"""Where the jaws usually meet, as a fraction of the image's height. It decides the jaw of an unnumbered tooth."""
_LEAST_SPREAD = 0.02
"""Keeps the noise of a flat crop from being amplified."""

_Pixel = TypeVar("_Pixel", np.uint8, np.float32)


def close_up_source(image: NDArray[_Pixel]) -> NDArray[_Pixel]:
    """Resize an image to the size that close-ups are cut from: twice that at which the whole image is read."""
    shrinks = image.shape[1] > SOURCE_SIZE_PX[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, SOURCE_SIZE_PX, interpolation=method), image.dtype)


def close_up_window(box: Box, number: str | None) -> Box:
    """Return the part of the image that a tooth's close-up shows: (left, crown, right, apex).

    Both boxes are in fractions of the image. For an upper tooth, the crown's edge lies below the apex's.
    """
    left, top, right, bottom = box
    is_upper = number[0] in _UPPER_QUADRANTS if number else (top + bottom) / 2 < _OCCLUSAL_PLANE
    if is_upper:
        return left - _BESIDE, bottom + _PAST_CROWN, right + _BESIDE, top - _PAST_APEX
    return left - _BESIDE, top - _PAST_CROWN, right + _BESIDE, bottom + _PAST_APEX


def cut_close_ups(image: Grey, windows: Sequence[Box], size_px: tuple[int, int]) -> Grey:
    """Cut out and standardise one crop for each `close_up_window`. The result is (window, row, column)."""
    source = close_up_source(image)
    width_px, height_px = SOURCE_SIZE_PX
    windows_px = np.multiply(windows, (width_px, height_px, width_px, height_px))
    return np.stack([standardise_crop(_cut(source, window_px, size_px)) for window_px in windows_px])


def standardise_crop(crop: Grey) -> Grey:
    """Give a close-up zero mean and about unit spread."""
    return np.asarray((crop - crop.mean()) / (crop.std() + _LEAST_SPREAD), np.float32)


def _cut(source: Grey, window_px: NDArray[np.float64], size_px: tuple[int, int]) -> Grey:
    left, crown, right, apex = window_px
    step_x = (right - left) / size_px[0]
    step_y = (apex - crown) / size_px[1]
    # OpenCV counts from the centre of the first pixel, and a window from its outer corner.
    crop_to_source = np.array([[step_x, 0, left + step_x / 2 - 0.5], [0, step_y, crown + step_y / 2 - 0.5]])
    crop = cv2.warpAffine(source, crop_to_source, size_px, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.asarray(crop, np.float32)
