"""The Celery application of a worker process. Importing it needs the settings that `handover` put in place."""

import logging
import threading
from functools import cache

from celery import signals

from opgnode import logs
from opgnode.delivery.courier import deliver_next
from opgnode.node import broker, handover
from opgnode.node.context import Node
from opgnode.node.stages import Stages

_log = logging.getLogger(__name__)
_opening = threading.Lock()
_settings = handover.receive()
app = broker.celery_app(_settings)


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    logs.configure(handover.log_level())


@cache
def _open() -> tuple[Node, Stages]:
    node = Node.open(_settings)
    return node, Stages(node)


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _warm_up(**_: object) -> None:
    if handover.serves(broker.Queue.DETECT):
        _open()[1].warm_up()


@app.task(name=broker.TASK)  # type: ignore[untyped-decorator]
def work(name: str) -> None:
    """Do the next thing that is due on this queue, whichever that is."""
    try:
        queue = broker.Queue(name)
        with _opening:
            node, stages = _open()
        if queue is broker.Queue.DELIVER:
            if deliver_next(node):
                broker.wake(app, queue)
        else:
            _advance(stages, queue)
    except Exception:
        _log.exception("task failed")


def _advance(stages: Stages, queue: broker.Queue) -> None:
    """A worker that serves the next stage too goes straight on, without waiting for the broker."""
    done, following = stages.run_next(broker.WAITING_IN[queue]), broker.NEXT[queue]
    if done == 1 and following in broker.WAITING_IN and handover.serves(following):
        return _advance(stages, following)
    for _ in range(done * (2 if following is broker.Queue.DELIVER else 1)):  # one for the PACS, one for the EHR
        broker.wake(app, following)
