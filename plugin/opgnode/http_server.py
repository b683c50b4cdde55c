"""Serve a web application in a thread of the node."""

import gc
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

_MAX_CONNECTIONS = 500
_FINISH_REQUESTS_WITHIN_S = 3
_STOP_WITHIN_S = 10
_importing = threading.Lock()
"""Two threads that import FastAPI at once may each get a module that the other has not finished."""


def listening_socket(host: str, port: int) -> socket.socket:
    """Bind an IPv4 or IPv6 address. Raises OSError."""
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


@contextmanager
def serving_in_thread(
    build_app: Callable[[], object], bound: socket.socket, tls: ssl.SSLContext | None = None
) -> Iterator[None]:
    """Serve on a bound socket until the block is left.

    `build_app` is called in the thread, so that the DICOM listener does not wait for what it imports.
    """
    # Connections inherit this. Without it, an answer's body waits 40 ms for the acknowledgement of its headers.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        build_app,
        factory=True,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_FINISH_REQUESTS_WITHIN_S,
    )
    server = uvicorn.Server(config)

    def run() -> None:
        with _importing:
            config.load()
        gc.freeze()  # as the node does once it has started: the application's modules came later
        config.ssl = tls
        server.run([bound])

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(_STOP_WITHIN_S)
