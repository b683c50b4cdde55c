"""Overlay planes (PS3.3 C.9.2), in which a unit may store its side marker for a viewer to draw."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import pixel_array

_GROUPS = range(0x6000, 0x6020, 2)
_ROWS = 0x0010
_ORIGIN = 0x0050
_BIT_POSITION = 0x0102
_DATA = 0x3000


def overlay_ink(dataset: Dataset) -> NDArray[np.bool_] | None:
    """Return where a decoded image's overlay planes draw, on its own grid. None if it has no plane.

    A damaged plane is left out, as a viewer leaves it out.
    """
    groups = [group for group in _GROUPS if (group, _ROWS) in dataset]
    if not groups:
        return None
    ink = np.zeros((dataset.Rows, dataset.Columns), np.bool_)
    for group in groups:
        with suppress(Exception):  # pydicom's errors share no base class
            _draw(ink, _plane(dataset, group), *dataset[group, _ORIGIN].value)
    return ink


def _plane(dataset: Dataset, group: int) -> NDArray[np.bool_]:
    """Return one plane: from its Overlay Data, or, as old units store it, from an unused bit of the pixels."""
    if (group, _DATA) in dataset:
        return np.asarray(dataset.overlay_array(group), np.bool_)
    bit = dataset[group, _BIT_POSITION].value
    if bit < dataset.BitsStored:
        raise ValueError("the plane has no data")
    return np.asarray(pixel_array(dataset, index=0, raw=True, correct_unused_bits=False) >> bit & 1, np.bool_)


def _draw(ink: NDArray[np.bool_], plane: NDArray[np.bool_], first_row: int, first_column: int) -> None:
    """Add a plane to `ink`. Its first row and column count from 1, and it may reach beyond the image."""
    plane = plane[max(1 - first_row, 0) :, max(1 - first_column, 0) :]
    covered = ink[max(first_row - 1, 0) :, max(first_column - 1, 0) :]
    rows, columns = np.minimum(plane.shape, covered.shape)
    covered[:rows, :columns] |= plane[:rows, :columns]
