"""From whatever a unit stored to grey values between 0 and 1, bone bright, on the file's own grid."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array
from pydicom.uid import JPEGTransferSyntaxes

from opgnode_dicom import jpeg
from opgnode_dicom.codestream import check_codestream
from opgnode_dicom.conformance import RECEIVED_SYNTAXES
from opgnode_dicom.errors import DicomError, NotPanoramic, Unreadable

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_COLOURED = 0.08
"""How far a pixel's channels may part, as a share of the range, and it still be grey."""


@dataclass(frozen=True)
class Decoded:
    grey: NDArray[np.float32]
    sha256: str
    """Of the stored values: the same after lossless recompression."""
    span: tuple[float, float]
    """The values that became 0 and 1, or 1 and 0."""


def decode(dataset: Dataset) -> Decoded:
    """For a dataset that was admitted. Raises Unreadable, or NotPanoramic for a colour or blank image."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in RECEIVED_SYNTAXES:
        raise Unreadable(f"{syntax.name} is not supported")
    try:
        stored = _one_channel(_stored_values(dataset), dataset)
        grey, span = _stretch(_apply_curves(stored, dataset))
    except (DicomError, MemoryError):
        raise
    except Exception as error:  # decoders share no base class
        raise Unreadable(f"its pixels are damaged or wrongly described ({syntax.name})") from error
    if is_inverted(dataset):
        np.subtract(1, grey, out=grey)
    return Decoded(grey, hashlib.sha256(stored.astype("<u2", order="C").data).hexdigest(), span)


def is_monochrome(dataset: Dataset) -> bool:
    return bool(dataset.SamplesPerPixel == 1 and dataset.PhotometricInterpretation != "PALETTE COLOR")


def is_inverted(dataset: Dataset) -> bool:
    """MONOCHROME1 and INVERSE state one inversion twice (PS3.3 C.8.11.3.1.2)."""
    return bool(dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE")


def has_rescale(dataset: Dataset) -> bool:
    return bool(dataset.get("RescaleSlope")) and isinstance(dataset.get("RescaleIntercept"), float)


def _stored_values(dataset: Dataset) -> NDArray[Any]:
    defaults = {"SamplesPerPixel": 1, "BitsStored": dataset.BitsAllocated, "PixelRepresentation": 0}
    for keyword, value in (defaults | {"PlanarConfiguration": 0, "NumberOfFrames": 1}).items():
        if not dataset.get(keyword):
            setattr(dataset, keyword, value)
    check_codestream(dataset)
    jpeg.register()
    plugin = jpeg.PLUGIN if dataset.file_meta.TransferSyntaxUID in JPEGTransferSyntaxes else ""
    return pixel_array(dataset, index=0, raw=True, decoding_plugin=plugin)


def _one_channel(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Grey in three samples is labelled RGB or YBR almost at random, so the samples themselves decide."""
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 2:
        return stored
    sample = stored[::4, ::4].astype(np.float32)
    tolerance = _COLOURED * sample.max()
    neutral = 1 << (dataset.BitsStored - 1)
    if (np.ptp(sample, axis=2) <= 0).mean() > 0.98:
        return stored[..., 0]
    as_rgb = (np.ptp(sample, axis=2) <= tolerance).mean()
    as_ybr = (np.abs(sample[..., 1:] - neutral).max(2) <= tolerance / 2).mean()
    if max(as_rgb, as_ybr) < 0.6:
        raise NotPanoramic("it is a colour picture")
    return stored[..., 0] if as_ybr > as_rgb else np.einsum("yxc,c->yx", stored, _LUMA).round()


def _apply_curves(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """A linear window is left out: it only clips, and the image must read the same with it, without it or a bad one."""
    if not is_monochrome(dataset):
        return stored
    if dataset.get("ModalityLUTSequence") or has_rescale(dataset):
        stored = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        return apply_voi_lut(stored.astype(np.int32), dataset)
    if dataset.get("VOILUTFunction") == "SIGMOID" and dataset.get("WindowWidth"):
        return apply_voi_lut(stored, dataset)
    return stored


def _stretch(values: NDArray[Any]) -> tuple[NDArray[np.float32], tuple[float, float]]:
    """Over the image's whole range, unless burned-in text or padding lies far outside the anatomy's."""
    rows, columns = values.shape
    step = 1 + min(rows, columns) // 512
    middle = values[rows // 8 : rows - rows // 8 : step, columns // 8 : columns - columns // 8 : step]
    low, high = np.percentile(middle, (1, 99))
    if not high > low:
        raise NotPanoramic("it is blank")
    least, most, low, high = 2 * low - high, 2 * high - low, values.min(), values.max()
    if low < least or high > most:
        inliers = values[(values >= least) & (values <= most)]
        low, high = inliers.min(), inliers.max()
    grey = values.astype(np.float32)
    grey -= np.float32(low)
    grey /= np.float32(high) - np.float32(low)
    return grey.clip(0, 1, out=grey), (float(low), float(high))
