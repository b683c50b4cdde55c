"""Which recommendations still wait for a follow-up."""

from collections.abc import Collection

from sqlalchemy import and_, exists, update
from sqlalchemy.orm import Session, aliased

from opgnode.storage.ledger.schema import FollowUp, Job, Study

_next_job = aliased(Job)
_next_study = aliased(Study)
_HAS_NEXT_RADIOGRAPH = exists().where(
    _next_job.id == FollowUp.next_job_id,
    _next_job.doubt.is_(None),
    _next_study.job_id == _next_job.id,
    _next_study.patient_key.is_not(None),
)
IS_OPEN = and_(~FollowUp.closed, ~_HAS_NEXT_RADIOGRAPH)
"""A radiograph that is withdrawn, or whose patient is in doubt, closes nothing."""


def note_radiograph(session: Session, job: Job, earlier_job_ids: Collection[int]) -> None:
    """Have a locked job's radiograph close the follow-ups of its patient's earlier jobs, and of no others."""
    session.execute(update(FollowUp).filter_by(next_job_id=job.id).values(next_job_id=None))
    waiting = update(FollowUp).where(FollowUp.job_id.in_(earlier_job_ids), IS_OPEN)
    session.execute(waiting.values(next_job_id=job.id), execution_options={"synchronize_session": False})
