"""An object detector as a pack: a checkpoint or a server, behind a map from its classes to ours."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.detection import (
    STRUCTURES,
    Box,
    Contour,
    Detection,
    ExpertName,
    Grey,
    corners,
    expert_of,
    is_number,
    labels_of,
    least_confidence,
    plain_name,
)
from opgnode_models.errors import WeightsError
from opgnode_models.geometry.tiling import PADDING_PX, Tile, suppress_duplicates, tiles
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs import agenteeth
from opgnode_models.weights import Card, DetectorInput

Picture = NDArray[np.uint8]
"""A radiograph or a tile of one, in 8-bit grey, as a detector is given it."""

DEFAULT_THRESHOLD = 0.5
"""RF-DETR's own. The paper does not give its thresholds."""
_SAME_TOOTH_IOU = 0.7
"""A detector may offer two numbers for one box, which would hide a missing tooth."""
_MOST_QUOTED_CHARACTERS = 200


@dataclass(frozen=True)
class Prediction:
    """One object that a detector found, under its own class name, in fractions of the picture that it was given."""

    class_name: str
    confidence: float
    box: Box
    outline: Contour = ()


class Predictor(Protocol):
    """A detector: a checkpoint or a server."""

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`."""


@dataclass(frozen=True, kw_only=True)
class ObjectsPack:
    """Tiles and preprocesses an image for a predictor, and turns its predictions into detections."""

    predict: Predictor
    input: DetectorInput
    classes: Mapping[str, str]
    """As `class_map` gives them."""
    expert: ExpertName = ExpertName.JAW
    """The expert that it stands in for. Those of its classes that no expert lists count as that one's."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """By label. Any other label has the default threshold."""
    card: Card = field(default_factory=Card)
    sha256: str = ""
    remote: bool = False
    floor: float | None = None
    """Candidates are kept down to this confidence, by default half their threshold."""

    marks_whole_teeth: ClassVar[bool] = False

    @property
    def labels(self) -> list[str]:
        """Our labels for the classes that are not left out."""
        return list(dict.fromkeys(label for label in self.classes.values() if label))

    def prepare(self, images: Sequence[PreparedImage]) -> None:
        """Do nothing: the predictor may see only images that have passed the check for a panoramic."""

    def detect(self, image: PreparedImage) -> list[Detection]:
        """Return the candidates, in pixels of `image`. Raises WeightsError, and whatever the predictor raises."""
        whole = as_picture(image.pixels)
        rows, columns = whole.shape
        parts = tiles(whole.shape, PADDING_PX) if self.input.tiled else [(0, 0, columns, rows)]
        pictures = [preprocess(whole[top:bottom, left:right], self.input) for left, top, right, bottom in parts]
        floor = least_confidence(min(map(self._threshold, self.labels)), self.floor)

        teeth: list[Detection] = []
        others: list[Detection] = []
        for part, predictions in zip(parts, self.predict(pictures, floor), strict=True):
            for prediction in predictions:
                detection = self._detection(prediction, part)
                if detection and detection.confidence >= least_confidence(detection.threshold, self.floor):
                    (teeth if is_number(detection.label) else others).append(detection)
        if self.input.tiled:
            others = suppress_duplicates(others)
        return suppress_duplicates(teeth, _SAME_TOOTH_IOU) + others

    def _threshold(self, label: str) -> float:
        return self.thresholds.get(label, DEFAULT_THRESHOLD)

    def _detection(self, prediction: Prediction, part: Tile) -> Detection | None:
        """Turn a prediction in one tile into a detection. None if its class is left out, or its box is empty."""
        class_name = plain_name(prediction.class_name)
        if class_name not in self.classes:
            raise _unknown_classes(self.expert, [class_name])
        label = self.classes[class_name]
        if not label:
            return None
        if label in STRUCTURES and not prediction.outline:
            raise WeightsError(f"the {self.expert} expert gives only boxes, and distances need outlines")
        (left, top), (right, bottom) = _in_image_pixels(prediction.box, part)
        if right <= left or bottom <= top:
            return None
        box_px = (left, top, right, bottom)
        outline_px = _in_image_pixels(prediction.outline, part) or corners(box_px)
        expert = expert_of(label, self.expert)
        return Detection(expert, label, prediction.confidence, self._threshold(label), box_px, outline_px)


def class_map(
    expert: ExpertName, class_names: Iterable[str], given: Mapping[str, str], reportable: Collection[str]
) -> dict[str, str]:
    """Return our label for each of a detector's classes: as given, else as in the paper, else its own name.

    An empty label leaves the class out. Raises WeightsError for a label that is not `reportable`, or is another
    expert's.
    """
    known = agenteeth.CLASSES[expert] | {plain_name(name): label for name, label in given.items()}
    labels = {name: known.get(name, name) for name in map(plain_name, class_names)}
    allowed = {"", *(label for label in reportable if expert_of(label, expert) is expert)}
    unknown = [name for name, label in labels.items() if label not in allowed]
    if unknown:
        raise _unknown_classes(expert, unknown)
    if not any(labels.values()):
        raise WeightsError(f"every class of the {expert} expert is left out")
    return labels


def as_picture(pixels: Grey) -> Picture:
    """Round an image to 8-bit grey."""
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255), np.uint8)


def preprocess(picture: Picture, wanted: DetectorInput) -> Picture:
    """Resize and equalise a picture. Nothing is padded, so fractions of the width and height keep their meaning."""
    if wanted.size_px is None:
        return picture
    rows, columns = picture.shape
    scale = min(wanted.size_px[0] / columns, wanted.size_px[1] / rows)
    fitted_size_px = (max(round(columns * scale), 1), max(round(rows * scale), 1))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    resized = cv2.resize(picture, wanted.size_px if wanted.stretch else fitted_size_px, interpolation=method)
    return np.asarray(cv2.equalizeHist(resized) if wanted.equalise else resized, np.uint8)


def _in_image_pixels(fractions: Box | Contour, part: Tile) -> Contour:
    """Convert fractions of a tile to points in pixels of the whole image, to a tenth."""
    left, top, right, bottom = part
    points = np.reshape(fractions, (-1, 2)).clip(0, 1)
    points_px = points * (right - left, bottom - top) + (left, top)
    return tuple(map(tuple, points_px.round(1).tolist()))


def _unknown_classes(expert: ExpertName, class_names: Sequence[str]) -> WeightsError:
    labels = "an FDI number" if expert is ExpertName.NUMBERING else f"one of {', '.join(labels_of(expert))}"
    return WeightsError(
        f"the {expert} expert has unknown classes: {', '.join(class_names)[:_MOST_QUOTED_CHARACTERS]}. "
        f'In experts.{expert}.classes give each {labels}, or "" to leave it out'
    )
