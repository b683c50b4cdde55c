"""Keep a jump of the clock from stalling work or purging images early."""

import logging

from sqlalchemy import ColumnElement, and_, func, select, update

from opgnode.storage.ledger import jobs, outbox
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import UNDER_WAY, Clock, Delivery, DeliveryState, DestinationStatus, Job

_log = logging.getLogger(__name__)

_DAY_S = 24 * 3600
_LEAST_JUMP_S = 3600
_LONGEST_HOLD_S = 7 * _DAY_S
_SKEW_S = 10
"""Between the machines of a fleet."""


def pull_in_due_times(ledger: Ledger) -> None:
    """Make due whatever is due later than any wait could have made it. The clock has then been set back."""
    now = ledger.now()
    latest = now + _SKEW_S
    too_late: list[tuple[type[Job | Delivery | DestinationStatus], ColumnElement[bool]]] = [
        (Job, and_(Job.state.in_(UNDER_WAY), Job.due_at > latest + jobs.LONGEST_WAIT_S)),
        (Delivery, and_(Delivery.state == DeliveryState.PENDING, Delivery.due_at > latest + jobs.LONGEST_WAIT_S)),
        (
            Delivery,
            and_(Delivery.state == DeliveryState.BLOCKED, Delivery.due_at > latest + outbox.LONGEST_BLOCKED_WAIT_S),
        ),
        (DestinationStatus, DestinationStatus.due_at > latest + outbox.LONGEST_BACKOFF_S),
    ]
    for table, condition in too_late:
        if ledger.first(select(table.due_at).where(condition)) is not None:
            ledger.change(update(table).where(condition).values(due_at=now))


def may_purge(ledger: Ledger, retention_days: float) -> bool:
    """Note the time, and say whether it can be trusted. Call this regularly.

    A leap forward looks like a long stop. Purges then wait as long as it was, up to a week and up to the retention.
    """
    now = ledger.now()
    longest_hold_s = min(_LONGEST_HOLD_S, retention_days * _DAY_S)
    with ledger.write() as session:
        last_change_at = select(func.coalesce(func.max(Job.updated_at), now)).scalar_subquery()
        if session.get(Clock, 1) is None:
            session.execute(ledger.insert_new(Clock, id=1, seen_at=last_change_at, purges_held_until=0))
        clock = session.get_one(Clock, 1, with_for_update=True)
        gap_s = now - clock.seen_at
        if abs(gap_s) > _LEAST_JUMP_S:
            _log.warning(
                "the node was stopped, or the clock has jumped", extra={"detail": f"{gap_s / 3600:+.0f} hours"}
            )
            clock.purges_held_until = max(clock.purges_held_until, now + gap_s)
        clock.purges_held_until = min(clock.purges_held_until, now + longest_hold_s)
        clock.seen_at = now
        return now >= clock.purges_held_until
