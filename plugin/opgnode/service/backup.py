"""Back up a node while it runs, and restore it. A backup is a folder, and is the same for both kinds of database."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select, update

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.storage.ledger import jobs
from opgnode.storage.ledger.copying import copy_ledger
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.lifecycle import Actor
from opgnode.storage.ledger.schema import UNDER_WAY, DestinationStatus, Job
from opgnode.storage.node import Node
from opgnode.storage.spool import Spool, seal_folder, sha256_of

_LEDGER = "backup.sqlite"
"""It gets this name last, so a backup that was cut short has none."""
_LOOSE_FILES = ("routing.json", "export.key")


def back_up(node: Node, folder: Path) -> int:
    """Copy every job that is acknowledged by now into a new folder, and return how many. Raises OperatorError."""
    if folder.resolve().is_relative_to(node.settings.data_dir.resolve()):
        raise OperatorError("a backup does not belong inside the data folder")
    _make_empty(folder)
    unfinished = folder / "unfinished.sqlite"
    ledger = Ledger(unfinished)
    ledger.migrate(node.settings)
    copy_ledger(node.ledger, ledger)
    spool = Spool(folder / "spool")
    all_jobs = ledger.all(select(Job))
    for job in all_jobs:
        _copy_folder(node.spool.folder(job.folder), spool.folder(job.folder))
        if job.has_pixels and job.source_sha256 not in (None, sha256_of(spool.source(job.folder))):
            _follow_changed_source(node, Node(node.settings, ledger, spool), job)
    _copy_loose_files(node.settings.data_dir, folder)
    ledger.close()
    unfinished.rename(folder / _LEDGER)
    seal_folder(folder)
    return len(all_jobs)


def restore(folder: Path, settings: Settings) -> int:
    """Fill an empty data folder and database from a backup, and return how many jobs. Raises OperatorError."""
    if not (folder / _LEDGER).is_file():
        raise OperatorError(f"{folder} is no backup, or one that was cut short")
    _make_empty(settings.data_dir)
    url = settings.database_url
    if url and not Ledger(url.get_secret_value()).is_new():
        raise OperatorError("the database holds a ledger already; restore into an empty one")
    with tempfile.TemporaryDirectory(dir=settings.data_dir) as scratch:
        saved = Ledger(Path(shutil.copy(folder / _LEDGER, scratch)))
        _copy_folder(folder / "spool", settings.data_dir / "spool")
        _copy_loose_files(folder, settings.data_dir)
        saved.migrate(settings)
        count = _prepare_to_resume(saved)
        ledger = Ledger(url.get_secret_value() if url else settings.data_dir / "ledger.sqlite")
        ledger.migrate(settings)
        copy_ledger(saved, ledger)
        saved.close()
    return count


def _make_empty(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise OperatorError(f"{folder} is not empty; name a new folder")


def _copy_folder(source: Path, target: Path) -> None:
    """Copy and sync a folder, leaving out the files that a running node removes meanwhile."""
    target.mkdir(0o700, parents=True, exist_ok=True)
    for path in source.glob("*"):
        with suppress(FileNotFoundError):
            (_copy_folder if path.is_dir() else shutil.copyfile)(path, target / path.name)
    seal_folder(target)


def _follow_changed_source(live: Node, backup: Node, job: Job) -> None:
    """Copy a job again whose picture has become DICOM, or whose source was purged, since the ledger was copied."""
    current = live.ledger.first(select(Job).where(Job.id == job.id))
    _copy_folder(live.spool.folder(job.folder), backup.spool.folder(job.folder))
    columns = ("has_pixels", "source_sha256", "source_bytes", "sop_instance_uid", "study_instance_uid")
    backup.ledger.change(update(Job).where(Job.id == job.id).values({name: getattr(current, name) for name in columns}))


def _copy_loose_files(source: Path, target: Path) -> None:
    for name in _LOOSE_FILES:
        if (source / name).exists():
            shutil.copy(source / name, target)


def _prepare_to_resume(ledger: Ledger) -> int:
    """Restart the jobs that were under way, whose last stage's files may be missing, and count all jobs."""
    with ledger.write() as session:
        for job in session.scalars(select(Job).where(Job.state.in_(UNDER_WAY))):
            jobs.restart(ledger, session, job, Actor.PERSON)
        session.execute(update(DestinationStatus).values(lease=None, due_at=0))
        return len(session.scalars(update(Job).values(restored_revision=Job.revision).returning(Job.id)).all())
