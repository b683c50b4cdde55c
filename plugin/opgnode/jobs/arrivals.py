"""Classify an arriving image as new, a copy, a correction or a conflict. This module changes nothing.

A file whose very bytes came before does not get here: intake answers it with the job that it has already, or keeps
nothing of it if that job was erased.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from pydicom import Dataset
from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.errors import ImageError
from opgnode.intake.erased import erased_job_id
from opgnode.patients.identifiers import real_issuer
from opgnode.patients.identity import as_assigned
from opgnode.patients.person import Person
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.storage.images import read_source, stored_header
from opgnode.storage.ledger import lifecycle
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import HAS_RESULTS, UNDER_WAY, Draft, Image, Job, Rejection, State, Study
from opgnode.storage.node import Node
from opgnode_dicom.exposure import is_same_exposure
from opgnode_reporting.dicom.header import text_of
from opgnode_reporting.reasons import Reason, Remedy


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
    UNDECIDED = auto()
    """Another worker is about to decide on the same exposure, so it is classified again in a moment."""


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
    leaves_nothing: bool = False
    """Neither the pixels nor the name of this copy are to be kept."""


def classify(node: Node, job: Job, radiograph: Radiograph) -> Verdict:
    """Return what a job's decoded image is, compared with every image that the node has or had."""
    if job.uploaded:
        return Verdict(Kind.NEW)
    with node.ledger.read() as session:
        everywhere = session.scalars(select(Image).where(Image.sop_instance_uid == job.sop_instance_uid)).all()
        claims = [claim for claim in everywhere if claim.site == job.site]
        verdict = None
        if not (claims or job.forced or job.corrects_id):
            verdict = (
                _against_other_sites(node, job, radiograph, everywhere)
                or _against_erased(session, job)
                or _against_withdrawn(session, job, radiograph.header)
                or _against_replaced_file(session, job)
            )
        elif claims and all(claim.job_id != job.id for claim in claims):
            verdicts = (_against_claim(node, session, job, radiograph, claim) for claim in claims)
            verdict = next(filter(None, verdicts), None) or _against_reused_uid(job, claims)
        return verdict or _against_same_exposure(node, session, job, radiograph)


def misnamed_copies(session: Session, job: Job) -> list[Job]:
    """Lock and return the quarantined jobs that had this job's very picture, under a name or a sidecar that failed."""
    if job.stated_header is None:
        return []
    same = _quarantined(job).where(Job.source_sha256 == job.content_sha256, Job.id < job.id)
    replacing = _quarantined(job).where(Job.content_sha256 == job.content_sha256, Job.id < job.id)
    misnamed = [other for other in session.scalars(same) if other.stated_header == {}]
    if job.stated_header:
        misnamed += [one for one in session.scalars(replacing) if any(map(causes.FILE_REPLACED.matches, one.reasons))]
    return misnamed


def damaged_copies(session: Session, job: Job) -> list[Job]:
    """Lock and return the quarantined jobs that asked for this job's image to be sent again."""
    same = list(session.scalars(_quarantined(job).where(Job.sop_instance_uid == job.sop_instance_uid)))
    if job.file_place and job.stated_header:
        at_its_place = session.scalars(_quarantined(job).where(Job.file_place == job.file_place))
        same += [other for other in at_its_place if other.stated_header == job.stated_header and other not in same]
    return [other for other in same if any(Remedy.SEND_AGAIN in reason.cause.remedies for reason in other.reasons)]


def actor_of(node: Node, arrived: Job, affected: Job) -> Actor:
    """Return on whose word an arriving file acts on another job. A watched folder never speaks for an archive."""
    if arrived.forced:
        return Actor.PERSON
    from_archive = not arrived.file_name and node.site_of(affected).is_archive(arrived.calling_ae_title)
    return Actor.ARCHIVE if from_archive else Actor.NODE


