"""Augmented radiographs and their targets, for the whole-image network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Sample, load_grey
from opgnode_models.detection import is_number
from opgnode_models.inference.passes import standardise
from opgnode_models.training.augmentation import RandomWarp, vary_exposure, vary_gain, vary_offset
from opgnode_models.training.batches import Example, cached_images, draw_indices, draw_regions
from opgnode_models.training.masks import downsample, fill_polygon
from opgnode_models.weights import INPUT_SIZE_PX, Classes, contralateral

NO_NUMBER = -100
"""The target of a cell whose tooth number is not known, or that lies on no tooth."""

_BATCH_SIZE = 4
_MAX_TILT_RAD = 0.04
_LOG_ZOOM = (-0.12, 0.2)
_GAINS = (0.85, 1.15)
_MAX_OFFSET = 0.15

_DRAWING_STRIDE = 2
"""Masks are drawn twice as fine as the maps, and then averaged, so that a cell on an edge gets a fraction."""
_MAX_TEETH = 80
_BOX_CORE = (0.4, 0.6)
"""The part of a box's width and height that is surely tooth."""
_MIN_TOOTH_SIZE_PX = 2
_MIN_TOOTH_CELLS = 4


class WholeImageDataset:
    """Draws batches of whole radiographs, each in proportion to its sample's weight.

    | Key | Stride | Holds |
    |---|---|---|
    | `image` | 1 | The standardised pixels |
    | `maps`, `map_mask` | 4 | Each map's coverage of a cell, and whether the labels say anything of it there |
    | `boxes`, `box_mask` | 4 | The centre and size of a cell's tooth in image heights, and whether they count |
    | `numbers`, `states` | 8 | The index of the number of a cell's tooth, and that tooth's states |
    | `cell_weights` | 8 | How much a cell counts for numbers and states |
    | `absence_weights` | 8 | For each state, how far its absence from a cell's tooth can be trusted |
    """

    def __init__(self, samples: Sequence[Sample], classes: Classes, size_px: tuple[int, int] = INPUT_SIZE_PX) -> None:
        self.samples = samples
        self.classes = classes
        self._size_px = size_px
        self._image_at = cached_images(samples, partial(_load_resized, size_px=size_px))

    def draw_batch(self, rng: np.random.Generator) -> list[Example]:
        """Draw and augment the examples of one step."""
        weights = [sample.weight for sample in self.samples]
        return [self.example(index, rng) for index in draw_indices(weights, _BATCH_SIZE, rng)]

    def example(self, index: int, rng: np.random.Generator) -> Example:
        """Augment one sample. Where the image is mirrored, tooth numbers change sides."""
        warp = RandomWarp.draw((0, 0, 1, 1), self._size_px, rng, max_tilt_rad=_MAX_TILT_RAD, log_zoom=_LOG_ZOOM)
        image = warp.map_image(self._image_at(index))
        grey = standardise(vary_exposure(image, rng))
        grey = vary_gain(grey, rng, _GAINS)
        grey = vary_offset(grey, rng, _MAX_OFFSET)
        return {"image": grey[None], **_targets(self.samples[index], self.classes, warp)}


@dataclass(frozen=True)
class _Teeth:
    """The teeth of one warped sample. Row 0 of each table stands for the background."""

    ids: NDArray[np.uint8]
    """At the drawing stride, the row of the tooth that covers each cell."""
    in_plain_box: NDArray[np.uint8]
    """At the drawing stride, 1 inside the box of a tooth that has no outline."""
    boxes: NDArray[np.float32]
    numbers: NDArray[np.int64]
    states: NDArray[np.float32]
    absence_weights: NDArray[np.float32]


def _load_resized(sample: Sample, size_px: tuple[int, int]) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(load_grey(sample.file), size_px, interpolation=cv2.INTER_AREA), np.uint8)


def _targets(sample: Sample, classes: Classes, warp: RandomWarp) -> Example:
    teeth = _draw_teeth(sample, classes, warp)
    maps, map_mask = draw_regions(sample, classes.maps, warp, _DRAWING_STRIDE)
    # The first map is that of the teeth. Only a box's core is surely tooth, so its rim says nothing.
    maps[0] = teeth.ids > 0
    map_mask[0] = ((teeth.ids > 0) | (teeth.in_plain_box == 0)) & sample.numbered
    ids_at_stride_4 = teeth.ids[1::2, 1::2]
    ids_at_stride_8 = teeth.ids[2::4, 2::4]
    return {
        "maps": downsample(maps, 2),
        "map_mask": downsample(map_mask, 2),
        "boxes": teeth.boxes[ids_at_stride_4],
        "box_mask": (ids_at_stride_4 > 0) & sample.numbered,
        "numbers": teeth.numbers[ids_at_stride_8],
        "states": teeth.states[ids_at_stride_8],
        "cell_weights": _cell_weights(ids_at_stride_8),
        "absence_weights": teeth.absence_weights[ids_at_stride_8],
    }


def _draw_teeth(sample: Sample, classes: Classes, warp: RandomWarp) -> _Teeth:
    width_px, height_px = warp.size_px
    shape = (height_px // _DRAWING_STRIDE, width_px // _DRAWING_STRIDE)
    teeth = _Teeth(
        ids=np.zeros(shape, np.uint8),
        in_plain_box=np.zeros(shape, np.uint8),
        boxes=np.ones((_MAX_TEETH + 1, 4), np.float32),
        numbers=np.full(_MAX_TEETH + 1, NO_NUMBER),
        states=np.zeros((_MAX_TEETH + 1, len(classes.states)), np.float32),
        absence_weights=np.zeros((_MAX_TEETH + 1, len(classes.states)), np.float32),
    )
    for row, tooth in enumerate(sample.teeth[:_MAX_TEETH], 1):
        points_px = warp.map_points(tooth.outline)
        centre_px = (points_px.max(0) + points_px.min(0)) / 2
        if tooth.polygons:
            size_px = np.ptp(points_px, axis=0)
        else:
            # The bounds of a tilted box would be too large, so its size is only scaled.
            size_px = np.abs(np.diag(warp.linear)) * np.ptp(tooth.outline, axis=0)
            fill_polygon(teeth.in_plain_box, points_px, stride=_DRAWING_STRIDE)
            points_px = centre_px + (points_px - centre_px) * _BOX_CORE
        fill_polygon(teeth.ids, points_px, stride=_DRAWING_STRIDE, value=row)
        teeth.boxes[row] = np.concatenate([centre_px, size_px.clip(_MIN_TOOTH_SIZE_PX)]) / height_px
        teeth.states[row] = [state in tooth.states for state in classes.states]
        teeth.absence_weights[row] = sample.absence_weights(tooth, classes.states)
        if sample.numbered and is_number(tooth.label):
            number = contralateral(tooth.label) if warp.mirrors else tooth.label
            teeth.numbers[row] = classes.teeth.index(number)
    return teeth


def _cell_weights(tooth_ids: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Weigh the cells so that a tooth counts by the root of its area, and molars do not drown incisors."""
    cell_counts = np.bincount(tooth_ids.ravel()).clip(_MIN_TOOTH_CELLS)
    weights = cell_counts[tooth_ids] ** -0.5
    return np.where(tooth_ids > 0, weights, 0).astype(np.float32)
