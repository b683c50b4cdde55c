"""AgenTeeth's second ablation (7.2): one expert is weaker, and all else stays as it is."""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Protocol

from opgnode.config.experts import ModelSettings
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.pipeline.cache import experts_fingerprint
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.run import Pipeline
from opgnode_models import ExpertName
from opgnode_models.detection import expert_of, plain_name

_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?) ?%")
_MODEL_NAME = "weaker"


class WeakerExpert(Protocol):
    """Stands in for one expert."""

    @property
    def fingerprint(self) -> str:
        """A text that changes with anything that could change what it sees."""

    def weaken(self, evidence: Evidence, radiograph: Radiograph) -> Evidence:
        """Return the evidence with this expert's detections in place of the usual one's."""


def weaker_expert(text: str, settings: Settings, cache_dir: Path) -> WeakerExpert:
    """Return what `EXPERT=PATH` or `EXPERT=30%` stands for. Raises OperatorError."""
    name, _, source = (part.strip() for part in text.partition("="))
    if plain_name(name) not in list(ExpertName) or not source:
        raise OperatorError(f"expected EXPERT=PATH or EXPERT=30%; the experts are {', '.join(ExpertName)}")
    expert = ExpertName(plain_name(name))
    if expert in settings.experts and not settings.experts[expert].enabled:
        raise OperatorError("the settings switch that expert off")
    percentage = _PERCENTAGE.fullmatch(source)
    if percentage is None:
        return _OtherModel(expert, Path(source).expanduser(), settings, cache_dir)
    if not 0 < float(percentage[1]) <= 100:
        raise OperatorError("an expert can lose more than 0% of its detections, and at most 100%")
    return _Lossy(expert, float(percentage[1]) / 100)


@dataclass(frozen=True)
class _Lossy:
    """The usual expert, which loses a share of its detections by lot. Each run loses the same ones."""

    expert: ExpertName
    lost_share: float

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def weaken(self, evidence: Evidence, radiograph: Radiograph) -> Evidence:
        kept = [
            one
            for one in evidence.detections
            if one.expert is not self.expert or Random(repr((one.label, one.box_px))).random() >= self.lost_share
        ]
        return evidence.model_copy(update={"detections": tuple(kept)})


class _OtherModel:
    """A model as `--model` takes it, of which only one expert's classes are used."""

    def __init__(self, expert: ExpertName, path: Path, settings: Settings, cache_dir: Path) -> None:
        if not path.exists():
            raise OperatorError(f"there is no model {path}; a share of lost detections is written as 30%")
        update = {"models": {_MODEL_NAME: ModelSettings(path=path.absolute())}, "experts": {}}
        self._expert = expert
        self._pipeline = Pipeline(settings.model_copy(update=update), cache_dir=cache_dir)
        if expert not in self._pipeline.detector.algorithm.replaced:
            raise OperatorError(f"that model has no class of the expert {expert}")
        self.fingerprint = experts_fingerprint(self._pipeline.settings)

    def weaken(self, evidence: Evidence, radiograph: Radiograph) -> Evidence:
        other = self._pipeline.detect(radiograph, force=True)
        detections = [one for one in evidence.detections if one.expert is not self._expert]
        detections += [one for one in other.detections if one.expert is self._expert]
        labels = {label for label in evidence.labels if expert_of(label) is not self._expert}
        labels |= {label for label in other.labels if expert_of(label) is self._expert}
        return evidence.model_copy(update={"detections": tuple(detections), "labels": frozenset(labels)})
