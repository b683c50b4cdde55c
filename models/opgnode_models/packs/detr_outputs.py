"""What an RF-DETR takes and gives, whether torch or ONNX Runtime runs it."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from opgnode_models.detection import Contour, corners
from opgnode_models.errors import WeightsError
from opgnode_models.geometry.boxes import centred_box
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.packs.objects import Picture, Prediction
from opgnode_models.packs.onnx_file import Floats, OnnxFile

IMAGENET_MEANS = (0.485, 0.456, 0.406)
IMAGENET_SPREADS = (0.229, 0.224, 0.225)
EXPORTED_OUTPUTS = (["dets", "labels"], ["dets", "labels", "masks"])
_MOST_PREDICTIONS = 300
_TRACING_SIDE_PX = 10_000
"""Outlines are traced to a tenth of a pixel, so they are traced at this size and then scaled."""


class DetrExportPredictor:
    """An ONNX export as a Predictor. It holds no class names, so its classes are `output_0` and so on."""

    def __init__(self, file: OnnxFile) -> None:
        class_count = file.outputs["labels"][-1]
        if file.size_px is None or class_count is None or file.channels != len(IMAGENET_MEANS):
            raise WeightsError(f"{file.path}: an RF-DETR's export has three channels, and a fixed size and classes")
        self._file = file
        self.class_names = [f"output_{index}" for index in range(class_count)]
        self.has_outlines = "masks" in file.outputs
        self.size_px = file.size_px

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`. Raises WeightsError."""
        return [self._predict(picture, floor) for picture in pictures]

    def _predict(self, picture: Picture, floor: float) -> list[Prediction]:
        grey = cv2.resize(picture / np.float32(255), self.size_px)
        means, spreads = np.array([IMAGENET_MEANS, IMAGENET_SPREADS], np.float32)[..., None, None]
        boxes, logits, *masks = self._file.run((grey - means) / spreads)
        mask_of = masks[0].__getitem__ if masks else None
        return predictions_of(logits, boxes, mask_of, self.class_names, floor, _MOST_PREDICTIONS)


def predictions_of(
    logits: Floats,
    boxes: Floats,
    mask_of: Callable[[int], Floats] | None,
    class_names: Sequence[str],
    floor: float,
    most: int,
) -> list[Prediction]:
    """Return the best pairs of a query and a class in one picture. `mask_of` gives a query's mask logits."""
    scores = (1 + np.tanh(logits.astype(np.float64) / 2)) / 2  # the logistic function, in a form that cannot overflow
    count = min(most, int((scores >= floor).sum()))
    predictions = []
    for position in np.argsort(-scores, axis=None, kind="stable")[:count].tolist():
        query, class_index = divmod(position, scores.shape[1])
        box = centred_box(*boxes[query].tolist())
        outline = (_outline(mask_of(query)) or corners(box)) if mask_of else ()
        predictions.append(Prediction(class_names[class_index], float(scores[query, class_index]), box, outline))
    return predictions


def _outline(mask_logits: Floats) -> Contour:
    """Trace a mask, in fractions of the picture."""
    outline_px = trace_outline(mask_logits, 0, (_TRACING_SIDE_PX, _TRACING_SIDE_PX))
    return tuple((x / _TRACING_SIDE_PX, y / _TRACING_SIDE_PX) for x, y in outline_px)
