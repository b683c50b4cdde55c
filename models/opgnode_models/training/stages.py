"""Fit each network of the bundled kind to its data set.

A class that no source labels would be forgotten. So for the classes to `keep`, the network as it was before the first
step serves as a teacher.
"""

from collections.abc import Collection
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from opgnode_models.training.batches import collate
from opgnode_models.training.close_up_data import CloseUpDataset
from opgnode_models.training.close_up_loss import close_up_loss
from opgnode_models.training.loop import fit
from opgnode_models.training.run import Stage
from opgnode_models.training.whole_image_data import WholeImageDataset
from opgnode_models.training.whole_image_loss import Prediction, distillation_loss, supervised_losses


def fit_whole_image(
    network: nn.Module, dataset: WholeImageDataset, stage: Stage, *, keep: Collection[str] = ()
) -> None:
    """Train the whole-image network in place. `keep` names states and maps; `tooth` covers numbers and boxes too."""
    classes = dataset.classes
    network.to(memory_format=torch.channels_last)
    teacher = _frozen_copy(network, stage.device) if keep else None

    def batch_loss(rng: np.random.Generator) -> Tensor:
        batch = collate(dataset.draw_batch(rng), stage.device)
        prediction = Prediction.from_outputs(network(batch["image"]), classes)
        losses = supervised_losses(prediction, batch, classes)
        if teacher is not None:
            taught = Prediction.from_outputs(teacher(batch["image"]), classes)
            losses["distillation"] = distillation_loss(prediction, taught, classes, keep)
        return torch.stack(list(losses.values())).sum()

    fit(network, stage, batch_loss)


def fit_close_up(network: nn.Module, dataset: CloseUpDataset, stage: Stage, *, keep: Collection[str] = ()) -> None:
    """Train the close-up network in place. For the classes in `keep`, its first probabilities are the targets."""
    network.to(memory_format=torch.channels_last)
    teacher = _frozen_copy(network, stage.device) if keep else None
    kept = [index for index, state in enumerate(dataset.states) if state in keep]
    kept_maps = [index for index, label in enumerate(dataset.maps) if label in keep]

    def batch_loss(rng: np.random.Generator) -> Tensor:
        batch = collate(dataset.draw_batch(rng), stage.device)
        if teacher is not None:
            taught_logits, taught_maps = teacher(batch["image"])
            batch["states"][:, kept] = taught_logits[:, kept].sigmoid()
            batch["absence_weights"][:, kept] = 1
            batch["maps"][:, kept_maps] = taught_maps[:, kept_maps].sigmoid()
            batch["map_mask"][:, kept_maps] = 1
        return close_up_loss(network(batch["image"]), batch, dataset.states)

    fit(network, stage, batch_loss)


def _frozen_copy(network: nn.Module, device: str) -> nn.Module:
    return deepcopy(network).to(device).eval().requires_grad_(False)
