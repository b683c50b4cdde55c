"""`models calibrate`: read a site's signed studies again with its own model, and fit that to what was signed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from opgnode.errors import Conflict, ImageError, OperatorError
from opgnode.pipeline.detection.calibration import Fit, Scores, SiteCalibration, calibrated_kind, candidates_by_tooth
from opgnode.pipeline.detection.combining import with_watched
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.run import Pipeline
from opgnode.review.places import is_judged, places_with
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.node import Node
from opgnode.storage.results import latest_report, read_radiograph
from opgnode.tools.site_trial import Counts, count, estimates
from opgnode_models.evaluation.intervals import Estimate
from opgnode_models.networks.activations import sigmoid
from opgnode_reporting import Report

Use = Literal["replace", "join"]
USES: tuple[Use, ...] = ("replace", "join")
FEWEST_FINDINGS = 10
"""A kind is calibrated once readers have signed it so often."""

_FOLDS = 5
_RIDGE = 0.05
"""Keeps the weights finite where the scores separate the signed teeth from the others perfectly."""
_NEWTON_STEPS = 30
_DIGITS = 4

_Tooth = tuple[Scores, bool]
"""A tooth's scores, and whether the finding was signed there."""


@dataclass(frozen=True)
class Study:
    """One kind in one signed study."""

    teeth: dict[Use, list[_Tooth]]
    """Those that have a candidate."""
    uncalibrated: dict[str, Counts]
    """For `standard`, which is without the model, and for each use."""


@dataclass(frozen=True)
class KindResult:
    """The F1 of one kind. A calibrated one is measured on studies that its fit has not seen."""

    kind: str
    signed: int
    uncalibrated: dict[str, Estimate | None]
    calibrated: dict[Use, Estimate | None]
    """Empty if too few were signed."""


def calibrate(node: Node, name: str, records: Iterable[JobRecord]) -> tuple[SiteCalibration, list[KindResult]]:
    """Fit each kind that the model has, for either use. Raises OperatorError if no kind was signed often enough."""
    pipeline = _watching(node, name)
    model = next(model for model in pipeline.detector.site_models if model.name == name)
    kinds = list(filter(None, dict.fromkeys(map(calibrated_kind, model.pack.labels))))
    if not kinds:
        raise OperatorError(f"only findings on a single tooth can be calibrated, and {name} has none")
    by_kind: dict[str, list[Study]] = {kind: [] for kind in kinds}
    for evidence, signed in _read_again(node, pipeline, name, records):
        for kind, study in studies_of(evidence, signed, name, kinds).items():
            by_kind[kind].append(study)

    results = []
    fits: dict[Use, dict[str, Fit]] = {use: {} for use in USES}
    for kind, studies in by_kind.items():
        signed_count = sum(study.uncalibrated["standard"].signed for study in studies)
        uses = USES if signed_count >= FEWEST_FINDINGS else ()
        for use in uses:
            fits[use][kind] = fit([tooth for study in studies for tooth in study.teeth[use]])
        plain = {way: _f1([study.uncalibrated[way] for study in studies]) for way in ("standard", *USES)}
        results.append(KindResult(kind, signed_count, plain, {use: _held_out_f1(studies, use) for use in uses}))
    study_count = len(by_kind[kinds[0]])
    if not fits["join"]:
        counts = ", ".join(f"{result.kind} {result.signed}" for result in results)
        raise OperatorError(f"a kind needs {FEWEST_FINDINGS} signed findings; {study_count} studies have {counts}")
    calibration = SiteCalibration(
        model_sha256=model.pack.sha256,
        classes=model.classes,
        weights_sha256=pipeline.detector.algorithm.weights_sha256,
        studies=study_count,
        fits=fits,
    )
    return calibration, results


