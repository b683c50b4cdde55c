"""Augmented close-ups of single teeth and their targets, for the close-up network."""

from collections.abc import Sequence

import numpy as np

from opgnode_models.datasets.samples import Annotation, Sample, load_grey
from opgnode_models.detection import is_number
from opgnode_models.inference.close_up import close_up_source, close_up_window, standardise_crop
from opgnode_models.networks.modules import LESION_MAPS
from opgnode_models.training.augmentation import RandomWarp, vary_exposure, vary_gain
from opgnode_models.training.batches import Example, cached_images, draw_indices, draw_regions
from opgnode_models.training.masks import downsample
from opgnode_models.weights import CROP_SIZE_PX

DISEASE_OVERSAMPLING = {"caries": 5, "periapical": 8, "bone_loss": 2, "bone_loss_severe": 3}
"""A healthy tooth is drawn with a weight of 1. Each of these states adds so much, and any other state adds 1."""

_TRUSTED_IMAGES_PER_BATCH = 6
_OTHER_IMAGES_PER_BATCH = 10
_TEETH_PER_IMAGE = 2
_MAX_TILT_RAD = 0.1
_LOG_ZOOM = (-0.1, 0.08)
_GAINS = (0.8, 1.25)
_MAP_STRIDE = 8


class CloseUpDataset:
    """Draws batches of teeth. Diseased teeth are rare, so they are drawn more often.

    | Key | Holds |
    |---|---|
    | `image` | The standardised close-up, crown at the top |
    | `states`, `absence_weights` | The tooth's states, and how far the absence of each can be trusted |
    | `maps`, `map_mask` | The lesions at stride 8, and whether the labels say anything of them there |
    """

    def __init__(self, samples: Sequence[Sample], states: Sequence[str]) -> None:
        self.samples = [sample for sample in samples if sample.teeth and not sample.known.isdisjoint(states)]
        self.states = states
        self._image_at = cached_images(self.samples, lambda sample: close_up_source(load_grey(sample.file)))
        self._all_indices = list(range(len(self.samples)))
        trusted = [index for index, sample in enumerate(self.samples) if sample.trust_in_absence("caries") == 1]
        self._trusted_indices = trusted or self._all_indices

    def draw_batch(self, rng: np.random.Generator) -> list[Example]:
        """Draw and augment the examples of one step.

        Part of every batch comes from images in which people, not models, looked for caries.
        """
        indices = self._draw_images(self._trusted_indices, _TRUSTED_IMAGES_PER_BATCH, rng)
        indices += self._draw_images(self._all_indices, _OTHER_IMAGES_PER_BATCH, rng)
        examples = []
        for index in indices:
            teeth = self.samples[index].teeth
            weights = [_drawing_weight(tooth) for tooth in teeth]
            for drawn in draw_indices(weights, _TEETH_PER_IMAGE, rng):
                examples.append(self.example(index, teeth[drawn], rng))
        return examples

    def example(self, index: int, tooth: Annotation, rng: np.random.Generator) -> Example:
        """Cut and augment one tooth of the sample at `index`."""
        sample = self.samples[index]
        number = tooth.label if is_number(tooth.label) else None
        window = close_up_window(tooth.box, number)
        warp = RandomWarp.draw(window, CROP_SIZE_PX, rng, max_tilt_rad=_MAX_TILT_RAD, log_zoom=_LOG_ZOOM)
        image = warp.map_image(self._image_at(index))
        grey = standardise_crop(vary_exposure(image, rng))
        grey = vary_gain(grey, rng, _GAINS)
        maps, map_mask = draw_regions(sample, LESION_MAPS, warp)
        return {
            "image": grey[None],
            "states": np.array([state in tooth.states for state in self.states], np.float32),
            "absence_weights": np.array(sample.absence_weights(tooth, self.states), np.float32),
            "maps": downsample(maps, _MAP_STRIDE),
            "map_mask": downsample(map_mask, _MAP_STRIDE),
        }

    def _draw_images(self, pool: Sequence[int], count: int, rng: np.random.Generator) -> list[int]:
        weights = [self.samples[index].weight for index in pool]
        return [pool[drawn] for drawn in draw_indices(weights, count, rng)]


def _drawing_weight(tooth: Annotation) -> int:
    return 1 + sum(DISEASE_OVERSAMPLING.get(state, 1) for state in set(tooth.states))
