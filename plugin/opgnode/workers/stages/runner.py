"""Claim due jobs, run their stage, and decide by an error's class what becomes of a job whose attempt fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial

from opgnode import causes
from opgnode.errors import GpuFailure, OperatorError, OpgnodeError, TransientError, UnreadableImage, UnsuitableImage
from opgnode.faults import reason_of, translated_errors
from opgnode.pipeline.run import Pipeline
from opgnode.storage.ledger import jobs, leases
from opgnode.storage.ledger.database import LedgerUnavailable
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.ledger.schema import Job, State
from opgnode.storage.node import Node
from opgnode.storage.spool import remove
from opgnode.workers.stages.attempt import Attempt, Decodings
from opgnode.workers.stages.detect import detect, prepare_batch
from opgnode.workers.stages.report import write_report
from opgnode.workers.stages.seal import seal
from opgnode_models.networks.runtimes import NetworksOf

_log = logging.getLogger(__name__)

_Stage = Callable[[Attempt], None]
_STAGES: dict[State, _Stage] = {State.RECEIVED: detect, State.DETECTED: write_report, State.REPORTED: seal}
_WORKING_SPACE_MB = 32
_LOOK_FOR_SITE_EVERY_S = 60


class Stages:
    """One worker. It keeps the loaded networks between jobs, and nothing of any image."""

    def __init__(self, node: Node, networks_of: NetworksOf | None = None) -> None:
        self._node = node
        self._pipeline = Pipeline(node.settings, networks_of=networks_of, watching=True)
        self.device_failed = False
        """A GPU has failed, so this process should be replaced."""

    def warm_up(self) -> None:
        """Load the networks before the first patient waits for them. A failure shows when a job needs them."""
        with suppress(OpgnodeError):
            device = self._pipeline.warm_up()
            _log.info("networks loaded", extra={"device": device})

    def run_next(self, state: State, decodings: Decodings | None = None) -> int:
        """Run the stage of the next job, or batch of jobs, that is due in `state`. Returns how many there were.

        Pass the same `decodings` for the stages that follow, so that they need not open the image again.
        """
        decodings = {} if decodings is None else decodings
        if self._node.spool.free_mb < _WORKING_SPACE_MB:
            return 0
        with ExitStack() as heartbeats:
            attempts = []
            for job in self._claim_batch(state):
                heartbeats.enter_context(leases.heartbeat(self._node.ledger, job))
                attempts.append(Attempt(self._node, self._pipeline, job, decodings))
            if len(attempts) > 1:
                self._detect_together(attempts)
            elif attempts:
                self._run(attempts[0], _STAGES[state])
        return len(attempts)

    def _claim_batch(self, state: State) -> Iterator[Job]:
        """Lease the next jobs. Only first attempts share a batch, so a deadly image costs the others just one."""
        first = jobs.claim(self._node.ledger, state)
        if first is None:
            return
        yield first
        if state is not State.RECEIVED or first.attempts > 1:
            return
        for _ in range(self._node.settings.batch_size - 1):
            job = jobs.claim(self._node.ledger, state, untried=True)
            if job is None:
                return
            yield job

    def _detect_together(self, attempts: list[Attempt]) -> None:
        prepared = prepare_batch([attempt for attempt in attempts if self._node.has_site_of(attempt.job)])
        for attempt in attempts:
            self._run(attempt, partial(detect, prepared=prepared.pop(attempt.job.id, None)))

    def _run(self, attempt: Attempt, stage: _Stage) -> None:
        job = attempt.job
        if not self._node.has_site_of(job):
            self._wait_for_site(job)
            return
        try:
            _run_or_stop(attempt, stage)
        except jobs.LeaseLost:
            remove(attempt.folder)
            _log.warning("lease lost", extra={"job": job.id})
        except (OperatorError, TransientError) as error:  # it would fail every image alike
            self._postpone(attempt, error, at_fault=False)
        except Exception as error:
            self._postpone(attempt, error, at_fault=True)

    def _wait_for_site(self, job: Job) -> None:
        reason = causes.SITE_GONE(site=job.site)
        if reason not in job.reasons:
            _log.warning("job waits", extra={"job": job.id, "reason": reason})
        jobs.postpone(self._node.ledger, job, reason, at_fault=False, wait_s=_LOOK_FOR_SITE_EVERY_S)

    def _postpone(self, attempt: Attempt, error: Exception, *, at_fault: bool) -> None:
        job = attempt.job
        if isinstance(error, GpuFailure):
            self.device_failed = True
        if not isinstance(error, LedgerUnavailable):  # then the commit may have happened
            remove(attempt.folder)
        _log.error("stage failed", exc_info=error, extra={"job": job.id, "state": job.state})
        jobs.postpone(self._node.ledger, job, reason_of(error), at_fault=at_fault)


def _run_or_stop(attempt: Attempt, stage: _Stage) -> None:
    """Run a stage. An image that can never be read is skipped or quarantined, and gets no second attempt."""
    try:
        with translated_errors():
            attempt.node.spool.make_folder(attempt.job.folder)  # somebody may have removed it
            attempt.folder.mkdir(0o700)
            stage(attempt)
    except UnsuitableImage as error:
        attempt.stop(JobEvent.SKIP, error.reason)
    except UnreadableImage as error:
        attempt.stop(JobEvent.QUARANTINE, error.reason)
