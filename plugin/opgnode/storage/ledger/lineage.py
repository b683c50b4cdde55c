"""Which jobs have had the same radiograph: before a reassignment or a correction, or as a file that was not read."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.lifecycle import HAS_REPORT
from opgnode.storage.ledger.schema import STOPPED, Job, State, Study

_IS_UNREAD = (Job.state.in_(STOPPED) | ((Job.state == State.WITHDRAWN) & Job.has_pixels)) & ~HAS_REPORT
"""It has ended without a report, and is not erased."""
_REPEATS = (causes.COPY, causes.SAME_EXPOSURE, causes.OLDER_HEADER)
"""Why a job is skipped in favour of another, which reads the same radiograph."""


def with_earlier_jobs(ledger: Ledger, job_ids: Iterable[int]) -> list[int]:
    """Return these jobs and the others that keep a copy of their images, oldest first.

    A job whose image has gone on to another patient brings only its own repeats, which bear the same name.
    """
    found = set(job_ids)
    unvisited = [job_id for job_id in found if not later_jobs_of_other_patients(ledger, job_id)]
    with ledger.read() as session:
        while unvisited:
            earlier = _just_before(session, session.get_one(Job, unvisited.pop())) - found
            found |= earlier
            unvisited += earlier
        repeats = [repeat for job_id in found for repeat in _repeats_of(session, session.get_one(Job, job_id))]
    return sorted(found.union(repeats))


def later_jobs_of_other_patients(ledger: Ledger, job_id: int) -> list[int]:
    """Return the jobs that have had this job's image since, if it has ended up under another name or ID."""
    with ledger.read() as session:
        job = session.get_one(Job, job_id)
        repeated_id = _repeated_id(job)
        if repeated_id and not any(map(causes.OLDER_HEADER.matches, job.reasons)):  # so both name one patient
            return later_jobs_of_other_patients(ledger, repeated_id)
        later = [repeated_id] if repeated_id else _readers_of_same_file(session, job)
        following = [job_id, *later]
        while following:
            follows = or_(Job.reassigned_from_id.in_(following), Job.corrects_id.in_(following))
            following = list(session.scalars(select(Job.id).where(follows, Job.id.not_in([job_id, *later]))))
            later += following
        first = session.get(Study, job_id)
        last = session.get(Study, later[-1]) if later else None
    return [] if first is None or (last and _name_one_patient(first, last)) else later


def _repeated_id(job: Job) -> int | None:
    """Return the job in whose favour this one was skipped, if it was."""
    reasons = [reason for reason in job.reasons if any(cause.matches(reason) for cause in _REPEATS)]
    return int(str(reasons[0].parameters["other"])) if reasons and job.state is State.SKIPPED else None


def _repeats_of(session: Session, job: Job) -> list[int]:
    """Return the site's jobs that were skipped in favour of this one, such as the copy that a PACS forwards back."""
    same = (Job.sop_instance_uid == job.sop_instance_uid) | (Job.study_instance_uid == job.study_instance_uid)
    skipped = select(Job).where(same, Job.study_instance_uid != "", Job.state == State.SKIPPED, Job.site == job.site)
    return [other.id for other in session.scalars(skipped) if _repeated_id(other) == job.id]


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
