"""A job's life, as one table of states and events. No other module writes a job's state.

The table in docs/operating.md is generated from `TRANSITIONS`.
"""

from enum import StrEnum, auto
from typing import Any, NamedTuple

from sqlalchemy import and_, case, delete, exists, or_, select, update
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.errors import OperatorError
from opgnode.storage.ledger.database import Ledger, changed
from opgnode.storage.ledger.schema import (
    HAS_RESULTS,
    STOPPED,
    UNDER_WAY,
    Attention,
    IndexedFinding,
    Job,
    Revision,
    Signature,
    State,
    Study,
)
from opgnode_reporting.reasons import Reason

IS_SIGNED = exists().where(Signature.job_id == Job.id)
HAS_REPORT = exists().where(Revision.job_id == Job.id)


class Actor(StrEnum):
    """Who causes an event."""

    NODE = auto()
    """The node by itself, or on the word of a file or of any sender that is not the site's archive."""
    ARCHIVE = auto()
    PERSON = auto()


class JobEvent(StrEnum):
    """What can happen to a job."""

    RECEIVE = auto()
    DETECT = auto()
    REPORT = auto()
    SEAL = auto()
    DELIVER = auto()
    RESEND = auto()
    SIGN = auto()
    PURGE = auto()
    RESTORE = auto()
    SKIP = auto()
    QUARANTINE = auto()
    FAIL = auto()
    RETRY = auto()
    RESEAL = auto()
    REREAD = auto()
    WITHDRAW = auto()
    EXPIRE = auto()
    ERASE = auto()


class Transition(NamedTuple):
    """What one event does, and who may cause it."""

    before: tuple[State | None, ...]
    """None stands for a file that has no job yet."""
    after: State
    if_unsigned: tuple[Actor, ...]
    if_signed: tuple[Actor, ...]


_NOBODY = ()
_NODE = (Actor.NODE,)
_PERSON = (Actor.PERSON,)
_NODE_OR_PERSON = (Actor.NODE, Actor.PERSON)
_ARCHIVE_OR_PERSON = (Actor.ARCHIVE, Actor.PERSON)

TRANSITIONS = {
    JobEvent.RECEIVE: Transition((None,), State.RECEIVED, _NODE, _NOBODY),
    JobEvent.DETECT: Transition((State.RECEIVED,), State.DETECTED, _NODE, _NOBODY),
    JobEvent.REPORT: Transition((State.DETECTED,), State.REPORTED, _NODE, _NOBODY),
    JobEvent.SEAL: Transition((State.REPORTED,), State.SEALED, _NODE, _NODE),
    JobEvent.DELIVER: Transition((State.SEALED,), State.DELIVERED, _NODE, _NODE),
    JobEvent.RESEND: Transition((State.DELIVERED,), State.SEALED, _PERSON, _PERSON),
    JobEvent.SIGN: Transition(HAS_RESULTS, State.REPORTED, _PERSON, _PERSON),
    JobEvent.PURGE: Transition((State.DELIVERED,), State.PURGED, _NOBODY, _NODE),
    JobEvent.RESTORE: Transition((State.PURGED,), State.DELIVERED, _NODE, _NODE),
    JobEvent.SKIP: Transition((None, *UNDER_WAY, State.QUARANTINED), State.SKIPPED, _NODE, _NODE),
    JobEvent.QUARANTINE: Transition((None, *UNDER_WAY), State.QUARANTINED, _NODE, _NODE),
    JobEvent.FAIL: Transition(UNDER_WAY, State.FAILED, _NODE, _NODE),
    JobEvent.RETRY: Transition((*UNDER_WAY, *STOPPED), State.RECEIVED, _NODE_OR_PERSON, _NOBODY),
    JobEvent.RESEAL: Transition((State.REPORTED, *STOPPED), State.REPORTED, _NOBODY, _NODE_OR_PERSON),
    JobEvent.REREAD: Transition(HAS_RESULTS, State.RECEIVED, _NODE_OR_PERSON, _NOBODY),
    JobEvent.WITHDRAW: Transition(
        (*UNDER_WAY, *HAS_RESULTS, *STOPPED), State.WITHDRAWN, tuple(Actor), _ARCHIVE_OR_PERSON
    ),
    JobEvent.EXPIRE: Transition((State.PURGED, State.SKIPPED, State.WITHDRAWN), State.WITHDRAWN, _NODE, _NODE),
    JobEvent.ERASE: Transition(tuple(State), State.WITHDRAWN, _PERSON, _PERSON),
}


