"""Run an ONNX export of Ultralytics' YOLO: boxes or masks, with or without its own suppression of overlaps."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from opgnode_models.detection import Box, Contour
from opgnode_models.errors import WeightsError
from opgnode_models.geometry.boxes import suppress_overlaps
from opgnode_models.packs.objects import Picture, Prediction
from opgnode_models.packs.onnx_file import Floats, OnnxFile, Shape, shape_text

# These are Ultralytics' defaults for prediction, so that a model finds here what it finds there.
THRESHOLD = 0.25
_SAME_OBJECT_IOU = 0.7
_MOST_PREDICTIONS = 300
_BORDER_GREY = 114

_MOST_CANDIDATES = 3000
_BOX_VALUES = 4
_ROW_VALUES = 6
"""A suppressed row has a box's corners, a confidence and a class, and then any mask coefficients."""
_MOST_MASK_SAMPLES = 256
"""A mask is evaluated at each pixel of its box, or along a longer side than this at every second or third."""
_TOLERANCE_SAMPLES = 0.5
_FEWEST_POINTS = 3
_LEAST_SHARE_OF_LARGEST = 0.02
"""A smaller piece of a mask is a speck."""


class _Metadata(BaseModel):
    """What the exporter writes into the file. Tables and lists are written as Python literals."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    names: dict[int, str] = Field(min_length=1)
    task: str = ""
    head: str = ""
    description: str = ""
    imgsz: tuple[PositiveInt, PositiveInt] = (640, 640)
    """Height and width."""
    stride: PositiveInt = 32
    end2end: bool = False
    args: dict[str, Any] = {}

    @field_validator("names", "imgsz", "args", mode="before")
    @classmethod
    def _parse_literal(cls, text: str) -> Any:
        try:
            return ast.literal_eval(text)
        except (SyntaxError, TypeError) as error:
            raise ValueError("not a literal") from error

    @property
    def is_rt_detr(self) -> bool:
        """Whether it is an RT-DETR, whose outputs have a YOLO's shape and another meaning."""
        return "rtdetr" in (self.head + self.description).lower().replace("-", "")


class _Objects(NamedTuple):
    """Objects by row. Their boxes are in pixels of the network's input."""

    boxes_px: Floats
    confidences: Floats
    classes: NDArray[np.intp]
    coefficients: Floats

    def chosen(self, rows: NDArray[np.intp]) -> "_Objects":
        """Return these rows."""
        return _Objects(self.boxes_px[rows], self.confidences[rows], self.classes[rows], self.coefficients[rows])


@dataclass(frozen=True)
class _Letterbox:
    """Where a picture lies in the network's input. Each is a pair for x and y, in the input's pixels."""

    input_px: NDArray[np.intp]
    start_px: NDArray[np.intp]
    size_px: NDArray[np.intp]


