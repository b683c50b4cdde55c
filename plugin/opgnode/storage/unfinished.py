"""Fill a folder wholly or not at all. Until it is whole, a marker in it keeps everything else from using it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from opgnode.errors import OperatorError
from opgnode.storage.spool import remove, seal_folder

MARKER = "UNFINISHED"
_LOCK = "UNFINISHED.lock"
_OF_THE_FILE_SYSTEM = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


def is_unfinished(folder: Path) -> bool:
    """Return whether a folder is being filled, or was when its process was killed."""
    return (folder / MARKER).exists()


@contextmanager
def filling(folder: Path, names: Collection[str]) -> Iterator[None]:
    """Let the block put entries of these names, which may be patterns, into an empty folder. Raises OperatorError.

    They are removed if the block fails. What a killed process left of them is removed first.
    """
    is_new = not folder.exists()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _require_empty(folder, names)
    lock = FileLock(folder / _LOCK, blocking=False, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise OperatorError(f"another backup or restore is writing to {folder}") from None
    try:
        _require_empty(folder, names)  # another process may have finished meanwhile
        with _marked(folder, names):
            yield
    finally:
        lock.release()
        (folder / _LOCK).unlink(missing_ok=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def _marked(folder: Path, names: Collection[str]) -> Iterator[None]:
    (folder / MARKER).touch(0o600)
    seal_folder(folder)
    _clear(folder, names)
    try:
        yield
        seal_folder(folder)
    except BaseException:
        if _clear(folder, names):
            (folder / MARKER).unlink()
        raise
    (folder / MARKER).unlink()
    seal_folder(folder)


def _require_empty(folder: Path, names: Collection[str]) -> None:
    allowed = [_LOCK, *_OF_THE_FILE_SYSTEM, *([MARKER, *names] if is_unfinished(folder) else [])]
    if set(folder.iterdir()).difference(_entries(folder, allowed)):
        raise OperatorError(f"{folder} is not empty; name a new folder")


def _clear(folder: Path, names: Collection[str]) -> bool:
    """Remove the entries of these names, and return whether they are all gone."""
    for entry in _entries(folder, names):
        if entry.is_dir():
            remove(entry)
        else:
            entry.unlink()
    return not _entries(folder, names)


def _entries(folder: Path, names: Collection[str]) -> set[Path]:
    return {entry for name in names for entry in folder.glob(name)}
