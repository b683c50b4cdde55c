"""The seven experts of the bundled kind. Each is a function of what the networks saw."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import (
    SURE_PRECISION,
    UNNUMBERED,
    Contour,
    Detection,
    ExpertName,
    Grey,
    labels_of,
    least_confidence,
)
from opgnode_models.geometry.boxes import bounding_box
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.inference.instances import MIN_NUMBER_PROBABILITY, MIN_SUPPORT
from opgnode_models.inference.passes import Inference, Tooth, infer
from opgnode_models.networks.runtimes import Networks
from opgnode_models.weights import Calibration, Classes

_MIN_REGION_CELLS = {"maxillary_sinus": 40, "mandibular_canal": 12, "appliance": 40}
_CARIES_MAP = "caries_lesion"
_SHARE_OF_PEAK = 0.5
_LANDMARK_LEVELS = {"maxillary_sinus": 0.6, "mandibular_canal": 0.45}
"""Stricter than what outlines them best, since a faint hint of a sinus can be had from many a picture."""


class Region(NamedTuple):
    """A connected part of a probability map."""

    peak: float
    outline_px: Contour


def run_expert(
    name: ExpertName,
    inference: Inference,
    classes: Classes,
    *,
    threshold: float | None = None,
    floor: float | None = None,
) -> list[Detection]:
    """One expert's candidates, in pixels of the image behind `inference`.

    A tooth's state is reported over that whole tooth, and a lesion or structure by its own outline. `threshold`
    replaces the weights' own for every class of the expert. Candidates are given down to `floor`, by default half
    their threshold.
    """
    if name is ExpertName.NUMBERING:
        return _number_teeth(inference, threshold or MIN_NUMBER_PROBABILITY, classes.calibration_of("number"))
    candidates: list[Detection] = []
    for label in labels_of(name):
        if label in classes.states:
            candidates += _state_candidates(name, label, inference, classes, threshold)
        elif label in classes.answered:
            candidates += _region_candidates(name, label, inference, classes, threshold)
    kept = [one for one in candidates if one.confidence >= least_confidence(one.threshold, floor)]
    if name is ExpertName.CARIES and _CARIES_MAP in classes.maps:
        kept += _likeliest_places(kept, inference, threshold or classes.thresholds.get(f"{_CARIES_MAP}_peak", 1))
    return kept


def _likeliest_places(candidates: list[Detection], inference: Inference, threshold: float) -> Iterator[Detection]:
    """For each carious tooth without a lesion's outline, the part of it in which the lesion map is highest."""
    probabilities = inference.maps[_CARIES_MAP]
    cells_per_px = np.divide(probabilities.shape[::-1], inference.shape_px[::-1])

    def cells_in(outline_px: Contour) -> NDArray[np.bool_]:
        mask = np.zeros(probabilities.shape, np.uint8)
        cv2.fillPoly(mask, [np.rint(np.array(outline_px) * cells_per_px - 0.5).astype(np.int32)], 1)
        return mask > 0

    lesions = [cells_in(one.mask_px) for one in candidates if one.label == _CARIES_MAP]
    for tooth in (one for one in candidates if one.label == "caries" and not one.weak):
        inside = cells_in(tooth.mask_px)
        if not inside.any() or any((lesion & inside).sum() > lesion.sum() / 2 for lesion in lesions):
            continue
        within = np.where(inside, probabilities, 0)
        regions = find_regions(_CARIES_MAP, within, float(within.max()) * _SHARE_OF_PEAK, inference.shape_px)
        best = max(regions, default=None)
        if best and 0 < best.peak < threshold:
            yield _region_detection(ExpertName.CARIES, _CARIES_MAP, best, threshold)


def uncalibrated_teeth(inference: Inference) -> list[Detection]:
    """The teeth as the network numbers them, whatever is set or calibrated."""
    return _number_teeth(inference, MIN_NUMBER_PROBABILITY, Calibration())


def find_teeth(networks: Networks, image: Grey) -> list[Detection]:
    """Run the whole-image network alone on an image, and give its `uncalibrated_teeth`."""
    (inference,) = infer(networks, [image], with_states=False)
    return uncalibrated_teeth(inference)


def jaw_landmarks(inference: Inference) -> list[Detection]:
    """The sinuses and canals that the network is sure of, whatever is set or calibrated."""
    landmarks = []
    for label, level in _LANDMARK_LEVELS.items():
        for region in find_regions(label, inference.maps[label], level, inference.shape_px):
            landmarks.append(_region_detection(ExpertName.JAW, label, region, level))
    return landmarks


def find_regions(
    label: str, probabilities: NDArray[np.float32], level: float, shape_px: tuple[int, ...]
) -> Iterator[Region]:
    """The connected regions in which a map reaches `level`, outlined in pixels of an image of `shape_px`."""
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


def _number_teeth(inference: Inference, threshold: float, calibration: Calibration) -> list[Detection]:
    return [_number_tooth(tooth, threshold, calibration) for tooth in inference.teeth + inference.fragments]


def _number_tooth(tooth: Tooth, threshold: float, calibration: Calibration) -> Detection:
    if tooth.number is None:
        confidence = min(tooth.support, 1.0)
        return Detection(ExpertName.NUMBERING, UNNUMBERED, confidence, MIN_SUPPORT, tooth.box_px, tooth.outline_px)
    confidence = calibration.probability(tooth.number_probability)
    numbered = Detection(ExpertName.NUMBERING, tooth.number, confidence, threshold, tooth.box_px, tooth.outline_px)
    return replace(numbered, other_number=tooth.other_number)


def _state_candidates(
    name: ExpertName, label: str, inference: Inference, classes: Classes, threshold: float | None
) -> Iterator[Detection]:
    threshold = threshold or classes.thresholds[label]
    calibration = classes.calibration_of(label)
    sure_from = classes.thresholds.get(f"{label}_sure", SURE_PRECISION)
    for tooth in inference.teeth:
        state = tooth.states[label]
        confidence = calibration.probability(state.whole, state.close_up)
        yield Detection(name, label, confidence, threshold, tooth.box_px, tooth.outline_px, sure_from)


def _region_candidates(
    name: ExpertName, label: str, inference: Inference, classes: Classes, threshold: float | None
) -> Iterator[Detection]:
    """A region is outlined at one level, and counts as a finding if its peak reaches another."""
    outline_level = classes.thresholds[label]
    threshold = threshold or classes.thresholds.get(f"{label}_peak", outline_level)
    for region in find_regions(label, inference.maps[label], min(outline_level, threshold), inference.shape_px):
        yield _region_detection(name, label, region, threshold)


def _region_detection(name: ExpertName, label: str, region: Region, threshold: float) -> Detection:
    """A peak is no probability, so a lesion's outline alone makes no finding sure."""
    box_px = bounding_box(region.outline_px)
    sure_from = None if label.endswith("_lesion") else SURE_PRECISION
    return Detection(name, label, region.peak, threshold, box_px, region.outline_px, sure_from)
