"""Lease a job or a destination to one worker. A killed process stops renewing, and the lease runs out."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import update
from sqlalchemy.exc import SQLAlchemyError

from opgnode.storage.ledger.database import Ledger, LedgerUnavailable
from opgnode.storage.ledger.schema import DestinationStatus, Job

LEASE_S = 15
_RENEW_EVERY_S = LEASE_S / 5


def take(ledger: Ledger, row: Job | DestinationStatus) -> None:
    """Lease a locked row. It is due again when the lease ends."""
    row.lease = uuid.uuid4().hex
    row.due_at = ledger.now() + LEASE_S


def update_if_held(ledger: Ledger, row: Job | DestinationStatus, **values: Any) -> bool:
    """Store values in a leased row. False if the lease has been lost."""
    table = type(row)
    is_that_row = Job.id == row.id if isinstance(row, Job) else DestinationStatus.destination == row.destination
    return ledger.change(update(table).where(is_that_row, table.lease == row.lease).values(**values))


@contextmanager
def heartbeat(ledger: Ledger, row: Job | DestinationStatus) -> Iterator[threading.Event]:
    """Renew a lease in the background until the block ends. The event is set once the lease has been lost."""
    done = threading.Event()
    lost = threading.Event()

    def keep_renewing() -> None:
        while not lost.is_set() and not done.wait(_RENEW_EVERY_S):
            with suppress(LedgerUnavailable, SQLAlchemyError):
                if not update_if_held(ledger, row, due_at=ledger.now() + LEASE_S):
                    lost.set()

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield lost
    finally:
        done.set()
