"""Turn the networks' outputs into probabilities, and choose thresholds, on the validation split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, minimize

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.datasets.teeth import as_annotations, index_of_tooth, with_states_on_teeth
from opgnode_models.detection import REGIONAL_LABELS, SURE_PRECISION
from opgnode_models.geometry.boxes import bounding_box, box_iou
from opgnode_models.inference.instances import Tooth
from opgnode_models.inference.passes import Inference, PreparedImage, infer
from opgnode_models.networks.runtimes import Networks
from opgnode_models.packs.networks import find_regions, find_teeth
from opgnode_models.training.masks import fill_polygon
from opgnode_models.training.proof import INSTANCES_FOR_PROOF, proven_threshold, tally_regions
from opgnode_models.weights import NO_OPINION, Calibration, Classes, logit

_MIN_INSTANCES = 3
_ENOUGH_TO_FIT_FACTS = 20
"""On fewer teeth, a few lucky ones put the threshold for a fact too low."""
_ENOUGH_FROM_PEOPLE = 30
_SAME_TOOTH_IOU = 0.5
_MIN_STATE_THRESHOLD = 0.05
_OUTLINE_LEVELS = np.arange(0.1, 0.91, 0.05).round(2)
_PEAK_THRESHOLDS = (0.99, 0.98, 0.95, 0.9, 0.8, 0.7, 0.6)
_PRIOR_STRENGTHS = (4.0, 4.0, 0.25)
"""How strongly a regression's two weights and its bias are drawn to their prior, which decides for a rare class."""


@dataclass(frozen=True)
class _Case:
    """One validation image: its labels, and what the networks saw."""

    sample: Sample
    inference: Inference
    matches: list[tuple[Tooth, Annotation | None]]
    """Each tooth that was seen, with the labelled tooth under it."""


def calibrate(networks: Networks, samples: Iterable[Sample]) -> Classes:
    """Return the networks' classes with new thresholds and calibration. A class that is too rare keeps what it had."""
    classes = networks.classes
    cases = [_read_case(networks, sample) for sample in samples]
    thresholds = dict(classes.thresholds)
    calibration = dict(classes.calibration)
    unproven = set(classes.unproven)
    maps = [label for label in classes.maps[1:] if label not in classes.outlines]

    for label in maps:
        labelled_cases = _cases_for(label, cases)
        instances = _count_instances(label, labelled_cases)
        if instances >= _MIN_INSTANCES:
            thresholds[label] = _best_outline_level(label, labelled_cases)
        if label in REGIONAL_LABELS and instances >= INSTANCES_FOR_PROOF:
            seen = [(case.sample, case.inference.maps[label]) for case in labelled_cases]
            peak = proven_threshold(tally_regions(label, thresholds[label], seen))
            if peak is None:
                unproven.add(label)
            else:
                unproven.discard(label)
                thresholds[f"{label}_peak"] = max(peak, thresholds[label])
    outline_levels = {label: thresholds[label] for label in maps}

    for state in classes.states:
        labelled_cases = _cases_for(state, cases)
        if _has_state(state, labelled_cases).sum() >= _MIN_INSTANCES:
            calibration[state], chosen = _calibrate_state(state, labelled_cases, outline_levels)
            thresholds.update(chosen)
        elif state not in calibration:  # nothing says what its confidence is worth, so it is never stated as a fact
            thresholds[f"{state}_sure"] = 1

    if number_calibration := _calibrate_numbers(cases):
        calibration["number"] = number_calibration
    changes = {"thresholds": thresholds, "calibration": calibration, "unproven": sorted(unproven)}
    return classes.model_copy(update=changes)


