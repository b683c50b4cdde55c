"""Pair detections with labelled objects as COCO does, at a box IoU of 0.5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.detection import Detection
from opgnode_models.evaluation.intervals import Replicates
from opgnode_models.geometry.boxes import box_iou

RECALL_LEVELS = np.linspace(0, 1, 101)

_MIN_IOU = 0.5
_MAX_DETECTIONS = 300
"""For one class in one image."""


@dataclass(frozen=True)
class EvaluatedImage:
    """One image's labels, and what the experts detected in it."""

    sample: Sample
    size_px: tuple[int, int]
    """Width and height."""
    truth: Sequence[Annotation]
    """One for each thing to be found: a tooth with two states is there three times."""
    detections: Sequence[Detection]

    def labelled(self, label: str) -> list[Annotation]:
        """Return the objects of one class. There are none in an image that was not labelled for it."""
        return [one for one in self.truth if one.label == label and label in self.sample.known]

    def detected(self, label: str) -> list[Detection]:
        """Return the candidates of one class. None counts in an image that was not labelled for it."""
        return [one for one in self.detections if one.label == label and label in self.sample.known]


class Match(NamedTuple):
    """A detection in the image of this index, and the labelled object that it found, if any."""

    image: int
    detection: Detection
    annotation: Annotation | None


def match_class(images: Sequence[EvaluatedImage], label: str) -> list[Match]:
    """Return the detections of one class in all the images, likeliest first.

    In that order, each takes the free labelled object that it overlaps most.
    """
    matches = []
    for index, image in enumerate(images):
        labelled = image.labelled(label)
        ranked = sorted(image.detected(label), key=lambda detection: -detection.confidence)[:_MAX_DETECTIONS]
        labelled_px = [np.multiply(annotation.box, (*image.size_px, *image.size_px)) for annotation in labelled]
        ious = box_iou([detection.box_px for detection in ranked], labelled_px)
        for detection, overlaps in zip(ranked, ious, strict=True):
            annotation = None
            if overlaps.max(initial=0) >= _MIN_IOU:
                best = int(overlaps.argmax())
                annotation = labelled[best]
                ious[:, best] = 0
            matches.append(Match(index, detection, annotation))
    return sorted(matches, key=lambda match: -match.detection.confidence)


def precision_curves(matches: Sequence[Match], counts: NDArray[np.float64], weights: NDArray[np.float64]) -> Replicates:
    """Return COCO's interpolated precision at each of `RECALL_LEVELS`, for each row of the weights.

    `counts` says how many objects of the class are labelled in each image.
    """
    images = np.array([match.image for match in matches], np.intp)
    right = np.array([match.annotation is not None for match in matches], bool)
    curves = np.full((len(weights), len(RECALL_LEVELS)), np.nan)
    for row, image_weights in enumerate(weights):
        labelled = image_weights @ counts
        if not labelled:
            continue
        detection_weights = image_weights[images]
        true_positives = (detection_weights * right).cumsum()
        precision = true_positives / detection_weights.cumsum().clip(1)
        precision = np.append(precision, 0)  # for a recall that is never reached
        best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
        curves[row] = best_from_here_on[np.searchsorted(true_positives / labelled, RECALL_LEVELS)]
    return curves
