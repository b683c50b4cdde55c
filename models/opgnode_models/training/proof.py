"""Decide whether a kind of finding in the jaws or the sinuses is right often enough to be reported at all."""

from collections.abc import Sequence
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Sample
from opgnode_models.detection import SURE_PRECISION
from opgnode_models.geometry.boxes import bounding_box, box_iou
from opgnode_models.packs.networks import find_regions

INSTANCES_FOR_PROOF = 20
"""With fewer in validation, a class is neither proven nor disproven."""
_LEAST_REPORTED = 10
"""Two lucky hits prove no precision."""
_SAME_PLACE_IOU = 0.1
"""The finding names only a jaw or a sinus, so its outline need not be exact."""
_PEAK_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)

LabelledMap = tuple[Sample, NDArray[np.float32]]
"""A validation image, and the network's probabilities for one class in it."""


class Tally(NamedTuple):
    """How the regions that reach a peak threshold compare with the labels."""

    threshold: float
    reported: int
    right: int
    labelled: int
    found: int

    @property
    def precision(self) -> float:
        """The share of the reported regions that lie on a labelled one."""
        return self.right / max(self.reported, 1)

    @property
    def f1(self) -> float:
        """With the share of the labelled regions that were found as the recall."""
        return harmonic_mean([self.precision, self.found / max(self.labelled, 1)])


def proven_threshold(tallies: Sequence[Tally]) -> float | None:
    """Return the peak threshold with the best F1 among those that are precise enough, or None."""
    precise = [tally for tally in tallies if tally.precision >= SURE_PRECISION and tally.reported >= _LEAST_REPORTED]
    return max(precise, key=lambda tally: tally.f1).threshold if precise else None


def tally_regions(label: str, level: float, cases: Sequence[LabelledMap]) -> list[Tally]:
    """Outline a map at `level` in every case, and give a tally for each peak threshold."""
    peaks: list[float] = []
    is_right: list[bool] = []
    best_peak_of_labelled: list[float] = []
    for sample, probabilities in cases:
        regions = list(find_regions(label, probabilities, level, probabilities.shape))
        rows, columns = probabilities.shape
        boxes = [np.divide(bounding_box(region.outline_px), (columns, rows, columns, rows)) for region in regions]
        own_peaks = np.array([region.peak for region in regions])
        hits = box_iou(boxes, [one.box for one in sample.regions(label)]) >= _SAME_PLACE_IOU
        excused = box_iou(boxes, [one.box for one in sample.possible_regions(label)]) >= _SAME_PLACE_IOU
        for region, on_labelled, on_possible in zip(regions, hits, excused, strict=True):
            if on_labelled.any() or not on_possible.any():
                peaks.append(region.peak)
                is_right.append(bool(on_labelled.any()))
        best_peak_of_labelled += (hits * own_peaks[:, None]).max(0, initial=0).tolist()

    tallies = []
    for threshold in _PEAK_THRESHOLDS:
        reported = [right for peak, right in zip(peaks, is_right, strict=True) if peak >= threshold]
        found = sum(peak >= threshold for peak in best_peak_of_labelled)
        tallies.append(Tally(threshold, len(reported), sum(reported), len(best_peak_of_labelled), found))
    return tallies
