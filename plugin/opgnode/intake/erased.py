"""Recognise an image that was erased, by the hash and the UID that its job has kept."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from opgnode.storage.ledger.schema import Image, Job, State


def erased_job_id(session: Session, site: str, *, content_sha256: str | None = None, uid: str = "") -> int | None:
    """Return the site's erased job that had these bytes or this SOP Instance UID, unless a job now reads that UID."""
    signs = [Job.content_sha256 == content_sha256] if content_sha256 else []
    if uid and not session.scalar(select(Image.job_id).filter_by(sop_instance_uid=uid, site=site).limit(1)):
        signs.append(Job.sop_instance_uid == uid)
    if not signs:
        return None
    erased = select(Job.id).where(Job.state == State.WITHDRAWN, Job.fingerprint.startswith("erased-"))
    return session.scalar(erased.where(Job.site == site, ~Job.uploaded, or_(*signs)).limit(1))
