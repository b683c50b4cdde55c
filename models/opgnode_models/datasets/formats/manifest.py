"""Our own format, which `opgnode reviews export` also writes: one JSON record for each `Sample`."""

import gzip
import json
from pathlib import Path
from typing import Any

from opgnode_models.datasets.formats.folder import SourceFolder
from opgnode_models.datasets.samples import Sample


def read_manifest(folder: SourceFolder) -> list[Sample] | None:
    """Read `manifest.json` or `manifest.json.gz`. None if the folder has neither."""
    manifest = next(folder.path.glob("manifest.json*"), None)
    if manifest is None:
        return None
    content = manifest.read_bytes()
    if manifest.suffix == ".gz":
        content = gzip.decompress(content)
    records = json.loads(content)["images"]
    return [Sample.model_validate(record | {"file": _image_file(record, folder.images)}) for record in records]


def _image_file(record: dict[str, Any], images: Path) -> Path:
    """Find a record's image: at its `file`, or else in a clone of its `repository`."""
    file: Path = images / record["file"]
    if not file.exists() and "repository" in record:
        file = images / record["repository"] / record["path"]
    return file
