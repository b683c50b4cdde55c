"""What the training sets share: a bounded cache of decoded images, weighted drawing, maps of regions, and collation."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import default_collate

from opgnode_models.datasets.samples import Sample
from opgnode_models.training.augmentation import RandomWarp
from opgnode_models.training.masks import fill_polygon

Example = dict[str, NDArray[Any]]
"""One augmented `image`, with a channel axis, and its targets by name."""
Batch = dict[str, Tensor]
"""Examples, stacked along a new first axis."""

CACHE_BYTES = 2_500_000_000
"""The most that one training set keeps in memory. It holds about 1,550 radiographs at the close-ups' resolution."""

_Image = NDArray[np.uint8]
_Item = TypeVar("_Item")


def cached_images(items: Sequence[_Item], load: Callable[[_Item], _Image]) -> Callable[[int], _Image]:
    """Return a function from an item's index to its image, which must not be changed. It keeps up to CACHE_BYTES.

    `load` gives an item's image, at one size for all. There must be an item. Both raise DataError.
    """
    capacity = CACHE_BYTES // load(items[0]).nbytes
    return lru_cache(capacity)(lambda index: load(items[index]))


def draw_indices(weights: Sequence[float], count: int, rng: np.random.Generator) -> list[int]:
    """Draw `count` indices with replacement, each in proportion to its weight."""
    probabilities = np.divide(weights, sum(weights))
    return [int(index) for index in rng.choice(len(weights), count, p=probabilities)]


def draw_regions(
    sample: Sample, labels: Sequence[str], warp: RandomWarp, stride: int = 1
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a map of each class's warped regions, and a mask of where the labels say anything of that class."""
    width_px, height_px = warp.size_px
    maps = np.zeros((len(labels), height_px // stride, width_px // stride), np.float32)
    mask = np.zeros_like(maps)
    for channel, label in enumerate(labels):
        mask[channel] = label in sample.known
        for region in sample.possible_regions(label):
            fill_polygon(mask[channel], warp.map_points(region.outline), stride=stride, value=0)
        for region in sample.regions(label):
            fill_polygon(maps[channel], warp.map_points(region.outline), stride=stride)
    return maps, mask


def collate(examples: Sequence[Example], device: str) -> Batch:
    """Stack examples on a device. Images get the channels-last layout, in which convolutions are fastest."""
    batch = {key: tensor.to(device) for key, tensor in default_collate(list(examples)).items()}
    batch["image"] = batch["image"].contiguous(memory_format=torch.channels_last)
    return batch
