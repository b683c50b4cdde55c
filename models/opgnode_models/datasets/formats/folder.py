"""What the readers of all formats share: a source's files, its class names and its splits."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import yaml
from pydantic import ValidationError

from opgnode_models.datasets.samples import DICOM_SUFFIXES, Annotation, Sample, Split
from opgnode_models.detection import EXPERT_OF_LABEL, plain_name
from opgnode_models.errors import DataError

_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", *DICOM_SUFFIXES}
_HIDDEN_PREFIXES = (".", "__")
_SPLIT_WORDS: dict[Split, str] = {"train": "train(ing)?", "val": "val(id|idation)?", "test": "test(ing)?"}
_JOINED_TO_A_SPLIT = "(set|data|dataset|images|labels)?"
_ROBOFLOW_COPY_MARK = ".rf."
"""Roboflow names the augmented copies of one image `NAME.rf.HASH`."""
_MALFORMED = (
    KeyError,
    TypeError,
    IndexError,
    AttributeError,
    ZeroDivisionError,
    ValueError,
    yaml.YAMLError,
    ParseError,
)


class SourceFolder:
    """A folder of labelled radiographs, and what the user said about it."""

    def __init__(self, path: Path, renames: Mapping[str, str], images: Path | None = None) -> None:
        self.path = path
        self.images = images or path
        self._renames = {plain_name(theirs): plain_name(ours) for theirs, ours in renames.items()}

    def files(self, suffixes: Collection[str]) -> list[Path]:
        """List the files with these lower-case suffixes, at any depth. Hidden files and `__MACOSX` are left out."""
        found = [file for file in self.path.rglob("*") if file.suffix.lower() in suffixes]
        return sorted(file for file in found if not self._is_hidden(file))

    def pictures(self) -> list[Path]:
        """List the picture files, at any depth."""
        return self.files(_PICTURE_SUFFIXES)

    @cached_property
    def json_objects(self) -> dict[Path, dict[str, Any]]:
        """What each JSON file holds, if that is an object. Raises DataError."""
        objects = {}
        for file in self.files({".json"}):
            with parsing(file):
                content = json.loads(file.read_bytes())
            if isinstance(content, dict):
                objects[file] = content
        return objects

    def find_picture(self, label_file: Path, name: str) -> Path:
        """Find the picture that a label file names. Raises DataError where several fit.

        It is where the file says, or else it is the one of that name nearest to the file, and in its split.
        """
        stated = label_file.parent / name.replace("\\", "/")
        if stated.is_file() and stated.is_relative_to(self.path):
            return stated
        namesakes = self._pictures_by_stem[stated.stem]
        for fits in (
            lambda picture: picture.name == stated.name,
            lambda picture: picture.is_relative_to(label_file.parent),
            lambda picture: self.split_named_in(picture.parent) == self.split_named_in(label_file),
        ):
            namesakes = list(filter(fits, namesakes)) or namesakes
        if len(namesakes) > 1:
            raise DataError(f"{label_file}: several images are named {stated.name}")
        return namesakes[0] if namesakes else label_file.parent / stated.name

    def our_classes(self, names: Mapping[Any, Any], listed_in: Path) -> dict[Any, str]:
        """Turn the source's class names, by their IDs, into ours. Those that the user leaves out are dropped.

        Raises DataError for a name that is neither ours nor renamed.
        """
        classes = {}
        unknown = []
        for class_id, name in names.items():
            label = self._renames.get(plain_name(name), plain_name(name))
            if label in EXPERT_OF_LABEL:
                classes[class_id] = label
            elif label:
                unknown.append(str(name))
        if unknown:
            advice = "give each as --map 'NAME=CLASS', or as --map 'NAME=' to leave it out"
            raise DataError(f"{listed_in}: unknown classes {', '.join(unknown)}; {advice}")
        return classes

    def split_named_in(self, path: Path) -> Split | None:
        """Return the split that a word in the path names, below this folder."""
        return split_named(str(path.relative_to(self.path)))

    def sample(
        self,
        picture: Path,
        known: Iterable[str],
        objects: Iterable[Annotation],
        split: Split | None,
        labelled_size_px: tuple[float, float] | None = None,
    ) -> Sample:
        """Make the sample for a picture in this folder. `known` are the classes that were looked for."""
        source = self.path.resolve().name
        original = picture.stem.partition(_ROBOFLOW_COPY_MARK)[0]
        return Sample(
            id=f"{source}/{picture.relative_to(self.path).as_posix()}",
            file=picture,
            known=frozenset(known),
            objects=tuple(objects),
            split=split,
            group=f"{source}/{original}",
            labelled_size_px=labelled_size_px,
        )

    @cached_property
    def _pictures_by_stem(self) -> defaultdict[str, list[Path]]:
        by_stem = defaultdict(list)
        for picture in self.pictures():
            by_stem[picture.stem].append(picture)
        return by_stem

    def _is_hidden(self, file: Path) -> bool:
        return any(part.startswith(_HIDDEN_PREFIXES) for part in file.relative_to(self.path).parts)


def split_named(text: str) -> Split | None:
    """Return the split that the first such word of a text names, as in `Training/images` or `testset`."""
    for word in re.findall("[a-z]+", text.lower()):
        for split, pattern in _SPLIT_WORDS.items():
            if re.fullmatch(pattern + _JOINED_TO_A_SPLIT, word):
                return split
    return None


@contextmanager
def parsing(file: Path) -> Iterator[None]:
    """Raise whatever malformed labels cause as a DataError that names the file."""
    try:
        yield
    except ValidationError as error:
        raise DataError(f"{file}: not valid labels ({error.errors()[0]['msg']})") from error
    except _MALFORMED as error:
        raise DataError(f"{file}: not valid labels ({type(error).__name__}: {error})") from error
