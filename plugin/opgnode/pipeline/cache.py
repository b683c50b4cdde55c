"""The experts' evidence, kept in a folder for each image, set of weights and set of thresholds."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from opgnode.config.experts import ModelSettings
from opgnode.config.settings import Settings
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.version import __version__
from opgnode_models import open_weights
from opgnode_models.packs.formats import model_digests
from opgnode_models.weights import file_sha256, open_checkpoint


class EvidenceCache:
    """Evidence is patient data, so it is kept only where somebody names a folder for it."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._folder = folder
        self._fingerprint = experts_fingerprint(settings)

    def load(self, radiograph: Radiograph, *, force: bool) -> Evidence | None:
        """Return the evidence that was saved for this radiograph, unless there is none or it is damaged."""
        try:
            return Evidence.model_validate_json(self._path(radiograph, force).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, radiograph: Radiograph, evidence: Evidence, *, force: bool) -> None:
        """Keep the evidence for the next `load`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path(radiograph, force).write_text(evidence.model_dump_json(), "utf-8")

    def _path(self, radiograph: Radiograph, force: bool) -> Path:
        facts = [self._fingerprint, radiograph.source, radiograph.age_years, radiograph.sides, force]
        key = hashlib.sha256(repr(facts).encode())
        key.update(radiograph.pixels.tobytes())
        if radiograph.ink is not None:
            key.update(radiograph.ink.tobytes())
        return self._folder / f"{key.hexdigest()}.json"


def experts_fingerprint(settings: Settings) -> str:
    """Return a text that changes with anything that could change the evidence. No network is loaded."""
    weights = open_weights(settings.weights)
    experts = sorted(settings.experts.items())
    checkpoints = [open_checkpoint(expert.checkpoint) for _, expert in experts if expert.checkpoint and expert.enabled]
    networks = [weights.sha256, weights.classes, weights.card, settings.precision]
    models = [(model, model_digests(model.path), _calibration(model)) for model in settings.models.values()]
    return repr([__version__, *networks, experts, checkpoints, *models])


def _calibration(model: ModelSettings) -> str | None:
    return file_sha256(model.calibration_file) if model.calibration_file and model.use != "watch" else None
