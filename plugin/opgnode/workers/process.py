"""One Celery worker, as the supervisor starts it: `python -m opgnode.workers.process POOL CONCURRENCY QUEUE...`."""

import os
import socket
import sys

from opgnode import logs
from opgnode.workers import termination
from opgnode.workers.broker import Queue


def main() -> None:
    """Run the worker until its supervisor stops it or dies."""
    logs.silence_libraries()
    pool, concurrency, *queue_names = sys.argv[1:]
    termination.end_with_supervisor()
    from opgnode.workers.tasks import app  # only now, so that a worker whose supervisor dies meanwhile ends too

    # Celery's command line would load an interactive shell into every worker.
    worker = app.Worker(
        pool_cls=pool,
        concurrency=int(concurrency),
        queues=[Queue(name).on_broker for name in queue_names],
        hostname=f"{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    main()
