"""Keeps the broker in step with the ledger, and the disk tidy."""

import logging
import threading
import time

from opgnode.jobs import erasure, retention
from opgnode.storage.ledger import clock, jobs, outbox
from opgnode.storage.node import Node
from opgnode.workers import broker

_log = logging.getLogger(__name__)
_SWEEP_EVERY_S = 1
_PAUSE_AFTER_FAILURE_S = 2
_TIDY_EVERY_S = 30
_CHECK_DISK_EVERY_S = 3600
_STALE_AFTER_S = 30
_STOP_WITHIN_S = 5
_MAX_WAKE_UPS = 32


class Sweeper(threading.Thread):
    """Every second, wakes the workers for whatever the ledger says is due. That replaces any lost message."""

    def __init__(self, node: Node) -> None:
        super().__init__(daemon=True)
        self._node = node
        self._app = broker.celery_app(node.settings)
        self._nudged = threading.Event()
        self._stopping = False
        self._tidy_at = 0.0
        self._check_disk_at = 0.0
        self._succeeded_at = time.monotonic()

    @property
    def healthy(self) -> bool:
        """Whether a recent sweep reached both the ledger and the broker."""
        return time.monotonic() - self._succeeded_at < _STALE_AFTER_S

    def nudge(self) -> None:
        """Sweep now. Never waits, so a broker that is down cannot delay a C-STORE."""
        self._nudged.set()

    def stop(self) -> None:
        """End the thread after the sweep in hand."""
        self._stopping = True
        self.nudge()
        self.join(_STOP_WITHIN_S)

    def run(self) -> None:
        """Sweep until `stop` is called. A failure is logged, and the next sweep tries again."""
        while not self._stopping:
            self._nudged.clear()
            try:
                self._tidy()
                self._warn_of_low_disk()
                self._sweep()
                self._succeeded_at = time.monotonic()
            except Exception:
                _log.exception("sweep failed")
                time.sleep(_PAUSE_AFTER_FAILURE_S)
            self._nudged.wait(_SWEEP_EVERY_S)

    def _sweep(self) -> None:
        """Wake a worker for each due job and destination. A job whose lease has run out is due."""
        ledger = self._node.ledger
        clock.pull_in_due_times(ledger)
        for queue, state in broker.WAITING_IN.items():
            self._top_up(queue, jobs.count_due(ledger, state, _MAX_WAKE_UPS))
        self._top_up(broker.Queue.DELIVER, len(outbox.due_destinations(ledger)) + outbox.has_damaged(ledger))

    def _top_up(self, queue: broker.Queue, due: int) -> None:
        """Send the wake-up calls that a queue lacks, and no more, so that it cannot grow while there are no workers."""
        if not due:
            return
        for _ in range(due - broker.depth(self._app, queue)):
            broker.wake(self._app, queue)

    def _tidy(self) -> None:
        if time.monotonic() < self._tidy_at:
            return
        self._tidy_at = time.monotonic() + _TIDY_EVERY_S
        if clock.may_purge(self._node.ledger, self._node.settings.retention.shortest_days):
            retention.purge(self._node)
            erasure.erase_expired(self._node)
            retention.clear_abandoned_arrivals(self._node)

    def _warn_of_low_disk(self) -> None:
        if time.monotonic() < self._check_disk_at:
            return
        self._check_disk_at = time.monotonic() + _CHECK_DISK_EVERY_S
        outlook = retention.disk_outlook(self._node)
        if outlook.low:
            _log.warning("disk space is low", extra={"detail": outlook.summary})
