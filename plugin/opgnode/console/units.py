"""The X-ray units of a user's sites."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opgnode.console.login import Administrator, CurrentNode, CurrentUser
from opgnode.jobs.units import Outcome, close_alerts
from opgnode.review import unit_weeks
from opgnode.review.unit_weeks import Unit

router = APIRouter(tags=["monitoring"])


class Closure(BaseModel):
    """Whose alerts to close, and why."""

    site: str = Field(pattern=r"^[^\x00]*$")
    unit: str = Field(pattern=r"^[^\x00]*$")
    outcome: Outcome


@router.get("/units")
def units(user: CurrentUser, node: CurrentNode) -> list[Unit]:
    """List each unit with its alerts, and its figures for each of the last 26 weeks."""
    return unit_weeks.units(node, user.sites)


@router.post("/units/closure")
def close_unit_alerts(closure: Closure, user: Administrator, node: CurrentNode) -> None:
    """Close a unit's alerts: it is `repaired`, or its new state is the `usual` one."""
    close_alerts(node, user, closure.site, closure.unit, closure.outcome)
