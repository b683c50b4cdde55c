"""COCO: JSON files with boxes, polygons and run-length masks in pixels. A file's path may name its split."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as run_lengths

from opgnode_models.datasets.formats.folder import SourceFolder, parsing
from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.detection import Box
from opgnode_models.errors import DataError


def read_coco(folder: SourceFolder) -> list[Sample] | None:
    """Read every COCO file in the folder, at any depth. None if they list no image. Raises DataError."""
    samples: list[Sample] = []
    for file, content in folder.json_objects.items():
        if "annotations" in content:
            with parsing(file):
                samples.extend(coco_samples(folder, file, content))
    return samples or None


def coco_samples(folder: SourceFolder, file: Path, content: dict[str, Any]) -> Iterator[Sample]:
    """Return the samples of one COCO file. IDs are compared as text, since tools mix 7 with "7". Raises DataError."""
    names = _category_names(content)
    classes = folder.our_classes(names, file)
    records_by_image: dict[str, list[dict[str, Any]]] = {str(image["id"]): [] for image in content["images"]}
    if len(records_by_image) < len(content["images"]):
        raise DataError(f"{file}: two images have the same id")
    for record in content["annotations"]:
        for key, listed in (("category_id", names), ("image_id", records_by_image)):
            if str(record[key]) not in listed:
                raise DataError(f"{file}: an annotation has the {key} {record[key]}, which the file does not list")
        if str(record["category_id"]) in classes:
            records_by_image[str(record["image_id"])].append(record)
    for image in content["images"]:
        picture = folder.find_picture(file, image["file_name"])
        size_px = (float(image["width"]), float(image["height"]))
        records = records_by_image[str(image["id"])]
        objects = [_annotation(record, classes[str(record["category_id"])], size_px) for record in records]
        split = folder.split_named_in(file) or folder.split_named_in(picture.parent)
        yield folder.sample(picture, classes.values(), objects, split, size_px)


def box_of(record: dict[str, Any]) -> Box:
    """Return an annotation's box as its left, top, right and bottom."""
    x, y, width, height = map(float, record["bbox"])
    return x, y, x + width, y + height


def _category_names(content: dict[str, Any]) -> dict[str, str]:
    """Return the class names by ID, without the unused parent of all classes that Roboflow lists."""
    categories = content["categories"]
    parents = {
        category.get("supercategory") for category in categories if category.get("supercategory") != category["name"]
    }
    used = {str(record["category_id"]) for record in content["annotations"]}
    return {
        str(category["id"]): category["name"]
        for category in categories
        if str(category["id"]) in used or category["name"] not in parents
    }


def _annotation(record: dict[str, Any], label: str, size_px: tuple[float, float]) -> Annotation:
    segmentation = record.get("segmentation") or []
    polygons = _outlines_of_mask(segmentation) if isinstance(segmentation, dict) else segmentation
    return Annotation.from_pixels(label, box_of(record), polygons, size_px)


def _outlines_of_mask(encoded: dict[str, Any]) -> list[Sequence[float]]:
    """Return the outer contours of a run-length mask, whose counts may be a list or compressed."""
    if isinstance(encoded["counts"], list):
        encoded = run_lengths.frPyObjects(encoded, *encoded["size"])
    mask = np.ascontiguousarray(run_lengths.decode(encoded))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [(contour.ravel() + 0.5).tolist() for contour in contours]
