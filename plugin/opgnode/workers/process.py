"""One Celery worker, as the supervisor starts it: `python -m opgnode.workers.process POOL CONCURRENCY QUEUE...`."""

import os
import sys

from celery import signals
from celery.bin.celery import celery

from opgnode import logs
from opgnode.workers import lifeline
from opgnode.workers.broker import Queue


def main() -> None:
    """Run the worker until its supervisor stops it or dies."""
    logs.silence_libraries()
    pool, concurrency, *queue_names = sys.argv[1:]
    lifeline.end_with_supervisor()
    if pool == "solo":
        signals.task_prerun.connect(lifeline.start_timer)
        signals.task_postrun.connect(lifeline.stop_timer)
    queues = ",".join(Queue(name).on_broker for name in queue_names)
    options = ["--pool", pool, "--concurrency", concurrency, "--queues", queues, "--hostname", f"{os.getpid()}@%h"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery(["--quiet", "--app", "opgnode.workers.tasks:app", "worker", *options, *quiet])


if __name__ == "__main__":
    main()