def fit_calibration(probabilities: Sequence[Sequence[float]], is_true: NDArray[np.bool_]) -> Calibration:
    """Fit a logistic regression to pairs of probabilities: the whole-image network's and the close-up network's.

    Neither weight may be negative, so that neither network can count against what it sees.
    """
    features = np.array([[logit(whole), logit(close_up), 1] for whole, close_up in probabilities])
    has_close_up = features[:, 1].any()
    prior = np.array([0.5, 0.5, 0] if has_close_up else [1.0, 0, 0])
    signs = np.where(is_true, -1, 1)

    def cost(weights: NDArray[np.float64]) -> float:
        log_loss = np.logaddexp(0, signs * (features @ weights)).sum()
        penalty = ((weights - prior) ** 2 * _PRIOR_STRENGTHS).sum()
        return float(log_loss + penalty)

    solution = minimize(cost, prior, bounds=[(0, None), (0, None), (None, None)])
    whole_weight, close_up_weight, bias = solution.x.round(3).tolist()
    return Calibration(whole=whole_weight, close_up=close_up_weight, bias=bias)


def best_f1(confidences: NDArray[np.float64], is_true: NDArray[np.bool_], instances: float) -> tuple[float, float]:
    """Return the best F1 of any threshold, and the least confidence that it admits, given all `instances`."""
    order = np.argsort(-confidences)
    true_positives = is_true[order].cumsum()
    reported = np.arange(1, len(order) + 1)
    scores = 2 * true_positives / (reported + instances)
    return float(scores.max()), float(confidences[order][scores.argmax()])


def _sure_threshold(confidences: NDArray[np.float64], is_true: NDArray[np.bool_]) -> float:
    """Return the confidence from which precision, as a rising curve, reaches `SURE_PRECISION`, or else 1."""
    order = np.argsort(confidences)
    precisions = isotonic_regression(is_true[order].astype(float)).x
    sure = confidences[order][precisions >= SURE_PRECISION]
    least = _MIN_STATE_THRESHOLD if is_true.sum() >= _ENOUGH_TO_FIT_FACTS else SURE_PRECISION
    return max(round(float(sure.min(initial=1)), 2), least)


def _read_case(networks: Networks, sample: Sample) -> _Case:
    image = PreparedImage(sample.image())
    (inference,) = infer(networks, [image])
    found_teeth = as_annotations(find_teeth(networks, image), image.pixels)
    sample = with_states_on_teeth(sample, lambda: found_teeth, keep_strays=True)
    labelled = sample.teeth
    ious = box_iou([tooth.box for tooth in inference.teeth], [tooth.box for tooth in labelled])
    matches = []
    for tooth, overlaps in zip(inference.teeth, ious, strict=True):
        truth = labelled[overlaps.argmax()] if overlaps.max(initial=0) >= _SAME_TOOTH_IOU else None
        matches.append((tooth, truth))
    return _Case(sample, inference, matches)


def _cases_for(label: str, cases: Sequence[_Case]) -> list[_Case]:
    """Return the cases that were labelled for a class: only people's, where they labelled enough of it."""
    labelled = [case for case in cases if label in case.sample.known]
    by_people = [case for case in labelled if case.sample.labelled_by_people(label)]
    return by_people if _count_instances(label, by_people) >= _ENOUGH_FROM_PEOPLE else labelled


def _count_instances(label: str, cases: Sequence[_Case]) -> int:
    return sum(len(case.sample.drawn([label])) for case in cases)


def _has_state(state: str, cases: Sequence[_Case]) -> NDArray[np.bool_]:
    """Return, for each tooth that was seen, whether the labels give it the state."""
    truths = [truth for case in cases for _, truth in case.matches]
    return np.array([truth is not None and state in truth.states for truth in truths], bool)


def _is_judged(state: str, cases: Sequence[_Case]) -> NDArray[np.bool_]:
    """Return, for each tooth that was seen, whether the labels either confirm the state or rule it out."""
    truths = [truth for case in cases for _, truth in case.matches]
    return np.array([truth is None or state not in truth.possible for truth in truths], bool)


