"""Which files the ledger says each job has, and whether a folder has them whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sqlalchemy import select

from opgnode.jobs.retention import BULKY_FILES
from opgnode.pipeline.results import RENDERINGS, REPORT_FILE
from opgnode.storage.images import RENDITION
from opgnode.storage.ledger import outbox
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Delivery, DeliveryState, Job, Revision, Signature, State
from opgnode.storage.spool import SOURCE, sha256_of

_PICTURE = RENDERINGS["picture"].file
"""Nothing is lost with it: it is the overlay once more, and is drawn again if a destination is still owed it."""


@dataclass
class Inventory:
    """One job's files, by their paths within its folder."""

    job_id: int
    has_pixels: bool
    source_sha256: str | None
    source_bytes: int
    reports: set[str] = field(default_factory=set)
    results: dict[str, set[str]] = field(default_factory=dict)
    """Each with the digests that it has had. It may have been made anew for one destination of several."""

    def damaged(self, folder: Path, digests: dict[str, str]) -> list[str]:
        """Return the files that are missing from a folder with these digests, or are not what was stored."""
        was_purged = not self.has_pixels or RENDITION in digests
        damaged = [report for report in self.reports if not _is_json(folder / report)]
        for file, known in self.results.items():
            is_bulky = any(map(PurePosixPath(file).match, BULKY_FILES))
            may_be_gone = (was_purged and is_bulky) or (file not in digests and file.endswith(_PICTURE))
            if digests.get(file) not in known and not may_be_gone:
                damaged.append(file)
        if self.has_pixels and not self._has_source(folder, digests):
            damaged.append(SOURCE)
        return sorted(set(damaged))

    def _has_source(self, folder: Path, digests: dict[str, str]) -> bool:
        if self.source_sha256 is None:
            return SOURCE in digests and (folder / SOURCE).stat().st_size == self.source_bytes
        return digests.get(SOURCE) == self.source_sha256


def take_inventory(ledger: Ledger) -> dict[str, Inventory]:
    """Return every job's inventory, by the name of its folder."""
    sources = select(Job.folder, Job.id, Job.has_pixels, Job.source_sha256, Job.source_bytes).order_by(Job.id)
    is_sent_result = (Delivery.state == DeliveryState.SENT) & Delivery.kind.not_in(outbox.WITHDRAWAL_KINDS)
    results = select(Job.folder, Delivery.file, Delivery.sha256).join_from(Job, Delivery)
    results = results.where(Delivery.sha256.is_not(None), is_sent_result | Delivery.state.in_(outbox.OPEN))
    # An erased job has no reports, and keeps the rows of what was sent.
    results = results.where((Job.state != State.WITHDRAWN) | Job.id.in_(select(Revision.job_id)))
    with ledger.read() as session:
        inventories = {row.folder: Inventory(*row[1:]) for row in session.execute(sources)}
        for table in (Revision, Signature):
            for folder, output in session.execute(select(Job.folder, table.output).join_from(Job, table)):
                inventories[folder].reports.add(f"{output}/{REPORT_FILE}")
        known: dict[tuple[str, str], set[str]] = defaultdict(set)
        for folder, file, sha256 in session.execute(results):
            known[folder, file].add(str(sha256))
    for (folder, file), digests in known.items():
        inventories[folder].results[file] = digests
    return inventories


def digests_in(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file in a folder and below, by its path from there."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {file.relative_to(folder).as_posix(): str(sha256_of(file)) for file in files}


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    return True
