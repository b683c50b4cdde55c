"""A labelled radiograph. Coordinates are shares of its width and height, from 0 to 1, in the standard view."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from opgnode_models.detection import (
    EXPERT_OF_LABEL,
    LABELS,
    PERMANENT,
    REGIONAL_LABELS,
    STATE_OF_OUTLINE,
    STRUCTURES,
    UNNUMBERED,
    Box,
    Grey,
    corners,
)
from opgnode_models.errors import DataError

REGIONS = (*STATE_OF_OUTLINE, *STRUCTURES, *REGIONAL_LABELS)
"""The classes that have an outline of their own."""
STATES = tuple(label for labels in LABELS.values() for label in labels if label not in REGIONS)
"""The classes that describe a whole tooth."""

Split = Literal["train", "val", "test"]

DICOM_SUFFIXES = (".dcm", ".dicom")
"""This package cannot decode these files. The application puts a picture in their place."""

_MIN_POLYGON_COORDINATES = 6
_ASPECT_RATIO_TOLERANCE = 0.01
_OFTEN_MISSED_BY_MODELS = {"caries", "periapical"}
_TRUST_IN_A_MODELS_SILENCE = 0.2


class Annotation(BaseModel):
    """One labelled object: a tooth with its states, or a region."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    label: str
    box: Box
    polygons: tuple[tuple[float, ...], ...] = ()
    """Each is x, y, x, y and so on, as in COCO."""
    states: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    """What the labeller could neither confirm nor rule out: states of a tooth, or a region's own label."""

    @classmethod
    def from_pixels(
        cls, label: str, box: Sequence[float], polygons: Iterable[Sequence[float]], size_px: Sequence[float]
    ) -> Self:
        """Convert from pixels of an image whose width and height are `size_px`, and clip to the image.

        A polygon of fewer than three points is dropped.
        """
        outlines = [_as_shares(polygon, size_px) for polygon in polygons if len(polygon) >= _MIN_POLYGON_COORDINATES]
        return cls.model_validate({"label": label, "box": _as_shares(box, size_px), "polygons": outlines})

    @property
    def outline(self) -> NDArray[np.float64]:
        """The x and y of each point of its longest polygon, or else of its box's corners."""
        coordinates = max(self.polygons, key=len) if self.polygons else corners(self.box)
        return np.reshape(coordinates, (-1, 2))


class Sample(BaseModel):
    """One radiograph and its labels. The fields are the keys of a manifest's records."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: str
    """`source/name`."""
    file: Path
    known: frozenset[str]
    """The classes that were looked for. Of any other, the labels say nothing."""
    model_labelled: frozenset[str] = frozenset()
    """The classes that a model labelled, and not a person."""
    objects: tuple[Annotation, ...] = ()
    split: Split | None = None
    group: str = ""
    """Radiographs of one patient, and augmented copies of one radiograph, share a group and so a split."""
    weight: float = Field(1, gt=0)
    labelled_size_px: tuple[float, float] | None = None
    """The width and height that the labels state, if they state any."""
    decoded_from: Path | None = None
    """The user's own file, where `file` is a picture that was made of it."""

    @model_validator(mode="after")
    def _refuse_unknown_classes(self) -> Self:
        used = set(self.known)
        for annotation in self.objects:
            used.update([annotation.label, *annotation.states, *annotation.possible])
        unknown = used.difference(EXPERT_OF_LABEL, [UNNUMBERED])
        if unknown:
            raise ValueError(f"unknown class {min(unknown)}")
        return self

    @property
    def source(self) -> str:
        """The name of the data set that it belongs to."""
        return self.id.partition("/")[0]

    @property
    def numbered(self) -> bool:
        """Whether every permanent tooth was looked for.

        A source that numbers only some teeth, such as third molars, says nothing of where the others are.
        """
        return self.known.issuperset(PERMANENT)

    @property
    def teeth(self) -> list[Annotation]:
        """The objects that are not regions."""
        return [annotation for annotation in self.objects if annotation.label not in REGIONS]

    @property
    def is_dicom(self) -> bool:
        """Whether its file has yet to be decoded."""
        return self.file.suffix.lower() in DICOM_SUFFIXES

    @property
    def original(self) -> Path:
        """The file as the user gave it."""
        return self.decoded_from or self.file

    def check_shape(self, rows: int, columns: int) -> None:
        """Raise DataError if the image was turned or cropped since it was labelled. It may have been scaled."""
        width, height = self.labelled_size_px or (columns, rows)
        if not math.isclose(columns * height, rows * width, rel_tol=_ASPECT_RATIO_TOLERANCE):
            raise DataError(f"{self.file} is {columns}x{rows}, and was labelled as {width:g}x{height:g}")

    def image(self) -> Grey:
        """Load the radiograph, with grey values from 0 to 1. Raises DataError."""
        return np.asarray(load_grey(self.file) / np.float32(255), np.float32)

    def regions(self, label: str) -> Iterator[Annotation]:
        """Return the objects of one class that the labeller was sure of."""
        return (one for one in self.objects if one.label == label and label not in one.possible)

    def possible_regions(self, label: str) -> Iterator[Annotation]:
        """Return the places that may or may not hold an object of this class. Training ignores them."""
        return (one for one in self.objects if one.label == label and label in one.possible)

    def drawn(self, labels: Collection[str]) -> list[Annotation]:
        """Return one annotation for each of these labels that an object carries, as its own or as a state."""
        annotations = []
        for annotation in self.objects:
            for label in dict.fromkeys((annotation.label, *annotation.states)):
                if label in labels and label not in annotation.possible:
                    annotations.append(annotation.model_copy(update={"label": label, "states": ()}))
        return annotations

    def labelled_by_people(self, label: str) -> bool:
        """Return whether people, and not a model, looked for a class."""
        return label in self.known and label not in self.model_labelled

    def trust_in_absence(self, label: str) -> float:
        """Return how far a class is truly absent where it is not labelled, from 0 to 1.

        Labelling models overlook most early disease, so their silence about it counts for little.
        """
        if label not in self.known:
            return 0
        if label in self.model_labelled and label in _OFTEN_MISSED_BY_MODELS:
            return _TRUST_IN_A_MODELS_SILENCE
        return 1

    def absence_weights(self, tooth: Annotation, states: Sequence[str]) -> list[float]:
        """Return `trust_in_absence` of each state on one tooth, or 0 for a state that is possible there."""
        return [0 if state in tooth.possible else self.trust_in_absence(state) for state in states]


def load_grey(file: Path) -> NDArray[np.uint8]:
    """Load a picture as eight bits of grey, stretched over its whole range. Raises DataError."""
    try:
        image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise DataError(f"{file}: missing, or not a picture")
    return np.asarray(cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), np.uint8)


def _as_shares(coordinates_px: Sequence[float], size_px: Sequence[float]) -> list[float]:
    if not all(size_px):
        raise ValueError("the image's width or height is given as 0")
    points = np.reshape(coordinates_px, (-1, 2)) / size_px
    return list(points.clip(0, 1).ravel())
