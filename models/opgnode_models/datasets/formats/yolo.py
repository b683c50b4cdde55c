"""YOLO: a list of class names, and a text file for each picture with one box or polygon a line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from opgnode_models.datasets.formats.folder import SourceFolder, parsing
from opgnode_models.datasets.formats.yolo_splits import stated_splits
from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.errors import DataError
from opgnode_models.geometry.boxes import centred_box

_CLASS_LISTS = ("*.yaml", "*.yml", "classes.txt")
_TWIN_FOLDERS = {"images", "image", "imgs", "img", "labels", "label", "annotations", "annotation"}
"""A picture's path and its label file's differ only in folders of these names."""
_ULTRALYTICS_OUTPUT = "runs"
_LABEL_LINE = re.compile(rb"\d+( +[-+.e\d]+){4}")
_LOWEST_COORDINATE = -0.1
_HIGHEST_COORDINATE = 1.1
"""A shape may reach a little past the picture's edge. Coordinates in pixels lie far beyond this."""
_UNIT_SIZE = (1, 1)
"""YOLO's coordinates are shares of the width and height already."""


def read_yolo(folder: SourceFolder) -> list[Sample] | None:
    """Read a sample for each picture of the data set. None if the folder has no list of classes. Raises DataError.

    A picture without a label file has no objects.
    """
    class_list = next((file for pattern in _CLASS_LISTS for file in sorted(folder.path.glob(pattern))), None)
    if class_list is None:
        return None
    pictures = [picture for picture in folder.pictures() if not _is_output(folder, picture)]
    with parsing(class_list):
        description = _description(class_list)
        names = _class_names(description)
        classes = folder.our_classes(names, class_list)
        stated = stated_splits(folder.path, description, pictures)
    label_files = _label_files(folder, pictures)
    if not any(_pairing_key(folder, picture) in label_files for picture in pictures):
        return None  # labelImg leaves a classes.txt beside Pascal VOC files too
    samples = []
    for picture in pictures:
        label_file = label_files.get(_pairing_key(folder, picture))
        split = stated.get(picture) or folder.split_named_in(picture.parent)
        if stated and picture not in stated and not (label_file and split):
            continue
        with parsing(label_file or picture):
            objects = list(_annotations(label_file, classes, len(names))) if label_file else []
            samples.append(folder.sample(picture, classes.values(), objects, split))
    return samples


def _description(class_list: Path) -> dict[str, Any]:
    text = class_list.read_text("utf-8-sig")
    return {"names": text.strip().splitlines()} if class_list.suffix == ".txt" else dict(yaml.safe_load(text))


def _class_names(description: dict[str, Any]) -> dict[int, Any]:
    names = description["names"]
    return {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _is_output(folder: SourceFolder, file: Path) -> bool:
    return _ULTRALYTICS_OUTPUT in file.relative_to(folder.path).parts


def _pairing_key(folder: SourceFolder, file: Path) -> tuple[str, ...]:
    """Return what a picture and its label file have in common."""
    parts = file.relative_to(folder.path).with_suffix("").parts
    return (*(part.lower() for part in parts[:-1] if part.lower() not in _TWIN_FOLDERS), parts[-1])


def _label_files(folder: SourceFolder, pictures: Sequence[Path]) -> dict[tuple[str, ...], Path]:
    """Return the text files, by their pairing keys. Raises DataError for labels that belong to no picture."""
    files = {_pairing_key(folder, file): file for file in folder.files({".txt"}) if not _is_output(folder, file)}
    unpaired = files.keys() - {_pairing_key(folder, picture) for picture in pictures}
    orphans = sorted(files[key] for key in unpaired if _LABEL_LINE.search(files[key].read_bytes()))
    if orphans:
        raise DataError(f"{folder.path}: {len(orphans)} of its images are missing, such as that of {orphans[0]}")
    return files


def _annotations(label_file: Path, classes: Mapping[Any, str], class_count: int) -> Iterator[Annotation]:
    for line in label_file.read_text("utf-8-sig").splitlines():
        if not line.strip():
            continue
        class_id, *coordinates = map(float, line.split())
        in_picture = all(_LOWEST_COORDINATE <= coordinate <= _HIGHEST_COORDINATE for coordinate in coordinates)
        if class_id not in range(class_count) or not in_picture:
            raise ValueError("expected a listed class and coordinates from 0 to 1")
        if class_id in classes:
            yield _annotation(classes[class_id], coordinates)


def _annotation(label: str, coordinates: Sequence[float]) -> Annotation:
    """Convert four numbers to a box by its centre, width and height, and more to a polygon."""
    if len(coordinates) == 4:
        return Annotation.from_pixels(label, centred_box(*coordinates), [], _UNIT_SIZE)
    points = np.reshape(coordinates, (-1, 2))
    return Annotation.from_pixels(label, (*points.min(axis=0), *points.max(axis=0)), [coordinates], _UNIT_SIZE)
