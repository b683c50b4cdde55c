"""Which pictures a YOLO data.yaml names, and in which split."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

from opgnode_models.datasets.formats.folder import split_named
from opgnode_models.datasets.samples import Split
from opgnode_models.errors import DataError


def stated_splits(folder: Path, description: Mapping[str, Any], pictures: Sequence[Path]) -> dict[Path, Split]:
    """Return the split of each picture that is named. One that is named twice is held out. Raises DataError."""
    members: dict[Split, set[Path]] = {split: set() for split in get_args(Split)}
    splits: dict[Path, Split] = {}
    for split in members:
        entries = description.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            members[split] |= _pictures_at(folder, entry, pictures)
        # YOLO insists on a validation split, so those who have none name the training split again.
        if split == "train" or members[split] != members["train"]:
            splits |= dict.fromkeys(members[split], split)
    return splits


def _pictures_at(folder: Path, entry: str, pictures: Sequence[Path]) -> set[Path]:
    """Return the pictures in a folder, which may be absent, or in a text file with a path on each line."""
    if entry.endswith(".txt"):
        lines = _require(folder, entry).read_text("utf-8-sig").splitlines()
        return {_require(folder, line.strip()) for line in lines if line.strip()}
    place = _locate(folder, entry)
    return {picture for picture in pictures if place and picture.is_relative_to(place)}


def _require(folder: Path, stated: str) -> Path:
    path = _locate(folder, stated)
    if path is None:
        raise DataError(f"{folder}: its splits name {stated}, which is not there")
    return path


def _locate(folder: Path, stated: str) -> Path | None:
    """Find a path that may be another machine's, by dropping its beginning until the rest is in the folder."""
    path = PureWindowsPath(stated)  # it takes both kinds of slash
    parts = [part for part in path.parts if part not in (path.anchor, "..")]
    for start in range(len(parts)):
        candidate = folder.joinpath(*parts[start:])
        lost_its_split = split_named(stated) and not split_named("/".join(parts[start:]))
        if candidate.exists() and (candidate.is_file() or not lost_its_split):
            return candidate
    return None
