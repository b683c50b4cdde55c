"""Take the radiographs in a site's watched folder. No file there is ever changed, moved or removed."""

import hashlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom.misc import is_dicom
from sqlalchemy import select

from opgnode import causes
from opgnode.errors import UnreadableImage
from opgnode.faults import is_disk_full
from opgnode.intake.origin import Origin
from opgnode.intake.stated_patient import sidecar_of, stated_header
from opgnode.intake.submit import Intake
from opgnode.pipeline.image.formats import needs_conversion
from opgnode.storage.ledger.schema import TakenFile
from opgnode.storage.node import Node
from opgnode_dicom.completeness import seems_unfinished
from opgnode_dicom.conformance import MB

_log = logging.getLogger(__name__)

SETTLED_S = 5
"""A file must stay the same for this long."""
STALLED_S = 300
"""And for this long if it seems to lack its end."""
_OLD_S = 24 * 3600
_IMAGE_SUFFIXES = {".dcm", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".zip"}
_UNFINISHED_SUFFIXES = {".tmp", ".part", ".partial", ".filepart", ".crdownload"}


@dataclass(frozen=True)
class _Sighting:
    """What a file held, and since when. A share may hide a change from a file's size and time."""

    sha256: str
    since: float


class WatchedFolder:
    """One site's folder, with its subfolders. Several nodes may watch the same one."""

    def __init__(self, node: Node, intake: Intake, site: str) -> None:
        self._node = node
        self._intake = intake
        self._site = site
        self._settings = node.settings.all_sites[site]
        self._sightings: dict[str, _Sighting] = {}
        self._unreadable: set[str] = set()
        self._done = set(node.ledger.all(select(TakenFile.key)))

    def look(self) -> None:
        """Submit each new file that is complete. Raises OSError if the folder is away or our disk is full."""
        assert self._settings.watch_folder
        waiting = {}
        for file in _files_in(self._settings.watch_folder):
            key = _key_of(file)
            if key is None or key in self._done:
                continue
            try:
                sighting = self._take_if_complete(file, key)
            except OSError as error:
                if is_disk_full(error):
                    raise
                self._note_unreadable(key, error)
                continue
            if sighting:
                waiting[key] = sighting
        self._sightings = waiting

    def _take_if_complete(self, file: Path, key: str) -> _Sighting | None:
        """Submit a file that has stopped changing. Returns the sighting of one that must wait."""
        now = self._node.ledger.now()
        earlier = self._sightings.get(key)
        if earlier and 0 <= now - earlier.since < SETTLED_S:
            return earlier
        if not (file.suffix.lower() in _IMAGE_SUFFIXES or is_dicom(file) or needs_conversion(file)):
            self._done.add(key)
            return None
        limits = self._node.settings.limits
        with file.open("rb") as opened:
            content = opened.read(limits.file_mb * MB + 1)
        sha256 = hashlib.sha256(content).hexdigest()
        if earlier is None or earlier.sha256 != sha256 or now < earlier.since:
            return _Sighting(sha256, now)
        if now - earlier.since < STALLED_S and len(content) <= limits.file_mb * MB and seems_unfinished(file, limits):
            return earlier
        self._submit(file, content, key)
        return None

    def _submit(self, file: Path, content: bytes, key: str) -> None:
        origin = Origin.of_folder(self._site, file.name)
        origin = replace(origin, background=self._node.ledger.now() - file.stat().st_mtime > _OLD_S)
        file_mb = self._node.settings.limits.file_mb
        if len(content) > file_mb * MB:
            origin = replace(origin, problem=causes.FILE_TOO_LARGE(limit_mb=file_mb))
            content = b""
        elif needs_conversion(file):
            try:
                origin = replace(origin, stated_header=stated_header(file, self._settings.file_name_pattern))
            except UnreadableImage as error:
                origin = replace(origin, stated_header={}, problem=error.reason)
        job = self._intake.submit(content, origin)
        self._node.ledger.change(self._node.ledger.insert_new(TakenFile, key=key))
        self._done.add(key)
        _log.info("file taken", extra={"job": job.id, "state": job.state, "reason": job.reasons})

    def _note_unreadable(self, key: str, error: OSError) -> None:
        """Log once that a file cannot be read, without its name, which may be a patient's. It is tried again."""
        if key not in self._unreadable:
            self._unreadable.add(key)
            _log.warning("a watched file cannot be read", extra={"destination": self._site, "detail": error.strerror})


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield the finished files in a folder and below, without following links. Raises OSError for the top alone."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = Path(entry.path)
        if entry.name.startswith((".", "~")) or path.suffix.lower() in _UNFINISHED_SUFFIXES:
            continue
        if entry.is_file(follow_symlinks=False):
            yield path
        elif entry.is_dir(follow_symlinks=False):
            try:
                yield from _files_in(path)
            except OSError as error:
                _log.warning("a watched subfolder cannot be read", extra={"detail": error.strerror})


def _key_of(file: Path) -> str | None:
    """Return a key that changes with the file and with its sidecar. None if either has gone meanwhile."""
    try:
        states = [part.stat() for part in (file, sidecar_of(file)) if part]
    except OSError:
        return None
    facts = [str(file), *((state.st_size, state.st_mtime_ns) for state in states)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
