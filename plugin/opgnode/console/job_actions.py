"""What a user can do to a job besides signing it. Each route answers with what it did, in words."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from opgnode.access import audit
from opgnode.console.current_job import CurrentJob, Settler, Signer
from opgnode.console.login import CurrentNode, Wake
from opgnode.jobs.retry import confirm_removal, reread_job, retry_job, withdraw_job
from opgnode.patients.identity import Assignment
from opgnode.storage.ledger.schema import HAS_RESULTS, State
from opgnode_reporting.view import OrientationStep

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])

_ONE_LINE = r"^[^\x00-\x1f]*$"
_Flag = Annotated[bool, Body(embed=True)]
_OrientationSteps = Annotated[list[OrientationStep], Body(embed=True, max_length=4)]
_Comment = Annotated[str, Body(embed=True, max_length=200, pattern=_ONE_LINE)]


class PatientAssignment(BaseModel):
    """The right patient ID, or that the image's own is right. The flags of `opgnode jobs retry` say the same."""

    patient_id: str = Field("", max_length=64, pattern=_ONE_LINE)
    issuer: str = Field("", max_length=200, pattern=_ONE_LINE)
    confirm: bool = False


@router.post("/retry")
def retry(user: Settler, record: CurrentJob, node: CurrentNode, wake: Wake, force: _Flag = False) -> str:
    """Try a job again, as `opgnode jobs retry` does. That also releases what a restore holds, or a folder's history.

    With `force`, a withheld or a quarantined image is read anyway.
    """
    job = record.job
    again = reread_job if force and job.state in HAS_RESULTS else retry_job
    is_held = job.state is State.SEALED and (job.may_be_stale or job.from_history)
    action = "forced a reading" if force else "released it" if is_held else "retried"
    outcome = again(node, job.id, force=force)
    audit.note(node.ledger, user, action, job.id)
    wake()
    return outcome


@router.post("/orientation")
def orient(steps: _OrientationSteps, user: Signer, record: CurrentJob, node: CurrentNode, wake: Wake) -> str:
    """Flip an unsigned job's image, or turn it clockwise by quarters, and have it read that way."""
    job = record.job
    again = reread_job if job.state in HAS_RESULTS else retry_job
    outcome = again(node, job.id, steps=steps)
    audit.note(node.ledger, user, f"had it read after: {' '.join(steps)}" if steps else "had it read again", job.id)
    wake()
    return outcome


@router.post("/patient")
def assign_patient(body: PatientAssignment, user: Settler, record: CurrentJob, node: CurrentNode, wake: Wake) -> str:
    """Assign or confirm the patient of a job that has an `identity_doubt`."""
    assignment = Assignment(body.patient_id.strip(), body.issuer.strip(), body.confirm)
    outcome = retry_job(node, record.job.id, assignment=assignment)
    action = "confirmed the patient" if body.confirm else "named the patient"
    event = audit.event(node.ledger, user, f"{action} {assignment.patient_id}".rstrip(), record.job.id)
    event.redacted_action = action
    with node.ledger.write() as session:
        session.add(event)
    wake()
    return outcome


@router.post("/withdrawal")
def withdraw(reason: _Comment, user: Settler, record: CurrentJob, node: CurrentNode, wake: Wake) -> str:
    """Withdraw a job, as `opgnode jobs withdraw` does."""
    outcome = withdraw_job(node, record.job.id, reason, user)
    wake()
    return outcome


@router.post("/removal")
def confirm_removal_by_hand(user: Settler, record: CurrentJob, node: CurrentNode) -> str:
    """Confirm that what a withdrawn job left at its destinations has been removed there."""
    return confirm_removal(node, record.job.id, user)
