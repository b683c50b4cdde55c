"""Pair detections with labelled objects as COCO does, at a box IoU of 0.5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation
from opgnode_models.detection import Detection
from opgnode_models.evaluation.intervals import Replicates
from opgnode_models.geometry.boxes import box_iou

RECALL_LEVELS = np.linspace(0, 1, 101)

_MIN_IOU = 0.5
_MAX_DETECTIONS = 300
"""For one class in one image."""


class Match(NamedTuple):
    """A detection in the image of this index, and the labelled object that it found, if any."""

    image: int
    detection: Detection
    annotation: Annotation | None


@dataclass(frozen=True)
class Matches:
    """The detections of one class, likeliest first. Each property has one entry for each of them."""

    ranked: Sequence[Match]
    labelled: NDArray[np.float64]
    """For each image, how many objects of the class are labelled."""

    @property
    def image(self) -> NDArray[np.intp]:
        """The index of the detection's image."""
        return np.array([match.image for match in self.ranked], np.intp)

    @property
    def confidence(self) -> NDArray[np.float64]:
        """From 0 to 1, falling."""
        return np.array([match.detection.confidence for match in self.ranked])

    @property
    def right(self) -> NDArray[np.bool_]:
        """Whether the detection found a labelled object."""
        return np.array([match.annotation is not None for match in self.ranked], bool)

    @property
    def reported(self) -> NDArray[np.bool_]:
        """Whether the detection reaches its threshold."""
        return np.array([not match.detection.weak for match in self.ranked], bool)


def match_class(
    annotations: Sequence[Sequence[Annotation]],
    detections: Sequence[Sequence[Detection]],
    sizes_px: Sequence[tuple[int, int]],
) -> Matches:
    """Match one class. Each argument has an entry for each image, and a size is its width and height.

    The likeliest detection comes first, and takes the free labelled object that it overlaps most.
    """
    matches = []
    for image, (labelled, detected, size_px) in enumerate(zip(annotations, detections, sizes_px, strict=True)):
        ranked = sorted(detected, key=lambda detection: -detection.confidence)[:_MAX_DETECTIONS]
        labelled_px = [np.multiply(annotation.box, (*size_px, *size_px)) for annotation in labelled]
        ious = box_iou([detection.box_px for detection in ranked], labelled_px)
        for detection, overlaps in zip(ranked, ious, strict=True):
            annotation = None
            if overlaps.max(initial=0) >= _MIN_IOU:
                best = int(overlaps.argmax())
                annotation = labelled[best]
                ious[:, best] = 0
            matches.append(Match(image, detection, annotation))
    counts = np.array([len(labelled) for labelled in annotations], np.float64)
    return Matches(sorted(matches, key=lambda match: -match.detection.confidence), counts)


def precision_curves(matches: Matches, weights: NDArray[np.float64]) -> Replicates:
    """Return COCO's interpolated precision at each of `RECALL_LEVELS`, for each row of the weights."""
    images = matches.image
    right = matches.right
    curves = np.full((len(weights), len(RECALL_LEVELS)), np.nan)
    for row, image_weights in enumerate(weights):
        labelled = image_weights @ matches.labelled
        if not labelled:
            continue
        detection_weights = image_weights[images]
        true_positives = (detection_weights * right).cumsum()
        precision = true_positives / detection_weights.cumsum().clip(1)
        precision = np.append(precision, 0)  # for a recall that is never reached
        best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
        curves[row] = best_from_here_on[np.searchsorted(true_positives / labelled, RECALL_LEVELS)]
    return curves
