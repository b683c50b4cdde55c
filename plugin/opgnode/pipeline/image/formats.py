"""The kinds of file that can be read. A new input format is one more reader in `READERS`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from opgnode.faults import translated_errors
from opgnode_dicom import problems
from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import NotPanoramic
from opgnode_dicom.files import read_dicom
from opgnode_dicom.media import images_in_zip, is_zip, unpacked
from opgnode_dicom.pictures import is_picture, read_picture


class Reader(NamedTuple):
    """One format other than DICOM."""

    recognises: Callable[[Path], bool]
    """Tells from a file's beginning whether it has this format. It decodes nothing."""
    read: Callable[[Path, Limits], Dataset]
    """Wraps such a file as a DICOM image."""


def _read_zip(path: Path, limits: Limits) -> Dataset:
    """Read the one image in a zip that may be a panoramic, by its header."""
    candidates = []
    for name in images_in_zip(path, limits):
        with unpacked(path, name, limits) as file, suppress(NotPanoramic):
            dataset = read_picture(file, limits) if is_picture(file) else read_dicom(file, limits)
            admit(dataset, limits)
            candidates.append(dataset)
        if len(candidates) > 1:
            raise problems.ZIP_SEVERAL_IMAGES()
    if not candidates:
        raise problems.ZIP_NO_PANORAMIC()
    return candidates[0]


READERS = [Reader(is_zip, _read_zip), Reader(is_picture, read_picture)]


def read_image_file(path: Path, limits: Limits) -> Dataset:
    """Read a file of any format as a DICOM image. Raises ImageError or OSError."""
    with translated_errors():
        return convert_to_dicom(path, limits) or read_dicom(path, limits)


def needs_conversion(path: Path) -> bool:
    """Return whether one of the readers recognises a file. Nothing is decoded."""
    return any(reader.recognises(path) for reader in READERS)


def convert_to_dicom(path: Path, limits: Limits) -> Dataset | None:
    """Make a DICOM image of a picture or a zip. None if no reader knows the file, which is then taken for DICOM."""
    for reader in READERS:
        with translated_errors():
            if reader.recognises(path):
                return reader.read(path, limits)
    return None