def _against_claim(node: Node, session: Session, job: Job, radiograph: Radiograph, claim: Image) -> Verdict | None:
    """Compare with one job of the site that reads this SOP Instance UID. None if it has other pixels."""
    original = job_record(node.ledger, claim.job_id)
    is_picture = job.stated_header is not None
    copy = Verdict(Kind.COPY, causes.COPY(other=claim.job_id), claim.job_id, leaves_nothing=is_picture)
    try:
        header = stored_header(node, original)
    except (ImageError, FileNotFoundError):
        header = None
    stated_view = radiograph.stated_view_in(claim.content, header) if header else None
    if header is None or stated_view is None:
        return copy if claim.content == radiograph.source.sha256 else None
    if is_picture and not text_of(radiograph.header, "PatientID"):
        return replace(copy, original_id=None)  # without a patient, it cannot stand in for a lost source
    is_signed = bool(original.signatures)
    is_same_view = stated_view == radiograph.header_view
    may_add_details = not (is_signed or job.file_name)
    filed_under = (header, as_assigned(original.job, header))
    is_corrected = all(_is_corrected(one, radiograph.header, may_add_details=may_add_details) for one in filed_under)
    if is_same_view and not is_corrected:
        return copy
    correction = Verdict(Kind.CORRECTION, causes.CORRECTED(other=job.id), claim.job_id, keeps_orientation=is_same_view)
    if job.forced:
        return correction
    if job.file_name:
        if is_signed:
            return Verdict(Kind.CONFLICT, causes.CONTRADICTS_SIGNED(other=claim.job_id))
        was_nobodys = not (text_of(header, "PatientID") or original.job.assigned_patient_id)
        is_edited = session.scalar(select(exists().where(Draft.job_id == claim.job_id)))
        if was_nobodys and not is_edited:  # so nothing has left the node, and no reader's work is lost
            return correction
        return Verdict(Kind.CONFLICT, causes.NAMED_OTHERWISE(other=claim.job_id))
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


def _against_other_sites(node: Node, job: Job, radiograph: Radiograph, claims: Sequence[Image]) -> Verdict | None:
    """Let each site read its own copy, unless it comes from the first site's archive, or the two share a destination.

    A report's identifier is the same at every site, so in a shared EHR one site's draft would replace the other's.
    """
    site = node.site_of(job)
    locations = {destination.normalised_location for destination in site.destinations.values()}
    for claim in claims:
        other = node.settings.all_sites.get(claim.site)
        if other is None:  # its job waits to be moved, perhaps to this site
            return Verdict(Kind.CONFLICT, causes.UID_TAKEN(other=claim.job_id))
        shares_archive = other.archive is not None and other.archive.normalised_location in locations
        is_ours_alone = site.is_archive(job.calling_ae_title) and not shares_archive
        is_from_its_archive = other.is_archive(job.calling_ae_title) and not (is_ours_alone or job.file_name)
        if is_from_its_archive and claim.content == radiograph.source.sha256:
            return Verdict(Kind.COPY, causes.COPY(other=claim.job_id), claim.job_id)
        if is_from_its_archive or any(one.normalised_location in locations for one in other.destinations.values()):
            return Verdict(Kind.CONFLICT, causes.UID_TAKEN(other=claim.job_id))
    return None


def _against_erased(session: Session, job: Job) -> Verdict | None:
    """Keep an erased image from returning in other bytes. One that somebody has just sent may be a correction."""
    erased_id = erased_job_id(session, job.site, uid=job.sop_instance_uid)
    if erased_id is None:
        return None
    if job.background:
        return Verdict(Kind.COPY, causes.ERASED_BEFORE(other=erased_id), leaves_nothing=True)
    return Verdict(Kind.CONFLICT, causes.UID_ERASED(other=erased_id))


def _against_withdrawn(session: Session, job: Job, header: Dataset) -> Verdict | None:
    """Keep a rejected or withdrawn image from being filed again, unless a sender has corrected its header since."""
    kind = Kind.COPY if job.background else Kind.CONFLICT
    same = _withdrawn_with_header(session, job, header)
    if same:
        return Verdict(kind, causes.WITHDRAWN_BEFORE(other=same[-1].id))
    withdrawn = session.scalar(_withdrawn(job))
    if withdrawn and job.file_name:
        return Verdict(Kind.CONFLICT, causes.WITHDRAWN_BEFORE(other=withdrawn.id))
    if session.get(Rejection, (job.sop_instance_uid, job.site)) and not withdrawn:
        return Verdict(kind, causes.REJECTED_BEFORE())
    return None


def _against_replaced_file(session: Session, job: Job) -> Verdict | None:
    """Return a conflict for a picture that has overwritten one that was read, unless something new is stated of it.

    Only a person can tell whether it is the same radiograph, edited or compressed anew, or the patient's next.
    """
    if job.stated_header is None or job.file_place is None:
        return None
    earlier = select(Job).where(Job.file_place == job.file_place, Job.id < job.id)
    replaced = session.scalar(earlier.where(Job.state.in_(UNDER_WAY + HAS_RESULTS)).order_by(Job.id.desc()).limit(1))
    if replaced and replaced.stated_header and job.stated_header in ({}, replaced.stated_header):
        return Verdict(Kind.CONFLICT, causes.FILE_REPLACED(other=replaced.id))
    return None


