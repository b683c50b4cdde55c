"""Work off one destination's outbox."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from urllib.parse import quote

from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.delivery import gate
from opgnode.delivery.destinations import destinations
from opgnode.delivery.protocol import Destination, NotNeeded, OutgoingFile, Send
from opgnode.errors import OperatorError
from opgnode.faults import reason_of
from opgnode.patients.charts import IdentityInDoubt
from opgnode.patients.identifiers import real_issuer
from opgnode.patients.person import Person
from opgnode.storage.images import has_sound_source
from opgnode.storage.ledger import jobs, leases, outbox
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Delivery, Job, State
from opgnode.storage.node import Node
from opgnode.storage.spool import sha256_of
from opgnode_dicom.errors import PeerError, Refused, Unreachable
from opgnode_reporting.reasons import Reason

_log = logging.getLogger(__name__)
_BATCH_SIZE = 24
_MAX_PEER_WORDS_CHARS = 300
_MAX_ID_CHARS = 150
_RANDOM_PART_CHARS = 12


def deliver_next(node: Node) -> bool:
    """Send one batch to the destination that has waited longest. False if none had anything due."""
    ledger = node.ledger
    status = outbox.claim_destination(ledger)
    if status is None:
        return False
    problem: Reason | None = causes.INTERRUPTED()
    retry_after_s = 0.0
    with leases.heartbeat(ledger, status) as lease_lost:
        try:
            problem = _send_batch(node, status.destination, lease_lost)
        except (Unreachable, OperatorError) as error:
            problem = reason_of(error)
            retry_after_s = error.retry_after_s if isinstance(error, Unreachable) else 0
            _log.warning("destination unreachable", exc_info=error, extra={"destination": status.destination})
        finally:
            outbox.release_destination(ledger, status, problem, retry_after_s)
    return True


def _send_batch(node: Node, name: str, lease_lost: Event) -> Reason | None:
    """Send what is due. Returns why the destination should be left alone for a moment, if it should."""
    destination = destinations(node.settings).get(name)
    if destination is None:
        raise OperatorError(causes.NOT_IN_SETTINGS())
    batch = outbox.next_batch(node.ledger, name, _BATCH_SIZE)
    unanswered = 0
    with destination.connect() as send:
        for delivery in batch:
            if lease_lost.is_set():
                break
            if not _send_one(node, destination, send, delivery):
                unanswered += 1
    return causes.TOOK_NOTHING() if batch and unanswered == len(batch) else None


def _send_one(node: Node, destination: Destination, send: Send, delivery: Delivery) -> bool:
    """Send one file, record the outcome, and return whether that was a definite one. Raises Unreachable."""
    record = job_record(node.ledger, delivery.job_id)
    job = record.job
    if not _may_send(node, job, delivery):
        return True
    about = {"job": job.id, "destination": delivery.destination, "kind": delivery.kind}
    notes: tuple[Reason, ...] = ()
    try:
        send(_outgoing_file(node, record, delivery))
    except Unreachable:
        raise
    except NotNeeded as why:
        notes = why.args
    except Exception as error:
        _log.warning("not delivered", exc_info=error, extra=about)
        _record_failure(node, delivery, error)
        return isinstance(error, Refused | IdentityInDoubt)
    _record_success(node, destination, delivery, notes)
    _log.info("not sent" if notes else "delivered", extra=about | {"reason": notes})
    return True


@contextmanager
def _locked(node: Node, delivery: Delivery) -> Iterator[tuple[Session, Job, Delivery]]:
    """Lock a delivery's job, and yield both as they are now. The gate has the last word before the commit."""
    with node.ledger.write() as session:
        job = jobs.lock(session, delivery.job_id)
        yield session, job, session.get_one(Delivery, delivery.id)
        gate.enforce(node, session, job)


def _may_send(node: Node, job: Job, queued: Delivery) -> bool:
    """Check a delivery's file against its digest, and the delivery against the gate. Hold or drop it if one fails."""
    if queued.kind == outbox.SOURCE:
        is_sound = has_sound_source(node, job)
    else:
        is_sound = queued.sha256 is not None and sha256_of(node.spool.folder(job.folder) / queued.file) == queued.sha256
    with _locked(node, queued) as (_, _, delivery):
        if delivery.due_at is None or delivery.sha256 != queued.sha256:
            return False  # it was withdrawn, held or written again while the batch went on
        if not is_sound and delivery.kind == outbox.SOURCE:
            outbox.drop(delivery, causes.SOURCE_DAMAGED())
        elif not is_sound:
            _log.error("not delivered", extra={"job": job.id, "kind": delivery.kind, "reason": causes.RESULT_DAMAGED()})
            outbox.hold(delivery, causes.RESULT_DAMAGED())
    return delivery.due_at is not None