class YoloPredictor:
    """An export as a Predictor. Raises WeightsError for one that is no detector, or that has a wrong shape."""

    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        self._metadata = metadata = _read_metadata(file)
        self.class_names = [name for _, name in sorted(metadata.names.items())]
        self.has_outlines = len(file.outputs) == 2
        self.size_px = file.size_px or metadata.imgsz[::-1]
        self._is_suppressed(list(file.outputs.values()))

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`. Raises WeightsError."""
        return [self._predict(picture, floor) for picture in pictures]

    def _predict(self, picture: Picture, floor: float) -> list[Prediction]:
        letterbox = self._letterbox(picture)
        outputs = self._file.run(_network_input(picture, letterbox))
        is_suppressed = self._is_suppressed([(1, *output.shape) for output in outputs])
        objects = self._from_rows(outputs[0], floor) if is_suppressed else self._from_anchors(outputs[0], floor)
        if not np.isfinite(objects.boxes_px).all() or (objects.confidences > 1).any():
            raise self._wrong_values()

        predictions = []
        for box_px, confidence, class_index, coefficients in zip(*objects, strict=True):
            corners = ((box_px.reshape(2, 2) - letterbox.start_px) / letterbox.size_px).clip(0, 1)
            outline = _outline(coefficients, outputs[1], corners, letterbox, picture) if self.has_outlines else ()
            if outline or not self.has_outlines:
                box: Box = tuple(corners.ravel().tolist())
                predictions.append(Prediction(self.class_names[class_index], float(confidence), box, outline))
        return predictions

    def _letterbox(self, picture: Picture) -> _Letterbox:
        """Fit a picture into the input, and centre it. A graph that takes any size gets the least border."""
        picture_px = np.array(picture.shape[::-1])
        input_px = np.array(self.size_px)
        size_px = (picture_px * (input_px / picture_px).min()).round().clip(1).astype(np.intp)
        if self._file.size_px is None:
            input_px = size_px + (input_px - size_px) % self._metadata.stride
        return _Letterbox(input_px, (input_px - size_px) // 2, size_px)

    def _is_suppressed(self, shapes: Sequence[Shape]) -> bool:
        """Return whether outputs of these shapes hold one row for each object, and not one column for each anchor."""
        if [len(shape) for shape in shapes] not in ([3], [3, 4]):
            raise self._wrong_shape(shapes)
        _, rows, columns = shapes[0]
        coefficients = shapes[1][1] if self.has_outlines else 0
        says_so = self._metadata.end2end or bool(self._metadata.args.get("nms"))
        if coefficients is None:
            return says_so
        fits_anchors = rows in (None, _BOX_VALUES + len(self.class_names) + coefficients)
        fits_objects = columns in (None, _ROW_VALUES + coefficients)
        if not fits_anchors and not fits_objects:
            raise self._wrong_shape(shapes)
        return fits_objects and (says_so or not fits_anchors)

    def _from_rows(self, rows: Floats, floor: float) -> _Objects:
        """Read the output of an export that suppresses overlaps itself."""
        if not np.isfinite(rows[:, _BOX_VALUES]).all():
            raise self._wrong_values()
        rows = rows[rows[:, _BOX_VALUES] >= floor]
        confidences, classes = rows[:, _BOX_VALUES:_ROW_VALUES].T
        if not np.isin(classes, range(len(self.class_names))).all():
            raise self._wrong_values()
        return _Objects(rows[:, :_BOX_VALUES], confidences, classes.astype(np.intp), rows[:, _ROW_VALUES:])

    def _from_anchors(self, columns: Floats, floor: float) -> _Objects:
        """Give each anchor its likeliest class, and keep the best of a class's boxes that overlap."""
        scores_end = _BOX_VALUES + len(self.class_names)
        confidences = columns[_BOX_VALUES:scores_end].max(axis=0)
        if not np.isfinite(confidences).all():
            raise self._wrong_values()
        anchors = np.flatnonzero(confidences >= floor)
        anchors = anchors[np.argsort(-confidences[anchors], kind="stable")][:_MOST_CANDIDATES]
        centres, sizes, scores, coefficients = np.split(columns[:, anchors].T, [2, _BOX_VALUES, scores_end], axis=1)
        boxes_px = np.hstack([centres - sizes / 2, centres + sizes / 2], dtype=np.float32)
        candidates = _Objects(boxes_px, confidences[anchors], scores.argmax(axis=1), coefficients)
        kept = []
        for class_index in np.unique(candidates.classes):
            kept += suppress_overlaps(boxes_px, np.flatnonzero(candidates.classes == class_index), _SAME_OBJECT_IOU)
        return candidates.chosen(np.array(sorted(kept)[:_MOST_PREDICTIONS], np.intp))

    def _wrong_shape(self, shapes: Sequence[Shape]) -> WeightsError:
        classes = len(self.class_names)
        return WeightsError(
            f"{self._file.path}: it gives {' and '.join(map(shape_text, shapes))}, where a YOLO with {classes} classes "
            f"gives boxes as 1x{_BOX_VALUES + classes}xN or 1xNx{_ROW_VALUES}; export it again with `yolo export`"
        )

    def _wrong_values(self) -> WeightsError:
        return WeightsError(f"{self._file.path}: it gives values that are no boxes, confidences or classes of its own")


def _read_metadata(file: OnnxFile) -> _Metadata:
    try:
        metadata = _Metadata.model_validate(file.metadata)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise WeightsError(f"{file.path}: `{key}` in its metadata is damaged; export it again") from error
    if sorted(metadata.names) != list(range(len(metadata.names))):
        raise WeightsError(f"{file.path}: `names` in its metadata skips a class; export it again")
    if not metadata.task:
        raise WeightsError(f"{file.path}: its metadata names no task, as in the old YOLOv5; use `yolo export`")
    if metadata.task not in ("detect", "segment"):
        raise WeightsError(f"{file.path}: its task is {metadata.task}, and only detect and segment can be used")
    if metadata.is_rt_detr:
        raise WeightsError(f"{file.path}: it is an RT-DETR, and of Ultralytics' exports only a YOLO can be used")
    return metadata


def _network_input(picture: Picture, letterbox: _Letterbox) -> Floats:
    (left, top), (width, height) = letterbox.start_px, letterbox.size_px
    pixels = np.full(letterbox.input_px[::-1], _BORDER_GREY, np.float32)
    pixels[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
    pixels /= 255
    return pixels


def _outline(
    coefficients: Floats, prototypes: Floats, corners: Floats, letterbox: _Letterbox, picture: Picture
) -> Contour:
    """Trace a mask within its box. Both are in fractions of the picture. Empty if there is none."""
    picture_px = np.array(picture.shape[::-1])
    start_px, end_px = np.ceil(corners * picture_px)
    if not (end_px > start_px).all():
        return ()
    step_px = np.ceil((end_px - start_px) / _MOST_MASK_SAMPLES)
    samples = np.ceil((end_px - start_px) / step_px).astype(np.intp)
    cells_per_input_px = prototypes.shape[:0:-1] / letterbox.input_px
    cells_per_px = letterbox.size_px / picture_px * cells_per_input_px
    first_cell = (start_px + 0.5) * cells_per_px + letterbox.start_px * cells_per_input_px - 0.5
    step_cells = step_px * cells_per_px

    # Only the cells under the box are combined and enlarged.
    left, top = first_cell.clip(0).astype(np.intp)
    right, bottom = (first_cell + samples * step_cells + 2).astype(np.intp)
    logits = np.einsum("c,cyx->yx", coefficients, prototypes[:, top:bottom, left:right])
    to_cells = np.column_stack([np.diag(step_cells), first_cell - (left, top)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    enlarged = cv2.warpAffine(logits, to_cells, samples.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    contours, _ = cv2.findContours((enlarged > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    least_area = _LEAST_SHARE_OF_LARGEST * max(map(cv2.contourArea, contours), default=0)
    large = [contour for contour in contours if cv2.contourArea(contour) >= least_area]
    simplified = [cv2.approxPolyDP(contour, _TOLERANCE_SAMPLES, closed=True)[:, 0] for contour in large]
    pieces = [piece for piece in simplified if len(piece) >= _FEWEST_POINTS]
    if not pieces:
        return ()
    points = reduce(_bridged, pieces)
    return tuple(map(tuple, ((start_px + 0.5 + points * step_px) / picture_px).tolist()))


def _bridged(outline: NDArray[Any], piece: NDArray[Any]) -> NDArray[Any]:
    """Make one outline of two, by a line there and back between their nearest points. It adds no area."""
    distances = np.linalg.norm(outline[:, None] - piece, axis=2)
    here, there = divmod(int(distances.argmin()), len(piece))
    return np.concatenate([outline[: here + 1], piece[there:], piece[: there + 1], outline[here:]])
