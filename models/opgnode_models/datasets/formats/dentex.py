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
                samples.extend(coco_samples(folder, file, as_coco(content)))
    return samples or None


def is_dentex(content: dict[str, Any]) -> bool:
    """Return whether a JSON file's content is DENTEX's, with tooth numbers."""
    return f"categories_{_POSITION}" in content


def has_diagnoses(content: dict[str, Any]) -> bool:
    """Return whether the file labels the diseased teeth. Otherwise it labels every tooth, and no disease."""
    return f"categories_{_DIAGNOSIS}" in content


def as_coco(content: dict[str, Any]) -> dict[str, Any]:
    """Convert a file to plain COCO, whose classes are our states or else FDI numbers. Each record gets a `number`."""
    records = []
    for record in content["annotations"]:
        number = _category(record, content, _QUADRANT) + _category(record, content, _POSITION)
        label = STATE_OF_DIAGNOSIS[_category(record, content, _DIAGNOSIS)] if has_diagnoses(content) else number
        records.append(record | {"number": number, "category_id": label})
    classes = set(STATE_OF_DIAGNOSIS.values() if has_diagnoses(content) else PERMANENT)
    categories = [{"id": name, "name": name} for name in classes]
    return {"images": content["images"], "categories": categories, "annotations": records}


def _category(record: dict[str, Any], content: dict[str, Any], level: int) -> str:
    """Return the name of an annotation's category at one level. An ID is not the number that it stands for."""
    names = {category["id"]: category["name"] for category in content[f"categories_{level}"]}
    return str(names[record[f"category_id_{level}"]])
