"""Which weights were measured, and which of the images they had met in training."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from opgnode.config.settings import Settings
from opgnode_models import open_weights
from opgnode_models.datasets.seen import seen_by
from opgnode_reporting import Report

_DIGEST_CHARS = 12


def weights_of(settings: Settings) -> str:
    """Name the weights that these settings read with. Raises WeightsError."""
    weights = open_weights(settings.weights)
    replaced = [name for name, expert in settings.experts.items() if expert.enabled and expert.replaced]
    models = [f", with {model.path.name}" for model in settings.models.values() if model.use != "watch"]
    return _named(weights.card.name, weights.sha256, replaced) + "".join(models)


def weights_behind(reports: Iterable[Report | None]) -> list[str]:
    """Name each of the weights that wrote these reports."""
    algorithms = [report.algorithm for report in reports if report]
    return sorted({_named(one.weights, one.weights_sha256, list(one.replaced)) for one in algorithms})


def seen_in_training(settings: Settings, files: Sequence[Path]) -> set[Path]:
    """Return those of the files that the weights, an expert's checkpoint or a model were trained or tuned on."""
    checkpoints = [expert.checkpoint for expert in settings.experts.values() if expert.enabled]
    models = [model.path for model in settings.models.values() if model.use != "watch"]
    return seen_by([settings.weights, *checkpoints, *models], files)


def _named(name: str, sha256: str, replaced: Sequence[str]) -> str:
    experts = f", with other experts for {', '.join(sorted(replaced))}" if replaced else ""
    return f"{name} ({sha256[:_DIGEST_CHARS]}){experts}"
