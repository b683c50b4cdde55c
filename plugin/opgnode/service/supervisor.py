"""Starts the worker processes, starts them again when they die, and stops them."""

import logging
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress

from opgnode.config.settings import Settings
from opgnode.service.pools import needs_feeder, plan_pools
from opgnode.workers import environment
from opgnode.workers.broker import Queue
from opgnode_models.networks.devices import cores

_log = logging.getLogger(__name__)
_RESTART_EVERY_S = 3
_STOP_WITHIN_S = 15


class Supervisor:
    """The workers for some queues. They start at once."""

    def __init__(self, settings: Settings, queues: Collection[Queue]) -> None:
        self._exit_stack = ExitStack()
        address = None
        if needs_feeder(settings, queues):
            from opgnode.workers.feeder import new_address  # a node without a GPU never loads that

            address = self._exit_stack.enter_context(new_address())
        variables = environment.for_worker(settings, address)
        # If the card proves unusable, the feeder runs every worker's networks on the CPU.
        self._feeders = [_Worker(["opgnode.workers.feeder"], variables, threads=cores())] if address else []
        share_of_cores = max(1, cores() // max(settings.workers, 1))
        self._workers = [
            _Worker(["opgnode.workers.process", kind, str(size), *served], variables, threads=share_of_cores)
            for kind, size, served in plan_pools(settings, queues, share_of_cores)
        ]

    @property
    def alive(self) -> bool:
        """Whether every worker is running."""
        return all(worker.alive for worker in self._feeders + self._workers)

    def restart_dead_workers(self) -> None:
        """Start each worker that has died again, but none more often than every few seconds."""
        for worker in self._feeders + self._workers:
            if not worker.alive and time.monotonic() > worker.started_at + _RESTART_EVERY_S:
                _log.error("worker died", extra={"detail": f"exit status {worker.process.returncode}"})
                worker.kill()
                worker.start()

    def close(self) -> None:
        """Stop all workers. Work in hand may finish; what does not is taken up again after the next start."""
        deadline = time.monotonic() + _STOP_WITHIN_S
        for worker in self._workers:
            worker.ask_to_stop()
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(deadline - time.monotonic(), 0))
            worker.kill()
        for feeder in self._feeders:  # only now, since the work in hand needed it
            feeder.kill()
        self._exit_stack.close()


class _Worker:
    def __init__(self, module_and_arguments: list[str], variables: dict[str, str], *, threads: int) -> None:
        self._command = [sys.executable, "-P", "-m", *module_and_arguments]
        # With a heap for each thread, glibc would keep an image's worth of freed memory in every one.
        defaults = {"C_FORCE_ROOT": "1", "MALLOC_ARENA_MAX": "1"}
        thread_limits = {"OMP_NUM_THREADS": str(threads), "OPENCV_FOR_THREADS_NUM": str(threads)}
        self._environment = defaults | thread_limits | variables
        self.start()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def start(self) -> None:
        # In a group of its own, so that Ctrl-C reaches only us.
        self.process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=self._environment, process_group=0
        )
        self.started_at = time.monotonic()

    def ask_to_stop(self) -> None:
        """Close its standard input, since Windows has no signal that lets a process finish its work."""
        assert self.process.stdin
        self.process.stdin.close()

    def kill(self) -> None:
        self.ask_to_stop()
        self.process.kill()
        self.process.wait()