def _outgoing_file(node: Node, record: JobRecord, delivery: Delivery) -> OutgoingFile:
    job = record.job
    study = record.study
    corrected = job_record(node.ledger, job.corrects_id).study if job.corrects_id else None
    is_signed = any(signature.revision == delivery.revision for signature in record.signatures)
    earlier = [
        one for one in record.deliveries if one.destination == delivery.destination and one.revision < delivery.revision
    ]
    return OutgoingFile(
        path=node.spool.folder(job.folder) / delivery.file,
        kind=delivery.kind,
        person=Person.of_study(study) if study else Person(),
        sender="" if study and real_issuer(study.issuer) else job.calling_ae_title,
        confirmed=job.identity_confirmed,
        corrected_from=Person.of_study(corrected) if corrected else None,
        may_be_outdated=delivery.revision <= (job.restored_revision or 0),
        was_signed=bool(record.signatures),
        was_delivered=any(one.sent_at and not one.reasons for one in earlier),
        earlier=tuple(node.spool.folder(job.folder) / one.file for one in earlier if outbox.may_have_arrived(one)),
        refusals=delivery.refusals,
        organisation=node.site_of(job).organisation or "",
        came_as_file=bool(job.file_name),
        job_name=_job_name(record),
        revision_name=f"rev{delivery.revision}-{'signed' if is_signed else 'draft'}",
    )


def _job_name(record: JobRecord) -> str:
    """Return a name for the job's files. The ID is percent-encoded, so that it is safe and looks like no other."""
    patient_id = record.study.patient_id if record.study else ""
    safe_id = quote(patient_id, safe="").replace("_", "%5F").replace(".", "%2E").replace("~", "%7E")
    day = record.study.taken_on if record.study else ""
    return f"{safe_id[:_MAX_ID_CHARS]}_{day}_{record.job.folder[:_RANDOM_PART_CHARS]}"


def _record_success(node: Node, destination: Destination, sent: Delivery, notes: tuple[Reason, ...]) -> None:
    """Record that a destination has the file, or by `notes` why it did not need it."""
    with _locked(node, sent) as (session, job, delivery):
        delivery.attempts += 1
        if delivery.state in outbox.OPEN and delivery.sha256 != sent.sha256:
            return  # it was written again meanwhile, perhaps for another patient ID, and that file is still owed
        outbox.mark_sent(node.ledger, session, delivery, *notes)
        if notes:
            return
        if job.doubted_by == delivery.destination:
            job.doubt = None
            job.doubted_by = None
        if delivery.kind == outbox.SOURCE and destination.is_archive and _is_kept_by_archive(node, job):
            job.archived = True


def _is_kept_by_archive(node: Node, job: Job) -> bool:
    """Return whether a PACS that took the source holds it. It may have kept an earlier image under the same UID."""
    keeps_nothing = not node.has_site_of(job) or node.site_of(job).archive_ae_titles == ()
    return not (job.corrects_id or job.forced or keeps_nothing)


def _record_failure(node: Node, sent: Delivery, error: Exception) -> None:
    """Record why a delivery failed. A PACS that refuses a rejection note needs a person only for a withdrawn job."""
    reasons = [reason_of(error)]
    if isinstance(error, PeerError) and error.peer_words:
        words = " ".join(error.peer_words.replace("\0", "").split())
        reasons.append(causes.PEER_SAID(text=words[:_MAX_PEER_WORDS_CHARS]))
    with _locked(node, sent) as (_, job, delivery):
        delivery.attempts += 1
        if isinstance(error, Refused):
            delivery.refusals += 1
        if delivery.state not in outbox.OPEN or delivery.sha256 != sent.sha256:
            return  # it was dropped or written again meanwhile
        is_anothers_doubt = job.doubt and job.doubted_by != delivery.destination
        if isinstance(error, IdentityInDoubt) and job.state is not State.WITHDRAWN and not is_anothers_doubt:
            job.doubt = error.reason
            job.doubted_by = delivery.destination
        if not (isinstance(error, Refused) and delivery.kind in outbox.WITHDRAWAL_KINDS):
            outbox.mark_failed(node.ledger, delivery, *reasons, refused=isinstance(error, Refused | IdentityInDoubt))
        elif job.state is State.WITHDRAWN:
            outbox.mark_failed(node.ledger, delivery, *reasons, causes.REMOVE_BY_HAND(), refused=True)
        else:
            outbox.drop(delivery, *reasons, causes.DRAFT_STAYS())
