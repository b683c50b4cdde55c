"""`models check`: run one model by itself on a radiograph, time it, and draw what it finds."""

import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from opgnode.config.experts import ModelSettings
from opgnode.config.settings import Settings
from opgnode_models import ExpertName, Grey
from opgnode_models.detection import Box, Contour, plain_name
from opgnode_models.geometry.boxes import box_iou
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.networks.runtimes import load_networks
from opgnode_models.packs.formats import LoadedDetector
from opgnode_models.packs.networks import NetworksPack
from opgnode_models.packs.objects import ObjectsPack, as_picture
from opgnode_models.weights import Weights

_TIMED_RUNS = 3
_COLOURS = ((82, 82, 255), (255, 160, 90), (130, 220, 100), (70, 220, 250), (220, 110, 255), (230, 220, 70))
"""Blue, green and red."""
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE_PER_PX = 1 / 3500
_LEAST_FONT_SCALE = 0.4


@dataclass(frozen=True)
class Found:
    """One detection that reaches its threshold, under the model's own class name."""

    class_name: str
    confidence: float
    outline_px: Contour


@dataclass(frozen=True)
class Trial:
    """What a model found in one image, and the median time that it took."""

    found: Sequence[Found]
    seconds: float


def describe(model: LoadedDetector | Weights) -> dict[str, str]:
    """Return a model's format, what it takes and gives, its digest and its terms."""
    if isinstance(model, Weights):
        facts = {"Format": "weights folder", "Takes": _size_text(model.classes.input.whole_px), "Gives": "outlines"}
    else:
        tiles = ", for each of 8 tiles" if model.input.tiled else ""
        facts = {
            "Format": model.format,
            "Takes": _size_text(model.predict.size_px) + tiles,
            "Gives": "boxes and outlines" if model.predict.has_outlines else "boxes",
        }
    return facts | {"SHA-256": model.sha256, "Terms": model.card.terms or "not stated"}


def try_out(model: LoadedDetector | Weights, chosen: ModelSettings, settings: Settings, image: Grey) -> Trial:
    """Run a model with all of its classes, whether they are known or not. Raises ModelsError."""
    find: Callable[[], list[Found]]
    if isinstance(model, Weights):
        networks = load_networks(model, settings.device, settings.precision)
        thresholds = dict.fromkeys(ExpertName, chosen.threshold) if chosen.threshold else {}
        find = partial(_found_by_weights, NetworksPack(model, networks, model.classes.labels, thresholds), image)
    else:
        find = partial(_found_by_detector, model, chosen.threshold, image)
    found = find()  # the first run is slow
    return Trial(found, median(timeit.repeat(find, repeat=_TIMED_RUNS, number=1)))


def draw(image: Grey, found: Sequence[Found], file: Path) -> None:
    """Write a PNG of an image with each detection's outline, class and confidence. Texts keep clear of each other."""
    picture = cv2.cvtColor(as_picture(image), cv2.COLOR_GRAY2BGR)
    class_names = sorted({one.class_name for one in found})
    scale = max(picture.shape[1] * _FONT_SCALE_PER_PX, _LEAST_FONT_SCALE)
    written: list[Box] = []
    for one in found:
        colour = _COLOURS[class_names.index(one.class_name) % len(_COLOURS)]
        points = np.round(one.outline_px).astype(np.int32)
        cv2.polylines(picture, [points], isClosed=True, color=colour, thickness=2)
        text = f"{one.class_name} {one.confidence:.2f}"
        (width, height), below = cv2.getTextSize(text, _FONT, scale, 1)
        box = _free_box(points.min(axis=0).tolist(), (width, height + below), picture.shape, written)
        written.append(box)
        cv2.putText(picture, text, (box[0], box[3] - below), _FONT, scale, colour, 1, cv2.LINE_AA)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(cv2.imencode(".png", picture)[1].tobytes())


def _free_box(
    corner_px: Sequence[int], size_px: tuple[int, int], shape: Sequence[int], taken: Sequence[Box]
) -> tuple[int, int, int, int]:
    """Return the place for a text that is inside the picture, free if any is, and nearest to above a corner."""
    width, height = size_px
    left = max(min(corner_px[0], shape[1] - width), 0)
    bottoms = sorted(range(height, shape[0] + 1, height), key=lambda bottom: abs(bottom - corner_px[1] + height / 2))
    boxes = [(left, bottom - height, left + width, bottom) for bottom in bottoms]
    return next((box for box in boxes if not box_iou(box, taken).any()), boxes[0])


def _found_by_weights(pack: NetworksPack, image: Grey) -> list[Found]:
    return [Found(one.label, one.confidence, one.mask_px) for one in pack.detect(PreparedImage(image)) if not one.weak]


def _found_by_detector(model: LoadedDetector, threshold: float | None, image: Grey) -> list[Found]:
    """Run it as a reading would, under labels that stand for nothing, so that no rule of ours holds any back."""
    names = {f"class {index}": name for index, name in enumerate(model.predict.class_names)}
    pack = ObjectsPack(
        predict=model.predict,
        input=model.input,
        classes={plain_name(name): label for label, name in names.items()},
        thresholds={label: threshold or model.threshold_of(name) for label, name in names.items()},
    )
    detections = pack.detect(PreparedImage(image))
    return [Found(names[one.label], one.confidence, one.mask_px) for one in detections if not one.weak]


def _size_text(size_px: tuple[int, int] | None) -> str:
    return "{} by {} pixels".format(*size_px) if size_px else "what its image processor makes of a picture"
