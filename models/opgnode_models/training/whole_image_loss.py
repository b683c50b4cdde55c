"""The losses of the whole-image network: against labels, and against a teacher for the classes that have none."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from opgnode_models.detection import REGIONAL_LABELS
from opgnode_models.inference.instances import BOX_LOG_SIZE_SCALE, BOX_SHIFT_SCALE, TYPICAL_TOOTH_SIZE
from opgnode_models.training.batches import Batch
from opgnode_models.training.losses import segmentation_loss, state_losses, weighted_mean
from opgnode_models.training.whole_image_data import NO_NUMBER
from opgnode_models.weights import Classes

_MAP_WEIGHTS = {
    "caries_lesion": 10,
    "periapical_lesion": 10,
    "mandibular_canal": 8,
    **dict.fromkeys(REGIONAL_LABELS, 20),
}
_OTHER_MAP_WEIGHT = 4
_BOX_WEIGHT = 4
_STATE_WEIGHT = 2.5

_DISTILLED_MAP_WEIGHT = 30
_DISTILLED_STATE_WEIGHT = 5
_DISTILLED_NUMBER_WEIGHT = 2
_DISTILLED_BOX_WEIGHT = 8

_BOX_SMOOTH_L1_BETA = 0.05


@dataclass(frozen=True)
class Prediction:
    """The network's outputs by meaning, each as (batch, channel, row, column). All but `boxes` are logits."""

    numbers: Tensor
    states: Tensor
    maps: Tensor
    boxes: Tensor

    @classmethod
    def from_outputs(cls, outputs: tuple[Tensor, Tensor], classes: Classes) -> Self:
        """Split the network's two outputs: numbers and states at stride 8, and maps and boxes at stride 4."""
        at_stride_8, at_stride_4 = outputs
        numbers, states = at_stride_8.tensor_split([len(classes.teeth)], dim=1)
        maps, boxes = at_stride_4.tensor_split([len(classes.maps)], dim=1)
        return cls(numbers, states, maps, boxes)


def supervised_losses(prediction: Prediction, batch: Batch, classes: Classes) -> dict[str, Tensor]:
    """Return the weighted parts of the loss against a batch of `WholeImageDataset`, by name."""
    map_weights = prediction.maps.new_tensor([_MAP_WEIGHTS.get(label, _OTHER_MAP_WEIGHT) for label in classes.maps])
    return {
        "maps": segmentation_loss(prediction.maps, batch["maps"], batch["map_mask"], map_weights),
        "boxes": _BOX_WEIGHT * _box_loss(_channels_last(prediction.boxes), batch),
        "numbers": _number_loss(_channels_last(prediction.numbers), batch),
        "states": _STATE_WEIGHT * _state_loss(_channels_last(prediction.states), batch),
    }


def distillation_loss(student: Prediction, teacher: Prediction, classes: Classes, labels: Collection[str]) -> Tensor:
    """Return how far the student is from the teacher on these labels. `tooth` covers numbers and boxes too."""
    teeth_at_stride_4 = teacher.maps[:, 0].sigmoid()
    teeth_at_stride_8 = functional.avg_pool2d(teeth_at_stride_4, 2)

    maps = [index for index, label in enumerate(classes.maps) if label in labels]
    map_errors = _soft_cross_entropy(student.maps[:, maps], teacher.maps[:, maps])
    total = _DISTILLED_MAP_WEIGHT * map_errors.mean((0, 2, 3)).sum()

    states = [index for index, state in enumerate(classes.states) if state in labels]
    state_errors = _soft_cross_entropy(student.states[:, states], teacher.states[:, states])
    total = total + _DISTILLED_STATE_WEIGHT * weighted_mean(state_errors.sum(1), teeth_at_stride_8)

    if "tooth" in labels:
        number_errors = functional.cross_entropy(student.numbers, teacher.numbers.softmax(1), reduction="none")
        total = total + _DISTILLED_NUMBER_WEIGHT * weighted_mean(number_errors, teeth_at_stride_8)
        box_errors = functional.smooth_l1_loss(student.boxes, teacher.boxes, beta=_BOX_SMOOTH_L1_BETA, reduction="none")
        total = total + _DISTILLED_BOX_WEIGHT * weighted_mean(box_errors.mean(1), teeth_at_stride_4)
    return total


def _soft_cross_entropy(student_logits: Tensor, teacher_logits: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(student_logits, teacher_logits.sigmoid(), reduction="none")


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1)


def _box_loss(predicted: Tensor, batch: Batch) -> Tensor:
    mask = batch["box_mask"]
    targets = _encode_boxes(batch["boxes"])[mask]
    total = functional.smooth_l1_loss(predicted[mask], targets, beta=_BOX_SMOOTH_L1_BETA, reduction="sum")
    return total / max(targets.numel(), 1)


def _encode_boxes(boxes: Tensor) -> Tensor:
    """Return what each cell must predict: the scaled shift to its tooth's centre, and the scaled log size.

    `boxes` is (batch, row, column, 4): centre and size, in image heights. Inference undoes exactly this encoding.
    """
    rows, columns = boxes.shape[1:3]
    x = (torch.arange(columns, device=boxes.device) + 0.5) / rows
    y = (torch.arange(rows, device=boxes.device) + 0.5) / rows
    cell_centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)
    offsets = (boxes[..., :2] - cell_centres) * boxes.new_tensor(BOX_SHIFT_SCALE)
    log_sizes = torch.log(boxes[..., 2:] / TYPICAL_TOOTH_SIZE) * BOX_LOG_SIZE_SCALE
    return torch.cat([offsets, log_sizes], -1)


def _number_loss(logits: Tensor, batch: Batch) -> Tensor:
    is_numbered = batch["numbers"] != NO_NUMBER
    errors = functional.cross_entropy(logits[is_numbered], batch["numbers"][is_numbered], reduction="none")
    return weighted_mean(errors, batch["cell_weights"][is_numbered])


def _state_loss(logits: Tensor, batch: Batch) -> Tensor:
    errors = state_losses(logits, batch["states"], batch["absence_weights"])
    return weighted_mean(errors.sum(-1), batch["cell_weights"])