def _calibrate_state(
    state: str, cases: Sequence[_Case], outline_levels: dict[str, float]
) -> tuple[Calibration, dict[str, float]]:
    """Return a state's calibration and thresholds: its own, that of a fact, and that of its lesions' peak."""
    is_judged = _is_judged(state, cases)
    probabilities = list(compress((tooth.states[state] for case in cases for tooth in case.inference.teeth), is_judged))
    is_true = _has_state(state, cases)[is_judged]
    instances = _count_instances(state, cases)
    calibration = fit_calibration(probabilities, is_true)
    confidences = np.array([calibration.probability(*pair) for pair in probabilities])
    # For calibrated probabilities, F1 peaks at half of its best value, and that is steadier than the peak's place.
    f1, _ = best_f1(confidences, is_true, instances)
    thresholds = {state: round(max(f1 / 2, _MIN_STATE_THRESHOLD), 2)}
    thresholds[f"{state}_sure"] = _sure_threshold(confidences, is_true)

    lesion = f"{state}_lesion"
    if lesion in outline_levels:
        peaks = np.concatenate([_lesion_peaks(lesion, outline_levels[lesion], case) for case in cases])
        is_reported = confidences >= thresholds[state]
        thresholds[f"{lesion}_peak"] = _best_peak_threshold(peaks[is_judged], is_reported, is_true, instances)
    return calibration, thresholds


def _best_peak_threshold(
    peaks: NDArray[np.float64], is_reported: NDArray[np.bool_], is_true: NDArray[np.bool_], instances: int
) -> float:
    """Return the peak from which a lesion's outline alone should make a finding, by the F1 over teeth."""

    def f1(threshold: float) -> float:
        reported = is_reported | (peaks >= threshold)
        return float(2 * (is_true & reported).sum() / (reported.sum() + instances))

    return max(_PEAK_THRESHOLDS, key=f1)


def _lesion_peaks(lesion: str, level: float, case: _Case) -> NDArray[np.float64]:
    """Return, for each tooth that was seen, the peak probability of its strongest lesion."""
    probabilities = case.inference.maps[lesion]
    teeth = [Annotation(label="", box=tooth.box) for tooth in case.inference.teeth]
    peaks = np.zeros(len(teeth))
    for region in find_regions(lesion, probabilities, level, probabilities.shape):
        found = Annotation.from_pixels(lesion, bounding_box(region.outline_px), [], probabilities.shape[::-1])
        index = index_of_tooth(found, teeth)
        if index is not None:
            peaks[index] = max(peaks[index], region.peak)
    return peaks


def _best_outline_level(label: str, cases: Sequence[_Case]) -> float:
    """Return the probability at which a map's outlines have the best Dice, pooled over the cases."""
    intersections = np.zeros(len(_OUTLINE_LEVELS))
    total_areas = np.zeros(len(_OUTLINE_LEVELS))
    for case in cases:
        probabilities = case.inference.maps[label]
        truth = np.zeros_like(probabilities)
        for region in case.sample.regions(label):
            fill_polygon(truth, region.outline * probabilities.shape[::-1])
        outlined = probabilities >= _OUTLINE_LEVELS[:, None, None]
        intersections += (outlined * truth).sum((1, 2))
        total_areas += outlined.sum((1, 2)) + truth.sum()
    dice = 2 * intersections / total_areas.clip(1)
    return float(_OUTLINE_LEVELS[dice.argmax()])


def _calibrate_numbers(cases: Sequence[_Case]) -> Calibration | None:
    """Calibrate the whole-image network's tooth numbers. None where no case has numbered teeth."""
    probabilities = []
    is_true = []
    for case in cases:
        for tooth, truth in case.matches:
            if tooth.number and case.sample.numbered:
                probabilities.append((tooth.number_probability, NO_OPINION))
                is_true.append(truth is not None and truth.label == tooth.number)
    return fit_calibration(probabilities, np.array(is_true)) if probabilities else None
