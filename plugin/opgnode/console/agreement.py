"""How far the readers of a user's sites agree with the automatic readings."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query

from opgnode.console.login import CurrentNode, CurrentUser
from opgnode.review.agreement import Agreement, agreement

router = APIRouter(tags=["agreement"])


@router.get("/agreement")
def agreement_in_month(
    month: Annotated[str, Query(pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$", examples=["2026-03"])],
    user: CurrentUser,
    node: CurrentNode,
) -> list[Agreement]:
    """Count what was accepted, rejected and added in the signed studies that came in one month."""
    first_day = date.fromisoformat(f"{month}-01")
    return agreement(node, since=first_day, until=first_day, sites=user.sites)
