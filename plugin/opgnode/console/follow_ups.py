"""The due dates of signed recommendations."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Body, Query

from opgnode.console.current_job import CurrentJob, Settler, Signer
from opgnode.console.login import CurrentNode, CurrentUser
from opgnode.review import follow_ups
from opgnode.review.follow_ups import FollowUpPage

router = APIRouter(tags=["follow-up"])


@router.get("/follow-ups")
def open_follow_ups(
    user: CurrentUser, node: CurrentNode, page: Annotated[int, Query(ge=0, le=1_000_000)] = 0
) -> FollowUpPage:
    """List the recommendations that wait, the earliest due first."""
    return follow_ups.open_follow_ups(node, user, page)


@router.post("/jobs/{job_id}/follow-ups")
def set_due_date(
    recommendation: Annotated[str, Body(description="One line of the signed report's recommendations.")],
    due: Annotated[date, Body()],
    user: Signer,
    record: CurrentJob,
    node: CurrentNode,
) -> None:
    """Give a signed recommendation a due date, or another one."""
    follow_ups.set_due_date(node, record, user, recommendation, due)


@router.post("/jobs/{job_id}/follow-ups/closure")
def close_follow_up(
    id: Annotated[int, Body(embed=True, ge=0, lt=2**31)], user: Settler, record: CurrentJob, node: CurrentNode
) -> None:
    """Take a follow-up off the list."""
    follow_ups.close(node, record.job.id, id, user)
