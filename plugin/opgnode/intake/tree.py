"""Notice new and changed files in a folder and below, at a cost that does not grow with its size.

Notifications from the kernel would not do: a network share sends none for what other machines write.
"""

import logging
import os
import stat
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from opgnode_dicom.media import is_housekeeping

_log = logging.getLogger(__name__)

PER_LOOK = 500
"""How many folders one look asks for new names, and how many older files it checks."""
_LATEST_FILES = 50
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


class Tree:
    """A folder as it was last seen. Links, housekeeping and temporary files are passed over.

    A new file changes its folder's time, so it shows as soon as that folder has its turn. A file that is rewritten in
    place does not, so the latest files are checked at each look, and all the others in turn.
    """

    def __init__(self, root: Path) -> None:
        self._root = f"{root}{os.sep}"  # with this slash, it may itself be a link
        self._stamps: dict[str, tuple[int, int, int]] = {}
        self._folders: set[str] = set()
        self._folders_due: list[str] = []
        self._all_due: list[str] = []
        self._latest: deque[str] = deque(maxlen=_LATEST_FILES)
        self._changed: dict[str, float] = {}

    def changed_files(self) -> list[Path]:
        """Return the files that are new or have changed, oldest first. Raises OSError if the folder itself is away."""
        os.scandir(self._root).close()
        for path in [self._root, *_next_turn(self._folders_due, self._folders), *self._latest]:
            self._check(path)
        for path in _next_turn(self._all_due, self._stamps):
            self._check(path)
            if path in self._folders:
                self._check_new_names(path)
        changed = sorted(self._changed, key=lambda path: (self._changed[path], path))
        self._changed = {}
        self._latest.extend(changed)
        return list(map(Path, changed))

    def _check(self, path: str) -> None:
        """Note a file that has changed, or check all that is in a folder that has."""
        try:
            state = os.lstat(path)
        except OSError:
            self._stamps.pop(path, None)
            self._folders.discard(path)
            return
        stamp = (state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        if self._stamps.get(path) == stamp:
            return
        self._stamps[path] = stamp
        if stat.S_ISREG(state.st_mode):
            self._changed[path] = state.st_mtime
        elif stat.S_ISDIR(state.st_mode):
            self._folders.add(path)
            try:
                for child in _children(path):
                    self._check(child)
            except OSError as error:
                _log.warning("a watched subfolder cannot be read", extra={"detail": error.strerror})

    def _check_new_names(self, folder: str) -> None:
        """List a folder whatever its time says, since not every file system keeps that."""
        with suppress(OSError):
            for child in _children(folder):
                if child not in self._stamps:
                    self._check(child)


def _children(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return [entry.path for entry in entries if _is_export(entry.name)]


def _is_export(name: str) -> bool:
    return not (is_housekeeping(name) or name.startswith("~") or name.lower().endswith(_UNFINISHED_SUFFIXES))


def _next_turn(due: list[str], paths: Collection[str]) -> list[str]:
    """Take the next paths off `due`. When all have had their turn, it is filled again from `paths`."""
    if not due:
        due.extend(paths)
    turn = due[-PER_LOOK:]
    del due[-PER_LOOK:]
    return turn
