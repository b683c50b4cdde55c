"""What the commands of `opgnode eval` say and draw beside their tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from opgnode.cli.terminal import complain, say
from opgnode.extras import has_extra, missing_extra_message

if TYPE_CHECKING:
    from opgnode.tools.evaluation.output import TableRow


def plot(out: Path, rows: Sequence["TableRow"], precisions: Mapping[str, Sequence[float]] | None = None) -> None:
    """Draw intervals.png, and curves.png if each row's `precisions` over recall are given."""
    if not has_extra("plots"):
        say(missing_extra_message("plots", "Drawing the plots"))
    elif rows:
        from opgnode.tools.evaluation import plots

        plots.plot_intervals(out / "intervals.png", rows)
        if precisions:
            plots.plot_curves(out / "curves.png", rows, precisions)


def say_what_was_measured(weights: str, seen_in_training: int | None, label_sources: Sequence[str] = ()) -> None:
    """Name the weights and the labels, and warn of images that the weights have met."""
    say(f"Weights: {weights or 'none'}.")
    say_label_sources(label_sources)
    if seen_in_training:
        complain(f"the weights were trained or tuned on {seen_in_training} of these images, so the figures flatter")


def say_label_sources(sources: Sequence[str]) -> None:
    """Say where the labels come from."""
    for source in sources:
        say(f"Labels: {source}.")
