"""`eval detectors`: choose the labelled pictures to score, and run the packs on them."""

from collections import defaultdict
from collections.abc import Sequence

from opgnode.errors import OperatorError
from opgnode.pipeline.detection.detector import Detector
from opgnode_models.datasets.samples import Sample
from opgnode_models.datasets.teeth import as_annotations, with_states_on_teeth
from opgnode_models.evaluation.matching import EvaluatedImage
from opgnode_models.inference.passes import PreparedImage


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


def samples_to_score(samples: Sequence[Sample], split: str | None) -> list[Sample]:
    """Return one split. By default it is each source's test split, else its validation split, else all of it."""
    splits_by_source: dict[str, set[str | None]] = defaultdict(set)
    for sample in samples:
        splits_by_source[sample.source].add(sample.split)
    wanted = {
        source: {split} if split else (splits & {"test"} or splits & {"val"} or splits)
        for source, splits in splits_by_source.items()
    }
    chosen = [sample for sample in samples if sample.split in wanted[sample.source]]
    if not chosen:
        raise OperatorError(f"the labels have no split named {split}; the names are train, val and test")
    return chosen
