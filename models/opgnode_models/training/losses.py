"""The losses that the whole-image network and the close-up network share."""

import torch
from monai.losses.dice import DiceLoss
from torch import Tensor
from torch.nn import functional

_ALL_BUT_CHANNELS = (0, 2, 3)
_DICE_WEIGHT = 0.35
_PRESENT_STATE_WEIGHT = 2

_dice_loss = DiceLoss(batch=True, smooth_nr=1, smooth_dr=1, reduction="none")


def segmentation_loss(logits: Tensor, truth: Tensor, mask: Tensor, channel_weights: Tensor) -> Tensor:
    """Return weighted cross-entropy, plus Dice over the whole batch for each class that the batch holds.

    `logits` and `truth` are (batch, class, row, column). `mask` is 1 where the labels say something, and else 0.
    """
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    pixel_losses = (cross_entropy * mask).mean(_ALL_BUT_CHANNELS)
    masked_truth = truth * mask
    dice_losses = _dice_loss(logits.sigmoid() * mask, masked_truth).flatten()
    is_in_batch = masked_truth.sum(_ALL_BUT_CHANNELS) > 0
    total: Tensor = (pixel_losses * channel_weights).sum() + _DICE_WEIGHT * (dice_losses * is_in_batch).sum()
    return total


def state_losses(logits: Tensor, truth: Tensor, absence_weights: Tensor) -> Tensor:
    """Return the cross-entropy of each tooth state, not reduced.

    A state that is absent counts by its `absence_weights`, which say how far the source's silence can be trusted.
    """
    losses = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return losses * torch.where(truth == 1, _PRESENT_STATE_WEIGHT, absence_weights)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted mean, which fades to 0 where the weights add up to less than 1."""
    return (values * weights).sum() / weights.sum().clamp(min=1)
