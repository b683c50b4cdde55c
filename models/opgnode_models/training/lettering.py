"""Train the lettering network, and export it as the bundled graph. It needs no labels, only radiographs and fonts:

    python -m opgnode_models.training.lettering SOURCE FONT...

The radiographs must have no text outside their corners. The fonts must cover Latin, Cyrillic, Arabic and Chinese.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn
from torch.export import Dim

from opgnode_models.datasets.sources import read_source
from opgnode_models.networks.export import without_annotations
from opgnode_models.networks.onnx_runtime import PIXELS_INPUT
from opgnode_models.packs.lettering import GRAPH_FILE
from opgnode_models.training.lettering_data import CROP_PX, GLYPHS, Crops

_LAYERS = ((16, 2, 1), (32, 2, 1), (32, 1, 1), (48, 2, 1), (48, 1, 1), (48, 1, 2), (48, 1, 3), (48, 1, 1))
"""Each convolution's channels, stride and dilation."""
_STEPS = 7000
_BATCH_SIZE = 32
_LEARNING_RATE = 4e-3
_HARD_NEGATIVES_PER_POSITIVE = 3


def lettering_network() -> nn.Module:
    """Build a small fully convolutional network that gives each cell's logits of text and of `GLYPHS`."""
    layers: list[nn.Module] = []
    inputs = 1
    for channels, stride, dilation in _LAYERS:
        convolution = nn.Conv2d(inputs, channels, 3, stride, dilation, dilation, bias=False)
        layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        inputs = channels
    return nn.Sequential(*layers, nn.Conv2d(inputs, 1 + len(GLYPHS), 1))


def train(crops: Crops, steps: int = _STEPS) -> nn.Module:
    """Train a new network."""
    torch.manual_seed(0)
    network = lettering_network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        pictures, targets = zip(*(crops.draw() for _ in range(_BATCH_SIZE)), strict=True)
        logits = network(torch.from_numpy(np.stack(pictures))[:, None])
        wanted = torch.from_numpy(np.stack(targets))
        text_loss = _loss(logits[:, :1], wanted[:, :1])
        marker_loss = _loss(logits[:, 1:], wanted[:, 1:])
        optimiser.zero_grad()
        (text_loss + marker_loss).backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: text {text_loss.item():.3f}, markers {marker_loss.item():.3f}", flush=True)
    trained: nn.Module = network.eval()
    return trained


def export(network: nn.Module, file: Path) -> None:
    """Write a graph that holds its weights, and takes one image of any size."""
    example = torch.zeros(1, 1, CROP_PX, 2 * CROP_PX)
    sizes = ({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
    program = torch.onnx.export(network, (example,), input_names=[PIXELS_INPUT], dynamic_shapes=sizes, verbose=False)
    assert program
    onnx.save(without_annotations(program.model_proto), file)


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy over the positive cells and the worst of the others, which would swamp them."""
    losses = nn.functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
    positives = losses[targets == 1]
    negatives = losses[targets == 0]
    hardest, _ = negatives.topk(min(_HARD_NEGATIVES_PER_POSITIVE * len(positives) + 1, len(negatives)))
    return (positives.sum() + hardest.sum()) / (len(positives) + 1)


def main(source: Path, fonts: Sequence[Path]) -> None:
    """Train on a source's training split, and replace the bundled graph."""
    samples = [sample for sample in read_source(source, {}, None) if sample.split == "train"]
    radiographs = [np.asarray(Image.open(sample.file).convert("L")) for sample in samples]
    export(train(Crops(radiographs, fonts)), GRAPH_FILE)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(font) for font in sys.argv[2:]])
