"""The experts' evidence, kept for each image, set of weights and set of thresholds."""

import hashlib
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from opgnode import __version__
from opgnode.reading.detect import Detector, checked_weights
from opgnode.reading.evidence import Evidence
from opgnode.reading.radiograph import Radiograph
from opgnode.settings import Settings
from opgnode_models.weights import open_checkpoint


class EvidenceCache:
    """Without a folder nothing is kept, as evidence is patient data. On a hit, no network is loaded."""

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        self._settings, self._folder, weights = settings, folder, checked_weights(settings.weights)
        experts = sorted(settings.experts.items())
        checkpoints = [
            open_checkpoint(expert.checkpoint) for _, expert in experts if expert.checkpoint and expert.enabled
        ]
        self.fingerprint = repr([__version__, weights.sha256, weights.classes, weights.card, experts, checkpoints])

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self._settings.weights, self._settings.experts, self._settings.device)

    def evidence(self, radiograph: Radiograph, *, force: bool = False) -> Evidence:
        if self._folder is None:
            return self._detector.detect(radiograph, force=force)
        key = hashlib.sha256(repr([self.fingerprint, radiograph.source, radiograph.age_years, force]).encode())
        key.update(radiograph.pixels.tobytes())
        path = self._folder / f"{key.hexdigest()}.json"
        try:
            return Evidence.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            evidence = self._detector.detect(radiograph, force=force)
        self._folder.mkdir(parents=True, exist_ok=True)
        path.write_text(evidence.model_dump_json(), "utf-8")
        return evidence
