"""Train one RF-DETR expert, with the library's network and loss, into a checkpoint that the library itself can load."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opgnode_models.datasets.samples import Sample
from opgnode_models.detection import STRUCTURES, ExpertName, is_number, labels_of
from opgnode_models.errors import DataError, WeightsError
from opgnode_models.evaluation.matching import EvaluatedImage, match_class
from opgnode_models.packs import detr
from opgnode_models.packs.agenteeth import INPUTS
from opgnode_models.packs.detr_predictor import normalise
from opgnode_models.packs.objects import DEFAULT_THRESHOLD
from opgnode_models.training.calibration import best_f1
from opgnode_models.training.loop import fit
from opgnode_models.training.rfdetr_data import RfDetrDataset, Target
from opgnode_models.training.run import Stage, TrainingRun
from opgnode_models.training.tiles import tiled_patches, whole_patches
from opgnode_models.weights import CHECKPOINT_FILE, TUNING_FILE, Tuning, contralateral, read_json, write_json

_LEARNING_RATE = 2e-4
_BACKBONE_PREFIX = "backbone.0.encoder."
_SEGMENTATION_SIDE_PX = 448
_DETECTION_SIDE_PX = 588
_QUERY_GROUPS = 4
_DINOV2 = {"patch_size": 14, "positional_encoding_size": 37}
"""With these the library fetches facebook/dinov2-small for the backbone."""


def train_expert(
    run: TrainingRun, expert: ExpertName, training: Sequence[Sample], *, start: Path | None, steps: int
) -> None:
    """Train an expert, and write it to the run's draft with the default thresholds.

    `start` is an RF-DETR checkpoint, whose architecture is kept. Raises DataError or WeightsError.
    """
    labels = _labels_to_learn(expert, training)
    samples = [sample for sample in training if sample.known.issuperset(labels)]
    objects = [item for sample in samples for item in sample.drawn(labels)]
    if not objects:
        raise DataError(f"no source labels all of {', '.join(labels)}; leave some out with --map")

    torch.manual_seed(0)
    if start:
        model = _model_from_checkpoint(start, len(labels))
    else:
        model = _model_from_dinov2(len(labels), masks=all(item.polygons for item in objects))
    masks = model.model_config.segmentation_head
    if not masks and set(labels).intersection(STRUCTURES):
        raise DataError("sinuses and canals need outlines in their labels, and a segmentation checkpoint to start from")

    if INPUTS[expert].tiled:
        patches = tiled_patches(run.track("tiling", samples), labels, masks=masks)
    else:
        patches = whole_patches(samples, labels)
    dataset = RfDetrDataset(patches, expert, labels, model.model_config.resolution, masks=masks)
    fit_rfdetr(model, dataset, run.stage("expert", steps, _LEARNING_RATE))
    _write_checkpoint(run.draft / CHECKPOINT_FILE, model, labels)
    tuning = Tuning(expert=expert, input=INPUTS[expert], thresholds=dict.fromkeys(labels, DEFAULT_THRESHOLD))
    write_json(tuning, run.draft / TUNING_FILE)


def choose_thresholds(folder: Path, evaluated: Sequence[EvaluatedImage]) -> None:
    """Give a trained expert the thresholds with the best F1 in these images. Tooth numbers share one."""
    tuning = read_json(Tuning, folder / TUNING_FILE)
    thresholds = dict(tuning.thresholds)
    labels = list(thresholds)
    for group in [labels] if tuning.expert is ExpertName.NUMBERING else [[label] for label in labels]:
        matches = [match for label in group for match in match_class(evaluated, label)]
        is_true = np.array([match.annotation is not None for match in matches], bool)
        if is_true.any():
            confidences = np.array([match.detection.confidence for match in matches])
            instances = sum(len(image.labelled(label)) for image in evaluated for label in group)
            _, least_confidence = best_f1(confidences, is_true, instances)
            rounded_down = math.floor(least_confidence * 1000) / 1000
            thresholds.update(dict.fromkeys(group, rounded_down))
    write_json(tuning.model_copy(update={"thresholds": thresholds}), folder / TUNING_FILE)


def fit_rfdetr(model: Any, dataset: RfDetrDataset, stage: Stage) -> None:
    """Train the network inside one of the library's `RFDETR` models, in place."""
    network = model.model.model
    criterion = build_criterion(model.model_config).to(stage.device)

    def batch_loss(rng: np.random.Generator) -> Tensor:
        images, targets = dataset.draw_batch(rng, stage.device)
        return rfdetr_loss(criterion, network(normalise(images), targets), targets)

    fit(network, stage, batch_loss, backbone=(_BACKBONE_PREFIX,))


