"""A weights folder as a pack: from what its two networks saw to detections."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import (
    STATE_OF_OUTLINE,
    SURE_PRECISION,
    UNNUMBERED,
    Contour,
    Detection,
    ExpertName,
    expert_of,
    is_number,
    least_confidence,
)
from opgnode_models.geometry.boxes import bounding_box
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.inference.close_up import close_up_window
from opgnode_models.inference.instances import MIN_NUMBER_PROBABILITY, MIN_SUPPORT, Floats, Tooth
from opgnode_models.inference.passes import Inference, PreparedImage, infer
from opgnode_models.networks.runtimes import Networks
from opgnode_models.weights import Calibration, Card, Weights

_MIN_REGION_CELLS = {"maxillary_sinus": 40, "mandibular_canal": 12, "appliance": 40}
_SHARE_OF_PEAK = 0.5
"""Where a close-up's map is outlined. Its peak is low where the tooth's state is in doubt."""
_LIKELY = 0.5
_WINDOW_UNITS = (1000, 1000)


class Region(NamedTuple):
    """A connected part of a probability map."""

    peak: float
    outline_px: Contour


@dataclass(frozen=True)
class NetworksPack:
    """A weights folder with its loaded networks.

    It reports a tooth's state over that whole tooth, and a lesion or a structure by its own outline.
    """

    weights: Weights
    networks: Networks
    labels: Sequence[str]
    thresholds: Mapping[ExpertName, float] = field(default_factory=dict)
    """A site's thresholds. Each replaces the weights' own for all of that expert's classes."""
    floor: float | None = None
    """Candidates are kept down to this confidence, by default half their threshold."""

    remote: ClassVar[bool] = False
    marks_whole_teeth: ClassVar[bool] = True

    @property
    def card(self) -> Card:
        """The folder's card."""
        return self.weights.card

    @property
    def sha256(self) -> str:
        """The digest of the folder's tensors."""
        return self.weights.sha256

    def prepare(self, images: Sequence[PreparedImage]) -> None:
        """Run the networks on a batch. Raises DeviceError."""
        self._infer(images)

    def detect(self, image: PreparedImage) -> list[Detection]:
        """Return the candidates, in pixels of `image`. Raises DeviceError."""
        (inference,) = self._infer([image])
        classes = self.weights.classes
        detections = []
        if any(map(is_number, self.labels)):
            threshold = self.thresholds.get(ExpertName.NUMBERING, MIN_NUMBER_PROBABILITY)
            detections += _numbered_teeth(inference, threshold, classes.calibration_of("number"))
        for label in self.labels:
            if label in classes.states:
                detections += self._above_floor(self._states(label, inference))
            elif label in classes.outlines:
                detections += self._outlines(label, inference)
            elif label in classes.maps:
                detections += self._above_floor(self._regions(label, inference))
        return detections

    def _infer(self, images: Sequence[PreparedImage]) -> list[Inference]:
        classes = self.weights.classes
        needs_close_ups = any(label in classes.states + classes.outlines for label in self.labels)
        return infer(self.networks, images, close_ups=needs_close_ups)

    def _threshold(self, label: str, key: str, default: float) -> float:
        """Return the site's threshold for a class, or else the weights' own under `key`, or else `default`."""
        return self.thresholds.get(expert_of(label)) or self.weights.classes.thresholds.get(key, default)

    def _above_floor(self, candidates: Iterator[Detection]) -> list[Detection]:
        return [one for one in candidates if one.confidence >= least_confidence(one.threshold, self.floor)]

    def _states(self, label: str, inference: Inference) -> Iterator[Detection]:
        """Yield a candidate of one state for every tooth."""
        classes = self.weights.classes
        threshold = self.thresholds.get(expert_of(label)) or classes.thresholds[label]
        calibration = classes.calibration_of(label)
        sure_from = classes.thresholds.get(f"{label}_sure", SURE_PRECISION)
        for tooth in inference.teeth:
            confidence = calibration.probability(*tooth.states[label])
            yield Detection(expert_of(label), label, confidence, threshold, tooth.box_px, tooth.outline_px, sure_from)

    def _outlines(self, label: str, inference: Inference) -> Iterator[Detection]:
        """Yield the outlines that the close-ups give, on the teeth that have the state which they outline."""
        threshold = self.weights.classes.thresholds[label]
        states = self._states(STATE_OF_OUTLINE[label], inference)
        maps = inference.close_up_maps.get(label, ())  # none, if the weights lack that network or no tooth was seen
        for tooth, state, probabilities in zip(inference.teeth, states, maps, strict=False):
            if not state.weak:
                for region in _regions_on_tooth(label, tooth, probabilities, inference.shape_px):
                    yield _region_detection(label, region, threshold)

    def _regions(self, label: str, inference: Inference) -> Iterator[Detection]:
        """Yield the regions of one map. A region is outlined at one level, and is a finding from a higher peak."""
        outline_level = self.weights.classes.thresholds[label]
        threshold = self._threshold(label, f"{label}_peak", outline_level)
        for region in find_regions(label, inference.maps[label], min(outline_level, threshold), inference.shape_px):
            yield _region_detection(label, region, threshold)


