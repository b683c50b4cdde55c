"""How a supervised process ends: with its supervisor, or at a time limit."""

import faulthandler
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from opgnode.workers.broker import STAGE_TIME_LIMIT_S

_GRACE_S = 20
_STANDARD_INPUT = 0


def end_with_supervisor() -> None:
    """Watch standard input. The supervisor's end of it closes when it stops us, and when it dies, even by SIGKILL."""
    pipe = os.dup(_STANDARD_INPUT)
    os.dup2(_nowhere(), _STANDARD_INPUT)  # on Windows, no library loads while a thread waits on standard input
    threading.Thread(target=_exit_when_closed, args=(pipe,), daemon=True).start()


@contextmanager
def time_limit() -> Iterator[None]:
    """Exit if the block reaches the time limit, even while a decoder that hangs holds the interpreter's lock."""
    faulthandler.dump_traceback_later(STAGE_TIME_LIMIT_S, file=_nowhere(), exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_RDWR)


def _exit_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    signal.raise_signal(signal.SIGTERM)
    time.sleep(_GRACE_S)
    os._exit(1)
