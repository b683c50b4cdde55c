"""Deliveries. A destination that is down is tried for ever; one that refuses is tried ever more rarely, for a day."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from sqlalchemy import ColumnElement, and_, exists, select, update
from sqlalchemy.orm import Session, aliased

from opgnode.ledger.database import Ledger
from opgnode.ledger.jobs import LEASE_S
from opgnode.ledger.schema import Job, Lane, Parcel, Shipment, State

_MAX_PARCEL_WAIT_S, _MAX_LANE_WAIT_S = 20, 10
_BLOCKED_TRIES_FOR_S = 24 * 3600
OPEN = (Shipment.PENDING, Shipment.BLOCKED)


@dataclass(frozen=True)
class Order:
    destination: str
    kind: str
    file: str
    held: str = ""
    """Why it must wait for an operator."""


def place(ledger: Ledger, session: Session, job: Job, orders: Iterable[Order]) -> None:
    """Orders that this revision has already are left as they are."""
    for order in orders:
        session.execute(ledger.insert_new(Lane, destination=order.destination))
        state, due_at = (Shipment.BLOCKED, None) if order.held else (Shipment.PENDING, ledger.now())
        key = {"job_id": job.id, "revision": job.revision, "destination": order.destination, "kind": order.kind}
        session.execute(
            ledger.insert_new(Parcel, **key, file=order.file, state=state, reason=order.held, due_at=due_at)
        )


def due_lanes(ledger: Ledger) -> list[Lane]:
    now = ledger.now()
    with ledger.read() as session:
        has_work = exists().where(Parcel.destination == Lane.destination, _sendable(now))
        return list(session.scalars(select(Lane).where(Lane.due_at <= now, has_work).order_by(Lane.due_at)))


def claim_lane(ledger: Ledger) -> Lane | None:
    for lane in due_lanes(ledger):
        unchanged = update(Lane).where(Lane.destination == lane.destination, Lane.due_at == lane.due_at)
        lane.lease = uuid.uuid4().hex
        if ledger.change(unchanged.values(lease=lane.lease, due_at=ledger.now() + LEASE_S)):
            return lane
    return None


def renew_lane(ledger: Ledger, lane: Lane) -> bool:
    return ledger.change(update(Lane).where(_held(lane)).values(due_at=ledger.now() + LEASE_S))


def release_lane(ledger: Ledger, lane: Lane, trouble: str) -> None:
    failures = lane.failures + 1 if trouble else 0
    due_at = ledger.now() + min(failures, _MAX_LANE_WAIT_S)
    ledger.change(update(Lane).where(_held(lane)).values(lease=None, failures=failures, trouble=trouble, due_at=due_at))


def batch(ledger: Ledger, lane: Lane, limit: int) -> list[tuple[Parcel, str]]:
    """Parcels with their jobs' folders. Those that failed least go first, so a bad one holds up no other."""
    query = select(Parcel, Job.folder).join(Job).where(Parcel.destination == lane.destination, _sendable(ledger.now()))
    order = Parcel.state == Shipment.BLOCKED, Parcel.attempts, Job.background, Parcel.id
    with ledger.read() as session:
        return [(parcel, folder) for parcel, folder in session.execute(query.order_by(*order).limit(limit))]


def mark_sent(ledger: Ledger, parcel: Parcel) -> None:
    now = ledger.now()
    with ledger.write() as session:
        # Without the lock, two destinations that finish together would each see the other's parcel as open.
        job = session.get_one(Job, parcel.job_id, with_for_update=True)
        sent = {"state": Shipment.SENT, "reason": "", "due_at": None, "sent_at": now, "attempts": parcel.attempts + 1}
        session.execute(update(Parcel).where(Parcel.id == parcel.id).values(**sent))
        older = _same_line(Parcel, parcel), Parcel.revision < parcel.revision, Parcel.state.in_(OPEN)
        session.execute(update(Parcel).where(*older).values(state=Shipment.SUPERSEDED, due_at=None))
        close_if_delivered(ledger, session, job)


def close_if_delivered(ledger: Ledger, session: Session, job: Job) -> None:
    """For a job whose row the session has locked."""
    parcels = session.execute(select(Parcel.revision, Parcel.state).where(Parcel.job_id == job.id)).all()
    sent = (job.revision, Shipment.SENT) in map(tuple, parcels)
    if job.state is State.SEALED and sent and all(state not in OPEN for _, state in parcels):
        job.state, job.updated_at = State.DELIVERED, ledger.now()


def mark_failed(ledger: Ledger, parcel: Parcel, reason: str, *, refused: bool) -> None:
    now, state, blocked_at = ledger.now(), parcel.state, parcel.blocked_at
    due_at: float | None = now + min(2 ** min(parcel.attempts, 8), _MAX_PARCEL_WAIT_S)
    if refused:
        state, blocked_at = Shipment.BLOCKED, blocked_at or now
        age_s = now - blocked_at
        due_at = now + max(_MAX_PARCEL_WAIT_S, age_s / 10) if age_s < _BLOCKED_TRIES_FOR_S else None
    values = {"state": state, "blocked_at": blocked_at, "due_at": due_at, "attempts": parcel.attempts + 1}
    ledger.change(update(Parcel).where(Parcel.id == parcel.id, Parcel.state.in_(OPEN)).values(reason=reason, **values))


def open_parcels_of(job_id: int) -> ColumnElement[bool]:
    return and_(Parcel.job_id == job_id, Parcel.state.in_(OPEN))


def _sendable(now: float) -> ColumnElement[bool]:
    return and_(Parcel.due_at <= now, _first_in_line())


@cache  # building it takes longer than the query
def _first_in_line() -> ColumnElement[bool]:
    earlier = aliased(Parcel)
    return ~exists().where(
        _same_line(earlier, Parcel), earlier.revision < Parcel.revision, earlier.state == Shipment.PENDING
    )


def _same_line(a: type[Parcel], b: Parcel | type[Parcel]) -> ColumnElement[bool]:
    return and_(a.job_id == b.job_id, a.destination == b.destination, a.kind == b.kind)


def _held(lane: Lane) -> ColumnElement[bool]:
    return and_(Lane.destination == lane.destination, Lane.lease == lane.lease)
