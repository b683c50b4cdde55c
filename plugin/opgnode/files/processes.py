"""Read files in several processes. Half of a read is Python, which uses only one core in each."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import cv2

from opgnode import logs
from opgnode.config.destinations import DicomObject
from opgnode.config.settings import Settings
from opgnode.errors import OpgnodeError, TransientError
from opgnode.faults import reason_of
from opgnode.files.inputs import Input
from opgnode.files.reading import FileReader
from opgnode.pipeline.run import Pipeline
from opgnode_models.networks.devices import cores
from opgnode_reporting.view import OrientationStep

_IMAGES_WORTH_A_PROCESS = 6
_MOST_BY_DEFAULT = 4
"""Each takes about half a gigabyte."""


class _Recipe(NamedTuple):
    """What a new process makes its own `FileReader` from."""

    settings_json: str
    force: bool
    also: tuple[DicomObject, ...]
    steps: tuple[OrientationStep, ...]


def default_workers(pipeline: Pipeline, image_count: int) -> int:
    """Return how many processes should read so many images.

    Only our own networks on a CPU get several. Other models may be large, or wait for a server that takes few requests.
    """
    settings = pipeline.settings
    has_other_models = settings.models or settings.vlm.models or any(one.replaced for one in settings.experts.values())
    if has_other_models or pipeline.detector.device != "cpu":
        return 1
    return max(min(cores(), image_count // _IMAGES_WORTH_A_PROCESS, _MOST_BY_DEFAULT), 1)


@contextmanager
def in_processes(
    reader: FileReader, images: Sequence[Input], scratch: Path, workers: int
) -> Iterator[Iterator[Callable[[], Path]]]:
    """Yield, for each image in its turn, a function that does as `reader.read_under`.

    The iterator raises TransientError once a process has died.
    """
    recipe = _Recipe(reader.pipeline.settings.model_dump_json(), reader.force, tuple(reader.also), tuple(reader.steps))
    threads = max(cores() // workers, 1)
    lifeline, our_end = Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _set_up_process, (threads, lifeline))
    with pool, our_end:
        yield _in_turn(deque(pool.submit(_read, recipe, image, scratch) for image in images))


def _in_turn(pending: deque[Future[Path]]) -> Iterator[Callable[[], Path]]:
    while pending:
        if isinstance(pending[0].exception(), BrokenProcessPool):
            raise TransientError(
                f"a process died, perhaps for lack of memory, and the last {len(pending)} images have no new results; "
                "try --workers 1"
            )
        yield pending.popleft().result


def _set_up_process(threads: int, lifeline: Connection) -> None:
    logs.silence_libraries()
    os.environ["OMP_NUM_THREADS"] = str(threads)
    cv2.setNumThreads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then stops us
    threading.Thread(target=_exit_when_closed, args=[lifeline], daemon=True).start()


def _exit_when_closed(lifeline: Connection) -> None:
    """End this process once the command has closed the other end: it is done, was interrupted, or has died."""
    with suppress(EOFError):
        lifeline.recv()
    os._exit(0)


def _read(recipe: _Recipe, image: Input, scratch: Path) -> Path:
    """Read one image. Raises only OpgnodeError, since not every other error can be passed between processes.

    The report stays on disk. A process that died halfway through sending so long a message would hang the pool.
    """
    try:
        return _reader(recipe).read_under(image, scratch)
    except OpgnodeError:
        raise
    except Exception as error:
        raise OpgnodeError(reason_of(error)) from error


@cache
def _reader(recipe: _Recipe) -> FileReader:
    pipeline = Pipeline(Settings.model_validate_json(recipe.settings_json))
    return FileReader(pipeline, recipe.force, recipe.also, recipe.steps)
