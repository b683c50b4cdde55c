"""Which worker processes a node needs for its settings."""

from collections.abc import Collection
from math import ceil
from typing import Literal, NamedTuple

from opgnode.config.settings import Settings
from opgnode.delivery.destinations import destinations
from opgnode.workers.broker import WAITING_IN, Queue
from opgnode_models.networks.devices import may_use_gpu

_WRITING_PER_DETECTING_ON_GPU = 1.5
_WRITING_PER_DELIVERING = 3
"""How many processes of one kind a process of the other kind keeps up with."""


class Pool(NamedTuple):
    """One Celery worker: its kind of pool, its concurrency and the queues that it serves."""

    kind: Literal["solo", "threads"]
    size: int
    queues: tuple[Queue, ...]


def plan_pools(settings: Settings, queues: Collection[Queue], cores_per_worker: int) -> list[Pool]:
    """Share out the queues.

    With a GPU or a core to spare, detection has processes of its own, so the networks run on while results are written.
    Otherwise one process takes an image through all its stages, which takes less memory and decodes it once.

    Only a process can be stopped at a time limit, and each takes one task at a time, so that an image that kills
    one interrupts no other. What waits on the network has timeouts of its own, and gets threads.
    """
    stages = [queue for queue in WAITING_IN if queue in queues]
    workers = max(settings.workers, 1)
    pools = []
    is_fed = needs_feeder(settings, queues)
    if Queue.DETECT in stages and len(stages) > 1 and (is_fed or cores_per_worker > 1):
        stages.remove(Queue.DETECT)
        detecting = ceil(workers / _WRITING_PER_DETECTING_ON_GPU) if is_fed else workers
        pools += [Pool("solo", 1, (Queue.DETECT,))] * detecting
    if settings.vlm.models and Queue.REPORT in stages:
        stages.remove(Queue.REPORT)
        pools.append(Pool("threads", settings.vlm.parallel_jobs, (Queue.REPORT,)))
    if stages:
        pools += [Pool("solo", 1, tuple(stages))] * workers
    if Queue.DELIVER in queues:
        pools += _delivering_pools(settings, ceil(workers / _WRITING_PER_DELIVERING) if pools else workers)
    return pools


def needs_feeder(settings: Settings, queues: Collection[Queue]) -> bool:
    """Return whether the detecting processes share one more, which runs the networks on a GPU for them all."""
    return Queue.DETECT in queues and may_use_gpu(settings.device)


def _delivering_pools(settings: Settings, most_processes: int) -> list[Pool]:
    """Share out a thread for each destination and one to spare, so that no destination waits for another."""
    threads = len(destinations(settings)) + 1
    processes = min(most_processes, threads)
    return [Pool("threads", ceil(threads / processes), (Queue.DELIVER,))] * processes
