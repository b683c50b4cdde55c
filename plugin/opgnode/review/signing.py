"""Turn a reader's edits into the next revision. The workers then seal and deliver it like any other."""

import uuid
from pathlib import Path

from sqlalchemy import delete

from opgnode.access.audit import Principal, event
from opgnode.errors import Conflict, OperatorError
from opgnode.pipeline.results import REPORT_FILE
from opgnode.review.edits import Edits
from opgnode.review.preview import Preview, content_digest, preview
from opgnode.storage.ledger import jobs
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Draft, Job, Organisation, State
from opgnode.storage.node import Node
from opgnode.storage.results import latest_report
from opgnode.storage.spool import remove, seal_folder
from opgnode_reporting import Report
from opgnode_reporting.codes import site_name
from opgnode_reporting.sections import TITLES


def check_revision(record: JobRecord, latest: Report, edits: Edits) -> None:
    """Raise Conflict if the edits are not of the latest revision."""
    if edits.revision != latest.revision:
        raise _overtaken(record, edits.revision)


def sign(node: Node, record: JobRecord, reader: Principal, edits: Edits, *, seen_digest: str | None = None) -> Report:
    """Store the reader's revision, and queue it for sealing. Raises OperatorError for unsound edits.

    Of two readers who start from one revision, the second gets Conflict. So does one whose `seen_digest` is not that
    of the preview as it is now.
    """
    latest = latest_report(node, record)
    check_revision(record, latest, edits)
    signed = preview(node, record, latest, reader, edits)
    if seen_digest not in (None, signed.digest):
        raise Conflict("the report has changed since it was shown, perhaps by an earlier radiograph; look at it again")
    _require_sound(latest, signed, edits)
    folder = _store(node, record.job, signed.report)
    if _commit(node, record.job, reader, edits, folder):
        return signed.report
    remove(folder)
    raise _overtaken(job_record(node.ledger, record.job.id), edits.revision)


def _require_sound(latest: Report, signed: Preview, edits: Edits) -> None:
    undecided = [finding for finding in latest.findings if edits.decision_on(finding) is None]
    if undecided:
        raise OperatorError(f"{len(undecided)} findings are neither accepted nor rejected")
    problems = [f"{site_name(location)}: {words}" for location, words in signed.problems]
    problems += [f"{TITLES[section]}: the findings have changed since this was written" for section in signed.outdated]
    if problems:
        raise OperatorError("; ".join(problems))
    if latest.review and latest.review.comment == edits.comment.strip() and signed.digest == content_digest(latest):
        raise OperatorError("nothing has changed since it was signed")


def _store(node: Node, job: Job, report: Report) -> Path:
    folder = node.spool.folder(job.folder) / f"signed{report.revision}-{uuid.uuid4().hex}"
    folder.mkdir(0o700)
    (folder / REPORT_FILE).write_text(report.model_dump_json(), "utf-8")
    seal_folder(folder)
    return folder


def _commit(node: Node, job: Job, reader: Principal, edits: Edits, folder: Path) -> bool:
    """False if the job is no longer at the revision that the reader saw."""
    revision = edits.revision + 1
    with node.ledger.write() as session:
        if not jobs.record_signature(
            node.ledger, session, job.id, revision=revision, output=folder.name, signer=reader.full_name
        ):
            return False
        session.add(event(node.ledger, reader, "signed", job.id, revision))
        session.execute(delete(Draft).where(Draft.job_id == job.id, Draft.user == reader.name))
        if edits.organisation:
            session.execute(node.ledger.insert_new(Organisation, site=job.site, name=edits.organisation))
    return True


def _overtaken(record: JobRecord, seen_revision: int) -> Conflict:
    job = record.job
    if job.state is State.WITHDRAWN:
        return Conflict(f"the job cannot be signed, since it is withdrawn: {job.reason}")
    if record.signatures and job.revision != seen_revision:
        signer = record.signatures[-1].name
        return Conflict(f"{signer} has signed revision {job.revision} meanwhile; look at that first")
    return Conflict(f"the job is at revision {job.revision} and {job.state}; look at it again in a moment")
