"""The SEG's pixel data, drawn from outlines one frame at a time.

highdicom wants every mask at once and at full size, which takes hundreds of megabytes and over a second. Here only the
rows that an outline touches are drawn. A test holds the result to highdicom's own.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_reporting.view import Outline

_SUBPIXEL_BITS = 4
"""OpenCV takes coordinates as fixed-point numbers."""


def binary_frames(frames: Sequence[Sequence[Outline]], rows: int, columns: int) -> Iterator[memoryview]:
    """Yield pixel data of one bit a pixel. Each frame is given as its outlines, in source pixels.

    There is no padding between frames, so a frame can start inside a byte (PS3.5 8.1.1).
    """
    carried_bit_count = 0
    carried_byte = 0
    for outlines in frames:
        whole_bytes, bits_left_over = divmod(carried_bit_count + rows * columns, 8)
        packed = np.zeros(whole_bytes + 1, np.uint8)
        packed[0] = carried_byte
        for outline in outlines:
            top, band = _fill(outline, rows, columns)
            first_byte, first_bit = divmod(carried_bit_count + top * columns, 8)
            aligned = np.concatenate([np.zeros(first_bit, np.uint8), band])
            band_bytes = np.packbits(aligned, bitorder="little")
            packed[first_byte : first_byte + len(band_bytes)] |= band_bytes
        carried_bit_count = bits_left_over
        carried_byte = int(packed[-1])
        yield packed[:-1].data
    if carried_bit_count:
        yield memoryview(bytes([carried_byte]))


def _fill(outline: Outline, rows: int, columns: int) -> tuple[int, NDArray[np.uint8]]:
    """Return the first row that an outline touches, and all that it touches, flattened: 1 inside it, and 0 outside."""
    points = np.array(outline) - 0.5  # OpenCV counts from the first pixel's centre, and DICOM from its corner
    top = int(np.clip(points[:, 1].min(), 0, rows - 1))
    bottom = int(np.clip(points[:, 1].max() + 2, top + 1, rows))
    pixels = np.zeros((bottom - top, columns), np.uint8)
    polygon = np.round((points - (0, top)) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(pixels, [polygon], 1, shift=_SUBPIXEL_BITS)
    return top, pixels.ravel()
