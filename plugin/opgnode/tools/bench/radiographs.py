"""Full-size radiographs as a unit sends them: 12 bits, uncompressed, and no two alike."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from opgnode.config.settings import Settings
from opgnode.errors import ImageError, OperatorError
from opgnode.files.inputs import find_images
from opgnode.logs import describe
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.pipeline.image.synthetic import draw_panoramic
from opgnode.pipeline.run import Pipeline
from opgnode_dicom.conformance import Limits
from opgnode_dicom.pictures import wrap_pixels

SIZE_PX = (2943, 1435)
"""A real unit's width and height. Odd sides are the costlier kind: their Segmentation takes a byte a pixel."""
_MOST_FILES = 50
"""All are held in memory, at up to four times that size."""
_GREY_LEVELS = 4096


def usable_files(paths: Sequence[Path], settings: Settings) -> list[Path]:
    """Return the first radiographs among files and folders, once it is sure that each can be read.

    Raises OperatorError, with the name of a file that cannot, and for weights or a device that cannot be used.
    """
    pipeline = Pipeline(settings)
    pipeline.warm_up()
    files = [image.file for image in find_images(paths, Path(), settings.limits)[:_MOST_FILES]]
    for file in files:
        try:
            pipeline.detect(pipeline.open(file))
        except (ImageError, OSError) as error:
            raise OperatorError(f"{file}: {describe(error)}") from None
    return files


def endless_radiographs(files: Sequence[Path], scale: int = 1) -> Iterator[Dataset]:
    """Yield the files in turn, or else the synthetic panoramic, at `scale` times `SIZE_PX`. No header is kept."""
    greys = (open_radiograph(file, Limits()).standard for file in files)
    sources = [_at_full_size(grey, scale) for grey in greys]
    if not sources:
        sources = [_at_full_size(np.divide(draw_panoramic(), 255, dtype=np.float32), scale)]
    for number, pixels in enumerate(cycle(sources)):
        pixels[-1, :2] = divmod(number, _GREY_LEVELS)  # or the node would know it again
        image = wrap_pixels(pixels)
        image.PatientName = "BENCH^NOT A PATIENT"
        image.PatientID = f"BENCH-{number}"
        image.Modality = "PX"
        yield image


def _at_full_size(grey: NDArray[np.float32], scale: int) -> NDArray[np.uint16]:
    width, height = (_odd(side * scale) for side in SIZE_PX)
    return (cv2.resize(grey, (width, height)) * (_GREY_LEVELS - 1)).astype(np.uint16)


def _odd(side_px: int) -> int:
    return side_px if side_px % 2 else side_px - 1
