"""Classify an arriving image as new, a copy, a correction or a conflict. This module changes nothing.

A file whose very bytes came before does not get here: intake answers it with the job that it has already.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

from pydicom import Dataset
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.errors import ImageError
from opgnode.patients.identifiers import real_issuer
from opgnode.patients.person import Person
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.storage.images import stored_header
from opgnode.storage.ledger import lifecycle
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import Image, Job, Rejection, State, Study
from opgnode.storage.node import Node
from opgnode_dicom.exposure import is_same_exposure
from opgnode_reporting.dicom.header import text_of
from opgnode_reporting.reasons import Reason


class Kind(StrEnum):
    """What an arriving image is to the node."""

    NEW = auto()
    """It is read."""
    COPY = auto()
    """It adds nothing, and is skipped."""
    CORRECTION = auto()
    """The job that has it under a wrong header is withdrawn, and it is read."""
    CONFLICT = auto()
    """It is quarantined until a person decides."""


@dataclass(frozen=True)
class Verdict:
    """The class of an arriving image, and the jobs that this concerns."""

    kind: Kind
    reason: Reason | None = None
    """Why it is not read, or for a correction why the original is withdrawn."""
    original_id: int | None = None
    """The job that it corrects, or whose source it could stand in for."""
    raw_twin_ids: tuple[int, ...] = ()
    """The jobs that read the same exposure For Processing. A new image's report replaces their drafts."""
    keeps_orientation: bool = False
    """A correction states the original's orientation, so what a person has flipped and turned there still applies."""


def classify(node: Node, job: Job, radiograph: Radiograph) -> Verdict:
    """Return what a job's decoded image is, compared with every image that the node has or had."""
    if job.uploaded:
        return Verdict(Kind.NEW)
    with node.ledger.read() as session:
        claims = session.scalars(select(Image).where(Image.sop_instance_uid == job.sop_instance_uid)).all()
        verdict = None
        if not claims:
            verdict = _against_withdrawn(session, job, radiograph.header)
        elif all(claim.job_id != job.id for claim in claims):
            verdicts = (_against_claim(node, session, job, radiograph, claim) for claim in claims)
            verdict = next(filter(None, verdicts), None) or _against_reused_uid(job, list(claims))
        return verdict or _against_same_exposure(session, job)


def actor_of(node: Node, arrived: Job, affected: Job) -> Actor:
    """Return on whose word an arriving file acts on another job. A watched folder never speaks for an archive."""
    if arrived.forced:
        return Actor.PERSON
    from_archive = not arrived.file_name and node.site_of(affected).is_archive(arrived.calling_ae_title)
    return Actor.ARCHIVE if from_archive else Actor.NODE


def _against_claim(node: Node, session: Session, job: Job, radiograph: Radiograph, claim: Image) -> Verdict | None:
    """Compare with one job that reads this SOP Instance UID. None if it has other pixels, or another site's."""
    original = job_record(node.ledger, claim.job_id)
    copy = Verdict(Kind.COPY, causes.COPY(other=claim.job_id), claim.job_id)
    try:
        header = stored_header(node, original) if original.job.site == job.site else None
    except (ImageError, FileNotFoundError):
        header = None
    stated_view = radiograph.stated_view_in(claim.content, header) if header else None
    if header is None or stated_view is None:
        return copy if claim.content == radiograph.source.sha256 else None
    is_signed = bool(original.signatures)
    is_same_view = stated_view == radiograph.header_view
    if is_same_view and not _is_corrected(header, radiograph.header, is_signed=is_signed):
        return copy
    correction = Verdict(Kind.CORRECTION, causes.CORRECTED(other=job.id), claim.job_id, keeps_orientation=is_same_view)
    if job.forced:
        return correction
    if job.id < claim.job_id:
        return Verdict(Kind.COPY, causes.OLDER_HEADER(other=claim.job_id))
    may_withdraw = lifecycle.allows(session, original.job, JobEvent.WITHDRAW, actor_of(node, job, original.job))
    if is_signed and not (may_withdraw and _is_other_patient(header, radiograph.header)):
        return Verdict(Kind.CONFLICT, causes.CONTRADICTS_SIGNED(other=claim.job_id))
    is_same_sender = job.calling_ae_title == original.job.calling_ae_title and not job.background
    for earlier in _withdrawn_with_header(session, job, radiograph.header):
        if any(map(causes.WITHDRAWN_BY_PERSON.matches, earlier.reasons)):
            return Verdict(Kind.CONFLICT, causes.WITHDRAWN_BEFORE(other=earlier.id))
        if not is_same_sender:
            return Verdict(Kind.CONFLICT, causes.UNDOES_CORRECTION(other=claim.job_id))
    return correction


