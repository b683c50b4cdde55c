"""From whatever a unit stored to grey values between 0 and 1, bone bright, on the file's own grid."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array

from opgnode_dicom import jpeg, problems
from opgnode_dicom.codestream import check_codestream
from opgnode_dicom.conformance import RECEIVED_SYNTAXES

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_GREY_TOLERANCE = 0.08
"""How far a pixel's channels may part, as a share of the range, and it still be grey."""
_MOSTLY_GREY_SHARE = 0.6
_ALL_GREY_SHARE = 0.98
_COLOUR_SAMPLING_STEP = 4
_MOST_CLIPPED_SHARE = 0.1
"""Of the middle of the image. Metal and air make up less than this."""
_RANGE_SAMPLING_PX = 512
"""The anatomy's range is estimated from about this many pixels along the shorter side."""


@dataclass(frozen=True)
class Decoded:
    """An image's pixels, in the file's own rows and columns."""

    grey: NDArray[np.float32]
    """From 0 to 1, bone bright."""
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
        stored = _one_channel(_stored_values(dataset), dataset)
        values = _apply_luts(stored, dataset)
        low, high = _useful_range(values)
        grey = _stretch(values, low, high)
    if is_inverted(dataset):
        np.subtract(1, grey, out=grey)
    sha256 = hashlib.sha256(stored.astype("<u2", order="C").data).hexdigest()
    return Decoded(grey, sha256, span=(low, high))


def is_monochrome(dataset: Dataset) -> bool:
    """Whether the image is stored as grey values, and not as three samples or through a palette."""
    return bool(dataset.SamplesPerPixel == 1 and dataset.PhotometricInterpretation != "PALETTE COLOR")


def is_inverted(dataset: Dataset) -> bool:
    """Whether low values are shown bright. MONOCHROME1 and INVERSE state one inversion twice (PS3.3 C.8.11.3.1.2)."""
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


def _one_channel(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Return the grey channel. Raises NotPanoramic for a colour picture.

    Grey in three samples is labelled RGB or YBR almost at random, so the samples in the middle decide.
    """
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 2:
        return stored
    rows, columns, _ = stored.shape
    step = _COLOUR_SAMPLING_STEP
    sample = stored[rows // 4 : rows - rows // 4 : step, columns // 4 : columns - columns // 4 : step].astype(
        np.float32
    )
    if (np.ptp(sample, axis=2) == 0).mean() > _ALL_GREY_SHARE:
        return stored[..., 0]

    tolerance = _GREY_TOLERANCE * sample.max()
    chroma = sample[..., 1:] - (1 << (dataset.BitsStored - 1))
    grey_share_as_rgb = (np.ptp(sample, axis=2) <= tolerance).mean()
    grey_share_as_ybr = (np.abs(chroma).max(axis=2) <= tolerance / 2).mean()
    is_ybr = grey_share_as_ybr > grey_share_as_rgb
    if max(grey_share_as_rgb, grey_share_as_ybr) < _MOSTLY_GREY_SHARE:
        if _share_of_one_tint(sample, tolerance) < _MOSTLY_GREY_SHARE:
            raise problems.COLOUR_PICTURE()
        is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    if is_ybr:
        return stored[..., 0]
    return np.asarray(np.einsum("yxc,c->yx", stored, _LUMA_WEIGHTS).round())


def _share_of_one_tint(sample: NDArray[np.float32], tolerance: float) -> float:
    """Return the share of pixels whose colours lie on one line, as a tinted film's do in any colour space."""
    colours = sample.reshape(-1, 3) - sample.mean(axis=(0, 1))
    _, axes = np.linalg.eigh(colours.T @ colours)
    off_the_line = np.linalg.norm(colours @ axes[:, :2], axis=1)
    return float((off_the_line <= tolerance / 2).mean())


def _apply_luts(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    if not is_monochrome(dataset):
        return stored
    values = stored
    if dataset.get("ModalityLUTSequence") or has_rescale(dataset):
        values = apply_modality_lut(values, dataset)
    if dataset.get("VOILUTSequence"):
        return apply_voi_lut(values.astype(np.int32), dataset)
    if dataset.get("VOILUTFunction") == "SIGMOID" and dataset.get("WindowWidth"):
        return apply_voi_lut(values, dataset)
    return _clip_to_window(values, dataset)


def _clip_to_window(values: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Apply the first linear window (PS3.3 C.11.2.1.2.1), unless there is none or it would clip the anatomy."""
    centre, width = first_window(dataset)
    if not width > 1:
        return values
    low = centre - width / 2
    high = low + width - 1
    anatomy = _central_sample(values)
    if ((anatomy < low) | (anatomy > high)).mean() > _MOST_CLIPPED_SHARE:
        return values
    return values.astype(np.float32).clip(low, high)


def _useful_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the lowest and highest value, leaving out burned-in text or padding far outside the anatomy's range."""
    anatomy_low, anatomy_high = np.percentile(_central_sample(values), (1, 99))
    if not anatomy_high > anatomy_low:
        raise problems.BLANK()
    # An outlier is further from the anatomy's range than that range is wide.
    lowest_inlier = 2 * anatomy_low - anatomy_high
    highest_inlier = 2 * anatomy_high - anatomy_low
    low = values.min()
    high = values.max()
    if low < lowest_inlier or high > highest_inlier:
        inliers = values[(values >= lowest_inlier) & (values <= highest_inlier)]
        return float(inliers.min()), float(inliers.max())
    return float(low), float(high)


def _central_sample(values: NDArray[Any]) -> NDArray[Any]:
    """Return a grid of pixels that leaves out an eighth of the image at each edge."""
    rows, columns = values.shape
    step = 1 + min(rows, columns) // _RANGE_SAMPLING_PX
    margin_y = rows // 8
    margin_x = columns // 8
    return values[margin_y : rows - margin_y : step, margin_x : columns - margin_x : step]


def _stretch(values: NDArray[Any], low: float, high: float) -> NDArray[np.float32]:
    grey = values.astype(np.float32)
    grey -= np.float32(low)
    grey /= np.float32(high) - np.float32(low)
    return grey.clip(0, 1, out=grey)
