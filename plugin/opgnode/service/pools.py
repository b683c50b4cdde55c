"""Which worker processes a node needs for its settings."""

from collections.abc import Collection
from math import ceil
from typing import Literal, NamedTuple

from opgnode.config.settings import Settings
from opgnode.delivery.destinations import destinations
from opgnode.workers.broker import Queue
from opgnode_models.networks.devices import may_use_gpu

_DETECTING_PER_WRITING_ON_CPU = 2
_WRITING_PER_DETECTING_ON_GPU = 1.5
"""How many processes of one kind a process of the other kind keeps up with."""


class Pool(NamedTuple):
    """One Celery worker: its kind of pool, its concurrency and the queues that it serves."""

    kind: Literal["solo", "threads"]
    size: int
    queues: tuple[Queue, ...]


def plan_pools(settings: Settings, queues: Collection[Queue]) -> list[Pool]:
    """Share out the queues. Detection has processes of its own, so the networks run on while results are written.

    Only a process can be stopped at a time limit, and each takes one task at a time, so that an image that kills
    one interrupts no other. What waits on the network has timeouts of its own, and gets threads.
    """
    writing_queues = [queue for queue in (Queue.REPORT, Queue.SEAL) if queue in queues]
    detecting, writing = _process_counts(settings, detects=Queue.DETECT in queues, writes=bool(writing_queues))
    pools = [Pool("solo", 1, (Queue.DETECT,)) for _ in range(detecting)]
    if settings.vlm.models and Queue.REPORT in writing_queues:
        writing_queues.remove(Queue.REPORT)
        pools.append(Pool("threads", settings.vlm.parallel_jobs, (Queue.REPORT,)))
    if writing_queues:
        pools += [Pool("solo", 1, tuple(writing_queues)) for _ in range(writing)]
    if Queue.DELIVER in queues:  # a thread for each destination and one to spare, so that none waits for another
        pools.append(Pool("threads", len(destinations(settings)) + 1, (Queue.DELIVER,)))
    return pools


def needs_feeder(settings: Settings, queues: Collection[Queue]) -> bool:
    """Return whether the detecting processes share one more, which runs the networks on a GPU for them all."""
    return Queue.DETECT in queues and may_use_gpu(settings.device)


def _process_counts(settings: Settings, *, detects: bool, writes: bool) -> tuple[int, int]:
    """Return how many processes detect, and how many write. `workers` counts the slower kind."""
    workers = max(settings.workers, 1)
    if not detects:
        return 0, workers
    if writes and may_use_gpu(settings.device):
        return ceil(workers / _WRITING_PER_DETECTING_ON_GPU), workers
    return workers, ceil(workers / _DETECTING_PER_WRITING_ON_CPU)
