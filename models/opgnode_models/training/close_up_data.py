"""Augmented close-ups of single teeth and their targets, for the close-up network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation, Sample, load_grey
from opgnode_models.datasets.teeth import index_of_tooth
from opgnode_models.detection import OUTLINE_OF_STATE, Box, is_number
from opgnode_models.inference.close_up import close_up_source, close_up_window, standardise_crop
from opgnode_models.training.augmentation import RandomWarp, vary_exposure, vary_gain
from opgnode_models.training.batches import Example, cached_images, draw_indices, draw_regions
from opgnode_models.training.masks import downsample
from opgnode_models.weights import CLOSE_UP_STRIDE, Classes

DISEASE_OVERSAMPLING = {"caries": 5, "periapical": 8, "bone_loss": 2, "bone_loss_severe": 3}
"""A healthy tooth is drawn with a weight of 1. Each of these states adds so much, and any other state adds 1."""

_TRUSTED_IMAGES_PER_BATCH = 6
_OTHER_IMAGES_PER_BATCH = 10
_TEETH_PER_IMAGE = 2
_MAX_TILT_RAD = 0.1
_LOG_ZOOM = (-0.1, 0.08)
_GAINS = (0.8, 1.25)


@dataclass(frozen=True)
class Lesson:
    """What the teachers say of one state of one tooth."""

    state: str
    probability: float
    outline_map: NDArray[np.uint8] | None
    """Where it lies, from 0 to 255. None if nobody outlined any for them."""
    window: Box
    """The part of the image that the map covers."""


Lessons = Mapping[tuple[int, int], Sequence[Lesson]]
"""By a sample's index, and a tooth's place among its teeth."""


class ToothImages:
    """The samples that have teeth, and a cache of the images that their close-ups are cut from."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = [sample for sample in samples if sample.teeth]
        self.source = cached_images(self.samples, lambda sample: close_up_source(load_grey(sample.file)))


class CloseUpDataset:
    """Draws batches of teeth. Diseased teeth are rare, so they are drawn more often.

    | Key | Holds |
    |---|---|
    | `image` | The standardised close-up, crown at the top |
    | `states`, `absence_weights` | The tooth's states, and how far the absence of each can be trusted |
    | `maps`, `map_mask` | Its lesions and restorations at stride 8, and whether anything is known of them there |

    A lesson takes the place of a model's label, or of none. It is averaged with a person's.
    """

    def __init__(self, images: ToothImages, classes: Classes, lessons: Lessons | None = None) -> None:
        self.images = images
        self.states = classes.states
        self.maps = classes.close_up_maps
        self._size_px = classes.input.close_up_px
        self._lessons = lessons or {}
        samples = dict(enumerate(images.samples))
        self._all_indices = [index for index, one in samples.items() if lessons or one.known.intersection(self.states)]
        trusted = [index for index in self._all_indices if samples[index].labelled_by_people("caries")]
        self._trusted_indices = trusted or self._all_indices

    def draw_batch(self, rng: np.random.Generator) -> list[Example]:
        """Draw and augment the examples of one step.

        Part of every batch comes from images in which people, not models, looked for caries.
        """
        indices = self._draw_images(self._trusted_indices, _TRUSTED_IMAGES_PER_BATCH, rng)
        indices += self._draw_images(self._all_indices, _OTHER_IMAGES_PER_BATCH, rng)
        examples = []
        for index in indices:
            places = range(len(self.images.samples[index].teeth))
            weights = [_drawing_weight(self._targets(index, place)) for place in places]
            examples += [self.example(index, place, rng) for place in draw_indices(weights, _TEETH_PER_IMAGE, rng)]
        return examples

    def example(self, index: int, place: int, rng: np.random.Generator) -> Example:
        """Cut and augment the tooth at `place` in the sample at `index`."""
        sample = self.images.samples[index]
        tooth = sample.teeth[place]
        warp = RandomWarp.draw(window_of(tooth), self._size_px, rng, max_tilt_rad=_MAX_TILT_RAD, log_zoom=_LOG_ZOOM)
        grey = standardise_crop(vary_exposure(warp.map_image(self.images.source(index)), rng))
        grey = vary_gain(grey, rng, _GAINS)
        targets = self._targets(index, place)
        trust = dict(zip(self.states, sample.absence_weights(tooth, self.states), strict=True))
        maps, map_mask = draw_own_regions(sample, tooth, self.maps, warp)
        for lesson in self._lessons.get((index, place), ()):
            trust[lesson.state] = 1
            outline = OUTLINE_OF_STATE[lesson.state]
            if lesson.outline_map is not None and outline in self.maps and not sample.labelled_by_people(outline):
                maps[self.maps.index(outline)] = warp.map_image(lesson.outline_map, covering=lesson.window) / 255
                map_mask[self.maps.index(outline)] = 1
        return {
            "image": grey[None],
            "states": np.array([targets.get(state, 0) for state in self.states], np.float32),
            "absence_weights": np.array([trust[state] for state in self.states], np.float32),
            "maps": downsample(maps, CLOSE_UP_STRIDE),
            "map_mask": downsample(map_mask, CLOSE_UP_STRIDE),
        }

    def _targets(self, index: int, place: int) -> dict[str, float]:
        """Return the probability of each state that a tooth may have."""
        sample = self.images.samples[index]
        tooth = sample.teeth[place]
        targets = dict.fromkeys(tooth.states, 1.0)
        for lesson in self._lessons.get((index, place), ()):
            is_judged = sample.labelled_by_people(lesson.state) and lesson.state not in tooth.possible
            label = targets.get(lesson.state, 0) if is_judged else lesson.probability
            targets[lesson.state] = (label + lesson.probability) / 2
        return targets

    def _draw_images(self, pool: Sequence[int], count: int, rng: np.random.Generator) -> list[int]:
        weights = [self.images.samples[index].weight for index in pool]
        return [pool[drawn] for drawn in draw_indices(weights, count, rng)]


def window_of(tooth: Annotation) -> Box:
    """Return a labelled tooth's `close_up_window`."""
    return close_up_window(tooth.box, tooth.label if is_number(tooth.label) else None)


def draw_own_regions(
    sample: Sample, tooth: Annotation, labels: Sequence[str], warp: RandomWarp
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Do as `draw_regions`, but leave out what belongs to the tooth's neighbours."""
    teeth = sample.teeth
    place = teeth.index(tooth)
    own = [one for one in sample.objects if one.label in labels and index_of_tooth(one, teeth) == place]
    return draw_regions(sample.model_copy(update={"objects": own}), labels, warp)


def _drawing_weight(targets: Mapping[str, float]) -> float:
    return 1 + sum(DISEASE_OVERSAMPLING.get(state, 1) * probability for state, probability in targets.items())
