"""A plain Python function as a detector."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opgnode_models.detection import Box, Contour, plain_name
from opgnode_models.errors import WeightsError
from opgnode_models.geometry.boxes import bounding_box
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.packs.objects import Picture, Prediction

Finder = Callable[[Picture], Iterable[tuple[str, float, ArrayLike]]]
"""Gives each object's class, its confidence, and its box, outline or mask in pixels of the picture."""

_BOX_SHAPE = (4,)
_FEWEST_POINTS = 3


class FunctionPredictor:
    """A function as a Predictor. What it raises passes unchanged, and what it returns is checked."""

    has_outlines = True
    size_px = None

    def __init__(self, name: str, function: Finder, class_names: Sequence[str]) -> None:
        self._name = name
        self._function = function
        self.class_names = class_names

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`. Raises WeightsError."""
        return [[one for one in self._predict(picture) if one.confidence >= floor] for picture in pictures]

    def _predict(self, picture: Picture) -> list[Prediction]:
        found = self._function(picture)
        if not isinstance(found, Iterable):
            raise WeightsError(f"{self._name} must return a list of (class, confidence, shape), even an empty one")
        return [self._prediction(item, picture) for item in found]

    def _prediction(self, item: Any, picture: Picture) -> Prediction:
        try:
            class_name, confidence, shape = item
            confidence = float(confidence)
            shape = np.asarray(shape, np.float32)
        except (TypeError, ValueError) as error:
            raise WeightsError(f"{self._name} must give each object as (class, confidence, shape)") from error
        if plain_name(class_name) not in map(plain_name, self.class_names):
            raise WeightsError(f"{self._name} gave the class {class_name}, which is not among its `classes`")
        if not 0 <= confidence <= 1:
            raise WeightsError(f"{self._name} gave the confidence {confidence}, which is not from 0 to 1")
        if not np.isfinite(shape).all():
            raise WeightsError(f"{self._name} gave a shape with values that are no numbers")
        return Prediction(str(class_name), confidence, *self._geometry(shape, picture))

    def _geometry(self, shape: Any, picture: Picture) -> tuple[Box, Contour]:
        """Return a shape's box and its outline, in fractions of the picture. A box has no outline."""
        if shape.shape == _BOX_SHAPE:
            start, end = shape.reshape(2, 2)
            if (end < start).any() or (end <= 1).all():
                raise WeightsError(f"{self._name} gave a box that is not (x0, y0, x1, y1) in pixels")
            return bounding_box(_in_fractions(shape, picture)), ()
        if shape.shape == picture.shape:
            outline = _in_fractions(trace_outline(shape, 0.5, picture.shape), picture)
        elif shape.shape[1:] == (2,) and len(shape) >= _FEWEST_POINTS:
            outline = _in_fractions(shape, picture)
        else:
            wanted = f"a box (4,), an outline (N, 2) or a mask {picture.shape}"
            raise WeightsError(f"{self._name} gave a shape of {shape.shape}, and not {wanted}")
        return (bounding_box(outline) if outline else (0, 0, 0, 0)), outline


def _in_fractions(points_px: ArrayLike, picture: Picture) -> Contour:
    return tuple(map(tuple, (np.reshape(points_px, (-1, 2)) / picture.shape[::-1]).tolist()))
