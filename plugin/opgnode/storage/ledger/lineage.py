"""Which jobs have had the same radiograph: before a reassignment or a correction, or as a file that was not read."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.lifecycle import HAS_REPORT
from opgnode.storage.ledger.schema import STOPPED, Job, State, Study

_IS_UNREAD = (Job.state.in_(STOPPED) | ((Job.state == State.WITHDRAWN) & Job.has_pixels)) & ~HAS_REPORT
"""It has ended without a report, and is not erased."""


def with_earlier_jobs(ledger: Ledger, job_ids: Iterable[int]) -> list[int]:
    """Return these jobs and the others that keep a copy of their images, oldest first.

    A job whose image has gone on to another patient brings no other, since that image is not its patient's.
    """
    found = set(job_ids)
    unvisited = [job_id for job_id in found if not later_jobs_of_other_patients(ledger, job_id)]
    with ledger.read() as session:
        while unvisited:
            earlier = _just_before(session, session.get_one(Job, unvisited.pop())) - found
            found |= earlier
            unvisited += earlier
    return sorted(found)


def later_jobs_of_other_patients(ledger: Ledger, job_id: int) -> list[int]:
    """Return the jobs that have had this job's image since, if it has ended up under another name or ID."""
    with ledger.read() as session:
        later = _readers_of_same_file(session, session.get_one(Job, job_id))
        following = [job_id, *later]
        while following:
            follows = or_(Job.reassigned_from_id.in_(following), Job.corrects_id.in_(following))
            following = list(session.scalars(select(Job.id).where(follows, Job.id.not_in([job_id, *later]))))
            later += following
        first = session.get(Study, job_id)
        last = session.get(Study, later[-1]) if later else None
    return [] if first is None or (last and _name_one_patient(first, last)) else later


def _name_one_patient(first: Study, last: Study) -> bool:
    has_same_name = (first.patient_id, first.patient_name) == (last.patient_id, last.patient_name)
    return has_same_name and first.born in ("", last.born)


def _readers_of_same_file(session: Session, job: Job) -> list[int]:
    """Return the jobs that have read the file of a job which was not read, and are not withdrawn."""
    if not session.scalar(select(Job.id).where(Job.id == job.id, _IS_UNREAD)):
        return []
    readers = select(Job.id).where(_has_same_file(job), HAS_REPORT, Job.state != State.WITHDRAWN)
    return list(session.scalars(readers.order_by(Job.id)))


def _just_before(session: Session, job: Job) -> set[int]:
    """Return the job that this one took its image from, and the jobs with the same file that were not read."""
    is_replaced = Job.id.in_([job.reassigned_from_id, job.corrects_id]) & (Job.state == State.WITHDRAWN)
    return set(session.scalars(select(Job.id).where(is_replaced | (_IS_UNREAD & _has_same_file(job)))))


def _has_same_file(job: Job) -> ColumnElement[bool]:
    return Job.content_sha256.is_not(None) & (Job.content_sha256 == job.content_sha256) & (Job.site == job.site)