def _against_reused_uid(job: Job, claims: list[Image]) -> Verdict | None:
    """Return a conflict for other pixels under a known UID, unless a person has said that they are to be read."""
    first = next((claim for claim in claims if claim.first), None)
    if first is None or job.forced:
        return None
    return Verdict(Kind.CONFLICT, causes.UID_TAKEN(other=first.job_id))


def _against_withdrawn(session: Session, job: Job, header: Dataset) -> Verdict | None:
    """Keep a rejected or withdrawn image from being filed again, unless its header has been corrected since."""
    if job.forced or job.corrects_id:
        return None
    kind = Kind.COPY if job.background else Kind.CONFLICT
    same = _withdrawn_with_header(session, job, header)
    if same:
        return Verdict(kind, causes.WITHDRAWN_BEFORE(other=same[-1].id))
    rejection = session.get(Rejection, (job.sop_instance_uid, job.site))
    if rejection and not session.scalar(_withdrawn(job)):
        return Verdict(kind, causes.REJECTED_BEFORE())
    return None


def _against_same_exposure(session: Session, job: Job) -> Verdict:
    """Give one exposure one report, where a unit sends it both For Presentation and For Processing.

    The processed image is the one to read, unless the raw one's report is signed already.
    """
    patient_id = select(Study.patient_id).where(Study.job_id == job.id).scalar_subquery()
    others = select(Job).join(Image).join(Study, Study.job_id == Job.id)
    others = others.where(Job.study_instance_uid == job.study_instance_uid, Study.patient_id == patient_id)
    others = others.where(Job.site == job.site, Job.for_processing != job.for_processing)
    twins = [other for other in session.scalars(others) if is_same_exposure(job.exposure, other.exposure)]
    for twin in twins:
        is_signed_twin = job.exposure == twin.exposure != "" and lifecycle.is_signed(session, twin)
        if (job.for_processing or is_signed_twin) and not job.forced and job.revision == 1:
            return Verdict(Kind.COPY, causes.SAME_EXPOSURE(other=twin.id))
    return Verdict(Kind.NEW, raw_twin_ids=tuple(twin.id for twin in twins if twin.for_processing and not twin.forced))


def _is_corrected(old: Dataset, new: Dataset, *, is_signed: bool) -> bool:
    """Return whether the new header names another patient or another study.

    An added issuer or another spelling of the name is no change. An added birth date is one for a draft.
    """
    if any(text_of(old, keyword) != text_of(new, keyword) for keyword in ("PatientID", "StudyInstanceUID")):
        return True
    issuers = {real_issuer(text_of(header, "IssuerOfPatientID")) for header in (old, new)} - {""}
    before = Person.of_header(old)
    after = Person.of_header(new)
    gains_birth_date = bool(after.born) and not before.born
    return len(issuers) > 1 or bool(after.disagreements(before)) or (gains_birth_date and not is_signed)


def _is_other_patient(old: Dataset, new: Dataset) -> bool:
    """Return whether the headers have different IDs, and do not agree in name and birth date, as after a merge."""
    has_other_id = text_of(old, "PatientID") != text_of(new, "PatientID")
    return has_other_id and not Person.of_header(old).is_surely(Person.of_header(new))


def _withdrawn(job: Job) -> Select[Job, Study]:
    """Return the query for the site's withdrawn jobs that had this SOP Instance UID, oldest first."""
    rows = select(Job, Study).join(Study).where(Job.sop_instance_uid == job.sop_instance_uid, Job.site == job.site)
    return rows.where(Job.state == State.WITHDRAWN, ~Job.uploaded).order_by(Job.id)


def _withdrawn_with_header(session: Session, job: Job, header: Dataset) -> list[Job]:
    """Return those of the withdrawn jobs that named the same patient as this header."""
    rows = session.execute(_withdrawn(job).where(Study.patient_id == text_of(header, "PatientID").replace("\0", "")))
    return [other for other, study in rows if not Person.of_study(study).disagreements(Person.of_header(header))]