def create(ledger: Ledger, session: Session, event: JobEvent, **columns: Any) -> Job:
    """Record a new job with these column values. Returns it, or the job that has this fingerprint already."""
    transition = TRANSITIONS[event]
    if None not in transition.before:
        raise ValueError(f"no job begins with {event}")
    now = ledger.now()
    due_at = now if transition.after in UNDER_WAY else None
    row = {"state": transition.after, "received_at": now, "updated_at": now, "due_at": due_at}
    is_new = changed(session, ledger.insert_new(Job, **row, **columns))
    job = session.scalars(select(Job).where(Job.fingerprint == columns["fingerprint"])).one()
    if is_new:
        _update_attention(session, job)
    return job


def allows(session: Session, job: Job, event: JobEvent, actor: Actor) -> bool:
    """Return whether the table lets this actor cause this event now."""
    transition = TRANSITIONS[event]
    actors = transition.if_signed if is_signed(session, job) else transition.if_unsigned
    return job.state in transition.before and actor in actors


def apply(ledger: Ledger, session: Session, job: Job, event: JobEvent, actor: Actor, *reasons: Reason) -> None:
    """Move a locked job to its next state. Raises OperatorError if the table does not allow that.

    The job gets fresh attempts, and a worker that holds it loses its lease. Delivering, purging and restoring leave
    its reasons and its place on the worklist as they are.
    """
    transition = TRANSITIONS[event]
    if not allows(session, job, event, actor):
        if job.state in transition.before and is_signed(session, job):
            raise OperatorError(causes.IS_SIGNED(job=job.id))
        raise OperatorError(causes.WRONG_STATE(job=job.id, state=job.state))
    keeps_its_report = job.state in HAS_RESULTS and transition.after in HAS_RESULTS
    job.state = transition.after
    job.lease = None
    job.attempts = 0
    job.due_at = ledger.now() if job.state in UNDER_WAY else None
    if event is not JobEvent.PURGE:  # retention.names_days counts from the delivery
        job.updated_at = ledger.now()
    if job.state is State.WITHDRAWN:
        session.execute(delete(IndexedFinding).filter_by(job_id=job.id))
    if not keeps_its_report:
        job.reasons = reasons
        _update_attention(session, job)


def is_signed(session: Session, job: Job) -> bool:
    """Return whether a reader has signed any revision of the job."""
    return bool(session.scalar(select(exists().where(Signature.job_id == job.id))))


def _update_attention(session: Session, job: Job) -> None:
    """Work out whether a job waits for a reader. Time has no part in it: only a person takes it off the list."""
    was_not_read = Job.state.in_([State.SKIPPED, State.QUARANTINED])
    is_urgent = exists().where(Study.job_id == Job.id, or_(Study.urgent != "[]", Study.withheld))
    attention = case(
        (or_(IS_SIGNED, Job.state == State.WITHDRAWN), Attention.NONE.value),
        (and_(Job.state == State.SKIPPED, Job.expects_report), Attention.URGENT.value),
        (and_(was_not_read, ~HAS_REPORT), Attention.NONE.value),
        (is_urgent, Attention.URGENT.value),
        else_=Attention.WAITING.value,
    )
    session.flush()
    changed(session, update(Job).where(Job.id == job.id).values(attention=attention))
