"""Cut labelled radiographs into tiles for an RF-DETR expert, under AgenTeeth's rules (its supplement, D.3)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Annotation, Sample, load_grey
from opgnode_models.geometry.tiling import Tile, tiles

_MIN_KEPT_FRACTION = 0.35
_MIN_BOX_SIDE_PX = 6
_MIN_MASK_AREA_PX = 15
_SIMPLIFY_PX = 1.0
_KEPT_BLANK_FRACTION = 0.12


@dataclass(frozen=True)
class Patch:
    """A tile of a radiograph, or all of it, with the objects that lie in it."""

    sample: Sample
    objects: tuple[Annotation, ...]
    """In fractions of the patch."""
    tile_px: Tile | None = None

    def load_pixels(self) -> NDArray[np.uint8]:
        """Read the patch from the radiograph's file. Raises DataError."""
        image = load_grey(self.sample.file)
        return _crop(image, self.tile_px) if self.tile_px else image


def whole_patches(samples: Iterable[Sample], labels: Sequence[str]) -> list[Patch]:
    """Return each radiograph as one patch."""
    return [Patch(sample, tuple(sample.drawn(labels))) for sample in samples]


def tiled_patches(samples: Iterable[Sample], labels: Sequence[str], *, masks: bool) -> list[Patch]:
    """Return every tile with an object, and the brightest blank ones, which look most like a lesion's bone.

    An object on a seam is cut by its outline if `masks` is set, and else by its box.
    """
    clip = _clip_outlines if masks else _clip_box
    with_objects = []
    blanks = []
    for sample in samples:
        image = load_grey(sample.file)
        drawn = sample.drawn(labels)
        for tile_px in tiles(image.shape):
            objects = tuple(part for item in drawn for part in clip(item, image.shape[::-1], tile_px))
            patch = Patch(sample, objects, tile_px)
            if objects:
                with_objects.append(patch)
            else:
                brightness = float(_crop(image, tile_px).mean())
                blanks.append((brightness, patch))
    blanks.sort(key=lambda blank: -blank[0])
    kept_blanks = blanks[: math.ceil(len(blanks) * _KEPT_BLANK_FRACTION)]
    return with_objects + [patch for _, patch in kept_blanks]


def _crop(image: NDArray[np.uint8], tile_px: Tile) -> NDArray[np.uint8]:
    x0, y0, x1, y1 = tile_px
    return image[y0:y1, x0:x1]


def _clip_box(item: Annotation, image_size_px: Sequence[int], tile_px: Tile) -> Iterator[Annotation]:
    """Return the part of a box that lies in the tile, if enough of it does."""
    x0, y0, x1, y1 = tile_px
    corners_px = np.reshape(item.box, (2, 2)) * image_size_px
    clipped_px = corners_px.clip((x0, y0), (x1, y1))
    full_area_px = (corners_px[1] - corners_px[0]).prod()
    sides_px = clipped_px[1] - clipped_px[0]
    if sides_px.min() >= _MIN_BOX_SIDE_PX and sides_px.prod() >= _MIN_KEPT_FRACTION * full_area_px:
        box_in_tile_px = (clipped_px - (x0, y0)).ravel().tolist()
        yield Annotation.from_pixels(item.label, box_in_tile_px, [], (x1 - x0, y1 - y0))


def _clip_outlines(item: Annotation, image_size_px: Sequence[int], tile_px: Tile) -> Iterator[Annotation]:
    """Return each connected part of an object's mask that lies in the tile and is large enough."""
    x0, y0, x1, y1 = tile_px
    mask = np.zeros((y1 - y0, x1 - x0), np.uint8)
    for polygon in item.polygons or [item.outline]:
        points_px = np.reshape(polygon, (-1, 2)) * image_size_px - (x0, y0)
        cv2.fillPoly(mask, [points_px.astype(np.int32)], 1)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        if cv2.contourArea(contour) < _MIN_MASK_AREA_PX:
            continue
        x, y, width, height = cv2.boundingRect(contour)
        pixel_centres = cv2.approxPolyDP(contour, _SIMPLIFY_PX, closed=True) + 0.5
        outline_px = pixel_centres.ravel().tolist()
        yield Annotation.from_pixels(item.label, (x, y, x + width, y + height), [outline_px], mask.shape[::-1])
