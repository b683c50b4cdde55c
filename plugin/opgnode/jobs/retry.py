"""What a person can do to a job. Each function returns a line for the terminal, or raises OperatorError."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.access import audit
from opgnode.errors import OperatorError, in_english
from opgnode.intake.origin import Origin
from opgnode.intake.submit import Intake
from opgnode.jobs import deliveries
from opgnode.jobs.routing import destinations_for
from opgnode.jobs.withdrawal import withdraw
from opgnode.patients.identity import Assignment
from opgnode.storage.images import has_sound_source, orientation_steps
from opgnode.storage.ledger import jobs, lifecycle, outbox
from opgnode.storage.ledger.lifecycle import Actor, JobEvent
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import STOPPED, UNDER_WAY, DeliveryState, Job, State
from opgnode.storage.node import Node
from opgnode_reporting.view import OrientationStep


def retry_job(
    node: Node,
    job_id: int,
    *,
    force: bool = False,
    assignment: Assignment | None = None,
    steps: Sequence[OrientationStep] = (),
) -> str:
    """Put a job that stopped back on its way, or send what a sealed or withdrawn one still owes.

    `assignment` says whose a sealed job is. `steps` flip and turn an image that has not been read.
    """
    record = job_record(node.ledger, job_id)
    if record.job.state is State.WITHDRAWN and force:
        return _reinstate(node, record.job, steps)
    with _locked(node, job_id) as (session, job):
        if steps and record.signatures:
            raise OperatorError(causes.IS_SIGNED(job=job.id))
        if job.state is State.SEALED and not steps:
            job.restored_revision = None
            deliveries.resend(node, session, job, assignment)
            return _what_is_owed(session, job)
        if job.state is State.WITHDRAWN and not (steps or assignment):
            return _resend_notices(node, session, job)
        if job.state in UNDER_WAY:
            node.site_of(job)  # if that is gone, it is the more useful error
        if assignment or job.state not in STOPPED:
            raise OperatorError(causes.WRONG_STATE(job=job.id, state=job.state))
        jobs.restart(node.ledger, session, job, Actor.PERSON)
        if record.signatures:
            return f"job {job.id} will be sealed as it was signed"
        _prepare_reading(job, force=force, steps=steps)
        return f"job {job.id} will be read"


def reread_job(node: Node, job_id: int, *, force: bool = False, steps: Sequence[OrientationStep] = ()) -> str:
    """Have an unsigned job that has results read again, as a new revision. `steps` flip and turn it first."""
    with _locked(node, job_id) as (session, job):
        lifecycle.apply(node.ledger, session, job, JobEvent.REREAD, Actor.PERSON)
        _prepare_reading(job, force=force, steps=steps)
        job.revision += 1
        return f"job {job.id} will be read again, as revision {job.revision}"


def withdraw_job(node: Node, job_id: int, comment: str, user: audit.Principal = audit.OPERATOR) -> str:
    """Withdraw a job on a person's word. For one that is withdrawn already, stop trying the refused notices."""
    with _locked(node, job_id) as (session, job):
        event = audit.event(node.ledger, user, f"withdrew it: {comment}", job.id)
        event.redacted_action = "withdrew it"
        session.add(event)
        if job.state is State.WITHDRAWN:
            refused = [notice for notice in outbox.owed(session, job) if notice.state is DeliveryState.BLOCKED]
            for notice in refused:
                outbox.drop(notice, causes.REMOVED_BY_HAND())
            return f"job {job.id} is withdrawn already; {len(refused)} refused notices are no longer tried"
        if not comment.strip():
            raise OperatorError(causes.NO_COMMENT())
        withdraw(node, session, job, Actor.PERSON, causes.WITHDRAWN_BY_PERSON(comment=comment.strip()))
        return f"job {job.id} is withdrawn, and its results are taken back"


def move_job(node: Node, job_id: int, site: str) -> str:
    """Give a job to another site, which then gets what the job still owes and any later revision.

    This is only for a job whose site is gone, or whose results were never addressed to anyone.
    """
    node.settings.require_site(site)
    with _locked(node, job_id) as (session, job):
        if outbox.latest_revision(session, job) and node.has_site_of(job):
            raise OperatorError(f"job {job.id} has results for the site {job.site}, which is still in the settings")
        job.site = site
        job.doubted_by = None
        deliveries.drop_deliveries_to_other_sites(session, job)
        if job.state in UNDER_WAY:
            jobs.restart(node.ledger, session, job, Actor.PERSON)
        elif job.state is State.SEALED and destinations_for(node, job):
            deliveries.resend(node, session, job)
        return f"job {job.id} now belongs to the site {site}"


@contextmanager
def _locked(node: Node, job_id: int) -> Iterator[tuple[Session, Job]]:
    """Open a transaction with the job's row locked. Raises NotFound."""
    job_record(node.ledger, job_id)
    with node.ledger.write() as session:
        yield session, jobs.lock(session, job_id)


def _prepare_reading(job: Job, *, force: bool, steps: Sequence[OrientationStep]) -> None:
    """Note how a locked job's image is to be read. Raises OperatorError if it has been purged."""
    if not job.has_pixels:
        raise OperatorError(causes.NO_SOURCE(job=job.id))
    job.forced = job.forced or force
    job.orientation_steps = " ".join([*job.orientation_steps.split(), *steps])


def _what_is_owed(session: Session, job: Job) -> str:
    owed = outbox.owed(session, job)
    parts = [f"job {job.id}: {sum(delivery.state is DeliveryState.PENDING for delivery in owed)} to send"]
    parts += [f"{one.destination}: {in_english(*one.reasons)}" for one in owed if one.state is DeliveryState.BLOCKED]
    return "; ".join(dict.fromkeys(parts))


def _resend_notices(node: Node, session: Session, job: Job) -> str:
    owed = outbox.owed(session, job)
    if not owed:
        raise OperatorError(causes.IS_WITHDRAWN(job=job.id))
    for delivery in owed:
        outbox.send_again(node.ledger, session, delivery)
    return _what_is_owed(session, job)


def _reinstate(node: Node, withdrawn: Job, steps: Sequence[OrientationStep]) -> str:
    """Have a withdrawn image read as a new job. What was taken back stays so, and a signature does not carry over."""
    if not has_sound_source(node, withdrawn):
        raise OperatorError(causes.NO_SOURCE(job=withdrawn.id))
    origin = Origin.of_job(withdrawn, forced=True, steps=steps)
    job = Intake(node).submit(node.spool.source(withdrawn.folder).read_bytes(), origin)
    if job.state in STOPPED:  # the same file has come again since, and waits as a conflict
        retry_job(
            node, job.id, force=True, steps=() if job.orientation_steps else (*orientation_steps(withdrawn), *steps)
        )
    return f"the image of job {withdrawn.id} will be read again, as job {job.id}"