def find_teeth(networks: Networks, image: PreparedImage) -> list[Detection]:
    """Return the teeth as the whole-image network numbers them, whatever is set or calibrated."""
    (inference,) = infer(networks, [image], close_ups=False)
    return _numbered_teeth(inference, MIN_NUMBER_PROBABILITY, Calibration())


def find_regions(
    label: str, probabilities: NDArray[np.float32], level: float, shape_px: tuple[int, ...]
) -> Iterator[Region]:
    """Yield the connected regions in which a map reaches `level`, outlined in pixels of an image of `shape_px`."""
    count, components = cv2.connectedComponents((probabilities >= level).astype(np.uint8))
    background = components == 0
    for component in range(1, count):
        cells = components == component
        if cells.sum() < _MIN_REGION_CELLS.get(label, 1):
            continue
        without_other_regions = np.where(cells | background, probabilities, 0)
        outline_px = trace_outline(without_other_regions, level, shape_px)
        if outline_px:
            yield Region(float(probabilities[cells].max()), outline_px)


def _numbered_teeth(inference: Inference, threshold: float, calibration: Calibration) -> list[Detection]:
    return [_number_tooth(tooth, threshold, calibration) for tooth in inference.teeth + inference.fragments]


def _number_tooth(tooth: Tooth, threshold: float, calibration: Calibration) -> Detection:
    if tooth.number is None:
        confidence = min(tooth.support, 1.0)
        return Detection(ExpertName.NUMBERING, UNNUMBERED, confidence, MIN_SUPPORT, tooth.box_px, tooth.outline_px)
    confidence = calibration.probability(tooth.number_probability)
    numbered = Detection(ExpertName.NUMBERING, tooth.number, confidence, threshold, tooth.box_px, tooth.outline_px)
    return replace(numbered, other_number=tooth.other_number)


def _regions_on_tooth(label: str, tooth: Tooth, probabilities: Floats, shape_px: tuple[int, ...]) -> list[Region]:
    """Return where a close-up's map is highest, and any other place that is likely, in pixels of the image."""
    size_px = shape_px[::-1]
    start_px, end_px = np.reshape(close_up_window(tooth.box, tooth.number), (2, 2)) * size_px
    peak = float(probabilities.max())
    regions = []
    for region in find_regions(label, probabilities, peak * _SHARE_OF_PEAK, _WINDOW_UNITS):
        if region.peak >= min(peak, _LIKELY):
            points_px = start_px + np.divide(region.outline_px, _WINDOW_UNITS) * (end_px - start_px)
            outline_px = tuple((x, y) for x, y in points_px.clip(0, size_px).round(1).tolist())
            regions.append(Region(region.peak, outline_px))
    return regions


def _region_detection(label: str, region: Region, threshold: float) -> Detection:
    """Turn a region into a detection. A peak is no probability, so a lesion's outline alone makes no finding sure."""
    box_px = bounding_box(region.outline_px)
    sure_from = None if label in STATE_OF_OUTLINE else SURE_PRECISION
    return Detection(expert_of(label), label, region.peak, threshold, box_px, region.outline_px, sure_from)
