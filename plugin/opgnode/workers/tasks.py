"""The Celery application of a worker process. Importing it needs the variables of `environment.for_worker`.

What does the work is imported where it is first used, so a worker that only delivers never loads the pipeline.
"""

import gc
import logging
import os
import threading
from functools import cache, partial
from typing import TYPE_CHECKING

from celery import signals

from opgnode import logs
from opgnode.storage.ledger import outbox
from opgnode.storage.node import Node
from opgnode.workers import broker, environment, termination
from opgnode.workers.broker import Queue

if TYPE_CHECKING:
    from opgnode.workers.stages.attempt import Decodings
    from opgnode.workers.stages.runner import Stages

_log = logging.getLogger(__name__)
_first_use = threading.Lock()
"""Keeps the threads of a pool from importing and opening things twice."""
_settings = environment.worker_settings()
app = broker.celery_app(_settings)


@app.task(name=broker.TASK)  # type: ignore[untyped-decorator]
def work(name: str) -> None:
    """Do the next thing that is due on this queue, whichever that is."""
    try:
        queue = Queue(name)
        if queue is Queue.DELIVER:
            _deliver()
        elif threading.current_thread() is threading.main_thread():  # the process has no other task to interrupt
            with termination.time_limit():
                _run_stage(queue, {})
        else:
            _run_stage(queue, {})
        _freeze_modules()
    except Exception:
        _log.exception("task failed")


def _deliver() -> None:
    with _first_use:
        from opgnode.delivery.dispatch import deliver_next
        from opgnode.jobs.rendering import reseal_damaged

        node = _node()
    delivered = deliver_next(node)
    if reseal_damaged(node) or delivered:
        broker.wake(app, Queue.DELIVER, outbox.count_due_destinations(node.ledger))


def _run_stage(queue: Queue, decodings: "Decodings") -> None:
    """Run a stage and wake the next. A worker that serves the next one too goes straight on."""
    with _first_use:
        stages = _stages()
    job_count = stages.run_next(broker.WAITING_IN[queue], decodings)
    if stages.device_failed:
        os._exit(1)  # the supervisor starts another process, and the sweeper wakes what this one finished
    following = broker.NEXT[queue]
    if following is Queue.DELIVER and job_count:
        broker.wake(app, following, outbox.count_due_destinations(_node().ledger))
    elif job_count == 1 and following.on_broker in app.amqp.queues.consume_from:
        _run_stage(following, decodings)
    else:
        broker.wake(app, following, job_count)


@cache
def _freeze_modules() -> None:
    """Keep full collections from searching all that the first task has imported, in the middle of a reading."""
    gc.collect()
    gc.freeze()


@cache
def _node() -> Node:
    return Node.open(_settings, create=False)


@cache
def _stages() -> "Stages":
    from opgnode.workers.stages.runner import Stages

    address = environment.feeder_address()
    if address is None:
        return Stages(_node())
    from opgnode.workers.feeder import fed_networks

    return Stages(_node(), partial(fed_networks, address))


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    logs.configure(_settings.log_level)


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _warm_up(**_: object) -> None:
    stages = _stages()
    if Queue.DETECT.on_broker in app.amqp.queues.consume_from:
        stages.warm_up()
