"""DENTEX as it is published: COCO files in which an object has a quadrant, a position and perhaps a diagnosis."""

from typing import Any

from opgnode_models.datasets.formats.coco import coco_samples
from opgnode_models.datasets.formats.folder import SourceFolder, parsing
from opgnode_models.datasets.samples import Sample
from opgnode_models.detection import PERMANENT

STATE_OF_DIAGNOSIS = {
    "Caries": "caries",
    "Deep Caries": "caries",
    "Periapical Lesion": "periapical",
    "Impacted": "impacted",
}
"""DENTEX outlines the whole diseased tooth, and not its lesion."""

_QUADRANT = 1
_POSITION = 2
_DIAGNOSIS = 3


def read_dentex(folder: SourceFolder) -> list[Sample] | None:
    """Read the parts with tooth numbers and with diagnoses. None for another format. Raises DataError.

    The part that has only quadrants is passed over, and so is the test set, which has another vocabulary.
    """
    samples: list[Sample] = []
    for file, content in folder.json_objects.items():
        if is_dentex(content):
            with parsing(file):
                samples.extend(coco_samples(folder, file, _as_coco(content)))
    return samples or None


def is_dentex(content: dict[str, Any]) -> bool:
    """Return whether a JSON file's content is DENTEX's, with tooth numbers."""
    return f"categories_{_POSITION}" in content


def has_diagnoses(content: dict[str, Any]) -> bool:
    """Return whether the file labels the diseased teeth. Otherwise it labels every tooth, and no disease."""
    return f"categories_{_DIAGNOSIS}" in content


def number_of(record: dict[str, Any], content: dict[str, Any]) -> str:
    """Return the FDI number of an annotation's tooth."""
    return _category(record, content, _QUADRANT) + _category(record, content, _POSITION)


def state_of(record: dict[str, Any], content: dict[str, Any]) -> str:
    """Return our class for an annotation's diagnosis."""
    return STATE_OF_DIAGNOSIS[_category(record, content, _DIAGNOSIS)]


def _category(record: dict[str, Any], content: dict[str, Any], level: int) -> str:
    """Return the name of an annotation's category at one level. An ID is not the number that it stands for."""
    names = {category["id"]: category["name"] for category in content[f"categories_{level}"]}
    return str(names[record[f"category_id_{level}"]])


def _as_coco(content: dict[str, Any]) -> dict[str, Any]:
    classes = set(STATE_OF_DIAGNOSIS.values()) if has_diagnoses(content) else set(PERMANENT)
    class_of = state_of if has_diagnoses(content) else number_of
    return {
        "images": content["images"],
        "categories": [{"id": name, "name": name} for name in classes],
        "annotations": [record | {"category_id": class_of(record, content)} for record in content["annotations"]],
    }
