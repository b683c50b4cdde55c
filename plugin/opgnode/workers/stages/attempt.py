"""One worker's attempt at one stage of a job."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset
from sqlalchemy.orm import Session

from opgnode.jobs.rendering import draft_shows_pixels
from opgnode.jobs.units import unit_of
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.run import Pipeline
from opgnode.storage.images import kept_header, orientation_steps, read_source, with_kept_header
from opgnode.storage.ledger import jobs, lifecycle
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.schema import Job
from opgnode.storage.node import Node
from opgnode.storage.spool import remove, seal_folder
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.reasons import Reason

_log = logging.getLogger(__name__)


class OpenedSource(NamedTuple):
    """What the stages need of a job's image."""

    header: Dataset
    radiograph: Radiograph | None
    unit: str | None = None
    """The X-ray unit's name, for a draft."""


_DecodingKey = tuple[int, str | None, str, bool]
Decodings = dict[_DecodingKey, tuple[Radiograph, str]]
"""Radiographs and their units, by the job and all that its decoding depends on. Consecutive stages share them."""


@dataclass(frozen=True)
class Attempt:
    """A leased job. The attempt writes to a folder of its own, which counts only once it is committed."""

    node: Node
    pipeline: Pipeline
    job: Job
    decodings: Decodings = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """Where this attempt writes."""
        return self.node.spool.folder(self.job.folder) / f"r{self.job.revision}-{self.job.lease}"

    def open_source(self) -> Radiograph:
        """Admit and decode the job's source, unless an earlier stage has. Raises ImageError or OSError."""
        job = self.job
        if self._decoding_key not in self.decodings:
            source = read_source(self.node, job)
            radiograph = self.pipeline.open(source, force=job.forced, steps=orientation_steps(job))
            self.decodings[self._decoding_key] = (radiograph, unit_of(job, source))
        radiograph, _ = self.decodings[self._decoding_key]
        return with_kept_header(self.node, job, radiograph)

    def open_for_draft(self) -> OpenedSource:
        """Open the job's source, and decode it only if a result is to show it. Raises ImageError or OSError."""
        job = self.job
        if self._decoding_key in self.decodings or draft_shows_pixels(self.node, job):
            radiograph = self.open_source()
            _, unit = self.decodings[self._decoding_key]
            return OpenedSource(radiograph.header, radiograph, unit)
        source = read_source(self.node, job)
        return OpenedSource(kept_header(self.node, job) or clean_header(source), None, unit_of(job, source))

    @property
    def _decoding_key(self) -> _DecodingKey:
        return self.job.id, self.job.source_sha256, self.job.orientation_steps, self.job.forced

    def carry_over(self, name: str) -> None:
        """Copy a file of the previous stage into this attempt's folder."""
        (self.folder / name).write_bytes((self.node.output_of(self.job) / name).read_bytes())

    @contextmanager
    def transaction(self) -> Iterator[tuple[Session, Job]]:
        """Open a transaction with the job's row locked. Raises LeaseLost."""
        with self.node.ledger.write() as session:
            yield session, jobs.lock_leased(session, self.job)

    @contextmanager
    def committing(self, event: JobEvent, *notes: Reason) -> Iterator[tuple[Session, Job]]:
        """Sync the folder, and end the stage in one transaction with whatever the block adds. Raises LeaseLost."""
        seal_folder(self.folder)
        with self.transaction() as (session, job):
            job.output = self.folder.name
            yield session, job
            lifecycle.apply(self.node.ledger, session, job, event, Actor.NODE, *notes)
            if job.uploaded and event is JobEvent.SEAL:
                lifecycle.apply(self.node.ledger, session, job, JobEvent.DELIVER, Actor.NODE)
        _log.info("stage done", extra={"job": job.id, "state": job.state})

    def stop(self, event: JobEvent, reason: Reason) -> None:
        """Skip or quarantine the job. Raises LeaseLost."""
        with self.transaction() as (session, job):
            lifecycle.apply(self.node.ledger, session, job, event, Actor.NODE, reason)
        remove(self.folder)
        _log.warning("image not read", extra={"job": job.id, "state": job.state, "reason": reason})
