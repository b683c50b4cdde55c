"""Find the images among the files, folders, patient CDs and zip files that a user names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from opgnode.faults import translated_errors
from opgnode.files.folders import is_result
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import Unreadable
from opgnode_dicom.media import DIRECTORY_FILE, images_in_zip, images_on_cd, is_housekeeping, is_zip, unpacked

_NOT_IMAGES = {"thumbs.db", "desktop.ini"}
_NOT_IMAGE_SUFFIXES = {
    ".txt", ".json", ".jsonl", ".csv", ".xml", ".md", ".toml", ".ini", ".log", ".inf",
    ".htm", ".html", ".css", ".js", ".exe", ".dll", ".docx", ".xlsx",
}  # fmt: skip


@dataclass(frozen=True)
class Input:
    """One image to read."""

    file: Path
    member: str = ""
    """Its name inside `file`, if that is a zip."""
    medium: Path | None = None
    """The CD or the zip that it is part of."""

    def __str__(self) -> str:
        return f"{self.file} ({self.member})" if self.member else str(self.file)

    @contextmanager
    def as_file(self, limits: Limits) -> Iterator[Path]:
        """Yield a path that holds the image. Raises ImageError."""
        if not self.member:
            yield self.file
            return
        with translated_errors(), unpacked(self.file, self.member, limits) as copy:
            yield copy


def find_images(paths: Iterable[Path], out: Path, limits: Limits) -> list[Input]:
    """List each image once, in order, leaving out the results that an earlier run wrote to `out`.

    A path that gives nothing stays in the list, so that it gets its line of error.
    """
    images: dict[tuple[Path, str], Input] = {}
    for path in paths:
        named = path.parent if path.name.lower() == DIRECTORY_FILE and path.exists() else path
        for image in _images_at(named, out, limits) or [Input(named)]:
            images[image.file.resolve(), image.member] = image
    return list(images.values())


def _images_at(path: Path, out: Path, limits: Limits) -> list[Input]:
    if not path.is_dir():
        return _images_in_file(path, limits)
    entries = sorted(path.iterdir())
    if any(entry.name.lower() == DIRECTORY_FILE for entry in entries):
        return [Input(file, medium=path) for file in images_on_cd(path) if not is_result(file, out)]
    images = []
    for entry in entries:
        if _may_hold_images(entry) and not is_result(entry, out):
            images += _images_at(entry, out, limits)
    return images


def _images_in_file(file: Path, limits: Limits) -> list[Input]:
    with suppress(Unreadable, OSError):  # reading the file says what is wrong with it
        members = images_in_zip(file, limits) if is_zip(file) else []
        return [Input(file, member, medium=file) for member in members] or [Input(file)]
    return [Input(file)]


def _may_hold_images(entry: Path) -> bool:
    name = entry.name.lower()
    if is_housekeeping(name):
        return False
    if entry.is_dir():
        return not entry.is_symlink()
    return entry.is_file() and name not in _NOT_IMAGES and entry.suffix.lower() not in _NOT_IMAGE_SUFFIXES
