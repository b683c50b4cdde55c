"""The picture that a dentist shows a patient: the marked radiograph, a tooth chart, a legend and the limits."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from opgnode_reporting.overlay.marks import marked_radiograph
from opgnode_reporting.overlay.panels import chart, heading, legend, small_print
from opgnode_reporting.overlay.style import WIDTH_PX
from opgnode_reporting.report import Report


def is_overlay(pixels: NDArray[np.float32]) -> bool:
    """Whether a grey picture begins with our heading, even after it was rescaled or lost its header."""
    return any(_begins_with(pixels, ours) for ours in _headings())


@cache
def _headings() -> list[Image.Image]:
    return [heading(reviewed=reviewed).convert("F") for reviewed in (False, True)]


def _begins_with(pixels: NDArray[np.float32], ours: Image.Image) -> bool:
    rows = round(ours.height * pixels.shape[1] / ours.width)
    if not 4 <= rows < len(pixels):
        return False
    strips = (strip.resize((250, 9), Image.Resampling.BOX) for strip in (ours, Image.fromarray(pixels[:rows])))
    a, b = (np.asarray(strip).ravel() for strip in strips)
    return bool(b.std() > 0 and np.corrcoef(a, b)[0, 1] > 0.9)


def draw_overlay(report: Report, source_pixels: NDArray[np.float32], *, with_words: bool = True) -> Image.Image:
    """Always in the standard view and of one width. `source_pixels` are 0 to 1, bone bright, on the source's grid."""
    parts = [
        heading(report.warnings, reviewed=report.review is not None),
        marked_radiograph(report, source_pixels),
        chart(report),
        legend(report),
        *([small_print(report)] if with_words else []),
    ]
    page, top = Image.new("RGB", (WIDTH_PX, sum(part.height for part in parts))), 0
    for part in parts:
        page.paste(part, (0, top))
        top += part.height
    return page
