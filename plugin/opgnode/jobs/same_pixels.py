"""Notice one radiograph under two patients' IDs and two UIDs, as after a PACS has corrected it by making a new image.

Nothing in the files says which patient is right, so the node takes nothing back, and tells a person.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.jobs.arrivals import actor_of
from opgnode.storage.ledger import jobs, lifecycle
from opgnode.storage.ledger.lifecycle import Actor
from opgnode.storage.ledger.schema import HAS_RESULTS, Attention, Image, Job, Study
from opgnode.storage.node import Node
from opgnode_reporting.reasons import Reason


def notes_for(node: Node, job: Job) -> list[Reason]:
    """Return the note that names the latest job with this one's pixels and another patient, if there is one."""
    with node.ledger.read() as session:
        return [causes.SAME_PIXELS(other=other_id) for other_id in _of_other_patients(session, job)[:1]]


def mark_earlier_job(node: Node, session: Session, job: Job) -> None:
    """If the site's archive has sent this image, note that on the job which had it, and put a signed one into To do."""
    if actor_of(node, job, job) is not Actor.ARCHIVE:
        return
    earlier_ids = [other_id for other_id in _of_other_patients(session, job) if other_id < job.id]
    if not earlier_ids:
        return
    earlier = jobs.lock(session, earlier_ids[0])
    if earlier.state not in HAS_RESULTS or any(map(causes.SAME_PIXELS.matches, earlier.reasons)):
        return
    earlier.reasons += (causes.SAME_PIXELS(other=job.id),)
    if lifecycle.is_signed(session, earlier):
        earlier.attention = Attention.URGENT


def clear_notes(session: Session, withdrawn: Job) -> None:
    """Remove the notes that name a job which is being withdrawn. It must still have its claim to its image."""
    note = causes.SAME_PIXELS(other=withdrawn.id)
    pixels_sha256 = _pixels_of(session, withdrawn)
    if pixels_sha256 is None:
        return
    same = select(Job.id, Job.reasons).join(Image).where(Image.pixels_sha256 == pixels_sha256)
    for other_id in [job_id for job_id, reasons in session.execute(same) if note in reasons]:
        other = jobs.lock(session, other_id)
        other.reasons = tuple(reason for reason in other.reasons if reason != note)
        if lifecycle.is_signed(session, other) and not any(map(causes.PRIOR_WITHDRAWN.matches, other.reasons)):
            other.attention = Attention.NONE


def _of_other_patients(session: Session, job: Job) -> list[int]:
    """Return the site's jobs that read this job's pixels under another patient ID, newest first."""
    pixels_sha256 = _pixels_of(session, job)
    study = session.get(Study, job.id)
    if pixels_sha256 is None or study is None or not study.patient_id:
        return []
    same = select(Image.job_id).join(Study, Study.job_id == Image.job_id)
    same = same.where(Image.pixels_sha256 == pixels_sha256, Image.site == job.site)
    same = same.where(Study.patient_id.not_in([study.patient_id, ""]))
    return list(session.scalars(same.order_by(Image.job_id.desc())))


def _pixels_of(session: Session, job: Job) -> str | None:
    claims = select(Image.pixels_sha256).filter_by(sop_instance_uid=job.sop_instance_uid, job_id=job.id)
    return session.scalar(claims)
