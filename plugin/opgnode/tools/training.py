"""From labels to a weights folder, which is then measured just as a site would load it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from opgnode.config.experts import ExpertSettings
from opgnode.pipeline.detection.loading import load_detector
from opgnode.tools.evaluation.detectors import evaluate_image
from opgnode_models import ExpertName, open_weights
from opgnode_models.datasets.samples import Sample
from opgnode_models.datasets.seen import record_seen
from opgnode_models.datasets.splits import split
from opgnode_models.detection import is_number
from opgnode_models.evaluation.matching import EvaluatedImage
from opgnode_models.evaluation.metrics import FLOOR, Row, measure
from opgnode_models.networks.devices import checked_device
from opgnode_models.training.bundled import train_bundled
from opgnode_models.training.model_card import write_model_card
from opgnode_models.training.monai_bundle import write_monai_bundle
from opgnode_models.training.rfdetr_expert import choose_thresholds, train_expert
from opgnode_models.training.run import Progress, TrainingRun
from opgnode_models.weights import BUNDLED, Card, open_checkpoint


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What `opgnode train` was asked for. The fields are named after its flags."""

    out: Path
    expert: ExpertName | None
    """The one expert to train as an RF-DETR, or None for weights of the bundled kind."""
    start: Path | None
    steps: int
    close_up_steps: int
    teachers: tuple[str, ...] = ()
    teacher_steps: int = 0
    device: str
    name: str
    terms: str

    @property
    def starting_weights(self) -> Path | None:
        """`start`, or else its default. None stands for DINOv2."""
        return self.start if self.expert else self.start or BUNDLED


def train_weights(
    options: TrainingOptions, samples: Sequence[Sample], progress: Progress, say: Callable[[str], None]
) -> list[Row]:
    """Train, or resume training, into `options.out`, and return the figures on the validation split.

    Raises DataError or WeightsError.
    """
    run = TrainingRun(options.out, checked_device(options.device), progress)
    inherited = _starting_card(options)
    training, validation, dropped = split(samples)
    say(f"{len(training)} to train on {run.device}, {len(validation)} to validate; {dropped} dropped as copies.")
    steps = {"steps": options.steps, "close_up_steps": options.close_up_steps, "teacher_steps": options.teacher_steps}
    with run.resumable(samples, options.starting_weights, options.expert, options.teachers, steps):
        if options.expert:
            train_expert(run, options.expert, training, start=options.start, steps=options.steps)
            _, evaluated = _evaluate_draft(run, options.expert, validation, "calibrating")
            choose_thresholds(run.draft, evaluated)
        else:
            train_bundled(run, training, validation, start=options.start or BUNDLED, teachers=options.teachers, **steps)
        labels, evaluated = _evaluate_draft(run, options.expert, validation, "measuring")
        results = measure(evaluated, labels) if evaluated else []
        unmeasured = {label for label in labels if not is_number(label)} - {row.name for row in results}
        write_model_card(
            run.draft,
            _new_card(options, inherited, unmeasured),
            origin=_origin(options, inherited),
            training=training,
            validation=validation,
            results=results,
        )
        record_seen(run.draft, [*training, *validation], options.starting_weights)
        if not options.expert:
            write_monai_bundle(run.draft)
    return results


def _evaluate_draft(
    run: TrainingRun, expert: ExpertName | None, validation: Sequence[Sample], stage: str
) -> tuple[list[str], list[EvaluatedImage]]:
    """Run the new weights, or the new expert and no other, as a node would. Return the classes and the results."""
    if expert:
        experts = {name: ExpertSettings(enabled=False) for name in ExpertName}
        experts[expert] = ExpertSettings(checkpoint=run.draft)
        detector = load_detector(None, experts, device=run.device, floor=FLOOR)
        validation = [sample for sample in validation if not sample.known.isdisjoint(detector.labels)]
    else:
        detector = load_detector(run.draft, floor=FLOOR)
    return detector.labels, [evaluate_image(detector, sample) for sample in run.track(stage, validation)]


def _starting_card(options: TrainingOptions) -> Card | None:
    """Return the starting weights' card. A pretrained backbone or another's checkpoint has none."""
    start = options.starting_weights
    if start is None:
        return None
    if options.expert:
        checkpoint = open_checkpoint(start)
        return checkpoint.card if checkpoint.tuning else None
    return open_weights(start).card if start.is_dir() else None


def _new_card(options: TrainingOptions, inherited: Card | None, unmeasured: set[str]) -> Card:
    """Return the new card. It keeps the inherited terms, and the inherited limits if a class is unmeasured."""
    limits = []
    if unmeasured:
        names = ", ".join(sorted(unmeasured)).replace("_", " ")
        limits.append(f"These were not measured: {names}.")
        if inherited and not options.expert:
            limits += inherited.limits
    terms = inherited.terms if inherited else ""
    if options.terms and options.terms != terms:
        terms = f"{terms} {options.terms}".lstrip()
    return Card(name=options.name, terms=terms, limits=limits, translations=inherited.translations if inherited else {})


def _origin(options: TrainingOptions, inherited: Card | None) -> str:
    """Return one sentence on how the weights were made."""
    if inherited and inherited.name != Card().name:
        source = inherited.name
    elif options.starting_weights:
        source = options.starting_weights.name
    else:
        source = "DINOv2"
    if options.expert:
        return f"Trained from {source} for {options.steps} steps."
    taught = f", taught by {', '.join(Path(name).name for name in options.teachers)}" if options.teachers else ""
    return f"Trained from {source} for {options.steps} steps and {options.close_up_steps} close-up steps{taught}."