def build_criterion(model_config: Any) -> Any:
    """Return the library's own matcher and losses for a model, with its default weights."""
    # Imported late, since `detr.library` must silence the library first.
    from rfdetr.config import SegmentationTrainConfig, TrainConfig
    from rfdetr.models.lwdetr import build_criterion_from_config

    config_type = SegmentationTrainConfig if model_config.segmentation_head else TrainConfig
    criterion, _ = build_criterion_from_config(model_config, config_type(dataset_dir=".", output_dir="."))
    return criterion


def rfdetr_loss(criterion: Any, outputs: dict[str, Any], targets: list[Target]) -> Tensor:
    """Return the weighted sum of the criterion's losses for one batch."""
    losses = criterion(outputs, targets)
    weighted = [losses[name] * weight for name, weight in criterion.weight_dict.items() if name in losses]
    return torch.stack(weighted).sum()


def _labels_to_learn(expert: ExpertName, samples: Sequence[Sample]) -> list[str]:
    """Choose the expert's classes. Where lesions are drawn, it learns those and not the teeth with them."""
    possible = labels_of(expert)
    found: set[str] = set()
    for sample in samples:
        found.update(item.label for item in sample.drawn(sample.known.intersection(possible)))
    if not found:
        kinds = "tooth numbers" if expert is ExpertName.NUMBERING else ", ".join(possible)
        raise DataError(f"the training split has nothing for the {expert} expert, which learns {kinds}")
    lesions = {label for label in found if label.endswith("_lesion")}
    mirrored_numbers = {contralateral(label) for label in found if is_number(label)}
    learnt = lesions or (found | mirrored_numbers)
    return [label for label in possible if label in learnt]


def _model_from_checkpoint(start: Path, class_count: int) -> Any:
    model = detr.load(start / CHECKPOINT_FILE if start.is_dir() else start)
    model.model.reinitialize_detection_head(class_count + 1)
    model.model_config.num_classes = class_count
    return model


def _model_from_dinov2(class_count: int, *, masks: bool) -> Any:
    """Build AgenTeeth's architecture, RF-DETR Medium, with only its backbone pretrained."""
    rfdetr = detr.library()
    model_type = rfdetr.RFDETRSegMedium if masks else rfdetr.RFDETRMedium
    try:
        return model_type(
            pretrain_weights=None,
            num_classes=class_count,
            device="cpu",
            resolution=_SEGMENTATION_SIDE_PX if masks else _DETECTION_SIDE_PX,
            group_detr=_QUERY_GROUPS,
            **_DINOV2,
        )
    except OSError as error:
        raise WeightsError("facebook/dinov2-small cannot be fetched; give an RF-DETR checkpoint as --start") from error


def _write_checkpoint(file: Path, model: Any, labels: Sequence[str]) -> None:
    """Write a checkpoint of only tensors and plain values, so that it loads without running code."""
    config = model.model_config.model_dump(mode="json", exclude={"pretrain_weights", "device"})
    checkpoint = {
        "model": model.model.model.cpu().state_dict(),
        "model_name": type(model).__name__,
        "model_config": config,
        "args": config | {"class_names": list(labels)},
    }
    torch.save(checkpoint, file)
