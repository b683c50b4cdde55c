"""Which way a file's pixel grid lies, and the size and shape of its pixels."""

from dataclasses import dataclass

from pydicom import Dataset
from pydicom.multival import MultiValue

_SMALLEST_PIXEL_MM = 0.01
_UNKNOWN_PIXEL_MM = 1
"""What exporters write for "unknown". Real pixels are smaller."""
_AXES = {"L": "across", "R": "across", "H": "down", "F": "down", "A": "depth", "P": "depth"}
_NEARLY_SQUARE = 1.03
_MOST_OBLONG = 4
"""These two are ratios of a pixel's longer side to its shorter."""


@dataclass(frozen=True)
class Orientation:
    """The steps from the file's grid to the standard view (`L\\F`), in this order."""

    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False
    states_sides: bool = False
    """Whether the header says which way the patient's left lies."""


@dataclass(frozen=True)
class PixelSize:
    """The distances between pixel centres in the file's grid, and the keyword of the attribute that gave them."""

    between_rows_mm: float
    between_columns_mm: float
    attribute: str


def orientation(dataset: Dataset) -> Orientation:
    """Read Patient Orientation (PS3.3 C.7.6.1.1.1). An axis that it does not place is taken as standard.

    An invalid value, such as a word, places none.
    """
    value = dataset.get("PatientOrientation")
    directions = [str(one).strip().upper() for one in value] if isinstance(value, MultiValue) else []
    if len(directions) != 2 or not all(map(_is_direction, directions)):
        return Orientation()
    along_rows, along_columns = directions
    if _AXES[along_rows[0]] == _AXES[along_columns[0]]:
        return Orientation()
    transposed = along_rows.startswith(("H", "F"))
    across = along_columns if transposed else along_rows
    down = along_rows if transposed else along_columns
    states_sides = "L" in across or "R" in across
    return Orientation(transposed, mirrored="R" in across, upside_down=down.startswith("H"), states_sides=states_sides)


def _is_direction(letters: str) -> bool:
    """Return whether a text is made of the letters for directions, with at most one for each axis."""
    axes = {_AXES[letter] for letter in letters if letter in _AXES}
    return 0 < len(letters) == len(axes)


def pixel_size(dataset: Dataset) -> PixelSize | None:
    """Return the first plausible spacing, if there is one.

    Pixel Spacing comes first: Imager Pixel Spacing is measured at the detector, and is about a quarter too large.
    """
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        between_rows_mm, between_columns_mm = _pair(dataset, keyword)
        if all(_SMALLEST_PIXEL_MM <= mm < _UNKNOWN_PIXEL_MM for mm in (between_rows_mm, between_columns_mm)):
            return PixelSize(between_rows_mm, between_columns_mm, keyword)
    return None


def pixel_aspect(dataset: Dataset) -> float:
    """Return a pixel's height over its width, from the spacing or else from Pixel Aspect Ratio (PS3.3 C.7.6.3.1.7).

    It is 1 for pixels that are nearly square, and for an implausible ratio.
    """
    size = pixel_size(dataset)
    height, width = (size.between_rows_mm, size.between_columns_mm) if size else _pair(dataset, "PixelAspectRatio")
    shorter, longer = sorted((height, width))
    return height / width if shorter > 0 and _NEARLY_SQUARE < longer / shorter <= _MOST_OBLONG else 1


def _pair(dataset: Dataset, keyword: str) -> tuple[float, float]:
    """Return an attribute's two numbers. Both are 0 if it holds anything else."""
    try:
        first, second = map(float, dataset.get(keyword) or ())
    except (TypeError, ValueError):
        return 0, 0
    return first, second
