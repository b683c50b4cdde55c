"""Pascal VOC and LabelMe: a file for each picture, with named shapes in pixels and no list of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from opgnode_models.datasets.formats.folder import SourceFolder, parsing, split_named
from opgnode_models.datasets.samples import Annotation, Sample, Split

_VOC_CORNERS = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class _Drawing:
    file: Path
    picture_name: str
    size_px: tuple[float, float]
    shapes: list[Annotation]
    """Their labels are the source's own class names."""


def read_voc(folder: SourceFolder) -> list[Sample] | None:
    """Read every Pascal VOC file in the folder. None if there is none. Raises DataError."""
    drawings = []
    for file in folder.files({".xml"}):
        with parsing(file):
            root = ElementTree.parse(file).getroot()
            if root.tag == "annotation":
                drawings.append(_voc_drawing(file, root))
    return _samples(folder, drawings) or None


def read_labelme(folder: SourceFolder) -> list[Sample] | None:
    """Read every LabelMe file in the folder. None if there is none. Raises DataError."""
    drawings = []
    for file, content in folder.json_objects.items():
        if "shapes" in content:
            with parsing(file):
                size_px = (float(content["imageWidth"]), float(content["imageHeight"]))
                shapes = [_labelme_shape(shape, size_px) for shape in content["shapes"]]
                drawings.append(_Drawing(file, content["imagePath"], size_px, shapes))
    return _samples(folder, drawings) or None


def _voc_drawing(file: Path, root: ElementTree.Element) -> _Drawing:
    size_px = (float(root.findtext("size/width", "")), float(root.findtext("size/height", "")))
    shapes = []
    for element in root.findall("object"):
        box_px = [float(element.findtext(f"bndbox/{corner}", "")) for corner in _VOC_CORNERS]
        shapes.append(Annotation.from_pixels(element.findtext("name", ""), box_px, [], size_px))
    return _Drawing(file, root.findtext("filename") or file.name, size_px, shapes)


def _labelme_shape(shape: dict[str, Any], size_px: tuple[float, float]) -> Annotation:
    """Convert a polygon or a rectangle, whose corners come in the order in which it was dragged."""
    kind = shape.get("shape_type") or "polygon"
    if kind not in ("polygon", "rectangle"):
        raise ValueError(f"a {kind} is neither a polygon nor a rectangle")
    points = np.reshape(shape["points"], (-1, 2))
    box_px = (*points.min(axis=0), *points.max(axis=0))
    polygons_px = [points.ravel().tolist()] if kind == "polygon" else []
    return Annotation.from_pixels(str(shape["label"]), box_px, polygons_px, size_px)


def _samples(folder: SourceFolder, drawings: Sequence[_Drawing]) -> list[Sample]:
    """Make a sample of each drawing. Every class that occurs anywhere counts as looked for everywhere."""
    names = sorted({shape.label for drawing in drawings for shape in drawing.shapes})
    classes = folder.our_classes({name: name for name in names}, folder.path)
    listed_splits = _splits_in_image_sets(folder)
    samples = []
    for drawing in drawings:
        picture = _picture_of(folder, drawing)
        split = listed_splits.get(picture.stem) or folder.split_named_in(picture.parent)
        kept = [shape for shape in drawing.shapes if shape.label in classes]
        objects = [shape.model_copy(update={"label": classes[shape.label]}) for shape in kept]
        samples.append(folder.sample(picture, classes.values(), objects, split, drawing.size_px))
    return samples


def _picture_of(folder: SourceFolder, drawing: _Drawing) -> Path:
    """Find a drawing's picture, first by the file's own name: a renamed pair keeps the old name inside."""
    namesake = folder.find_picture(drawing.file, drawing.file.stem + Path(drawing.picture_name).suffix)
    if namesake.is_file() and namesake != drawing.file:
        return namesake
    return folder.find_picture(drawing.file, drawing.picture_name)


def _splits_in_image_sets(folder: SourceFolder) -> dict[str, Split]:
    """Return the split of each picture that VOC's `ImageSets` list, by its stem."""
    splits: dict[str, Split] = {}
    for file in folder.files({".txt"}):
        split = split_named(file.stem)
        if split and "ImageSets" in file.parts and file.stem.isalpha():
            with parsing(file):
                splits |= dict.fromkeys(file.read_text("utf-8-sig").split(), split)
    return splits
