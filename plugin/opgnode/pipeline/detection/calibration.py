"""Turn the packs' confidences at a tooth into the probability that a site's readers sign that finding."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from pydantic import Field

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode_models import Detection
from opgnode_models.networks.activations import sigmoid
from opgnode_reporting.kinds import Binding
from opgnode_reporting.records import Record
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import RETAINER, TERM_OF_LABEL

Scores = dict[str, float]
"""The best confidence of each class at one tooth, such as `model.caries` and `standard.caries_lesion`."""


class Fit(Record):
    """A logistic regression for one kind of finding. A class without a candidate at the tooth scores 0."""

    intercept: float
    weights: dict[str, float]
    threshold: float = Field(gt=0, le=1)
    """The probability from which it is a finding."""

    def probability(self, scores: Scores) -> float:
        """Return the probability that a tooth with these scores has the finding."""
        logit = self.intercept + sum(self.weights.get(key, 0) * score for key, score in scores.items())
        return float(sigmoid(np.array([logit], np.float32))[0])


class SiteCalibration(Record):
    """The file that `models calibrate` writes. It holds no patient data."""

    format_version: Literal[1] = 1
    model_sha256: str
    classes: dict[str, str]
    """Our label for each of the model's classes."""
    weights_sha256: str
    """Of the weights that the model was joined with."""
    studies: int
    fits: dict[Literal["replace", "join"], dict[str, Fit]]
    """By the model's use, and then by the name of a kind."""


@dataclass(frozen=True)
class ToothCandidates:
    """All that was detected of one kind at one tooth, however weakly."""

    tooth: str
    kind: str
    positions: list[int]
    """In the evidence's detections."""
    scores: Scores


def calibrated_kind(label: str) -> str | None:
    """Return the name of a class's kind if it is found tooth by tooth, since only those can be calibrated."""
    term = TERM_OF_LABEL.get(label)
    is_on_one_tooth = term and term.binding in (Binding.TOOTH, Binding.APEX) and term is not RETAINER
    return term.kind.name if term and is_on_one_tooth else None


def candidates_by_tooth(evidence: Evidence, name: str) -> list[ToothCandidates]:
    """Group the detections by their kind and by the tooth that grounding gives them. `name` is the model's."""
    positions = defaultdict(list)
    for position, entry in enumerate(ground(evidence, datetime.now(UTC)).audit):
        kind = calibrated_kind(entry.label)
        if kind and entry.location and is_tooth(entry.location):
            positions[entry.location, kind].append(position)
    groups = []
    for (tooth, kind), group in positions.items():
        scores: Scores = {}
        for detection in (evidence.detections[position] for position in group):
            key = f"{'model' if detection.model == name else 'standard'}.{detection.label}"
            scores[key] = max(scores.get(key, 0), detection.confidence)
        groups.append(ToothCandidates(tooth, kind, group, scores))
    return groups


def calibrated(evidence: Evidence, name: str, fits: Mapping[str, Fit]) -> Evidence:
    """Give each pack's best candidate at a tooth the fitted probability. Its others keep their ratio to that one."""
    detections = list(evidence.detections)
    for group in candidates_by_tooth(evidence, name):
        if fit := fits.get(group.kind):
            probability = fit.probability(group.scores)
            candidates = [evidence.detections[position] for position in group.positions]
            for position, one in zip(group.positions, candidates, strict=True):
                best = max(other.confidence for other in candidates if _have_one_scale(one, other))
                confidence = probability * (one.confidence / best)
                detections[position] = replace(one, confidence=confidence, threshold=fit.threshold)
    return evidence.model_copy(update={"detections": tuple(detections)})


def _have_one_scale(one: Detection, other: Detection) -> bool:
    """Return whether two confidences can be compared. A map's peak and a tooth's probability cannot."""
    return one.model == other.model and (one.sure_from is None) == (other.sure_from is None)
