"""Train weights of the bundled kind: the whole-image network, the close-up network, and their calibration."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from safetensors.torch import load_file, save_file

from opgnode_models.datasets.samples import REGIONS, STATES, Annotation, Sample
from opgnode_models.datasets.teeth import as_annotations, with_states_on_teeth
from opgnode_models.detection import PERMANENT, PRIMARY, REGIONAL_LABELS, STATE_OF_OUTLINE
from opgnode_models.errors import DataError
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.networks.runtimes import Networks, load_networks
from opgnode_models.packs.networks import find_teeth
from opgnode_models.training.calibration import calibrate
from opgnode_models.training.close_up_data import CloseUpDataset, Lessons, ToothImages
from opgnode_models.training.initialisation import Tensors, network_from, tensors_from_imagenet
from opgnode_models.training.quantisation import write_graphs
from opgnode_models.training.run import TrainingRun
from opgnode_models.training.stages import fit_close_up, fit_whole_image
from opgnode_models.training.teachers import check_backbones, teach
from opgnode_models.training.whole_image_data import WholeImageDataset
from opgnode_models.weights import (
    BUNDLED,
    CLASSES_FILE,
    CLOSE_UP_PREFIX,
    TENSORS_FILE,
    Classes,
    Weights,
    open_weights,
    write_json,
)

_RATE_FROM_IMAGENET = 1.5e-3
_FINE_TUNING_RATE = 3e-4
_CLOSE_UP_RATE = 1e-3
_INITIAL_THRESHOLD = 0.5
_QUANTISATION_IMAGES = 12


def train_bundled(
    run: TrainingRun,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    *,
    start: Path,
    steps: int,
    close_up_steps: int,
    teachers: Sequence[str] = (),
    teacher_steps: int = 0,
) -> None:
    """Train, quantise and calibrate both networks, and write them to the run's draft as weights without a card.

    `start` is a weights folder to fine-tune, or an ImageNet ResNet-18. `teachers` are backbones of timm. Raises
    DataError or WeightsError.
    """
    check_backbones(teachers)
    if start.is_dir():
        weights = open_weights(start)
        samples = _prepare_samples(run, training, weights)
        classes = weights.classes
        initial = load_file(weights.tensors)
        rate = _FINE_TUNING_RATE
    else:
        samples = _prepare_samples(run, training, open_weights(BUNDLED))
        classes = _new_classes(samples)
        initial = tensors_from_imagenet(start, classes)
        rate = _RATE_FROM_IMAGENET

    lessons = teach(run, ToothImages(samples), teachers, teacher_steps) if teachers else {}
    tensors = _train_whole_image(run, initial, classes, samples, steps, rate)
    tensors |= _train_close_up(run, initial, classes, samples, lessons, close_up_steps)
    halved = {key: tensor.half() if tensor.is_floating_point() else tensor for key, tensor in tensors.items()}
    save_file({key: tensor.cpu().contiguous() for key, tensor in halved.items()}, run.draft / TENSORS_FILE)
    write_json(classes, run.draft / CLASSES_FILE)

    spread_out = samples[:: math.ceil(len(samples) / _QUANTISATION_IMAGES)]
    write_graphs(open_weights(run.draft), (sample.image() for sample in run.track("quantising", spread_out)))

    networks = load_networks(open_weights(run.draft), "cpu")
    write_json(calibrate(networks, run.track("calibrating", validation)), run.draft / CLASSES_FILE)


def _prepare_samples(run: TrainingRun, samples: Sequence[Sample], weights: Weights) -> list[Sample]:
    """Move each drawn state to its tooth. Where a source outlines no teeth, `weights` find them."""
    networks = load_networks(weights, run.device)
    prepared = [with_states_on_teeth(one, partial(_teeth_in, one, networks)) for one in run.track("preparing", samples)]
    # A class that was looked for and never found would only be unlearnt.
    teachable = _labels_with_instances(prepared) | {*PERMANENT, *PRIMARY}
    return [sample.model_copy(update={"known": sample.known & teachable}) for sample in prepared]


def _teeth_in(sample: Sample, networks: Networks) -> list[Annotation]:
    image = sample.image()
    return as_annotations(find_teeth(networks, PreparedImage(image)), image)


def _labels_with_instances(samples: Sequence[Sample]) -> set[str]:
    return {item.label for sample in samples for item in sample.drawn(sample.known)}


def _new_classes(samples: Sequence[Sample]) -> Classes:
    """Return the classes of new weights: only those that somebody labelled. Raises DataError."""
    labelled = _labels_with_instances(samples)
    if not any(sample.numbered for sample in samples):
        raise DataError("new weights need labels of tooth numbers")
    states = [label for label in STATES if label in labelled]
    regions = [label for label in REGIONS if label in labelled]
    outlines = [label for label in regions if STATE_OF_OUTLINE.get(label) in states]
    maps = [label for label in regions if label not in STATE_OF_OUTLINE]
    thresholds = dict.fromkeys(states + maps + outlines, _INITIAL_THRESHOLD)
    unproven = [label for label in maps if label in REGIONAL_LABELS]
    teeth = [*PERMANENT, *PRIMARY]
    return Classes(
        teeth=teeth, states=states, maps=["tooth", *maps], outlines=outlines, thresholds=thresholds, unproven=unproven
    )


def _train_whole_image(
    run: TrainingRun, initial: Tensors, classes: Classes, samples: Sequence[Sample], steps: int, rate: float
) -> Tensors:
    unlabelled = {*classes.states, *classes.maps[1:]} - _labels_with_instances(samples)
    if not any(sample.numbered for sample in samples):
        unlabelled.add("tooth")
    network = network_from(initial, "whole", classes)
    fit_whole_image(network, WholeImageDataset(samples, classes), run.stage("whole", steps, rate), keep=unlabelled)
    return dict(network.state_dict())


def _train_close_up(
    run: TrainingRun, initial: Tensors, classes: Classes, samples: Sequence[Sample], lessons: Lessons, steps: int
) -> Tensors:
    """Train the close-up network. With no steps or no labelled state, it stays as it was, or stays absent."""
    inherited = {key: tensor for key, tensor in initial.items() if key.startswith(CLOSE_UP_PREFIX)}
    labelled = _labels_with_instances(samples)
    if not steps or labelled.isdisjoint(classes.states):
        return inherited
    network = network_from(initial, "close_up", classes)
    keep = {*classes.states, *classes.outlines} - labelled if inherited else set()
    stage = run.stage("close-up", steps, _CLOSE_UP_RATE)
    fit_close_up(network, CloseUpDataset(ToothImages(samples), classes, lessons), stage, keep=keep)
    return {CLOSE_UP_PREFIX + key: tensor for key, tensor in network.state_dict().items()}
