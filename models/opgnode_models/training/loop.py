"""The optimisation that every network shares. A step's batch depends on its number alone, so a run can be resumed."""

import time
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from opgnode_models.training.run import Stage

Example = dict[str, NDArray[Any]]

_SAVE_EVERY_S = 60
_WARM_UP_STEPS = 60
_GENTLE_SHARE = 0.2


def fit(network: nn.Module, stage: Stage, loss_of: Callable[[np.random.Generator], Tensor], gently: str = "") -> None:
    """`loss_of` draws a batch and runs the network on it. Parameters whose names start with `gently` learn slowly."""
    network.to(stage.device).train()
    groups: list[dict[str, Any]] = [{"params": [], "share": share} for share in (1, _GENTLE_SHARE)]
    for name, parameter in network.named_parameters():
        groups[bool(gently) and name.startswith(gently)]["params"].append(parameter)
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, betas=(0.9, 0.98), fused=True)
    first = _resume(network, optimiser, stage.checkpoint) if stage.checkpoint.exists() else 0
    kind = torch.device(stage.device).type
    half = torch.cuda.is_bf16_supported() if kind == "cuda" else bool(torch.cpu.get_capabilities().get("amx_bf16"))
    saved_at, recent = time.monotonic(), 0.0
    for step in range(first + 1, stage.steps + 1):
        share = min(step / _WARM_UP_STEPS, 1, 0.01 + (1 - step / stage.steps) / 0.7)
        for group in optimiser.param_groups:
            group["lr"] = stage.learning_rate * share * group["share"]
        torch.manual_seed(step)
        with torch.autocast(kind, torch.bfloat16, enabled=half):
            loss = loss_of(np.random.default_rng([step, *stage.name.encode()]))
        optimiser.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(network.parameters(), 5.0).isfinite():
            optimiser.step()
            recent += (loss.item() - recent) * max(0.01, 1 / (step - first))
        if step == stage.steps or time.monotonic() - saved_at > _SAVE_EVERY_S:
            _save(network, optimiser, step, stage.checkpoint)
            saved_at = time.monotonic()
        stage.progress(stage.name, step, stage.steps, recent)
    network.eval()


def stacked(examples: list[Example], device: str) -> dict[str, Tensor]:
    batch = {key: torch.from_numpy(np.stack([example[key] for example in examples])).to(device) for key in examples[0]}
    return batch | {"pixels": batch["pixels"].contiguous(memory_format=torch.channels_last)}


def frozen_copy(network: nn.Module, device: str) -> nn.Module:
    return deepcopy(network).to(device).eval().requires_grad_(False)


def _save(network: nn.Module, optimiser: torch.optim.Optimizer, step: int, file: Path) -> None:
    tensors = {f"network/{key}": value for key, value in network.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{key}": value for key, value in moments.items()}
    draft = file.with_suffix(".part")
    save_file({"step/": torch.tensor(step), **{key: v.cpu().contiguous() for key, v in tensors.items()}}, draft)
    draft.replace(file)


def _resume(network: nn.Module, optimiser: torch.optim.Optimizer, file: Path) -> int:
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in load_file(file).items():
        owner, _, key = name.partition("/")
        parts[owner][key] = tensor
    network.load_state_dict(parts.pop("network"))
    step, parameters = int(parts.pop("step")[""]), [one for group in optimiser.param_groups for one in group["params"]]
    # The fused optimiser walks raw memory, so each moment needs the layout of its parameter.
    state = {
        int(k): {
            key: torch.empty_like(parameters[int(k)]).copy_(v) if key != "step" else v for key, v in moments.items()
        }
        for k, moments in parts.items()
    }
    optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
    return step
