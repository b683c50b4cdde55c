"""Give disk space back where nothing is lost by it, and say in time when that is not enough.

A source is purged only if its site's archive has just said that it holds it, and a report's only once it is signed and
delivered.
"""

import logging
import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, false, func, or_, select, update

from opgnode import causes
from opgnode.errors import ImageError
from opgnode.jobs import archive
from opgnode.storage import images
from opgnode.storage.ledger import jobs, lifecycle
from opgnode.storage.ledger.lifecycle import HAS_REPORT, IS_SIGNED, Actor, JobEvent
from opgnode.storage.ledger.schema import Attention, Job, State
from opgnode.storage.node import Node
from opgnode.storage.spool import SOURCE, remove
from opgnode_dicom.conformance import MB
from opgnode_dicom.errors import PeerError

_log = logging.getLogger(__name__)

_DAY_S = 24 * 3600
BULKY_FILES = (SOURCE, "*/seg*.dcm", "*/overlay.*", "*/pdf.dcm", "*/report.pdf", "*/oru.hl7")
_JOBS_PER_ROUND = 20
_MAX_PURGE_S = 5
"""Purging decodes images in the listener's process, which it must not keep busy."""
_ABANDONED_AFTER_S = 3600
_RESULTS_MB_PER_JOB = 12
_NOTICE_DAYS = 30
_NOTICE_FLOORS = 4
"""For a node that is too new to have a rate: the room above `limits.free_disk_mb`, as a multiple of that."""


@dataclass(frozen=True)
class DiskOutlook:
    """How much room is left, and how much of what is stored no purge will free."""

    free_mb: float
    floor_mb: float
    """Below this much free space, images are refused."""
    recent_mb: float
    """What the jobs of the last 30 days brought, leaving out backfills."""
    only_copies: int
    """Sources that no archive is known to hold, or can be asked for."""
    only_copies_mb: float
    unsigned: int
    """Reports whose sources stay until a reader signs them."""

    @property
    def low(self) -> bool:
        """Whether it is time to act: another 30 days like the last would not fit, or the floor is near."""
        room_mb = self.free_mb - self.floor_mb
        return room_mb < max(self.recent_mb, _NOTICE_FLOORS * self.floor_mb)

    @property
    def summary(self) -> str:
        """The figures in one line, for a log or a terminal."""
        return (
            f"{self.free_mb:.0f} MB free; images are refused below {self.floor_mb:.0f}; never purged:"
            f" {self.only_copies} only copies ({self.only_copies_mb:.0f} MB), {self.unsigned} unsigned studies"
        )


def disk_outlook(node: Node) -> DiskOutlook:
    """Measure the spool's disk against the rate at which it fills."""
    since = node.ledger.now() - _NOTICE_DAYS * _DAY_S
    sizes = select(func.count(), func.coalesce(func.sum(Job.source_bytes), 0))
    unsigned = select(func.count()).select_from(Job).where(Job.has_pixels, HAS_REPORT, ~IS_SIGNED)
    with node.ledger.read() as session:
        recent, recent_bytes = session.execute(sizes.where(Job.received_at > since, ~Job.background, HAS_REPORT)).one()
        only_copies, only_copies_bytes = session.execute(sizes.where(Job.has_pixels, ~_is_archived(node))).one()
        return DiskOutlook(
            free_mb=node.spool.free_mb,
            floor_mb=node.settings.limits.free_disk_mb,
            recent_mb=int(recent_bytes) / MB + recent * _RESULTS_MB_PER_JOB,
            only_copies=only_copies,
            only_copies_mb=int(only_copies_bytes) / MB,
            unsigned=session.execute(unsigned).scalar_one(),
        )


def purge(node: Node) -> None:
    """Purge some of each site's expired jobs. Raises PeerError, after all the sites, if an archive gave no answer."""
    expired = _is_expired(node)
    failures = []
    for site in node.ledger.all(select(Job.site).where(expired).distinct()):
        oldest = select(Job).where(expired, Job.site == site).order_by(Job.updated_at).limit(_JOBS_PER_ROUND)
        try:
            _purge_jobs(node, _safe_to_purge(node, node.ledger.all(oldest)), expired)
        except PeerError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def clear_abandoned_arrivals(node: Node) -> None:
    """Remove the files that a listener stored before it was killed. No sender was told that they are safe."""
    for marker in node.spool.arriving.iterdir():
        if marker.stat().st_mtime >= node.ledger.now() - _ABANDONED_AFTER_S:
            continue
        owner = select(Job.id).where(Job.folder == marker.name, or_(Job.has_pixels, HAS_REPORT))
        if node.ledger.first(owner) is not None:
            node.spool.keep(marker.name)
        else:
            node.spool.discard(marker.name)


