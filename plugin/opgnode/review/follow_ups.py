"""Give a signed recommendation a due date, list those that are open, and close one."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import delete, select

from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.errors import NotFound, OperatorError
from opgnode.storage.ledger import jobs
from opgnode.storage.ledger.follow_ups import IS_OPEN
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import FollowUp, Job, State, Study
from opgnode.storage.node import Node
from opgnode.storage.results import latest_report
from opgnode_reporting.reasons import Cause
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import lines_of

PAGE_SIZE = 100

_NOT_SIGNED = Cause("follow_up.not_signed", "only a recommendation of the latest signed report can have a due date")
_IN_THE_PAST = Cause("follow_up.in_the_past", "the due date lies in the past")
_NOT_OPEN = Cause("follow_up.not_open", "this follow-up is no longer open")


@dataclass(frozen=True)
class OpenFollowUp:
    """A recommendation that waits, with its patient."""

    id: int
    job: int
    site: str
    patient_name: str
    patient_id: str
    study_date: str
    recommendation: str
    due: date
    overdue: bool
    amended: bool
    """The report has been amended since, and may no longer recommend this."""
    may_close: bool


@dataclass(frozen=True)
class FollowUpPage:
    """Open follow-ups, the earliest due first, and whether another page follows."""

    follow_ups: list[OpenFollowUp]
    more: bool


def set_due_date(node: Node, record: JobRecord, reader: Principal, recommendation: str, due: date) -> None:
    """Put one line of a signed report's recommendations on the list, or move its date. Raises OperatorError."""
    report = latest_report(node, record)
    if due < node.local_time(record.job).date():
        raise OperatorError(_IN_THE_PAST())
    with node.ledger.write() as session:
        job = jobs.lock(session, record.job.id)
        is_current = report.review and job.revision == report.revision and job.state is not State.WITHDRAWN
        if not is_current or recommendation not in lines_of(report, SectionId.RECOMMENDATIONS):
            raise OperatorError(_NOT_SIGNED())
        session.execute(delete(FollowUp).filter_by(job_id=job.id, recommendation=recommendation))
        session.add(FollowUp(job_id=job.id, revision=job.revision, recommendation=recommendation, due_on=due))
        session.add(audit.event(node.ledger, reader, f"set a follow-up for {due}", job.id, job.revision))


def close(node: Node, job_id: int, follow_up_id: int, user: Principal) -> None:
    """Take one of a job's follow-ups off the list. Raises NotFound."""
    with node.ledger.write() as session:
        jobs.lock(session, job_id)
        follow_up = session.scalar(select(FollowUp).filter_by(id=follow_up_id, job_id=job_id, closed=False))
        if follow_up is None:
            raise NotFound(_NOT_OPEN())
        follow_up.closed = True
        session.add(audit.event(node.ledger, user, f"closed the follow-up for {follow_up.due_on}", job_id))


def open_follow_ups(node: Node, user: Principal, page: int = 0) -> FollowUpPage:
    """Return a page of the open follow-ups at the user's sites, and audit that."""
    query = select(FollowUp, Job, Study).join_from(FollowUp, Job).join(Study)
    query = query.where(IS_OPEN, Job.state != State.WITHDRAWN).order_by(FollowUp.due_on, FollowUp.id)
    if user.sites is not None:
        query = query.where(Job.site.in_(user.sites))
    with node.ledger.read() as session:
        rows = session.execute(query.offset(page * PAGE_SIZE).limit(PAGE_SIZE + 1)).all()
    audit.note(node.ledger, user, "viewed the follow-ups")
    follow_ups = [
        OpenFollowUp(
            id=follow_up.id,
            job=job.id,
            site=job.site,
            patient_name=study.patient_name,
            patient_id=study.patient_id,
            study_date=study.taken_on,
            recommendation=follow_up.recommendation,
            due=follow_up.due_on,
            overdue=follow_up.due_on < node.local_time(job).date(),
            amended=job.revision > follow_up.revision,
            may_close=user.settles(job.site),
        )
        for follow_up, job, study in rows[:PAGE_SIZE]
    ]
    return FollowUpPage(follow_ups, more=len(rows) > PAGE_SIZE)
