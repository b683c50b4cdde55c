"""Take an image in: success is answered only when its file is synced and its row committed."""

import errno
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.errors import OperatorError
from opgnode.faults import is_disk_full
from opgnode.intake.inspection import Inspection, inspect
from opgnode.intake.origin import Origin
from opgnode.intake.stated_patient import dataset_of
from opgnode.patients.studies import save_study, study_of
from opgnode.pipeline.image.formats import needs_conversion
from opgnode.storage import images
from opgnode.storage.ledger import jobs, lifecycle
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.schema import Backfill, Job, State
from opgnode.storage.node import Node
from opgnode.storage.spool import sha256_of
from opgnode_dicom.conformance import MB, Status
from opgnode_dicom.listener import Arrival
from opgnode_reporting.dicom.header import clean_header

_log = logging.getLogger(__name__)
_MOVE_ANSWERED_WITHIN_S = 3600
_Hook = Callable[[Session, Job], None]


class Intake:
    """The one way into the ledger: for the listener, backfills, folders and uploads. `wake` tells the workers."""

    def __init__(self, node: Node, wake: Callable[[], None] = lambda: None) -> None:
        self._node = node
        self._wake = wake

    def accept(self, arrival: Arrival, origin: Origin | None = None) -> Status:
        """Submit the image of a C-STORE, and return the status to answer. Without `origin`, its sender decides."""
        origin = origin or Origin.of_arrival(self._node.settings, arrival)
        try:
            job = self.submit(arrival.data_set, origin, file_meta=arrival.file_meta)
        except OSError as error:
            if not is_disk_full(error):
                raise
            _log.error("image refused", extra={"reason": causes.DISK_FULL()})
            return Status.DISK_FULL
        _log.info("image received", extra={"job": job.id, "state": job.state, "reason": job.reasons})
        quarantined_on_arrival = job.state is State.QUARANTINED and job.updated_at == job.received_at
        return Status.UNREADABLE if quarantined_on_arrival else Status.STORED

    def submit(
        self,
        content: bytes | memoryview,
        origin: Origin,
        *,
        file_meta: bytes = b"",
        in_transaction: _Hook | None = None,
    ) -> Job:
        """Store a DICOM file, and return its committed job. Raises OSError, with ENOSPC if the disk is too full.

        The file is `file_meta` followed by `content`. Content that was sent before gives the earlier job, and restores
        that job's source if it was lost. Each upload is a job of its own. `in_transaction` is called with a new job
        before that is committed. If it raises OperatorError, nothing is kept.
        """
        fingerprint = origin.fingerprint(content)
        known = jobs.with_fingerprint(self._node.ledger, fingerprint)
        if known and (known.stated_header is not None or images.has_sound_source(self._node, known)):
            job = self._note_repeat(known, origin)
        else:
            self._require_room(len(content))
            folder = self._node.spool.store(file_meta, content)
            job = self._record(folder, fingerprint, origin, in_transaction)
        self._wake()
        return job

    def _require_room(self, size_bytes: int) -> None:
        if self._node.spool.free_mb - size_bytes / MB < self._node.settings.limits.free_disk_mb:
            raise OSError(errno.ENOSPC, "the disk is below its limit of free space")

    def _record(self, folder: str, fingerprint: str, origin: Origin, in_transaction: _Hook | None) -> Job:
        """Commit the job of a stored file. After a failure the row may exist, so the sweeper judges the folder."""
        spool = self._node.spool
        inspection = self._inspect(spool.source(folder), origin)
        try:
            job = self._add_job(folder, fingerprint, inspection, origin, in_transaction)
        except OperatorError:
            spool.discard(folder)
            raise
        if job.folder != folder:
            job = self._note_repeat(job, origin, folder if inspection.has_pixels else None)
        if job.folder == folder and job.has_pixels:
            spool.keep(folder)
        else:
            spool.discard(folder)
        return job

    def _inspect(self, source: Path, origin: Origin) -> Inspection:
        """Judge a stored file by its origin and its header. A picture is left for a worker to decode."""
        if origin.problem:
            return Inspection(JobEvent.QUARANTINE, (origin.problem,))
        if origin.stated_header is not None:
            return Inspection(header=clean_header(dataset_of(origin.stated_header)))
        if origin.uploaded and needs_conversion(source):
            return Inspection()
        return inspect(source, self._node.settings.limits)

    def _add_job(
        self, folder: str, fingerprint: str, inspection: Inspection, origin: Origin, in_transaction: _Hook | None
    ) -> Job:
        """Commit a job. Each field of the origin and the inspection that names a column fills that column."""
        node = self._node
        origin = self._recognise_backfill(origin, inspection.study_instance_uid)
        source = node.spool.source(folder)
        known = vars(origin) | vars(inspection)
        columns = {name: value for name, value in known.items() if name in Job.__table__.columns}
        columns["source_bytes"] = source.stat().st_size
        columns["source_sha256"] = sha256_of(source)
        with node.ledger.write() as session:
            job = lifecycle.create(
                node.ledger, session, inspection.event, fingerprint=fingerprint, folder=folder, **columns
            )
            if job.folder == folder and inspection.header and node.has_site_of(job):
                save_study(session, study_of(node, job, inspection.header), inspection.header, job.file_name)
            if job.folder == folder and in_transaction:
                in_transaction(session, job)
        return job

    def _note_repeat(self, known: Job, origin: Origin, copy_folder: str | None = None) -> Job:
        """Take what a repeat has to offer: a source that was lost, or the news that an archive holds the image.

        The job keeps its site. It starts again only if it lacked its source, or the word of the archive that sends it.
        """
        node = self._node
        origin = self._recognise_backfill(origin, known.study_instance_uid)
        with node.ledger.write() as session:
            job = jobs.lock(session, known.id)
            if origin.archived and not job.archived and origin.site == job.site and _needs_archives_word(job):
                job.calling_ae_title = origin.calling_ae_title
                job.file_name = ""
                jobs.restart(node.ledger, session, job, Actor.NODE)
            job.archived = job.archived or origin.archived
            if copy_folder and not images.has_sound_source(node, job):
                images.restore_source(node, session, job, node.spool.source(copy_folder))
            original = jobs.reader_of_uid(session, job) if job.state is State.SKIPPED and job.has_pixels else None
            if original and not images.has_sound_source(node, original):
                # It may be that job's image in another encoding. Only a worker, which decodes it, can tell.
                jobs.restart(node.ledger, session, job, Actor.NODE)
            return job

    def _recognise_backfill(self, origin: Origin, study_instance_uid: str) -> Origin:
        """Return a backfill's origin for an image of a study that we asked for, if it says so or comes in time."""
        if origin.uploaded or origin.background:
            return origin
        with self._node.ledger.read() as session:
            request = session.get(Backfill, study_instance_uid)
        if request is None:
            return origin
        backfill = Origin.of_backfill(origin.calling_ae_title, request.site)
        if origin.answers_our_move or origin.calling_ae_title == request.archive_ae_title:
            return backfill
        is_recent = abs(self._node.ledger.now() - request.requested_at) < _MOVE_ANSWERED_WITHIN_S
        return replace(backfill, archived=False) if is_recent else origin


def _needs_archives_word(job: Job) -> bool:
    """Return whether a job is quarantined because its sender may not take a signed report back."""
    codes = (causes.CONTRADICTS_SIGNED.code, causes.REJECTS_SIGNED.code)
    return job.state is State.QUARANTINED and any(reason.code in codes for reason in job.reasons)
