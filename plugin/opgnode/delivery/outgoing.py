"""Describe a delivery for its destination."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from pydicom import dcmread

from opgnode import causes
from opgnode.delivery.protocol import OutgoingFile
from opgnode.patients.identifiers import is_placeholder, real_issuer
from opgnode.patients.identity import as_assigned
from opgnode.patients.person import Person
from opgnode.storage.images import stored_header
from opgnode.storage.ledger import outbox
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Delivery, Job, State
from opgnode.storage.node import Node
from opgnode_reporting.dicom.header import text_of

_MAX_ID_CHARS = 150
_RANDOM_PART_CHARS = 12


@contextmanager
def outgoing_file(node: Node, record: JobRecord, delivery: Delivery, *, check_only: bool) -> Iterator[OutgoingFile]:
    """Yield the file to send. For a radiograph whose patient ID a person has replaced, it is a copy with that ID."""
    file = replace(_described(node, record, delivery), check_only=check_only)
    if not (file.kind == outbox.SOURCE and file.assigned_id):
        yield file
        return
    with tempfile.TemporaryDirectory(dir=file.path.parent, prefix=".") as scratch:
        copy = Path(scratch, file.path.name)
        as_assigned(record.job, dcmread(file.path)).save_as(copy)
        yield replace(file, path=copy)


def leaves_wrong_results(job: Job) -> bool:
    """Return whether a job's results must not stay anywhere. A draft that another one replaces may."""
    return job.state is State.WITHDRAWN and not any(map(causes.REPLACED_BY_PROCESSED.matches, job.reasons))


def _described(node: Node, record: JobRecord, delivery: Delivery) -> OutgoingFile:
    job = record.job
    study = record.study
    corrected = job_record(node.ledger, job.corrects_id).study if job.corrects_id else None
    is_signed = any(signature.revision == delivery.revision for signature in record.signatures)
    earlier = [
        one for one in record.deliveries if one.destination == delivery.destination and one.revision < delivery.revision
    ]
    had = [one for one in earlier if outbox.may_have_arrived(one)]
    return OutgoingFile(
        path=node.spool.folder(job.folder) / delivery.file,
        kind=delivery.kind,
        person=Person.of_study(study) if study else Person(),
        sender="" if study and real_issuer(study.issuer) else job.calling_ae_title,
        confirmed=job.identity_confirmed,
        corrected_from=Person.of_study(corrected) if corrected else None,
        may_be_outdated=job.restored_revision is not None,
        was_signed=bool(record.signatures),
        was_delivered=any(one.sent_at and not one.reasons for one in earlier),
        earlier=tuple(node.spool.folder(job.folder) / one.file for one in had),
        refusals=delivery.refusals,
        organisation=node.site_of(job).organisation or "",
        assigned_id=job.assigned_patient_id or "",
        may_be_misfiled=_may_be_misfiled(node, record),
        results_to_remove=len(had) if leaves_wrong_results(job) else 0,
        came_as_file=bool(job.file_name),
        job_name=_job_name(record),
        revision_name=f"rev{delivery.revision}-{'signed' if is_signed else 'draft'}",
    )


def _may_be_misfiled(node: Node, record: JobRecord) -> bool:
    if not record.job.assigned_patient_id or record.job.stated_header is not None:
        return False
    return not is_placeholder(text_of(stored_header(node, record), "PatientID"))


def _job_name(record: JobRecord) -> str:
    """Return a name for the job's files. The ID is percent-encoded, so that it is safe and looks like no other."""
    patient_id = record.study.patient_id if record.study else ""
    safe_id = quote(patient_id, safe="").replace("_", "%5F").replace(".", "%2E").replace("~", "%7E")
    day = record.study.taken_on if record.study else ""
    return f"{safe_id[:_MAX_ID_CHARS]}_{day}_{record.job.folder[:_RANDOM_PART_CHARS]}"
