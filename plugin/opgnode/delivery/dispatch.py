"""Work off one destination's outbox."""

import logging
from collections.abc import Callable
from pathlib import Path
from threading import Event
from urllib.parse import quote

from sqlalchemy import update

from opgnode import causes
from opgnode.delivery import gate
from opgnode.delivery.destinations import destinations
from opgnode.delivery.protocol import Destination, NotNeeded, OutgoingFile, Send
from opgnode.errors import OperatorError
from opgnode.faults import reason_of
from opgnode.patients.charts import IdentityInDoubt
from opgnode.patients.identifiers import real_issuer
from opgnode.patients.person import Person
from opgnode.storage.heartbeat import heartbeat
from opgnode.storage.images import has_sound_source
from opgnode.storage.ledger import jobs, outbox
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
    with heartbeat(lambda: outbox.renew_destination(ledger, status)) as lease_lost:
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
    if not _may_send(node, record, delivery):
        return True
    job = record.job
    about = {"job": job.id, "destination": delivery.destination, "kind": delivery.kind}
    notes: tuple[Reason, ...] = ()
    try:
        send(_outgoing_file(node, record, delivery, node.spool.folder(job.folder) / delivery.file))
    except Unreachable:
        raise
    except NotNeeded as why:
        notes = why.args
    except Exception as error:
        _log.warning("not delivered", exc_info=error, extra=about)
        _record_failure(node, job, delivery, error)
        return isinstance(error, Refused | IdentityInDoubt)
    if delivery.kind == outbox.SOURCE and destination.is_archive and not notes:
        _note_archived(node, job)
    if job.doubted_by == delivery.destination:
        _record_doubt(node, delivery, None)
    outbox.mark_sent(node.ledger, delivery, *notes)
    _log.info("delivered", extra=about | {"reason": notes})
    return True


def _may_send(node: Node, record: JobRecord, delivery: Delivery) -> bool:
    """Check a delivery against the gate and its file against its digest. Hold or drop it if either fails."""
    job = record.job
    if not any(row.id == delivery.id and row.due_at is not None for row in record.deliveries):
        return False  # it was withdrawn or held while the batch went on
    with node.ledger.read() as session:
        is_stopped = gate.reasons_against(node, session, job, delivery)
    if is_stopped:
        with node.ledger.write() as session:
            job = jobs.lock(session, job.id)
            gate.enforce(node, session, job)
            outbox.close_if_delivered(node.ledger, session, job)
        return False
    if delivery.kind == outbox.SOURCE:
        is_sound = has_sound_source(node, job)
        if not is_sound:
            _change(node, delivery, outbox.drop, causes.SOURCE_DAMAGED())
        return is_sound
    if delivery.sha256 is None or sha256_of(node.spool.folder(job.folder) / delivery.file) != delivery.sha256:
        _log.error("not delivered", extra={"job": job.id, "kind": delivery.kind, "reason": causes.RESULT_DAMAGED()})
        _change(node, delivery, outbox.hold, causes.RESULT_DAMAGED())
        return False
    return True


def _outgoing_file(node: Node, record: JobRecord, delivery: Delivery, path: Path) -> OutgoingFile:
    job = record.job
    study = record.study
    corrected = job_record(node.ledger, job.corrects_id).study if job.corrects_id else None
    is_signed = any(signature.revision == delivery.revision for signature in record.signatures)
    return OutgoingFile(
        path=path,
        kind=delivery.kind,
        person=Person.of_study(study) if study else Person(),
        sender="" if study and real_issuer(study.issuer) else job.calling_ae_title,
        confirmed=job.identity_confirmed,
        corrected_from=Person.of_study(corrected) if corrected else None,
        may_be_outdated=delivery.revision <= (job.restored_revision or 0),
        was_signed=bool(record.signatures),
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


def _note_archived(node: Node, job: Job) -> None:
    """Record that the PACS holds the source, unless it may have kept an earlier image under the same UID."""
    keeps_nothing = not node.has_site_of(job) or node.site_of(job).archive_ae_titles == ()
    if not (job.corrects_id or job.forced or keeps_nothing):
        node.ledger.change(update(Job).where(Job.id == job.id).values(archived=True))


def _record_failure(node: Node, job: Job, delivery: Delivery, error: Exception) -> None:
    """Record why a delivery failed. A PACS that refuses a rejection note needs a person only for a withdrawn job."""
    reasons = [reason_of(error)]
    if isinstance(error, IdentityInDoubt):
        _record_doubt(node, delivery, error.reason)
    if isinstance(error, PeerError) and error.peer_words:
        words = " ".join(error.peer_words.replace("\0", "").split())
        reasons.append(causes.PEER_SAID(text=words[:_MAX_PEER_WORDS_CHARS]))
    is_refused_note = isinstance(error, Refused) and delivery.kind in outbox.WITHDRAWAL_KINDS
    if is_refused_note and job.state is not State.WITHDRAWN:
        _change(node, delivery, outbox.drop, *reasons, causes.DRAFT_STAYS())
        return
    if is_refused_note:
        reasons.append(causes.REMOVE_BY_HAND())
    outbox.mark_failed(node.ledger, delivery, *reasons, refused=isinstance(error, Refused | IdentityInDoubt))


def _change(node: Node, delivery: Delivery, hold_or_drop: Callable[..., None], *reasons: Reason) -> None:
    """Hold or drop a delivery, unless it has been closed or its file rewritten meanwhile."""
    with node.ledger.write() as session:
        job = jobs.lock(session, delivery.job_id)
        current = session.get_one(Delivery, delivery.id)
        if current.state in outbox.OPEN and current.sha256 == delivery.sha256:
            hold_or_drop(current, *reasons)
        outbox.close_if_delivered(node.ledger, session, job)


def _record_doubt(node: Node, delivery: Delivery, doubt: Reason | None) -> None:
    """Record that a destination doubts the patient, or no longer does, and hold or release the job's deliveries."""
    with node.ledger.write() as session:
        job = jobs.lock(session, delivery.job_id)
        is_anothers_doubt = job.doubt and job.doubted_by != delivery.destination
        if job.state is not State.WITHDRAWN and not is_anothers_doubt:
            job.doubt = doubt
            job.doubted_by = delivery.destination if doubt else None
            gate.enforce(node, session, job)
