"""The loss of the close-up network."""

from collections.abc import Sequence

from torch import Tensor

from opgnode_models.training.batches import Batch
from opgnode_models.training.close_up_data import DISEASE_OVERSAMPLING
from opgnode_models.training.losses import segmentation_loss, state_losses

_DISEASE_WEIGHT = 2
_OTHER_STATE_WEIGHT = 0.7
_LESION_MAP_WEIGHT = 2
_LESION_PIXEL_WEIGHT = 5.0


def close_up_loss(outputs: tuple[Tensor, Tensor], batch: Batch, states: Sequence[str]) -> Tensor:
    """Return the loss against a batch of `CloseUpDataset`. The lesion maps show the network where to look."""
    state_logits, lesion_logits = outputs
    weights = [_DISEASE_WEIGHT if state in DISEASE_OVERSAMPLING else _OTHER_STATE_WEIGHT for state in states]
    errors = state_losses(state_logits, batch["states"], _without_possible(batch["absence_weights"], state_logits))
    state_loss = (errors * errors.new_tensor(weights)).sum(1).mean()
    pixel_weight = lesion_logits.new_tensor(_LESION_PIXEL_WEIGHT)
    lesion_loss = segmentation_loss(lesion_logits, batch["maps"], batch["map_mask"], pixel_weight)
    return state_loss + _LESION_MAP_WEIGHT * lesion_loss


def _without_possible(absence_weights: Tensor, logits: Tensor) -> Tensor:
    """Give no weight to a labelling model's silence about a disease that the network itself sees."""
    is_possible = (absence_weights < 1) & (logits.detach() > 0)
    return absence_weights.masked_fill(is_possible, 0)
