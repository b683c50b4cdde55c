"""Which files a set of weights was trained or tuned on, so that nobody is scored on them unawares."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from opgnode_models.datasets.samples import Sample
from opgnode_models.weights import file_sha256

SEEN_FILE = "seen_images.txt"
"""One SHA-256 a line. A copy that was saved anew has another."""


def record_seen(weights: Path, samples: Iterable[Sample], start: Path | None) -> None:
    """List the samples' files in a weights folder, together with those that the starting weights had seen."""
    digests = {file_sha256(sample.original) for sample in samples} | _digests_in(start)
    (weights / SEEN_FILE).write_text("".join(f"{digest}\n" for digest in sorted(digests)))


def seen_by(weights: Iterable[Path | None], files: Sequence[Path]) -> set[Path]:
    """Return those of the files that any of these weights or checkpoints lists."""
    digests = {digest for path in weights for digest in _digests_in(path)}
    return {file for file in files if digests and file_sha256(file) in digests}


def _digests_in(weights: Path | None) -> set[str]:
    if weights is None:
        return set()
    file = (weights if weights.is_dir() else weights.parent) / SEEN_FILE
    return set(file.read_text().split()) if file.exists() else set()
