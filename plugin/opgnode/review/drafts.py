"""Keep each reader's unsigned edits on the node, so that they outlast a tab, a crash and a logout."""

from collections import defaultdict
from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, select

from opgnode.review.edits import Edits
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Draft, Job, User

MAX_HISTORY = 200


class SavedDraft(BaseModel):
    """A reader's edits, and what they were before each change, oldest first."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    edits: Edits
    history: Annotated[tuple[Edits, ...], Field(max_length=MAX_HISTORY)] = ()
    undone: Annotated[tuple[Edits, ...], Field(max_length=MAX_HISTORY)] = ()
    """What Redo brings back, the next one last."""


def save(ledger: Ledger, job_id: int, user: str, draft: SavedDraft) -> None:
    """Store a reader's draft in place of their earlier one. One with nothing to undo or redo and no comment is none."""
    with ledger.write() as session:
        session.execute(delete(Draft).filter_by(job_id=job_id, user=user))
        if draft.history or draft.undone or draft.edits.comment:
            session.add(Draft(job_id=job_id, user=user, revision=draft.edits.revision, content=draft.model_dump_json()))


def load(ledger: Ledger, job_id: int, user: str) -> SavedDraft | None:
    """Return a reader's draft, if they have one. It may be of an earlier revision than the latest."""
    content = ledger.first(select(Draft.content).filter_by(job_id=job_id, user=user))
    return SavedDraft.model_validate_json(content) if content else None


def authors(ledger: Ledger, job_ids: Collection[int]) -> dict[int, list[str]]:
    """Return the full names of those who have a draft of each job's current revision."""
    rows = select(Draft.job_id, User.full_name, User.name).join(User).join(Job)
    names = defaultdict(list)
    with ledger.read() as session:
        for job_id, full_name, name in session.execute(rows.where(Job.id.in_(job_ids), Draft.revision == Job.revision)):
            names[job_id].append(full_name or name)
    return dict(names)
