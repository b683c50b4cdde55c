"""The optimisation loop that every network shares.

A step's batch and dropout depend on the step's number alone, so a resumed run ends where an unbroken one does.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from opgnode_models.training.run import Stage

BatchLoss = Callable[[np.random.Generator], Tensor]
"""Draws a batch from the generator, runs the network on it, and returns the loss."""

_CHECKPOINT_EVERY_S = 60
_WARM_UP_STEPS = 60
_MOST_WARM_UP_FRACTION = 0.1
"""A short run would otherwise end before it has reached the full rate."""
_DECAY_FRACTION = 0.7
"""The learning rate falls linearly over this last part of the steps."""
_FINAL_RATE_FACTOR = 0.01
_BACKBONE_RATE_FACTOR = 0.2
_WEIGHT_DECAY = 0.03
_BETAS = (0.9, 0.98)
_MAX_GRADIENT_NORM = 5.0
_LOSS_AVERAGE_STEPS = 100


def fit(network: nn.Module, stage: Stage, batch_loss: BatchLoss, *, backbone: tuple[str, ...] = ()) -> None:
    """Train the network in place, from the stage's checkpoint if there is one, and leave it in evaluation mode.

    Parameters whose names start with one of the prefixes in `backbone` get a lower learning rate.
    """
    network.to(stage.device).train()
    optimiser = _make_optimiser(network, backbone)
    resumed_steps = load_checkpoint(stage.checkpoint, network, optimiser) if stage.checkpoint.exists() else 0
    saved_at = time.monotonic()
    average_loss = 0.0
    for step in range(resumed_steps + 1, stage.steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = stage.learning_rate * _schedule(step, stage.steps) * group["rate_factor"]
        torch.manual_seed(step)
        rng = np.random.default_rng([step, *stage.name.encode()])
        with in_fast_precision(stage.device):
            loss = batch_loss(rng)
        if _take_step(network, optimiser, loss):
            average_loss += (loss.item() - average_loss) / min(step - resumed_steps, _LOSS_AVERAGE_STEPS)
        if step == stage.steps or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
            save_checkpoint(stage.checkpoint, network, optimiser, step)
            saved_at = time.monotonic()
        stage.progress(stage.name, step, stage.steps, average_loss)
    network.eval()


def in_fast_precision(device: str) -> torch.autocast:
    """Return a context in which torch computes in bfloat16, if that is faster on the device."""
    device_type = torch.device(device).type
    return torch.autocast(device_type, torch.bfloat16, enabled=_has_fast_bfloat16(device_type))


def save_checkpoint(file: Path, network: nn.Module, optimiser: Optimizer, step: int) -> None:
    """Write the state after `step`. An interruption leaves the earlier checkpoint as it was."""
    partial_file = file.with_suffix(".part")
    torch.save({"step": step, "network": network.state_dict(), "optimiser": optimiser.state_dict()}, partial_file)
    partial_file.replace(file)


def load_checkpoint(file: Path, network: nn.Module, optimiser: Optimizer) -> int:
    """Restore the network and the optimiser in place, and return the number of steps that are done."""
    state = torch.load(file, map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])


def _make_optimiser(network: nn.Module, backbone_prefixes: tuple[str, ...]) -> Optimizer:
    parameters = dict(network.named_parameters())
    backbone = [parameters[name] for name in parameters if name.startswith(backbone_prefixes)]
    others = [parameters[name] for name in parameters if not name.startswith(backbone_prefixes)]
    groups = [{"params": others, "rate_factor": 1}, {"params": backbone, "rate_factor": _BACKBONE_RATE_FACTOR}]
    return AdamW(groups, weight_decay=_WEIGHT_DECAY, betas=_BETAS, fused=True)


def _has_fast_bfloat16(device_type: str) -> bool:
    """Return whether a device has instructions for bfloat16. Emulated, it is slower than float32."""
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))


def _schedule(step: int, steps: int) -> float:
    """Return the share of the full learning rate at a step, from 1: a warm-up, a plateau and a linear decay."""
    warm_up = step / min(_WARM_UP_STEPS, steps * _MOST_WARM_UP_FRACTION)
    decay = _FINAL_RATE_FACTOR + (1 - step / steps) / _DECAY_FRACTION
    return min(warm_up, 1, decay)


def _take_step(network: nn.Module, optimiser: Optimizer, loss: Tensor) -> bool:
    """Take one step down the gradient. Where the gradient is not finite, take none and return False."""
    optimiser.zero_grad()
    loss.backward()
    gradient_norm = nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
    if not gradient_norm.isfinite():
        return False
    optimiser.step()
    return True
