"""`opgnode train`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from opgnode.cli import options, terminal
from opgnode.cli.terminal import say
from opgnode.errors import OperatorError
from opgnode.extras import require_extra

_PRINT_EVERY_S = 30
_MAX_NAME_LENGTH = 40


def train(
    sources: options.Sources,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the weights. Run the same command again to resume.")],
    expert: Annotated[
        str | None, Option(metavar="NAME", help="Train this one expert as an RF-DETR.", show_default="all, as bundled")
    ] = None,
    start: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            exists=True,
            help="A weights folder or an ImageNet ResNet-18; with --expert, an RF-DETR checkpoint.",
            show_default="the bundled weights; with --expert, DINOv2",
        ),
    ] = None,
    steps: Annotated[int, Option(min=0, help="For the whole-image network or the expert, 4 images each.")] = 2000,
    close_up_steps: Annotated[int, Option(min=0, help="For the close-up network, 32 teeth each.")] = 3000,
    teachers: Annotated[
        list[str] | None,
        Option("--teacher", metavar="NAME", help="A backbone of timm, to teach the close-up network. Repeatable."),
    ] = None,
    teacher_steps: Annotated[int, Option(min=1, help="For each teacher, 32 teeth each.")] = 2400,
    renames: options.Renames = None,
    images: options.SourceImages = None,
    device: options.Device = None,
    name: Annotated[str, Option(help="What reports call these weights.")] = "site weights",
    terms: Annotated[str, Option(help="Terms of use, which every report repeats.")] = "",
) -> None:
    """Train weights from labelled radiographs, choose their thresholds, and write their card."""
    _check_flags(expert, name, terms)
    if teachers and (expert or not close_up_steps):
        raise OperatorError("--teacher teaches the close-up network, which --expert and --close-up-steps 0 leave out")
    require_extra("rfdetr" if expert else "train", "training an RF-DETR expert" if expert else "training")

    from opgnode.tools.evaluation import output
    from opgnode.tools.labels import labelled_radiographs
    from opgnode.tools.training import TrainingOptions, train_weights
    from opgnode_models import ExpertName

    settings = options.settings_from(None, device=device)
    training = TrainingOptions(
        out=out,
        expert=ExpertName(expert) if expert else None,
        start=start,
        steps=steps,
        close_up_steps=close_up_steps,
        teachers=tuple(teachers or ()),
        teacher_steps=teacher_steps if teachers else 0,
        device=settings.device,
        name=name.strip(),
        terms=terms,
    )
    with labelled_radiographs(sources, options.class_map(renames), images, settings, say) as samples:
        results = train_weights(training, samples, _ProgressPrinter(), say)
    if results:
        terminal.out.print(output.detectors_table(output.class_rows(results)), soft_wrap=False)
    setting = f"experts.{expert}.checkpoint" if expert else "weights"
    say(f"Done. To use them, set {setting} to {out}. The figures are on the validation split: see MODEL_CARD.md there.")


def _check_flags(expert: str | None, name: str, terms: str) -> None:
    """Raise OperatorError for a wrong flag. In DICOM, a backslash would split the name into two values."""
    from opgnode_models import ExpertName

    if expert not in (None, *ExpertName):
        raise OperatorError(f"--expert is one of {', '.join(ExpertName)}")
    has_valid_length = 1 <= len(name.strip()) <= _MAX_NAME_LENGTH
    if not has_valid_length or "\\" in name or not (name + terms).isprintable():
        raise OperatorError(
            f"--name has 1 to {_MAX_NAME_LENGTH} characters and no backslash, and it and --terms are one line each"
        )


class _ProgressPrinter:
    """Prints progress as plain lines, which suit the log of a long run as well as a terminal."""

    def __init__(self) -> None:
        self._stage = ""
        self._first_step = 0
        self._started_at = 0.0
        self._printed_at = 0.0

    def __call__(self, stage: str, done: int, total: int, loss: float | None) -> None:
        """Print a stage's first and last step, and a line every so often in between."""
        now = time.monotonic()
        if stage != self._stage:
            self._stage = stage
            self._first_step = done
            self._started_at = now
        elif done < total and now - self._printed_at < _PRINT_EVERY_S:
            return
        self._printed_at = now
        line = f"{stage} {done}/{total}"
        if loss is not None:
            line += f", loss {loss:.2f}"
        if self._first_step < done < total:
            step_s = (now - self._started_at) / (done - self._first_step)
            line += f", {step_s * (total - done) / 60:.0f} min left"
        terminal.err.print(line)
