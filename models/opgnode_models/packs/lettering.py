"""The lettering pack, which finds burnt-in text and R and L markers. It is small, and always runs on the CPU."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import Grey
from opgnode_models.networks.activations import sigmoid
from opgnode_models.networks.onnx_runtime import start_session
from opgnode_models.networks.tensors import Forward
from opgnode_models.weights import BUNDLED, CARD_FILE, Card, PackRecord, file_sha256, read_json

GRAPH_FILE = BUNDLED.with_name("lettering") / "lettering.onnx"
_CELL_PX = 8
"""The network answers once for each square of this size."""
_CLOSE_UP_PX = 96
_CLOSE_UP_MIDDLE = np.s_[3:-3, 3:-3]
"""In cells. Nearer to its edge, a cut can make a word's last letter look like a lone one."""


class _Input(PackRecord):
    marker_width_px: int
    marker_strip: float
    """Markers are looked for in this share of the width, at each side."""
    marker_close_ups: list[float]
    """The sides of the squares in which a marker is read, as shares of the width."""
    text_widths_px: list[int]
    """At one of these, a letter is as large as the network knows letters."""


class _Thresholds(PackRecord):
    marker: float
    sure_text: float
    doubtful_text: float
    least_sure_cells: int
    """A filling or a bracket can pass for a letter, but seldom for a word."""


class LetteringCard(Card):
    """The lettering pack's card.json."""

    input: _Input
    classes: list[Literal["text", "R", "L", "reversed R", "reversed L"]]
    """The network's output channels, in their order."""
    thresholds: _Thresholds


@dataclass(frozen=True)
class Marker:
    """A lone R or L near the image's left or right edge."""

    letter: str
    reversed: bool
    """It reads the right way only in a mirror."""
    on_image_left: bool


@dataclass(frozen=True)
class Lettering:
    """The loaded lettering network."""

    card: LetteringCard
    sha256: str
    forward: Forward

    def find_marker(self, image: Grey) -> Marker | None:
        """Return the likeliest marker at the image's two sides, if there is one."""
        x, y = self._likeliest_place(image)
        peaks = self._read_closely(image, (x, y))
        del peaks["text"]
        name = max(peaks, key=peaks.__getitem__)
        if peaks[name] < self.card.thresholds.marker:
            return None
        return Marker(name[-1], name.startswith("reversed"), on_image_left=x < image.shape[1] / 2)

    def is_at(self, image: Grey, point: tuple[float, float]) -> bool:
        """Return whether a marker or text lies at a point, which is given as (x, y)."""
        peaks = self._read_closely(image, point)
        is_text = peaks.pop("text") >= self.card.thresholds.sure_text
        return is_text or max(peaks.values()) >= self.card.thresholds.marker

    def _read_closely(self, image: Grey, point: tuple[float, float]) -> dict[str, float]:
        """Return each class's probability at a point. The network is sure only of some sizes, so it gets several."""
        peaks: dict[str, float] = {}
        for share in self.card.input.marker_close_ups:
            side_px = max(round(share * image.shape[1]), 1)
            close_up = np.asarray(cv2.getRectSubPix(image, (side_px, side_px), point), np.float32)
            for name, cells in self._probabilities(_with_width(close_up, _CLOSE_UP_PX)).items():
                peaks[name] = max(peaks.get(name, 0), float(cells[_CLOSE_UP_MIDDLE].max()))
        return peaks

    def _likeliest_place(self, image: Grey) -> tuple[float, float]:
        """Return the point at the image's two sides that is most like a marker."""
        small = _with_width(image, self.card.input.marker_width_px)
        rows, columns = small.shape
        strip_px = round(columns * self.card.input.marker_strip)
        peaks = {}
        for start_px in (0, columns - strip_px):
            probabilities = self._probabilities(small[:, start_px : start_px + strip_px])
            del probabilities["text"]
            for cells in probabilities.values():
                _, peak, _, (column, row) = cv2.minMaxLoc(cells)
                peaks[peak] = (start_px + (column + 0.5) * _CELL_PX, (row + 0.5) * _CELL_PX)
        x, y = peaks[max(peaks)]
        return x * image.shape[1] / columns, y * image.shape[0] / rows

    def find_text(self, image: Grey) -> NDArray[np.bool_]:
        """Return a mask of the image's size that covers its text, in any script and at any place."""
        rows, columns = image.shape
        mask = np.zeros(image.shape, np.bool_)
        for width_px in self.card.input.text_widths_px:
            cells = self._text_cells(self._probabilities(_with_width(image, width_px))["text"])
            mask |= cv2.resize(cells, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        return mask

    def _text_cells(self, probabilities: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Grow sure cells into the doubtful ones that touch them, and add a border of one cell."""
        thresholds = self.card.thresholds
        count, patches = cv2.connectedComponents((probabilities >= thresholds.doubtful_text).astype(np.uint8))
        sure_by_patch = np.bincount(patches[probabilities >= thresholds.sure_text], minlength=count)
        cells = (sure_by_patch >= thresholds.least_sure_cells)[patches.astype(np.int32)].astype(np.uint8)
        return np.asarray(cv2.dilate(cells, np.ones((3, 3), np.uint8)), np.uint8)

    def _probabilities(self, image: Grey) -> dict[str, NDArray[np.float32]]:
        """Run the network, and return each class's probability for each cell."""
        (logits,) = self.forward(np.ascontiguousarray(image[None, None]))
        return dict(zip(self.card.classes, sigmoid(logits[0]), strict=True))


@cache
def load_lettering() -> Lettering:
    """Load the lettering pack, once for each process. Raises WeightsError."""
    card = read_json(LetteringCard, GRAPH_FILE.with_name(CARD_FILE))
    forward = start_session(GRAPH_FILE)
    return Lettering(card, file_sha256(GRAPH_FILE), forward)


def _with_width(image: Grey, width_px: int) -> Grey:
    rows, columns = image.shape
    height_px = max(round(rows * width_px / columns / _CELL_PX), 1) * _CELL_PX
    interpolation = cv2.INTER_AREA if width_px < columns else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width_px, height_px), interpolation=interpolation), np.float32)
