"""The one process that feeds a GPU, and the workers' way to it: `python -m opgnode.workers.feeder`.

It only runs the networks. Decoding and outlines take far longer on a CPU, and stay with the workers, which then need
neither torch nor memory on the card.
"""

import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opgnode import causes, logs
from opgnode.config.settings import Settings
from opgnode.errors import GpuFailure, OpgnodeError
from opgnode.faults import translated_errors
from opgnode.workers import environment, termination
from opgnode.workers.environment import FeederAddress
from opgnode_models.networks.runtimes import Networks, load_networks
from opgnode_models.packs.panoramic_check import open_check
from opgnode_models.weights import Weights, open_weights

_Load = Callable[[], Mapping[str, Networks]]
"""Gives the loaded networks, by the digest of their weights."""

_DESCRIBE = "describe"
_START_WITHIN_S = 30
_TRY_EVERY_S = 0.1
_BACKLOG = 128


@contextmanager
def new_address() -> Iterator[FeederAddress]:
    """Yield the address of a socket in a private folder, or on Windows of a named pipe."""
    with TemporaryDirectory() as folder:
        pipe = rf"\\.\pipe\opgnode-{secrets.token_hex(8)}"
        yield FeederAddress(pipe if sys.platform == "win32" else f"{folder}/feeder", secrets.token_hex())


def fed_networks(address: FeederAddress, weights: Weights) -> Networks:
    """Return the feeder's networks as if they were this process's own. It and they raise OpgnodeError."""

    def ask(name: str, pixels: object) -> Any:
        try:
            with _connect(address) as connection:
                connection.send((name, pixels, weights.sha256))
                answer = connection.recv()
        except (OSError, EOFError) as error:
            raise GpuFailure(causes.FEEDER_SILENT()) from error
        if isinstance(answer, OpgnodeError):
            raise answer
        return answer

    device, has_close_up = ask(_DESCRIBE, None)
    return Networks(weights.classes, device, partial(ask, "whole"), partial(ask, "close_up") if has_close_up else None)


def _connect(address: FeederAddress) -> Connection:
    """Connect to the feeder, and wait for it if it is starting."""
    deadline = time.monotonic() + _START_WITHIN_S
    while True:
        try:
            return Client(address.path, authkey=address.key.encode())
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline:
                raise
            time.sleep(_TRY_EVERY_S)


def feed(address: FeederAddress, load: _Load) -> None:
    """Answer one request after another, until the card fails. `load` is called for each."""
    if sys.platform != "win32":
        Path(address.path).unlink(missing_ok=True)  # a feeder that was killed leaves its socket behind
    answer: object = None
    with Listener(address.path, backlog=_BACKLOG, authkey=address.key.encode()) as listener:
        while not isinstance(answer, GpuFailure):
            with suppress(OSError, EOFError, AuthenticationError), listener.accept() as connection:
                answer = _answer(load, *connection.recv())
                connection.send(answer)


def _answer(load: _Load, name: str, pixels: Any, weights_sha256: str) -> object:
    """Run one request. An error is an answer too, so that it becomes the reason of the job that waits."""
    try:
        with termination.time_limit(), translated_errors():
            networks = load().get(weights_sha256)
            if networks is None:  # failing replaces both processes
                raise GpuFailure(causes.WEIGHTS_CHANGED())
            if name == _DESCRIBE:
                return networks.device, networks.close_up is not None
            return getattr(networks, name)(pixels)
    except OpgnodeError as error:
        return error


def _load(settings: Settings) -> dict[str, Networks]:
    """Load the site's networks and the check's. Where both have the same tensors, the check's serve both."""
    _, _, check_weights = open_check()
    by_digest = {weights.sha256: weights for weights in (open_weights(settings.weights), check_weights)}
    return {digest: load_networks(one, settings.device, settings.precision) for digest, one in by_digest.items()}


def main() -> None:
    """Feed the card until it fails, or the supervisor stops us or dies."""
    logs.silence_libraries()
    termination.end_with_supervisor()
    settings = environment.worker_settings()
    address = environment.feeder_address()
    assert address
    feed(address, cache(partial(_load, settings)))
    sys.exit(1)


if __name__ == "__main__":
    main()
