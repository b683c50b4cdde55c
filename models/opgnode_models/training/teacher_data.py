"""What a teacher sees of a tooth: a square around its crown or its apex, in three channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.detection import OUTLINE_OF_STATE, Box, Grey
from opgnode_models.inference.close_up import SOURCE_SIZE_PX, standardise_crop
from opgnode_models.training.augmentation import RandomWarp, vary_exposure
from opgnode_models.training.batches import Example, draw_indices
from opgnode_models.training.close_up_data import ToothImages, draw_own_regions, window_of
from opgnode_models.training.masks import downsample, fill_polygon

SIZE_PX = (224, 224)
"""A multiple of the usual strides and patches: 14, 16 and 32."""
MAP_STRIDE = 8

_SIDE_IN_TOOTH_HEIGHTS = 0.9
_DISEASED_PER_BATCH = 12
_OTHERS_PER_BATCH = 20
_MAX_TILT_RAD = 0.25
_LOG_ZOOM = (-0.17, 0.17)
_DIMMING = 0.5
_TYPICAL_GREY = 0.5
_TYPICAL_SPREAD = 0.22


@dataclass(frozen=True)
class View:
    """A part of a tooth, and the states that show in it."""

    name: str
    part: tuple[float, float]
    """From where to where along the tooth, whose crown ends at 0 and whose apex at 1."""
    states: tuple[str, ...]
    """Batches are balanced for the first."""

    @property
    def outlines(self) -> list[str]:
        """The classes that outline those states."""
        return [OUTLINE_OF_STATE[state] for state in self.states]

    def window(self, tooth: Annotation, sample: Sample) -> Box:
        """Return the square around that part, as `close_up_window` does: (left, crown, right, apex)."""
        _, crown, _, apex = window_of(tooth)
        to_apex = np.sign(apex - crown)
        corners = tooth.outline
        points = np.linspace(corners, np.roll(corners, 1, axis=0), 20).reshape(-1, 2)
        depths = points[:, 1] * to_apex
        along = (depths - depths.min()) / np.ptp(depths)
        start, end = self.part
        part = points[(along >= start) & (along <= end)]
        x, y = (part.min(0) + part.max(0)) / 2
        half_height = _SIDE_IN_TOOTH_HEIGHTS * np.median([one.box[3] - one.box[1] for one in sample.teeth]) / 2
        half_width = half_height * SOURCE_SIZE_PX[1] / SOURCE_SIZE_PX[0]
        return x - half_width, y - to_apex * half_height, x + half_width, y + to_apex * half_height


VIEWS = (View("crown", (0, 0.6), ("caries", "filling")), View("apex", (0.85, 1), ("periapical",)))


class TeacherDataset:
    """Draws teeth of which people have judged a view's states. Its examples have the keys of `CloseUpDataset`."""

    def __init__(self, images: ToothImages, view: View) -> None:
        self.images = images
        self.view = view
        judged = [
            (index, tooth)
            for index, sample in enumerate(images.samples)
            if sample.labelled_by_people(view.states[0])
            for tooth in sample.teeth
            if view.states[0] not in tooth.possible
        ]
        self._diseased = [(index, tooth) for index, tooth in judged if view.states[0] in tooth.states]
        self._others = [(index, tooth) for index, tooth in judged if view.states[0] not in tooth.states]

    @property
    def can_teach(self) -> bool:
        """Whether people have labelled teeth both with and without the view's first state."""
        return bool(self._diseased and self._others)

    def draw_batch(self, rng: np.random.Generator) -> list[Example]:
        """Draw and augment the examples of one step."""
        examples = []
        for pool, count in ((self._diseased, _DISEASED_PER_BATCH), (self._others, _OTHERS_PER_BATCH)):
            weights = [self.images.samples[index].weight for index, _ in pool]
            examples += [self._example(*pool[drawn], rng) for drawn in draw_indices(weights, count, rng)]
        return examples

    def plain_crops(self, index: int) -> NDArray[np.float32]:
        """Return every tooth of the sample at `index`, without augmentation."""
        sample = self.images.samples[index]
        crops = []
        for tooth in sample.teeth:
            warp = RandomWarp.showing(self.view.window(tooth, sample), SIZE_PX)
            grey = np.divide(warp.map_image(self.images.source(index)), 255, dtype=np.float32)
            crops.append(_channels(grey, tooth, warp))
        return np.stack(crops)

    def _example(self, index: int, tooth: Annotation, rng: np.random.Generator) -> Example:
        sample = self.images.samples[index]
        window = self.view.window(tooth, sample)
        warp = RandomWarp.draw(window, SIZE_PX, rng, max_tilt_rad=_MAX_TILT_RAD, log_zoom=_LOG_ZOOM)
        grey = vary_exposure(warp.map_image(self.images.source(index)), rng)
        maps, map_mask = draw_own_regions(sample, tooth, self.view.outlines, warp)
        return {
            "image": _channels(grey, tooth, warp),
            "states": np.array([state in tooth.states for state in self.view.states], np.float32),
            "absence_weights": np.array(sample.absence_weights(tooth, self.view.states), np.float32),
            "maps": downsample(maps, MAP_STRIDE),
            "map_mask": downsample(map_mask, MAP_STRIDE),
        }


def taught_states(samples: Sequence[Sample], view: View) -> list[str]:
    """Return those of a view's states that people have labelled. A teacher has no say in the others."""
    return [state for state in view.states if any(sample.labelled_by_people(state) for sample in samples)]


def _channels(grey: Grey, tooth: Annotation, warp: RandomWarp) -> NDArray[np.float32]:
    """Return the grey values, the same standardised, and the same with all but the tooth that is meant dimmed."""
    light = np.full_like(grey, _DIMMING)
    fill_polygon(light, warp.map_points(tooth.outline))
    plain, dimmed = (np.stack([grey, grey * light]) - _TYPICAL_GREY) / _TYPICAL_SPREAD
    return np.stack([plain, standardise_crop(grey), dimmed]).astype(np.float32)
