"""Take the radiographs in a site's watched folder. No file there is ever changed, moved or removed."""

import errno
import hashlib
import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from pydicom.misc import is_dicom
from sqlalchemy import select

from opgnode import causes
from opgnode.faults import is_disk_full
from opgnode.intake import sidecars
from opgnode.intake.folder_watch import key_of, note_watched
from opgnode.intake.origin import Origin
from opgnode.intake.stated_patient import Statement, statement_of
from opgnode.intake.submit import Intake
from opgnode.intake.tree import Tree
from opgnode.pipeline.image.formats import needs_conversion
from opgnode.storage.ledger.schema import Job, TakenFile
from opgnode.storage.node import Node
from opgnode_dicom.completeness import breaks_off, seems_unfinished
from opgnode_dicom.conformance import MB

_log = logging.getLogger(__name__)

SETTLED_S = 5
"""A file must stay the same for this long."""
STALLED_S = 300
"""And for this long if it seems to lack its end, or its sidecar seems to be another picture's."""
_SIDECAR_FOLLOWS_WITHIN_S = 120
_OLD_S = 24 * 3600
_OLD_PER_LOOK = 100
"""So that today's files never wait behind a folder's history."""
_IMAGE_SUFFIXES = {".dcm", ".png", ".jpg", ".jpeg", ".jp2", ".j2k", ".tif", ".tiff", ".bmp", ".webp", ".zip"}
_OTHER_FORMAT_SUFFIXES = {".pdf", ".gif", ".heic", ".heif", ".avif", ".jxl", ".psd", ".pgm", ".7z", ".rar"}
"""Such a file may well hold a radiograph, so a skipped job says that it was not read."""


class _Pairing(Enum):
    """Whether a picture and its sidecar belong together. A unit that reuses two names replaces one file first."""

    SOUND = auto()
    EARLIER_PICTURE = auto()
    """The picture was taken before this sidecar came, so the sidecar may be the next picture's."""
    SPENT_SIDECAR = auto()
    """The sidecar has named the patient of another picture."""


@dataclass(frozen=True)
class _Sighting:
    """What a file held, and since when. A share may hide a change from a file's size and time."""

    key: str
    sha256: str
    since: float


