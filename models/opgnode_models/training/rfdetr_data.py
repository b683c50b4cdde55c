"""Augmented patches and their targets, in the form that RF-DETR's loss takes."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from opgnode_models.detection import ExpertName, is_number
from opgnode_models.packs.agenteeth import INPUTS
from opgnode_models.packs.objects import preprocess
from opgnode_models.training.augmentation import RandomWarp, vary_exposure
from opgnode_models.training.batches import cached_images
from opgnode_models.training.masks import fill_polygon
from opgnode_models.training.tiles import Patch
from opgnode_models.weights import contralateral

Target = dict[str, Tensor]
"""For each object its index in `labels`, its `boxes` as centre and size in fractions, and perhaps its `masks`."""

_BATCH_SIZE = 4
_MAX_TILE_TILT_RAD = 0.1
_MAX_WHOLE_IMAGE_TILT_RAD = 0.05
_LOG_ZOOM = (-0.15, 0.1)
_MIN_VISIBLE_FRACTION = 0.3
"""An object of whose box less than this stays in view is left out."""


class RfDetrDataset:
    """Draws batches of square patches, preprocessed as AgenTeeth does for the expert."""

    def __init__(
        self, patches: Sequence[Patch], expert: ExpertName, labels: Sequence[str], side_px: int, *, masks: bool
    ) -> None:
        self._patches = patches
        self._input = INPUTS[expert]
        self._labels = labels
        self._side_px = side_px
        self._with_masks = masks
        self._image_at = cached_images(patches, self._load_square)

    def draw_batch(self, rng: np.random.Generator, device: str) -> tuple[Tensor, list[Target]]:
        """Draw and augment the images and targets of one step, on a device."""
        images = []
        targets = []
        for index in rng.choice(len(self._patches), _BATCH_SIZE).tolist():
            image, target = self.example(index, rng)
            images.append(image)
            targets.append({key: tensor.to(device) for key, tensor in target.items()})
        return torch.stack(images).to(device), targets

    def example(self, index: int, rng: np.random.Generator) -> tuple[Tensor, Target]:
        """Augment one patch to a grey image from 0 to 1. Where it is mirrored, tooth numbers change sides."""
        max_tilt_rad = _MAX_TILE_TILT_RAD if self._input.tiled else _MAX_WHOLE_IMAGE_TILT_RAD
        size_px = (self._side_px, self._side_px)
        warp = RandomWarp.draw((0, 0, 1, 1), size_px, rng, max_tilt_rad=max_tilt_rad, log_zoom=_LOG_ZOOM)
        grey = vary_exposure(warp.map_image(self._image_at(index)), rng)
        return torch.from_numpy(grey)[None], self._target(self._patches[index], warp)

    def _load_square(self, patch: Patch) -> NDArray[np.uint8]:
        preprocessed = preprocess(patch.load_pixels(), self._input)
        return np.asarray(cv2.resize(preprocessed, (self._side_px, self._side_px)), np.uint8)

    def _target(self, patch: Patch, warp: RandomWarp) -> Target:
        class_indices = []
        boxes = []
        outlines_px = []
        for item in patch.objects:
            outline_px = warp.map_points(item.outline)
            top_left_px = outline_px.min(0).clip(0, self._side_px)
            bottom_right_px = outline_px.max(0).clip(0, self._side_px)
            visible_size_px = bottom_right_px - top_left_px
            if visible_size_px.prod() <= _MIN_VISIBLE_FRACTION * np.ptp(outline_px, axis=0).prod():
                continue
            label = contralateral(item.label) if warp.mirrors and is_number(item.label) else item.label
            class_indices.append(self._labels.index(label))
            centre_px = (top_left_px + bottom_right_px) / 2
            boxes.append(np.concatenate([centre_px, visible_size_px]) / self._side_px)
            outlines_px.append(outline_px)
        target = {
            "labels": torch.tensor(class_indices, dtype=torch.long),
            "boxes": torch.from_numpy(np.array(boxes, np.float32).reshape(-1, 4)),
        }
        if self._with_masks:
            target["masks"] = self._draw_masks(outlines_px)
        return target

    def _draw_masks(self, outlines_px: Sequence[NDArray[np.float64]]) -> Tensor:
        masks = np.zeros((len(outlines_px), self._side_px, self._side_px), np.uint8)
        for mask, outline_px in zip(masks, outlines_px, strict=True):
            fill_polygon(mask, outline_px)
        return torch.from_numpy(masks).bool()