def _is_expired(node: Node) -> ColumnElement[bool]:
    """Return the condition that a job may be purged now."""
    retention = node.settings.retention
    now = node.ledger.now()

    def is_older_than(days: float | None) -> ColumnElement[bool]:
        return false() if days is None else Job.updated_at <= now - days * _DAY_S

    delivered = and_(Job.state == State.DELIVERED, is_older_than(retention.delivered_days), IS_SIGNED)
    skipped = and_(Job.state == State.SKIPPED, is_older_than(retention.skipped_days), Job.has_pixels)
    loses_no_only_copy = or_(_is_archived(node), ~Job.has_pixels)  # one that was amended after its purge has no source
    return and_(or_(delivered, skipped), loses_no_only_copy, Job.attention == Attention.NONE.value)


def _is_archived(node: Node) -> ColumnElement[bool]:
    """Return the condition that an archive is known to hold a job's source, and that its site has one to ask."""
    return Job.archived & Job.site.in_([name for name, site in node.settings.all_sites.items() if site.archive])


def _safe_to_purge(node: Node, candidates: list[Job]) -> list[Job]:
    """Return those of one site's jobs that have no source to lose, or whose source its archive says it holds now."""
    safe = []
    instances = {}
    for job in candidates:
        try:
            instances[job] = archive.instance_in(node.spool.source(job.folder))
        except FileNotFoundError:
            safe.append(job)
        except (ImageError, OSError) as error:
            _postpone(node, job, error)
    if not instances:
        return safe
    pacs = node.site_of(candidates[0]).archive
    verdicts = archive.holds(pacs, node.settings.ae_title, set(instances.values())) if pacs else {}
    for job, instance in instances.items():
        if instance not in verdicts:
            _postpone(node, job, None)
        elif verdicts[instance]:
            safe.append(job)
        else:
            _keep_as_only_copy(node, job)
    return safe


def _keep_as_only_copy(node: Node, candidate: Job) -> None:
    with node.ledger.write() as session:
        job = jobs.lock(session, candidate.id)
        job.archived = False
        if job.state is candidate.state:
            job.reasons = tuple(dict.fromkeys([*job.reasons, causes.NOT_IN_ARCHIVE()]))
    _log.warning("not purged", extra={"job": job.id, "reason": causes.NOT_IN_ARCHIVE()})


def _postpone(node: Node, job: Job, error: Exception | None) -> None:
    """Begin a job's retention anew, so that it holds up no other."""
    _log.warning("not purged", exc_info=error, extra={"job": job.id})
    node.ledger.change(update(Job).filter_by(id=job.id, updated_at=job.updated_at).values(updated_at=node.ledger.now()))


def _purge_jobs(node: Node, candidates: list[Job], expired: ColumnElement[bool]) -> None:
    """Purge these jobs, for a few seconds at most."""
    deadline = time.monotonic() + _MAX_PURGE_S
    for job in candidates:
        try:
            _purge_job(node, job, expired)
        except (ImageError, OSError) as error:
            _postpone(node, job, error)
        if time.monotonic() > deadline:
            return


def _purge_job(node: Node, candidate: Job, expired: ColumnElement[bool]) -> None:
    if candidate.state is State.DELIVERED and candidate.has_pixels:
        images.keep_rendition(node, candidate)  # decoding is slow, so it comes before the lock
    folder = node.spool.folder(candidate.folder)
    # The row stays locked while its files go, so nothing can start on an image that is vanishing.
    with node.ledger.write() as session:
        unchanged = select(Job).where(Job.id == candidate.id, Job.updated_at == candidate.updated_at, expired)
        job = session.scalar(unchanged.with_for_update())
        if job is None:
            return
        for pattern in BULKY_FILES:
            for file in folder.glob(pattern):
                file.unlink()
        job.has_pixels = False
        job.reasons = tuple(reason for reason in job.reasons if reason != causes.NOT_IN_ARCHIVE())
        if job.state is State.DELIVERED:
            lifecycle.apply(node.ledger, session, job, JobEvent.PURGE, Actor.NODE)
        elif folder.exists() and not any(folder.iterdir()):
            remove(folder)
    _log.info("pixels purged", extra={"job": job.id})
