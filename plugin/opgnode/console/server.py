"""Run the console in a thread of the node."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opgnode.config import tls
from opgnode.http_server import serving_in_thread
from opgnode.storage.node import Node

_log = logging.getLogger(__name__)


@contextmanager
def serving(node: Node, bound: socket.socket, wake: Callable[[], None]) -> Iterator[None]:
    """Serve the console on a bound socket until the block is left. `wake` tells the workers that there is work."""
    host, port = bound.getsockname()[:2]
    address = f"[{host}]:{port}" if bound.family == socket.AF_INET6 else f"{host}:{port}"
    tls_context = tls.server_context(node.settings.console.tls)
    scheme = "https" if tls_context else "http"

    def build_app() -> object:
        from opgnode.console.app import console_app  # slow to import

        return console_app(node, wake)

    with serving_in_thread(build_app, bound, tls_context):
        _log.info("console", extra={"address": f"{scheme}://{address}/"})
        yield
