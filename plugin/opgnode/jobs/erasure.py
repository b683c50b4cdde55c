"""Remove all that the node holds of a job's patient. Its UIDs stay, so that a catch-up does not fetch it again."""

import shutil
import uuid
from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.errors import OperatorError
from opgnode.storage.ledger import jobs, lifecycle, outbox
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import (
    Attention,
    Delivery,
    Draft,
    Event,
    Image,
    Job,
    Revision,
    SearchWord,
    Signature,
    State,
    Study,
)
from opgnode.storage.node import Node

_BY_RETENTION = Principal("(retention)", "", may_sign=False, address="")
_CLEARED = ("stated_header", "assigned_patient_id", "assigned_issuer", "doubt", "doubted_by", "source_sha256", "output")
_DAY_S = 24 * 3600
_PER_ROUND = 50


def erase(node: Node, user: Principal, records: Sequence[JobRecord]) -> None:
    """Erase these jobs for good. Raises OperatorError, before anything is erased, or OSError."""
    for record in records:
        if any(one.kind in outbox.WITHDRAWAL_KINDS and one.state in outbox.OPEN for one in record.deliveries):
            raise OperatorError(causes.STILL_WITHDRAWING(job=record.job.id))
    for record in records:
        with node.ledger.write() as session:
            job = jobs.lock(session, record.job.id)
            lifecycle.apply(node.ledger, session, job, JobEvent.ERASE, Actor.PERSON, causes.ERASED())
            _erase_job(node, session, job, user)
    node.ledger.scrub()


def erase_expired(node: Node) -> None:
    """Erase some of the jobs whose pixels are purged, and that have not changed for `retention.names_days`."""
    days = node.settings.retention.names_days
    if days is None:
        return
    expired = select(Job).where(Job.state.in_([State.PURGED, State.SKIPPED]), ~Job.has_pixels)
    expired = expired.where(Job.updated_at <= node.ledger.now() - days * _DAY_S, Job.attention == Attention.NONE.value)
    with node.ledger.write() as session:
        for job in session.scalars(expired.limit(_PER_ROUND).with_for_update()).all():
            lifecycle.apply(node.ledger, session, job, JobEvent.EXPIRE, Actor.NODE, causes.ERASED(), causes.EXPIRED())
            _erase_job(node, session, job, _BY_RETENTION)


def _erase_job(node: Node, session: Session, job: Job, user: Principal) -> None:
    forget(node, session, job)
    session.add(audit.event(node.ledger, user, "erased it", job.id))


def forget(node: Node, session: Session, job: Job) -> None:
    """Remove a locked job's files and rows. The files go first, so that a failure leaves it to be erased again."""
    folder = node.spool.folder(job.folder)
    if folder.exists():
        shutil.rmtree(folder)
    for table in (Study, SearchWord, Draft, Image, Revision, Signature):
        session.execute(delete(table).where(table.job_id == job.id))
    session.execute(delete(Delivery).where(Delivery.job_id == job.id, Delivery.sent_at.is_(None)))
    quoting_a_user = update(Event).where(Event.job_id == job.id, Event.redacted_action.is_not(None))
    session.execute(quoting_a_user.values(action=Event.redacted_action))
    job.fingerprint = f"erased-{uuid.uuid4().hex}"
    job.has_pixels = False
    job.file_name = ""
    job.file_place = None
    job.exposure = ""
    for column in _CLEARED:
        setattr(job, column, None)
