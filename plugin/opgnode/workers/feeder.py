"""The one process that feeds a GPU, and the workers' way to it: `python -m opgnode.workers.feeder`.

It only runs the networks. Decoding and outlines take far longer on a CPU, and stay with the workers, which then need
neither torch nor memory on the card.
"""

import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opgnode import logs
from opgnode.config.settings import Settings
from opgnode.errors import GpuFailure, OpgnodeError
from opgnode.faults import translated_errors
from opgnode.workers import environment, lifeline
from opgnode.workers.environment import FeederAddress
from opgnode_models.networks.runtimes import Networks, load_networks
from opgnode_models.weights import Weights, open_weights

_DESCRIBE = "describe"
_START_WITHIN_S = 30
_TRY_EVERY_S = 0.1
_BACKLOG = 128


@contextmanager
def new_address() -> Iterator[FeederAddress]:
    """A socket in a private folder, or on Windows a named pipe."""
    with TemporaryDirectory() as folder:
        pipe = rf"\\.\pipe\opgnode-{secrets.token_hex(8)}"
        yield FeederAddress(pipe if sys.platform == "win32" else f"{folder}/feeder", secrets.token_hex())


def fed_networks(address: FeederAddress, weights: Weights) -> Networks:
    """The feeder's networks, as if they were this process's own. Raises OpgnodeError, and so does each of them."""

    def ask(name: str, pixels: object) -> Any:
        try:
            with _connect(address) as connection:
                connection.send((name, pixels, weights.sha256))
                answer = connection.recv()
        except (OSError, EOFError) as error:
            raise GpuFailure("the process that feeds the GPU does not answer") from error
        if isinstance(answer, OpgnodeError):
            raise answer
        return answer

    device, has_close_up = ask(_DESCRIBE, None)
    return Networks(weights.classes, device, partial(ask, "whole"), partial(ask, "close_up") if has_close_up else None)


def _connect(address: FeederAddress) -> Connection:
    """The feeder may be starting, or starting again."""
    deadline = time.monotonic() + _START_WITHIN_S
    while True:
        try:
            return Client(address.path, authkey=address.key.encode())
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline:
                raise
            time.sleep(_TRY_EVERY_S)


def feed(address: FeederAddress, load: Callable[[], tuple[Networks, str]]) -> None:
    """Answer one request after another, until the card fails. `load` gives the networks and their weights' hash."""
    if sys.platform != "win32":
        Path(address.path).unlink(missing_ok=True)  # a feeder that was killed leaves its socket behind
    answer: object = None
    with Listener(address.path, backlog=_BACKLOG, authkey=address.key.encode()) as listener:
        while not isinstance(answer, GpuFailure):
            with suppress(OSError, EOFError, AuthenticationError), listener.accept() as connection:
                answer = _answer(load, *connection.recv())
                connection.send(answer)


def _answer(load: Callable[[], tuple[Networks, str]], name: str, pixels: Any, weights_sha256: str) -> object:
    """An error is the answer too, so that it becomes the reason of the job that waits."""
    try:
        with lifeline.time_limit(), translated_errors():
            networks, loaded_sha256 = load()
            if loaded_sha256 != weights_sha256:  # failing replaces both processes
                raise GpuFailure("the weights have changed on disk")
            if name == _DESCRIBE:
                return networks.device, networks.close_up is not None
            return getattr(networks, name)(pixels)
    except OpgnodeError as error:
        return error


def _load(settings: Settings) -> tuple[Networks, str]:
    weights = open_weights(settings.weights)
    return load_networks(weights, settings.device, settings.precision), weights.sha256


def main() -> None:
    """Feed the card until it fails, or the supervisor stops us or dies."""
    logs.silence_libraries()
    lifeline.end_with_supervisor()
    settings = environment.worker_settings()
    address = environment.feeder_address()
    assert address
    feed(address, cache(partial(_load, settings)))
    sys.exit(1)


if __name__ == "__main__":
    main()