class WatchedFolder:
    """One site's folder, with its subfolders. Several nodes may watch the same one."""

    def __init__(self, node: Node, intake: Intake, site: str) -> None:
        self._node = node
        self._intake = intake
        self._site = site
        self._settings = node.settings.all_sites[site]
        assert self._settings.watch_folder
        self._root = self._settings.watch_folder
        self._tree = Tree(self._root)
        self._inode: int | None = None
        self._was_mounted = False
        self._watched_since = 0.0
        self._suffixes_by_stem: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        self._recent: dict[Path, None] = {}
        self._old: dict[Path, None] = {}
        """Both hold the files that may still have to be taken, in order."""
        self._sightings: dict[Path, _Sighting] = {}
        self._unreadable: set[Path] = set()
        self._taken = set(node.ledger.all(select(TakenFile.key)))

    def look(self) -> None:
        """Submit each new file that is complete. Raises OSError if the folder is away or our disk is full."""
        self._check_present()
        for changed in self._tree.changed_files():
            for file in self._files_concerned_by(changed):
                self._enqueue(file)
        for queue, count in ((self._recent, None), (self._old, _OLD_PER_LOOK)):
            for file in list(islice(queue, count)):
                self._try_to_take(file, queue)

    def _check_present(self) -> None:
        is_mounted = self._root.is_mount()
        if self._was_mounted and not is_mounted:
            raise OSError(errno.ENOENT, "its share is no longer mounted")
        self._was_mounted = is_mounted
        inode = self._root.stat().st_ino
        if inode != self._inode:
            self._watched_since = note_watched(self._node, self._site)
            self._inode = inode

    def _files_concerned_by(self, changed: Path) -> list[Path]:
        """Return a changed file itself, or for a sidecar each file that it may describe."""
        stem = str(changed.with_suffix(""))
        if changed.suffix in sidecars.SUFFIXES:
            return [Path(stem + suffix) for suffix in ("", *self._suffixes_by_stem.get(stem, ()))]
        if changed.suffix not in self._suffixes_by_stem[stem]:
            self._suffixes_by_stem[stem] += (changed.suffix,)
        return [changed]

    def _enqueue(self, file: Path) -> None:
        try:
            if file.is_symlink() or not file.is_file() or _key_of(file) in self._taken:
                return
            queue = self._old if self._is_old(file) else self._recent
        except OSError:  # trying to take it will show whether it has gone
            queue = self._recent
        queue[file] = None

    def _is_old(self, file: Path) -> bool:
        return self._node.ledger.now() - file.stat().st_mtime > _OLD_S

    def _try_to_take(self, file: Path, queue: dict[Path, None]) -> None:
        """Take a file off its queue, unless it must wait. One that cannot be read goes to the queue's end."""
        try:
            sighting = self._take_if_complete(file)
        except OSError as error:
            if is_disk_full(error):
                raise
            sighting = None
            if file.exists():
                queue[file] = queue.pop(file)
                self._note_unreadable(file, error)
                return
        if sighting:
            self._sightings[file] = sighting
        else:
            del queue[file]
            self._sightings.pop(file, None)

    def _take_if_complete(self, file: Path) -> _Sighting | None:
        """Submit a file that has stopped changing. Returns the sighting of one that must wait."""
        key = _key_of(file)
        now = self._node.ledger.now()
        earlier = self._sightings.get(file)
        if earlier and earlier.key == key and 0 <= now - earlier.since < SETTLED_S:
            return earlier
        is_image = file.suffix.lower() in _IMAGE_SUFFIXES or is_dicom(file) or needs_conversion(file)
        if key in self._taken or not (is_image or file.suffix.lower() in _OTHER_FORMAT_SUFFIXES):
            return None
        file_mb = self._node.settings.limits.file_mb
        with file.open("rb") as opened:
            content = opened.read(file_mb * MB + 1) if is_image else b""
        sighting = _Sighting(key, hashlib.sha256(content).hexdigest(), now)
        if earlier is None or (earlier.key, earlier.sha256) != (key, sighting.sha256) or now < earlier.since:
            return sighting
        origin = self._origin_of(file)
        if not is_image:
            other_format = causes.OTHER_FORMAT(format=file.suffix[1:].upper())
            self._submit(b"", replace(origin, problem=other_format), key)
        elif len(content) > file_mb * MB:
            self._submit(b"", replace(origin, problem=causes.FILE_TOO_LARGE(limit_mb=file_mb)), key)
        elif not self._submit_image(file, content, origin, earlier):
            return earlier
        return None

    def _origin_of(self, file: Path) -> Origin:
        modified_at = file.stat().st_mtime
        return replace(
            Origin.of_folder(self._site, file.name),
            file_place=key_of(self._site, str(file)),
            modified_at=modified_at,
            background=self._is_old(file),
            from_history=modified_at < self._watched_since - _OLD_S,
        )

    def _submit_image(self, file: Path, content: bytes, origin: Origin, sighting: _Sighting) -> bool:
        """Submit an image that has settled. False if there is a reason to wait longer for it or for its sidecar."""
        limits = self._node.settings.limits
        may_wait = self._node.ledger.now() - sighting.since < STALLED_S
        keys = [sighting.key]
        if needs_conversion(file):
            sidecar = sidecars.sidecar_of(file)
            statement = statement_of(file.relative_to(self._root), self._settings.file_name_pattern, sidecar)
            if sidecar and statement.by_sidecar_alone:
                sidecar_key = key_of("sidecar", str(sidecar), _stamp(sidecar))
                pairing = self._pairing(sighting.sha256, statement.header, sidecar_key, _lag_s(sidecar, file))
                if pairing is not _Pairing.SOUND and may_wait:
                    return False
                if pairing is _Pairing.SPENT_SIDECAR:
                    statement = Statement({})
                elif pairing is _Pairing.SOUND:
                    keys.append(sidecar_key)
            origin = replace(origin, stated_header=statement.header)
            if statement.problem:
                origin = replace(origin, stated_header={}, doubtful_header=statement.header, problem=statement.problem)
        if seems_unfinished(file, limits):
            if may_wait:
                return False
            if breaks_off(file, limits):
                origin = replace(origin, problem=origin.problem or causes.BREAKS_OFF())
        self._submit(content, origin, *keys)
        return True

    def _pairing(self, sha256: str, header: dict[str, str], sidecar_key: str, lag_s: float) -> _Pairing:
        """Judge a picture and its sidecar by what was stated whenever either was taken before."""
        earlier = self._node.ledger.all(select(Job.stated_header).filter_by(site=self._site, content_sha256=sha256))
        if header and header in earlier:
            return _Pairing.SOUND
        had_patient = any(stated != {} for stated in earlier)  # an erased job has None
        if had_patient or (earlier and lag_s > _SIDECAR_FOLLOWS_WITHIN_S):
            return _Pairing.EARLIER_PICTURE
        return _Pairing.SPENT_SIDECAR if sidecar_key in self._taken else _Pairing.SOUND

    def _submit(self, content: bytes, origin: Origin, *keys: str) -> None:
        job = self._intake.submit(content, origin)
        with self._node.ledger.write() as session:
            for key in keys:
                session.execute(self._node.ledger.insert_new(TakenFile, key=key))
        self._taken.update(keys)
        _log.info("file taken", extra={"job": job.id, "state": job.state, "reason": job.reasons})

    def _note_unreadable(self, file: Path, error: OSError) -> None:
        """Log once that a file cannot be read, without its name, which may be a patient's. It is tried again."""
        if file not in self._unreadable:
            self._unreadable.add(file)
            _log.warning("a watched file cannot be read", extra={"destination": self._site, "detail": error.strerror})


def _key_of(file: Path) -> str:
    """Return a key that changes with the file and with its sidecar. Raises OSError."""
    return key_of(str(file), *(_stamp(part) for part in (file, sidecars.sidecar_of(file)) if part))


def _lag_s(later: Path, earlier: Path) -> float:
    return later.stat().st_mtime - earlier.stat().st_mtime


def _stamp(file: Path) -> tuple[int, int]:
    state = file.stat()
    return state.st_size, state.st_mtime_ns
