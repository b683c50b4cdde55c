"""Which jobs have had the same radiograph: before a reassignment or a correction, or as a file without a name."""

from collections.abc import Iterable

from sqlalchemy import exists, or_, select
from sqlalchemy.orm import Session

from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import STOPPED, Job, State, Study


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
    later: list[int] = []
    with ledger.read() as session:
        following = [job_id]
        while following:
            follows = or_(Job.reassigned_from_id.in_(following), Job.corrects_id.in_(following))
            following = list(session.scalars(select(Job.id).where(follows, Job.id.not_in([job_id, *later]))))
            later += following
        first = session.get(Study, job_id)
        last = session.get(Study, later[-1]) if later else None
    return [] if first and last and _name_one_patient(first, last) else later


def _name_one_patient(first: Study, last: Study) -> bool:
    has_same_name = (first.patient_id, first.patient_name) == (last.patient_id, last.patient_name)
    return has_same_name and first.born in ("", last.born)


def _just_before(session: Session, job: Job) -> set[int]:
    """Return the job that this one took its image from, and the unread jobs with the same file and no name."""
    is_replaced = Job.id.in_([job.reassigned_from_id, job.corrects_id]) & (Job.state == State.WITHDRAWN)
    is_nameless = Job.state.in_(STOPPED) & ~exists().where(Study.job_id == Job.id)
    is_same_file = Job.content_sha256.is_not(None) & (Job.content_sha256 == job.content_sha256) & (Job.site == job.site)
    return set(session.scalars(select(Job.id).where(is_replaced | (is_nameless & is_same_file))))
