"""The first and the last day on which each model read a radiograph."""

from collections.abc import Iterable

from sqlalchemy import update
from sqlalchemy.orm import Session

from opgnode.storage.ledger.schema import Job, ModelUse
from opgnode.storage.node import Node


def note_uses(node: Node, session: Session, job: Job, models: Iterable[tuple[str, str]]) -> None:
    """Record that these models, each by its name and its digest, have read a job today."""
    today = node.local_time(job).date()
    for name, sha256 in sorted(set(models)):  # in one order, so that two workers cannot deadlock
        session.execute(node.ledger.insert_new(ModelUse, name=name, sha256=sha256, first_on=today, last_on=today))
        earlier = update(ModelUse).filter_by(name=name, sha256=sha256).where(ModelUse.last_on < today)
        session.execute(earlier.values(last_on=today))
