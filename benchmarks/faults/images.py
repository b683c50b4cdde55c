"""Small drawn panoramics. Each has a size of its own, so that a result shows which image it was made from."""

import numpy as np

from tests.support.images import synthetic

_WIDTH_PX = 640
_WIDTHS = 50


def pixels(number):
    extra_rows, extra_columns = divmod(number, _WIDTHS)
    return np.pad(synthetic(_WIDTH_PX), ((0, extra_rows), (0, extra_columns)), mode="edge")


def number_of(columns, rows):
    """The number of the image that has this size."""
    return (rows - _WIDTH_PX // 2) * _WIDTHS + columns - _WIDTH_PX
