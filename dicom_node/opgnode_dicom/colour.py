"""The grey channel of a radiograph that is stored in colour."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from opgnode_dicom import problems

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_GREY_TOLERANCE = 0.08
"""How far a pixel's channels may part, as a share of the range, and it still be grey."""
_MOSTLY_GREY_SHARE = 0.6
_ALL_GREY_SHARE = 0.98
_COLOUR_SAMPLING_STEP = 4


def grey_channel(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Return the grey channel. Raises NotPanoramic for a colour picture.

    Grey in three samples is labelled RGB or YBR almost at random, so the samples in the middle decide.
    """
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 2:
        return stored
    for samples in _layouts(stored, dataset):
        if (np.ptp(_middle(samples), axis=2) == 0).mean() > _ALL_GREY_SHARE:
            return samples[..., 0]

    sample = _middle(stored)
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


def _layouts(stored: NDArray[Any], dataset: Dataset) -> Iterator[NDArray[Any]]:
    """Yield the samples as the header lays them out, and then as they lie if its Planar Configuration is wrong."""
    yield stored
    if dataset.SamplesPerPixel == 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return
    rows, columns, samples = stored.shape
    if dataset.PlanarConfiguration:
        yield np.moveaxis(stored, -1, 0).reshape(rows, columns, samples)
    else:
        yield np.moveaxis(stored.reshape(samples, rows, columns), 0, -1)


def _middle(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Return a grid of pixels that leaves out a quarter of the image at each edge."""
    rows, columns, _ = samples.shape
    down = slice(rows // 4, rows - rows // 4, _COLOUR_SAMPLING_STEP)
    across = slice(columns // 4, columns - columns // 4, _COLOUR_SAMPLING_STEP)
    return samples[down, across].astype(np.float32)


def _share_of_one_tint(sample: NDArray[np.float32], tolerance: float) -> float:
    """Return the share of pixels whose colours lie on one line, as a tinted film's do in any colour space."""
    colours = sample.reshape(-1, 3) - sample.mean(axis=(0, 1))
    _, axes = np.linalg.eigh(colours.T @ colours)
    off_the_line = np.linalg.norm(colours @ axes[:, :2], axis=1)
    return float((off_the_line <= tolerance / 2).mean())
