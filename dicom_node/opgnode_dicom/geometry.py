"""Which way a file's pixel grid lies, and how large its pixels are."""

from dataclasses import dataclass

from pydicom import Dataset
from pydicom.multival import MultiValue

_SMALLEST_PIXEL_MM = 0.01
_UNKNOWN_PIXEL_MM = 1
"""What exporters write for "unknown". Real pixels are smaller."""


@dataclass(frozen=True)
class Orientation:
    """The steps from the file's grid to the standard view (`L\\F`), in this order."""

    transposed: bool
    mirrored: bool
    upside_down: bool


@dataclass(frozen=True)
class PixelSize:
    """The distances between pixel centres in the file's grid, and the keyword of the attribute that gave them."""

    between_rows_mm: float
    between_columns_mm: float
    attribute: str


def orientation(dataset: Dataset) -> Orientation:
    """Read Patient Orientation (PS3.3 C.7.6.1.1.1). An axis that it does not place is taken as standard."""
    value = dataset.get("PatientOrientation") or ""
    directions = value if isinstance(value, MultiValue) else [value, ""]
    along_rows = str(directions[0]).strip().upper()
    along_columns = str(directions[1]).strip().upper()
    transposed = along_rows.startswith(("H", "F"))
    across = along_columns if transposed else along_rows
    down = along_rows if transposed else along_columns
    return Orientation(transposed, mirrored="R" in across, upside_down=down.startswith("H"))


def states_sides(dataset: Dataset) -> bool:
    """Whether Patient Orientation says which way the patient's left lies."""
    return any(side in str(dataset.get("PatientOrientation") or "").upper() for side in "LR")


def pixel_size(dataset: Dataset) -> PixelSize | None:
    """Return the first plausible spacing, if there is one.

    Pixel Spacing comes first: Imager Pixel Spacing is measured at the detector, and is about a quarter too large.
    """
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        try:
            between_rows_mm, between_columns_mm = map(float, dataset.get(keyword) or ())
        except (TypeError, ValueError):
            continue
        if all(_SMALLEST_PIXEL_MM <= mm < _UNKNOWN_PIXEL_MM for mm in (between_rows_mm, between_columns_mm)):
            return PixelSize(between_rows_mm, between_columns_mm, keyword)
    return None
