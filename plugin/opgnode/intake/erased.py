"""Recognise an image that was erased, by the hash and the UID that its job has kept."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from opgnode.storage.ledger.schema import Image, Job, State


def erased_job_id(session: Session, site: str, *, content_sha256: str | None = None, uid: str = "") -> int | None:
    """Return the site's erased job that had these bytes or this SOP Instance UID, unless another job reads them."""
    by_content = _erased(session, site, Job.content_sha256 == content_sha256) if content_sha256 else None
    return by_content or (_erased(session, site, Job.sop_instance_uid == uid) if uid else None)


def _erased(session: Session, site: str, is_same: ColumnElement[bool]) -> int | None:
    same = select(Job.id).where(is_same, Job.site == site, ~Job.uploaded).limit(1)
    if session.scalar(same.join(Image)):
        return None
    return session.scalar(same.where(Job.state == State.WITHDRAWN, Job.fingerprint.startswith("erased-")))
