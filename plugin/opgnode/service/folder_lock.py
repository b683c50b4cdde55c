"""Keep a second node off a running node's data folder, where it would send that node's results to its own peers."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.jobs import routing_record

_LOCK_FILE = "serve-{}.lock"
"""Each running node holds one, with the lowest number that was free."""


@contextmanager
def data_folder_lock(settings: Settings) -> Iterator[None]:
    """Hold the folder until the block is left or the process dies. Raises OperatorError if another node has it.

    A fleet on PostgreSQL may have several listeners, if they all route alike.
    """
    own_files = (settings.data_dir / _LOCK_FILE.format(number) for number in count())
    own_lock = next(filter(None, map(_try_lock, own_files)))
    try:
        if _count_running_nodes(settings.data_dir) > 1:
            if settings.database_url is None:
                raise OperatorError(
                    f"another node is running on {settings.data_dir}; stop it, or give this one its own --data-dir"
                )
            routing_record.require_same(settings)
        yield
    finally:
        own_lock.release()


def check_workers_route_as_the_node(settings: Settings) -> None:
    """Raise OperatorError if a node is running on the folder with other sites or destinations."""
    if _count_running_nodes(settings.data_dir):
        routing_record.require_same(settings)


def _count_running_nodes(data_dir: Path) -> int:
    locks = [_try_lock(file) for file in data_dir.glob(_LOCK_FILE.format("*"))]
    for free in filter(None, locks):
        free.release()
    return locks.count(None)


def _try_lock(file: Path) -> BaseFileLock | None:
    lock = FileLock(file, blocking=False, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock
