"""`eval detectors`: run the configured experts over labelled pictures, and score each class."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.extras import has_extra, missing_extra_message
from opgnode.faults import translated_errors
from opgnode.pipeline.detection.detector import Detector
from opgnode.pipeline.run import Pipeline
from opgnode.tools.evaluation.output import TableRow, class_rows, without_single_teeth
from opgnode.tools.evaluation.progress import Track
from opgnode.tools.evaluation.provenance import seen_in_training, weights_of
from opgnode.tools.evaluation.result_files import write_figures, write_plots
from opgnode_models.datasets.samples import Sample
from opgnode_models.datasets.teeth import as_annotations, with_states_on_teeth
from opgnode_models.evaluation.metrics import FLOOR, EvaluatedImage, measure
from opgnode_models.inference.passes import PreparedImage


@dataclass(frozen=True)
class DetectorResults:
    """The figures of `eval detectors`. The fields are the keys of its results.json."""

    images: int
    classes: list[TableRow]
    weights: str
    seen_in_training: int
    """How many of the images the weights were trained or tuned on."""


def evaluate_detectors(
    settings: Settings, samples: Sequence[Sample], out: Path, *, split: str | None = None, track: Track
) -> tuple[DetectorResults, list[str]]:
    """Score the experts on the held-out samples, or on the split that is named, and write the results to `out`.

    Returns the figures, and a line for each part that this install left out. Raises OpgnodeError.
    """
    samples = _in_split(samples, split) if split else _held_out(samples)
    out.mkdir(parents=True, exist_ok=True)
    detector = Pipeline(settings, confidence_floor=FLOOR).detector
    surface_metrics = has_extra("train")
    with translated_errors():
        images = [evaluate_image(detector, sample) for sample in track(samples, "Reading")]
        measured = measure(images, detector.labels, surface_metrics=surface_metrics)
    if not measured:
        raise OperatorError("the labels have no class that an expert answers")
    seen = seen_in_training(settings, [sample.original for sample in samples])
    results = DetectorResults(len(samples), class_rows(measured), weights_of(settings), len(seen))
    write_figures(out, vars(results), results.classes)
    precisions = {metrics.name: metrics.precisions for metrics in measured}
    left_out = write_plots(out, without_single_teeth(results.classes), precisions)
    if not surface_metrics:
        left_out.append(missing_extra_message("train", "Measuring HD95 and surface Dice"))
    return results, left_out


def evaluate_image(detector: Detector, sample: Sample) -> EvaluatedImage:
    """Run the packs on a sample, and set what they detect beside what they should. Raises ModelsError.

    For a pack that marks whole teeth, a drawn filling is moved to its tooth first. Any other pack
    is held against the labels as they were drawn.
    """
    image = PreparedImage(sample.image())
    height, width = image.pixels.shape
    detections = detector.detect_pixels(image)
    detected_teeth = as_annotations(detector.find_teeth(image), image.pixels)
    on_teeth = with_states_on_teeth(sample, lambda: detected_teeth, keep_strays=True)
    as_drawn = {label for pack in detector.packs if not pack.marks_whole_teeth for label in pack.labels}
    truth = sample.drawn(as_drawn) + on_teeth.drawn(set(detector.labels) - as_drawn)
    known = (sample.known & as_drawn) | (on_teeth.known - as_drawn)
    return EvaluatedImage(sample.model_copy(update={"known": known}), (width, height), truth, detections)


def _in_split(samples: Sequence[Sample], split: str) -> list[Sample]:
    chosen = [sample for sample in samples if sample.split == split]
    if not chosen:
        raise OperatorError(f"the labels have no split named {split}; the names are train, val and test")
    return chosen


def _held_out(samples: Sequence[Sample]) -> list[Sample]:
    """Return each source's test split, else its validation split, else all of it."""
    splits_by_source: dict[str, set[str | None]] = defaultdict(set)
    for sample in samples:
        splits_by_source[sample.source].add(sample.split)
    return [sample for sample in samples if sample.split in _splits_to_score(splits_by_source[sample.source])]


def _splits_to_score(splits: Set[str | None]) -> Set[str | None]:
    for name in ("test", "val"):
        if name in splits:
            return {name}
    return splits
