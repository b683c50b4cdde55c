"""From whatever a unit stored to grey values between 0 and 1, bone bright, on the file's own grid."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_modality_lut, apply_voi_lut, pixel_array

from opgnode_dicom import jpeg, problems
from opgnode_dicom.codestream import check_codestream
from opgnode_dicom.colour import grey_channel
from opgnode_dicom.conformance import RECEIVED_SYNTAXES
from opgnode_dicom.exposure import is_for_processing

_MOST_CLIPPED_SHARE = 0.1
"""Of the middle of the image. Metal and air make up less than this."""
_RANGE_SAMPLING_PX = 512
"""The anatomy's range is estimated from about this many pixels along the shorter side."""


@dataclass(frozen=True)
class Decoded:
    """An image's pixels, in the file's own rows and columns."""

    grey: NDArray[np.float32]
    """From 0 to 1, bone bright. Padding is 0."""
    sha256: str
    """Of the stored values, so it is the same after lossless recompression. Ledgers store it: it must not change."""
    span: tuple[float, float]
    """The values that became 0 and 1, or 1 and 0 in an inverted image."""


def decode(dataset: Dataset) -> Decoded:
    """Decode an admitted data set's pixels. Raises Unreadable, or NotPanoramic for a colour or blank image.

    Attributes of the pixel description that `dataset` lacks are filled in with their usual values.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in RECEIVED_SYNTAXES:
        raise problems.UNSUPPORTED_SYNTAX(syntax=syntax.name)
    with problems.PIXELS_DAMAGED.on_error(MemoryError, syntax=syntax.name):
        stored = grey_channel(_stored_values(dataset), dataset)
        padding = _padding(stored, dataset)
        curve = _logarithmic_curve(dataset)
        values = _apply_luts(stored, padding, dataset) if curve is None else curve.take(stored, mode="clip")
        low, high = _useful_range(values, padding)
        grey = _stretch(values, low, high)
    if is_inverted(dataset):
        np.subtract(1, grey, out=grey)
    grey[padding] = 0
    if curve is not None:
        low, high = curve.searchsorted(np.array([low, high], curve.dtype)).tolist()
    sha256 = hashlib.sha256(stored.astype("<u2", order="C").data).hexdigest()
    return Decoded(grey, sha256, span=(low, high))


def is_monochrome(dataset: Dataset) -> bool:
    """Whether the image is stored as grey values, and not as three samples or through a palette."""
    return bool(dataset.SamplesPerPixel == 1 and dataset.PhotometricInterpretation != "PALETTE COLOR")


def is_inverted(dataset: Dataset) -> bool:
    """Whether low values are shown bright. MONOCHROME1 and INVERSE state one inversion twice (PS3.3 C.8.11.3.1.2)."""
    if sign := _sign_of_linear_values(dataset):
        return sign > 0
    return bool(dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE")


def has_rescale(dataset: Dataset) -> bool:
    """Whether Rescale Slope and Rescale Intercept are both usable."""
    return bool(dataset.get("RescaleSlope")) and isinstance(dataset.get("RescaleIntercept"), float)


def first_window(dataset: Dataset) -> tuple[float, float]:
    """Return the centre and the width of the first window. Both are 0 unless both are numbers."""
    values = (dataset.get("WindowCenter"), dataset.get("WindowWidth"))
    centre, width = (value[0] if isinstance(value, MultiValue) and value else value for value in values)
    return (centre, width) if isinstance(centre, float) and isinstance(width, float) else (0, 0)


def _stored_values(dataset: Dataset) -> NDArray[Any]:
    defaults = {
        "SamplesPerPixel": 1,
        "BitsStored": dataset.BitsAllocated,
        "PixelRepresentation": 0,
        "NumberOfFrames": 1,
    }
    if dataset.get("SamplesPerPixel") == 3:  # with one sample, the attribute is an error
        defaults["PlanarConfiguration"] = 0
    for keyword, value in defaults.items():
        if not dataset.get(keyword):
            setattr(dataset, keyword, value)
    check_codestream(dataset)
    jpeg.register()
    plugin = jpeg.PLUGIN if dataset.file_meta.TransferSyntaxUID in jpeg.SYNTAXES else ""
    return pixel_array(dataset, index=0, raw=True, decoding_plugin=plugin)


def _padding(stored: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_]:
    """Return the pixels that Pixel Padding Value declares to be no part of the image (PS3.3 C.7.5.1.1.2).

    Only those count that reach an edge along their row or column, since metal may have the same value.
    """
    padding = np.zeros(stored.shape, np.bool_)
    stated = (dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit"))
    if not isinstance(stated[0], int) or not is_monochrome(dataset):
        return padding
    limits = np.array([one for one in stated if isinstance(one, int)]).astype(stored.dtype)  # the VR may be wrong
    has_value = (stored >= limits.min()) & (stored <= limits.max())
    for axis in (0, 1):
        padding |= np.logical_and.accumulate(has_value, axis)
        padding |= np.flip(np.logical_and.accumulate(np.flip(has_value, axis), axis), axis)
    return padding


def _sign_of_linear_values(dataset: Dataset) -> int:
    """Return 1 if an unprocessed image's values rise in step with the dose, -1 if they fall, and else 0.

    A processed image often keeps the detector's word for its values, so it is not believed (PS3.3 C.8.11.3).
    """
    is_linear = dataset.get("PixelIntensityRelationship") == "LIN" and is_for_processing(dataset)
    sign = dataset.get("PixelIntensityRelationshipSign")
    return int(sign) if is_linear and is_monochrome(dataset) and sign in (1, -1) else 0


def _logarithmic_curve(dataset: Dataset) -> NDArray[np.float32] | None:
    """Return the rising table that turns values linear in dose into attenuation, as film does. None for others."""
    sign = _sign_of_linear_values(dataset)
    if not sign:
        return None
    logarithms = np.log1p(np.arange(1 << dataset.BitsStored, dtype=np.float32))
    return logarithms if sign > 0 else -logarithms[::-1]


def _apply_luts(stored: NDArray[Any], padding: NDArray[np.bool_], dataset: Dataset) -> NDArray[Any]:
    if not is_monochrome(dataset):
        return stored
    values = stored
    if dataset.get("ModalityLUTSequence") or has_rescale(dataset):
        values = apply_modality_lut(values, dataset)
    if dataset.get("VOILUTSequence"):
        return apply_voi_lut(values.astype(np.int32), dataset)
    if dataset.get("VOILUTFunction") == "SIGMOID" and dataset.get("WindowWidth"):
        return apply_voi_lut(values, dataset)
    return _clip_to_window(values, padding, dataset)


def _clip_to_window(values: NDArray[Any], padding: NDArray[np.bool_], dataset: Dataset) -> NDArray[Any]:
    """Apply the first linear window (PS3.3 C.11.2.1.2.1), unless there is none or it would clip the anatomy."""
    centre, width = first_window(dataset)
    if not width > 1:
        return values
    low = centre - width / 2
    high = low + width - 1
    anatomy = _central_sample(values, padding)
    if ((anatomy < low) | (anatomy > high)).mean() > _MOST_CLIPPED_SHARE:
        return values
    return values.astype(np.float32).clip(low, high)


def _useful_range(values: NDArray[Any], padding: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the lowest and highest value, leaving out padding, and burned-in text far outside the anatomy's range."""
    anatomy = _central_sample(values, padding)
    anatomy_low, anatomy_high = np.percentile(anatomy, (1, 99)) if anatomy.size else (0, 0)
    if not anatomy_high > anatomy_low:
        raise problems.BLANK()
    if padding.any():
        values = values[~padding]
    # An outlier is further from the anatomy's range than that range is wide.
    lowest_inlier = 2 * anatomy_low - anatomy_high
    highest_inlier = 2 * anatomy_high - anatomy_low
    low = values.min()
    high = values.max()
    if low < lowest_inlier or high > highest_inlier:
        inliers = values[(values >= lowest_inlier) & (values <= highest_inlier)]
        return float(inliers.min()), float(inliers.max())
    return float(low), float(high)


def _central_sample(values: NDArray[Any], padding: NDArray[np.bool_]) -> NDArray[Any]:
    """Return a sample of the values that leaves out padding, and an eighth of the image at each edge."""
    rows, columns = values.shape
    step = 1 + min(rows, columns) // _RANGE_SAMPLING_PX
    margin_y = rows // 8
    margin_x = columns // 8
    grid = np.s_[margin_y : rows - margin_y : step, margin_x : columns - margin_x : step]
    return np.asarray(values[grid][~padding[grid]])


def _stretch(values: NDArray[Any], low: float, high: float) -> NDArray[np.float32]:
    grey = values.astype(np.float32)
    grey -= np.float32(low)
    grey /= np.float32(high) - np.float32(low)
    return grey.clip(0, 1, out=grey)
