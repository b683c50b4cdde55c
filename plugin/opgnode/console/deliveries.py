"""How a job's deliveries stand, for each destination of its site."""

from typing import Literal

from pydantic import BaseModel

from opgnode.jobs.routing import destinations_for
from opgnode.storage.ledger.outbox import OPEN
from opgnode.storage.ledger.queries import JobRecord, destination_problems
from opgnode.storage.ledger.schema import UNDER_WAY, DeliveryState
from opgnode.storage.node import Node

_State = Literal["delivered", "sending", "failing", "not_sent"]


class DeliveryStatus(BaseModel):
    """How the latest revision stands with one destination of the job's site."""

    name: str
    state: _State


def delivery_statuses(node: Node, record: JobRecord) -> list[DeliveryStatus]:
    """Return the status of each of the job's destinations. An upload has none."""
    names = destinations_for(node, record.job) if node.has_site_of(record.job) else {}
    problems = destination_problems(node.ledger)
    return [DeliveryStatus(name=name, state=_state(record, name, is_failing=name in problems)) for name in names]


def _state(record: JobRecord, destination: str, *, is_failing: bool) -> _State:
    job = record.job
    deliveries = [one for one in record.deliveries if one.destination == destination and one.revision == job.revision]
    owed = [delivery for delivery in deliveries if delivery.state in OPEN]
    if any(is_failing or delivery.reasons for delivery in owed):
        return "failing"
    if owed or job.state in UNDER_WAY:
        return "sending"
    return "delivered" if any(delivery.state is DeliveryState.SENT for delivery in deliveries) else "not_sent"
