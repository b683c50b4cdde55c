"""TIFF files, in whichever of the format's many layouts a program saved a radiograph."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC

from opgnode_dicom import problems
from opgnode_dicom.admission import check_pixel_count
from opgnode_dicom.conformance import Limits

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_MOST_PAGES = 8
_MOST_SAMPLES = 5
_PREVIEW_SHARE = 0.3
"""A page with a smaller share of the largest page's pixels is its preview."""
_ORIENTATIONS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip
"""For each value of the Orientation tag: whether to transpose, and then the step down the rows and along them."""


def read_tiff(path: Path, limits: Limits) -> NDArray[Any]:
    """Return the upright pixels, grey or RGB, with 0 as black. Raises Unreadable, NotPanoramic or tifffile's errors."""
    with tifffile.TiffFile(path) as file:
        page = _only_page(file)
        check_pixel_count(page.imagelength, page.imagewidth, limits)
        check_pixel_count(page.tilelength, page.tilewidth, limits)
        if page.samplesperpixel > _MOST_SAMPLES or page.imagedepth > 1:
            raise problems.SEVERAL_LAYERS()
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > path.stat().st_size:
            raise problems.PICTURE_DAMAGED()
        samples = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        pixels = _as_grey_or_rgb(np.atleast_3d(samples), page)
        transposed, down, across = _ORIENTATIONS.get(page.tags.valueof("Orientation"), (False, 1, 1))
    return (pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across]


def _only_page(file: tifffile.TiffFile) -> tifffile.TiffPage:
    pages = [page.aspage() for _, page in zip(range(_MOST_PAGES), file.pages, strict=False)]
    largest = max(pages, key=lambda page: page.size)
    if sum(page.size > _PREVIEW_SHARE * largest.size and not page.is_reduced for page in pages) > 1:
        raise problems.SEVERAL_PAGES()
    return largest


def _as_grey_or_rgb(samples: NDArray[Any], page: tifffile.TiffPage) -> NDArray[Any]:
    """Convert a page's samples to grey or RGB, and drop any transparency."""
    first = samples[..., 0]
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return np.asarray(page.colormap.T[first])
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return np.asarray(-first if first.dtype.kind == "f" else ~first)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        unprinted = 1 - samples[..., :4] / np.float32(np.iinfo(samples.dtype).max)
        return np.asarray(unprinted[..., :3].mean(axis=2) * unprinted[..., 3])
    is_decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    return samples[..., :3] if page.photometric == PHOTOMETRIC.RGB or is_decoded_to_rgb else first