def studies_of(evidence: Evidence, signed: Report, name: str, kinds: Sequence[str]) -> dict[str, Study]:
    """Pair one study's scores with its signed report. The evidence has the model among its watched ones."""
    used = {use: with_watched(evidence, name, replacing=use == "replace") for use in USES}
    teeth: dict[tuple[str, Use], list[_Tooth]] = defaultdict(list)
    for use, evidence_of_use in used.items():
        for group in candidates_by_tooth(evidence_of_use, name):
            is_signed = group.tooth in places_with(signed, group.kind)
            if is_signed or is_judged(signed, group.tooth, group.kind):
                teeth[group.kind, use].append((group.scores, is_signed))
    ways: list[tuple[str, Evidence]] = [("standard", evidence), *used.items()]
    reports = {way: ground(evidence_of_way, signed.created) for way, evidence_of_way in ways}
    return {
        kind: Study(
            {use: teeth[kind, use] for use in USES},
            {way: count(places_with(report, kind), signed, kind) for way, report in reports.items()},
        )
        for kind in kinds
    }


def fit(teeth: Sequence[_Tooth]) -> Fit:
    """Fit a logistic regression by Newton's method, with the threshold that gives these teeth the best F1."""
    keys = sorted({key for scores, _ in teeth for key in scores})
    inputs = np.array([[1, *(scores.get(key, 0) for key in keys)] for scores, _ in teeth], np.float32)
    inputs = inputs.reshape(len(teeth), 1 + len(keys))
    truth = np.array([is_signed for _, is_signed in teeth], np.float32)
    weights = np.zeros(1 + len(keys), np.float32)
    for _ in range(_NEWTON_STEPS):
        probabilities = sigmoid(inputs @ weights)
        gradient = inputs.T @ (probabilities - truth) + _RIDGE * weights
        curvature = (inputs.T * probabilities * (1 - probabilities)) @ inputs + _RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, gradient)
    intercept, *slopes = (round(weight, _DIGITS) for weight in weights.tolist())
    threshold = _best_threshold(sigmoid(inputs @ weights).tolist(), truth.tolist())
    return Fit(intercept=intercept, weights=dict(zip(keys, slopes, strict=True)), threshold=threshold)


def _best_threshold(probabilities: Sequence[float], truth: Sequence[float]) -> float:
    """Return the hundredth with the best F1, or of several the one nearest to a half."""
    thresholds = np.arange(5, 96) / 100
    reported = np.array(probabilities) >= thresholds[:, None]
    f1 = 2 * (reported @ np.array(truth)) / np.maximum(reported.sum(axis=1) + sum(truth), 1)
    return float(min(thresholds[f1 == f1.max()], key=lambda threshold: abs(threshold - 0.5)))


def _held_out_f1(studies: Sequence[Study], use: Use) -> Estimate | None:
    """Score each fifth of the studies with a fit to the others."""
    counts = []
    for fold in range(_FOLDS):
        others = [study for index, study in enumerate(studies) if index % _FOLDS != fold]
        fitted = fit([tooth for study in others for tooth in study.teeth[use]])
        for study in studies[fold::_FOLDS]:
            found = [signed for scores, signed in study.teeth[use] if fitted.probability(scores) >= fitted.threshold]
            counts.append(Counts(sum(found), len(found), study.uncalibrated["standard"].signed))
    return _f1(counts)


def _f1(studies: Sequence[Counts]) -> Estimate | None:
    return estimates(studies)["f1"] if studies else None


def _watching(node: Node, name: str) -> Pipeline:
    """Return a pipeline that reads as the node does, except that it watches this model, and no other."""
    models = node.settings.models
    if name not in models:
        raise OperatorError(f"the settings have no model {name}; they have {', '.join(models) or 'none'}")
    in_use = {other: model for other, model in models.items() if model.use != "watch"}
    watched = models[name].model_copy(update={"use": "watch"})
    return Pipeline(node.settings.model_copy(update={"models": in_use | {name: watched}}), watching=True)


def _read_again(
    node: Node, pipeline: Pipeline, name: str, records: Iterable[JobRecord]
) -> Iterator[tuple[Evidence, Report]]:
    """Yield each study's new evidence and its signed report. One whose image is gone or in doubt is passed over."""
    for record in records:
        with suppress(Conflict, ImageError, FileNotFoundError):
            signed = latest_report(node, record)
            evidence = pipeline.detect(read_radiograph(node, record))
            if not signed.is_trusted or evidence.withheld:
                continue
            if name not in evidence.watched:
                raise OperatorError(f"{name} fails on job {record.job.id}; `opgnode models check` shows why")
            yield evidence, signed
