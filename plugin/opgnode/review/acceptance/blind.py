"""Finish or skip a blind read. Either lets the draft be seen, and go where it was held back from."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.delivery import gate
from opgnode.errors import Conflict, OperatorError
from opgnode.jobs.units import unit_of
from opgnode.review.acceptance import cases
from opgnode.review.acceptance.cases import Case, Marks
from opgnode.storage.images import read_source, stored_header
from opgnode.storage.ledger import blind_reads, jobs, outbox
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import HAS_RESULTS, BlindRead, Delivery
from opgnode.storage.node import Node
from opgnode.storage.results import automatic_report, watched_reports
from opgnode_reporting.dicom.header import age_years
from opgnode_reporting.kinds import Kind
from opgnode_reporting.partial import TOOTH_NUMBERS
from opgnode_reporting.reasons import Cause
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import TERM_OF_LABEL

NOT_WAITING = Cause("acceptance.not_waiting", "this study no longer waits for a blind read as you saw it")
_BAD_MARK = Cause("acceptance.bad_mark", "a mark is of a kind or at a place that this study is not tested for")


def kinds_to_mark(node: Node, record: JobRecord) -> list[Kind]:
    """Return the kinds that the draft or a watched model looked for. Raises ReportGone."""
    return cases.kinds_tested([automatic_report(node, record), *watched_reports(node, record).values()])


def finish(node: Node, record: JobRecord, reader: Principal, revision: int, marks: Marks) -> None:
    """Store a reader's marks, and each model's counts against them. Raises OperatorError."""
    draft = automatic_report(node, record)
    watched = watched_reports(node, record)
    kinds = cases.kinds_tested([draft, *watched.values()])
    _check(marks, kinds)
    of_watched = {}
    for name, report in watched.items():
        model = report.models[-1]
        own = {TERM_OF_LABEL[label].kind for label in model.classes if label in TERM_OF_LABEL}
        of_watched[cases.model_name(name, model.sha256)] = cases.counts_of(report, marks, own.intersection(kinds))
    detecting = [cases.model_name(one.name, one.sha256) for one in draft.models if one.role == "detection"]
    case = Case(
        reader=reader.full_name or reader.name,
        read_on=node.local_time(record.job).date(),
        unit=unit_of(record.job, read_source(node, record.job)),
        age_group=cases.age_group(age_years(stored_header(node, record))),
        marks={kind: sorted(places) for kind, places in marks.items()},
        draft_model=", ".join(detecting),
        draft=cases.counts_of_numbers(draft, marks) | cases.counts_of(draft, marks, kinds),
        watched=of_watched,
    )
    with node.ledger.write() as session:
        job = jobs.lock(session, record.job.id)
        if job.state not in HAS_RESULTS or not revision == job.revision == draft.revision:
            raise Conflict(NOT_WAITING())
        _end(node, session, job.id, blind_reads.READ).result = case.model_dump_json()
        session.add(audit.event(node.ledger, reader, "read it blind", job.id, revision))


def skip(node: Node, job_id: int, user: Principal) -> None:
    """Take a job out of the test. The test's figures say how many were. Raises Conflict."""
    with node.ledger.write() as session:
        _end(node, session, job_id, blind_reads.SKIPPED)
        session.add(audit.event(node.ledger, user, "skipped the blind read", job_id))


def _check(marks: Marks, kinds: list[Kind]) -> None:
    by_tooth = {kind.name: cases.is_by_tooth(kind) for kind in kinds} | {TOOTH_NUMBERS: True}
    for kind, places in marks.items():
        fits = is_tooth if by_tooth.get(kind) else cases.WHOLE_IMAGE.__eq__
        if kind not in by_tooth or not all(map(fits, places)):
            raise OperatorError(_BAD_MARK())


def _end(node: Node, session: Session, job_id: int, state: str) -> BlindRead:
    """End a job's wait, and send what only that has held back. Raises Conflict if it does not wait."""
    job = jobs.lock(session, job_id)
    if not blind_reads.is_waiting(session, job_id):
        raise Conflict(NOT_WAITING())
    blind_read = session.get_one(BlindRead, job_id)
    blind_read.state = state
    held = select(Delivery).filter_by(job_id=job_id, revision=job.revision, reasons=(causes.READ_BLIND_FIRST(),))
    for delivery in session.scalars(held).all():
        outbox.send_again(node.ledger, session, delivery)
    gate.enforce(node, session, job)
    return blind_read
