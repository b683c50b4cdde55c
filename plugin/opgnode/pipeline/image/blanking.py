"""Blank burnt-in text before an image leaves the node: all that the lettering network finds, and the margins too."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from opgnode import causes
from opgnode.errors import ImageError
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import Grey
from opgnode_reporting.view import part_of

_WHITE = 255
_MARGINS = {
    "top": (0, 0, 1, 0.08),
    "bottom": (0, 0.92, 1, 1),
    "left edge": (0, 0, 0.04, 1),
    "right edge": (0.96, 0, 1, 1),
    "lower left corner": (0, 0.82, 0.22, 1),
    "lower right corner": (0.78, 0.82, 1, 1),
}
"""Where units usually write, as shares of the standard view's width and height."""


class TextNotFound(ImageError):
    """The header says that the image has burnt-in text, and none was found, so none could be blanked."""


def blanked_area(image: Grey, *, declared: bool = False) -> NDArray[np.bool_]:
    """Return what must be blanked in an image in the standard view. Raises TextNotFound only if text is `declared`."""
    from opgnode_models.packs.lettering import load_lettering  # what runs a network is slow to import

    area = load_lettering().find_text(image)
    if declared and not area.any():
        raise TextNotFound(causes.TEXT_NOT_FOUND())
    rows, columns = image.shape
    for margin in _MARGINS.values():
        x0, y0, x1, y1 = map(round, part_of((0, 0, columns, rows), margin))
        area[y0:y1, x0:x1] = True
    return area


def without_text(image: Grey, *, declared: bool = False) -> Grey:
    """Return a copy of an image in the standard view that is black in its `blanked_area`."""
    return np.where(blanked_area(image, declared=declared), np.float32(0), image)


def anonymous_picture(radiograph: Radiograph) -> Image.Image:
    """Return the radiograph as an 8-bit picture in the standard view, without text. Raises TextNotFound."""
    return as_picture(without_text(radiograph.standard, declared=radiograph.declares_text))


def as_picture(image: Grey) -> Image.Image:
    """Return an image as an 8-bit picture."""
    return Image.fromarray(np.rint(image * _WHITE).astype(np.uint8))
