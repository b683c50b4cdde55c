"""How well detections match labels, for each class. docs/evaluation.md defines the figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import PERMANENT, PRIMARY
from opgnode_models.evaluation.intervals import DECIMALS, Estimate, Replicates, Sums, bootstrap_weights, ratio
from opgnode_models.evaluation.matching import EvaluatedImage, Match, match_class, precision_curves
from opgnode_models.evaluation.overlap import overlap_areas
from opgnode_models.evaluation.surface import compare_outlines

FLOOR = 0.01
"""The confidence down to which candidates are kept. Average precision needs those far below any threshold."""

_GROUPS = {"permanent teeth": PERMANENT, "primary teeth": PRIMARY}

_Totals = dict[str, NDArray[np.float64]]
"""Quantities of one class that add up over images, each with one entry for each image."""


@dataclass(frozen=True)
class Row:
    """The figures of one class, or of a group of tooth numbers."""

    name: str
    labelled: int
    """How many objects there were to find."""
    labels: str
    """Who made them: `people`, `models` or `both`."""
    figures: dict[str, Estimate | None]
    precisions: list[float]
    """At each of `matching.RECALL_LEVELS`."""


def measure(images: Sequence[EvaluatedImage], labels: Sequence[str], *, surface_metrics: bool = True) -> list[Row]:
    """Score each class that was labelled or reported, and the tooth numbers also as groups.

    A class counts only in the images that were labelled for it. The surface metrics need the `train` extra.
    """
    weights = bootstrap_weights(len(images))
    curves = {}
    totals = {}
    for label in labels:
        matches = match_class(images, label)
        totals[label] = _detection_totals(images, label, matches) | _overlap_totals(images, label)
        curves[label] = precision_curves(matches, totals[label]["labelled"], weights)
        if surface_metrics:
            totals[label] |= _surface_totals(images, matches)
    measured = []
    for name, members in _groups_and_classes(labels).items():
        sums = _pooled([totals[label] for label in members], weights)
        labelled = round(sums["labelled"][0])
        if not labelled and not sums["reported"][0]:
            continue
        curve = _mean_curve([curves[label] for label in members])
        figures = _figures(sums, curve)
        precisions = np.nan_to_num(curve[0]).round(DECIMALS).tolist()
        measured.append(Row(name, labelled, _labelled_by(images, members[0]), figures, precisions))
    return measured


def _groups_and_classes(labels: Sequence[str]) -> dict[str, list[str]]:
    """Name each group and each class, with the classes that it pools."""
    members_by_name = {}
    for name, group in _GROUPS.items():
        members = [label for label in group if label in labels]
        if members:
            members_by_name[name] = members
    return members_by_name | {label: [label] for label in labels}


def _detection_totals(images: Sequence[EvaluatedImage], label: str, matches: Sequence[Match]) -> _Totals:
    totals = {name: np.zeros(len(images)) for name in ("reported", "true_positives", "confidence")}
    for index, detection, annotation in matches:
        if not detection.weak:
            totals["reported"][index] += 1
            totals["true_positives"][index] += annotation is not None
            totals["confidence"][index] += detection.confidence
    return totals | {"labelled": np.array([len(image.labelled(label)) for image in images], np.float64)}


def _overlap_totals(images: Sequence[EvaluatedImage], label: str) -> _Totals:
    """Return the areas behind Dice. Boxes have none, so the source and the pack must both give outlines."""
    areas = np.zeros((len(images), 2))
    reported = [[one for one in image.detected(label) if not one.weak] for image in images]
    gives_outlines = not any(reported) or any(one.outlined for found in reported for one in found)
    outlined_sources = {image.sample.source for image in images if any(one.polygons for one in image.labelled(label))}
    for index, image in enumerate(images):
        labelled = image.labelled(label)
        if gives_outlines and image.sample.source in outlined_sources and all(one.polygons for one in labelled):
            areas[index] = overlap_areas(labelled, reported[index], image.size_px)
    return {"shared_area": areas[:, 0], "summed_area": areas[:, 1]}


def _surface_totals(images: Sequence[EvaluatedImage], matches: Sequence[Match]) -> _Totals:
    """Sum the surface metrics of each image's true positives, which alone have two outlines to compare."""
    totals = {name: np.zeros(len(images)) for name in ("outline_pairs", "hd95", "surface_dice")}
    for index, detection, annotation in matches:
        if annotation is None or detection.weak or not (annotation.polygons and detection.outlined):
            continue
        surface = compare_outlines(annotation, detection, images[index].size_px)
        totals["outline_pairs"][index] += 1
        totals["hd95"][index] += surface.hd95_percent_of_width
        totals["surface_dice"][index] += surface.surface_dice
    return totals


def _pooled(classes: Sequence[_Totals], weights: NDArray[np.float64]) -> dict[str, Replicates]:
    """Add up each quantity over the classes, and over the images of each resample."""
    return {name: weights @ np.sum([totals[name] for totals in classes], axis=0) for name in classes[0]}


def _mean_curve(curves: Sequence[Replicates]) -> Replicates:
    """Return the mean over those classes that have labelled objects in a resample."""
    stacked = np.stack(curves)
    return ratio(np.nansum(stacked, axis=0), np.isfinite(stacked).sum(axis=0))


def _figures(sums: dict[str, Replicates], curve: Replicates) -> dict[str, Estimate | None]:
    figures = {
        "ap50": Estimate.of(curve.mean(axis=1)),
        **Sums(sums["true_positives"], sums["reported"], sums["labelled"]).estimates(),
        "dice": Estimate.of(ratio(2 * sums["shared_area"], sums["summed_area"])),
        "confidence": Estimate.of(ratio(sums["confidence"], sums["reported"])),
    }
    if "outline_pairs" in sums:
        figures["hd95_percent_of_width"] = Estimate.of(ratio(sums["hd95"], sums["outline_pairs"]))
        figures["surface_dice"] = Estimate.of(ratio(sums["surface_dice"], sums["outline_pairs"]))
    return figures


def _labelled_by(images: Sequence[EvaluatedImage], label: str) -> str:
    by_a_model = [label in image.sample.model_labelled for image in images if label in image.sample.known]
    if not any(by_a_model):
        return "people"
    return "models" if all(by_a_model) else "both"
