"""The images on a patient CD or in a zip file, among the viewers, web pages and previews that come with them."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TypeVar

from opgnode_dicom import problems
from opgnode_dicom.conformance import MB, Limits
from opgnode_dicom.files import SIGNATURE_BYTES, first_bytes
from opgnode_dicom.pictures import SIGNATURES

DIRECTORY_FILE = "dicomdir"
"""By this file, in any case, a folder is known to be a CD."""

_Name = TypeVar("_Name", str, Path)
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_PREAMBLE_BYTES = 128
_BARE_DICOM_SIGNATURES = (b"\x02\x00\x00\x00UL", b"\x08\x00")
"""A file without a preamble begins with the tag of its first group."""
_ENCRYPTED_FLAG = 1
_HOUSEKEEPING = {
    "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@eadir", "@sharebin", "@tmp", "@__thumb",
    "$recycle.bin", "recycler", "recycled", "recycle bin", "trash", "trashbox", "network trash folder",
    "system volume information", "dfsrprivate", "lost+found", "__macosx", "thumbnails", "thumbs",
}  # fmt: skip
"""The folders in which systems, NAS boxes and viewers keep deleted files, snapshots and previews."""


def is_zip(path: Path) -> bool:
    """Whether a file begins as a zip file does. Raises OSError."""
    return first_bytes(path).startswith(_ZIP_SIGNATURES)


def is_housekeeping(name: str) -> bool:
    """Return whether this is the name of a hidden file, a recycle bin, a snapshot or a folder of previews."""
    return name.startswith(".") or name.lower() in _HOUSEKEEPING


def images_on_cd(folder: Path) -> list[Path]:
    """List the images in a folder that has a DICOMDIR."""
    entries = [entry for entry in folder.rglob("*") if not _is_left_out(entry.relative_to(folder).as_posix())]
    return _images({file: first_bytes(file) for file in sorted(entries) if file.is_file()})


def images_in_zip(path: Path, limits: Limits) -> list[str]:
    """Name the images in a zip file. Raises Unreadable if it is damaged, encrypted or past a limit."""
    with _open_zip(path, limits) as archive:
        heads = {}
        for member in archive.infolist():
            if not member.is_dir() and not _is_left_out(member.filename):
                with archive.open(member) as file:
                    heads[member.filename] = file.read(SIGNATURE_BYTES)
    return _images(heads)


@contextmanager
def unpacked(path: Path, name: str, limits: Limits) -> Iterator[Path]:
    """Yield a temporary copy of one file in a zip. Its name there never becomes a path. Raises Unreadable."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "image")
        with _open_zip(path, limits) as archive:
            if archive.getinfo(name).file_size > limits.file_mb * MB:
                raise problems.UNPACKS_TOO_LARGE(limit=limits.file_mb)
            with archive.open(name) as packed, copy.open("wb") as file:
                shutil.copyfileobj(packed, file)
        yield copy


@contextmanager
def _open_zip(path: Path, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """Open a zip file that is within the limits. No member yields more than the size that is stated for it."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > limits.zip_files:
                raise problems.ZIP_TOO_MANY_FILES(files=len(members), limit=limits.zip_files)
            if sum(member.file_size for member in members) > limits.zip_mb * MB:
                raise problems.ZIP_TOO_LARGE(limit=limits.zip_mb)
            if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
                raise problems.ZIP_ENCRYPTED()
            if any(member.header_offset < 0 for member in members):
                raise zipfile.BadZipFile
            yield archive
    except NotImplementedError as error:
        raise problems.ZIP_COMPRESSION() from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise problems.ZIP_DAMAGED() from error


def _images(heads: Mapping[_Name, bytes]) -> list[_Name]:
    """Return the DICOM files, or else the pictures. Beside DICOM, pictures are previews or icons."""
    dicom = [name for name, head in heads.items() if _is_dicom(head)]
    return dicom or [name for name, head in heads.items() if head.startswith(SIGNATURES)]


def _is_dicom(head: bytes) -> bool:
    return head[_PREAMBLE_BYTES:] == b"DICM" or head.startswith(_BARE_DICOM_SIGNATURES)


def _is_left_out(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    is_in_housekeeping = any(is_housekeeping(part) for part in path.parts if part != "..")
    return is_in_housekeeping or path.name.lower() == DIRECTORY_FILE