def _against_same_exposure(node: Node, session: Session, job: Job, radiograph: Radiograph) -> Verdict:
    """Give one exposure one report, where a unit sends several focal layers of it, or also the raw image.

    The first layer is the one to read. So is the processed image, unless the raw one's report is signed already.
    """
    patient_id = select(Study.patient_id).where(Study.job_id == job.id).scalar_subquery()
    in_study = select(Job).join(Image).join(Study, Study.job_id == Job.id).where(Job.site == job.site, Job.id != job.id)
    in_study = in_study.where(Job.study_instance_uid == job.study_instance_uid, Study.patient_id == patient_id)
    twins = [other for other in session.scalars(in_study) if is_same_exposure(job.exposure, other.exposure)]
    for twin in twins if job.revision == 1 and not job.forced else []:
        reason = causes.SAME_EXPOSURE(other=twin.id)
        is_certain = job.exposure == twin.exposure != ""
        if twin.for_processing != job.for_processing:
            if job.for_processing or (is_certain and lifecycle.is_signed(session, twin)):
                return Verdict(Kind.COPY, reason)
        elif is_certain and _is_layer_of(node, twin, radiograph):
            is_racing = twin.state is State.RECEIVED and twin.id > job.id
            return Verdict(Kind.UNDECIDED if is_racing else Kind.COPY, reason)
    raw = [twin for twin in twins if twin.for_processing and not (twin.forced or job.for_processing)]
    return Verdict(Kind.NEW, raw_twin_ids=tuple(twin.id for twin in raw))


def _is_layer_of(node: Node, twin: Job, radiograph: Radiograph) -> bool:
    """Return whether an image has a twin's series and size. A view that a unit cuts out of the sweep has not."""
    try:
        other = read_source(node, twin)
    except ImageError:
        return False
    view = radiograph.source.view
    is_same_size = (other.Rows, other.Columns) == (view.rows, view.columns)
    return is_same_size and text_of(other, "SeriesInstanceUID") == radiograph.header.SeriesInstanceUID


def _is_corrected(old: Dataset, new: Dataset, *, may_add_details: bool) -> bool:
    """Return whether the new header names another patient or another study.

    An added issuer or another spelling of the name is no change. An added birth date is one with `may_add_details`.
    """
    if any(text_of(old, keyword) != text_of(new, keyword) for keyword in ("PatientID", "StudyInstanceUID")):
        return True
    issuers = {real_issuer(text_of(header, "IssuerOfPatientID")) for header in (old, new)} - {""}
    before = Person.of_header(old)
    after = Person.of_header(new)
    gains_birth_date = bool(after.born) and not before.born
    return len(issuers) > 1 or bool(after.disagreements(before)) or (gains_birth_date and may_add_details)


def _is_other_patient(old: Dataset, new: Dataset) -> bool:
    """Return whether the headers have different IDs, and do not agree in name and birth date, as after a merge."""
    has_other_id = text_of(old, "PatientID") != text_of(new, "PatientID")
    return has_other_id and not Person.of_header(old).is_surely(Person.of_header(new))


def _quarantined(job: Job) -> Select[Job]:
    """Return the query that locks the site's quarantined jobs which have never been read."""
    rows = select(Job).filter_by(state=State.QUARANTINED, site=job.site, uploaded=job.uploaded)
    return rows.where(~lifecycle.HAS_REPORT).with_for_update()


def _withdrawn(job: Job) -> Select[Job, Study]:
    """Return the query for the site's withdrawn jobs that had this SOP Instance UID, oldest first."""
    rows = select(Job, Study).join(Study).where(Job.sop_instance_uid == job.sop_instance_uid, Job.site == job.site)
    return rows.where(Job.state == State.WITHDRAWN, ~Job.uploaded).order_by(Job.id)


def _withdrawn_with_header(session: Session, job: Job, header: Dataset) -> list[Job]:
    """Return those of the withdrawn jobs that named the same patient as this header."""
    rows = session.execute(_withdrawn(job).where(Study.patient_id == text_of(header, "PatientID").replace("\0", "")))
    return [other for other, study in rows if not Person.of_study(study).disagreements(Person.of_header(header))]
