"""What a power cut would leave: at each commit, all that the ledger points to must have been synced."""

import os
from pathlib import Path

import pytest
from sqlalchemy import event, text

from opgnode.jobs.retry import withdraw_job
from opgnode.storage.ledger.database import LedgerUnavailable
from opgnode.storage.spool import replace_file
from opgnode_dicom.conformance import Status
from tests.support.images import dicom

POINTED_TO = """
    SELECT folder, 'source.dcm' FROM jobs WHERE has_pixels
    UNION SELECT folder, output FROM jobs WHERE output IS NOT NULL
    UNION SELECT folder, file FROM outbox JOIN jobs ON jobs.id = job_id
"""


class Disk:
    """Remembers what each file and folder held when it was last synced."""

    def __init__(self, root):
        self._root = root
        self._synced = {}
        self._fsync = os.fsync

    def fsync(self, descriptor):
        self._fsync(descriptor)
        inode = os.fstat(descriptor).st_ino
        for path in (self._root, *self._root.rglob("*")):
            if path.stat().st_ino == inode:
                self._synced[inode] = self._content(path)

    def would_lose(self, path):
        """Whether a file's bytes, or its name in any folder up to the root, are not on the disk yet."""
        if path.is_dir():
            return any(map(self.would_lose, path.iterdir()))
        steps = [step for step in (path, *path.parents) if self._root in step.parents]
        is_named = all((step.name, step.stat().st_ino) in self._last_synced(step.parent) for step in steps)
        return not is_named or self._last_synced(path) != self._content(path)

    def _last_synced(self, path):
        return self._synced.get(path.stat().st_ino, ())

    def _content(self, path):
        return {(child.name, child.stat().st_ino) for child in path.iterdir()} if path.is_dir() else path.read_bytes()


@pytest.fixture
def disk(clinic, monkeypatch):
    disk = Disk(clinic.node.spool.root)
    monkeypatch.setattr(os, "fsync", disk.fsync)
    return disk


@pytest.fixture
def commits(clinic, disk):
    """For each commit, the files and folders that the ledger then points to, and whether each would be lost."""
    commits = []

    @event.listens_for(clinic.ledger.engine, "commit")
    def look(connection):
        paths = [clinic.node.spool.folder(folder) / name for folder, name in connection.execute(text(POINTED_TO))]
        commits.append({path: disk.would_lose(path) for path in paths})

    return commits


def test_an_image_is_synced_and_then_committed_and_only_then_answered(clinic, commits):
    assert clinic.receive(dicom()) == Status.STORED

    assert commits == [{clinic.node.spool.source(clinic.jobs()[0].folder): False}]


def test_an_image_whose_commit_fails_is_not_answered_with_success(clinic):
    @event.listens_for(clinic.ledger.engine, "before_cursor_execute", retval=True)
    def lose_table(connection, cursor, statement, parameters, *_):
        return statement.replace("INSERT INTO jobs", "INSERT INTO gone"), parameters

    with pytest.raises(LedgerUnavailable):
        clinic.receive(dicom())


@pytest.mark.slow
def test_every_stage_signature_and_withdrawal_is_synced_before_its_commit(clinic, commits):
    clinic.read()
    clinic.sign()
    withdraw_job(clinic.node, 1, "a test")

    assert {"sr.dcm", "fhir.json", "rejection.dcm", "retraction.json"} <= {path.name for path in commits[-1]}
    assert [path for commit in commits for path, is_lost in commit.items() if is_lost] == []


def test_a_replaced_file_is_synced_under_its_name(clinic, disk):
    path = Path(clinic.node.spool.root, "file")
    for content in ("old", "new"):
        replace_file(path, content)
        assert not disk.would_lose(path)


def test_sqlite_syncs_each_commit(clinic):
    full = 2
    with clinic.ledger.write() as session:
        assert session.scalar(text("PRAGMA synchronous")) == full
