"""What a restore has made uncertain. The gate holds the results of a job that `may_be_stale`."""

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Job, Restore, State

_SENT_AGAIN_WITHIN_S = 30 * 24 * 3600
"""For this long after a restore, an image of any age may be one that the restore has lost."""
_ARRIVES_WITHIN_S = 24 * 3600
"""An image that was made this long before a backup may have arrived after it."""


def record(ledger: Ledger, session: Session, backed_up_at: float) -> None:
    """Note that what happened since `backed_up_at` is lost, and mark every job that it may concern."""
    session.add(Restore(backed_up_at=backed_up_at, restored_at=ledger.now()))
    session.execute(update(Job).where(Job.state != State.WITHDRAWN, ~Job.uploaded).values(may_be_stale=True))


def may_have_been_lost(ledger: Ledger, session: Session, made_at: float | None) -> bool:
    """Return whether an arriving image may have had a job that a restore has lost.

    `made_at` is the earliest time at which the image is known to have existed, if any is known.
    """
    is_recent = Restore.restored_at > ledger.now() - _SENT_AGAIN_WITHIN_S
    if made_at is None:
        return bool(session.scalar(select(exists().where(is_recent))))
    is_in_question = is_recent | (Restore.backed_up_at <= made_at + _ARRIVES_WITHIN_S)
    return bool(session.scalar(select(exists().where(Restore.restored_at > made_at, is_in_question))))
