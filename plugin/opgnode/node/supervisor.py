"""Starts the worker processes, starts them again when they die, and stops them."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from opgnode.node import handover
from opgnode.node.broker import Queue
from opgnode.settings import Settings
from opgnode_models.devices import cores, may_use_gpu

_log = logging.getLogger(__name__)
_RESTART_EVERY_S = 3
_STOP_WITHIN_S = 15


class _Worker:
    def __init__(self, settings: Settings, pool: str, concurrency: int, queues: Collection[Queue]) -> None:
        self._command = [sys.executable, "-P", "-m", "opgnode.node.worker", pool, str(concurrency), *queues]
        threads = str(max(1, cores() // max(settings.workers, 1)))
        self._environment = {"OMP_NUM_THREADS": threads, "C_FORCE_ROOT": "1"} | handover.environment(settings, queues)
        self.start()

    def start(self) -> None:
        # In a group of its own: Ctrl-C reaches only us, and its children can be ended with it.
        self.process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=self._environment, process_group=0
        )
        self.started_at = time.monotonic()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


class Supervisor:
    def __init__(self, settings: Settings, queues: Collection[Queue]) -> None:
        self._workers = []
        # Only a process can be stopped at a time limit. What waits on the network has timeouts of its own.
        waiting = {Queue.DELIVER, Queue.REPORT} if settings.vlm.models else {Queue.DELIVER}
        if Queue.REPORT in waiting and Queue.REPORT in queues:
            self._workers.append(_Worker(settings, "threads", settings.vlm.parallel_jobs, [Queue.REPORT]))
        stages = [queue for queue in queues if queue not in waiting]
        if Queue.DETECT in stages and (may_use_gpu(settings.device) or (settings.batch_size or 1) > 1):
            # One process feeds the card, and does not leave it to write reports.
            self._workers.append(_Worker(settings, "prefork", 1, [stages.pop(stages.index(Queue.DETECT))]))
        if stages:
            # Each in a pool of its own, so that an image that kills one interrupts no other.
            self._workers += [_Worker(settings, "prefork", 1, stages) for _ in range(max(settings.workers, 1))]
        if Queue.DELIVER in queues:  # a thread for each destination, so that none waits for another
            self._workers.append(_Worker(settings, "threads", 2 * len(settings.all_sites) + 1, [Queue.DELIVER]))

    @property
    def alive(self) -> bool:
        return all(worker.process.poll() is None for worker in self._workers)

    def revive(self) -> None:
        for worker in self._workers:
            if worker.process.poll() is not None and time.monotonic() > worker.started_at + _RESTART_EVERY_S:
                _log.error("worker died", extra={"reason": f"exit status {worker.process.returncode}"})
                worker.kill()
                worker.start()

    def stop(self) -> None:
        """Work in hand may finish. What does not is taken up again after the next start."""
        deadline = time.monotonic() + _STOP_WITHIN_S
        for worker in self._workers:
            worker.process.terminate()
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(deadline - time.monotonic(), 0))
            worker.kill()
