"""A backup and a restore check every file, happen wholly or not at all, and change nothing in what they read."""

import multiprocessing
import os
import shutil
from contextlib import nullcontext
from itertools import count

import pytest

from opgnode.access.audit import OPERATOR
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.jobs import erasure, rights
from opgnode.service import backup as backups
from opgnode.service.inventory import digests_in
from opgnode.storage.ledger.queries import latest_jobs
from opgnode.storage.node import Node
from tests.support import servers
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

KILLED = 9


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A data folder with a signed job and a waiting one, and its backup."""
    folder = tmp_path_factory.mktemp("original")
    (folder / "results").mkdir()
    bench = Bench(folder, results_folder={"folder": folder / "results", "objects": ["sr"]})
    bench.read()
    bench.sign()
    bench.receive(dicom())
    bench.ledger.close()
    backups.back_up(bench.node.settings, folder / "backup")
    return folder


@pytest.fixture
def site(original, tmp_path):
    return shutil.copytree(original, tmp_path / "site")


def of_signed_job(folder, pattern):
    (job_folder,) = {file.parents[1] for file in folder.glob("spool/*/*/*/sr.dcm")}
    return max(job_folder.glob(pattern))


def cut(file):
    file.write_bytes(file.read_bytes()[:-100])


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-50] ^= 1
    file.write_bytes(content)


def run_until_killed(action, *, at_sync):
    """Run an action in a process that dies at its nth sync. Returns whether it came that far."""

    def run():
        syncs = count(1)
        os.fsync = lambda _: next(syncs) == at_sync and os._exit(KILLED)
        action()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, KILLED)
    return process.exitcode == KILLED


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [("source.dcm", cut), ("source.dcm", os.remove), ("r2-*/sr.dcm", flip_a_bit), ("r1-*/report.json", cut)],
)
def test_no_backup_is_made_of_a_damaged_file_unless_that_is_accepted(site, pattern, harm):
    file = of_signed_job(site / "data", pattern)
    harm(file)
    command = ["backup", site / "new", "--data-dir", site / "data"]

    refused = in_process(*command)
    assert (refused.returncode, (site / "new").exists()) == (2, False)
    assert "job 1 (" in refused.stderr
    assert f"{file.name})" in refused.stderr

    accepted = in_process(*command, "--accept-damage")
    assert (accepted.returncode, "job 1 (" in accepted.stderr) == (0, True)


@pytest.mark.parametrize(
    ("pattern", "harm", "has_checksums"),
    [
        ("source.dcm", flip_a_bit, True),
        ("source.dcm", flip_a_bit, False),
        ("r1-*/evidence.json", flip_a_bit, True),
        ("r1-*", shutil.rmtree, False),
    ],
)
def test_a_damaged_backup_is_not_restored_unless_that_is_accepted(site, pattern, harm, has_checksums):
    harm(of_signed_job(site / "backup", pattern))
    if not has_checksums:
        (site / "backup" / "SHA256SUMS").unlink()
    command = ["restore", site / "backup", "--data-dir", site / "new"]

    refused = in_process(*command)
    assert (refused.returncode, "job 1 (" in refused.stderr, (site / "new").exists()) == (2, True, False)

    accepted = in_process(*command, "--accept-damage")
    assert (accepted.returncode, "job 1 (" in accepted.stderr, "2 jobs" in accepted.stdout) == (0, True, True)


@pytest.mark.parametrize(("name", "harm"), [("backup.sqlite", flip_a_bit), ("SHA256SUMS", cut)])
def test_a_backup_whose_ledger_or_list_is_damaged_is_never_restored(site, name, harm):
    harm(site / "backup" / name)
    refused = in_process("restore", site / "backup", "--data-dir", site / "new", "--accept-damage")
    assert (refused.returncode, name in refused.stderr, (site / "new").exists()) == (2, True, False)


def test_a_refusal_names_one_file_of_each_job_and_the_image_first():
    damage = {1: ["r1-a/seg.dcm", "r1-a/sr.dcm", "source.dcm"], 2: ["r1-b/sr.dcm"]}
    assert backups.describe(damage) == "job 1 (source.dcm and 2 more), job 2 (r1-b/sr.dcm)"


def test_a_ledger_with_a_damaged_index_is_not_backed_up(site):
    ledger = Node.open(Settings(data_dir=site / "data")).ledger
    with ledger.engine.connect() as connection:
        page = connection.exec_driver_sql("SELECT rootpage FROM sqlite_master WHERE name = 'ix_events_at'").scalar()
    ledger.close()
    with (site / "data" / "ledger.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert "the ledger is damaged" in in_process("backup", site / "new", "--data-dir", site / "data").stderr


def test_neither_command_changes_what_it_reads(site):
    before = [digests_in(site / "data"), digests_in(site / "backup")]

    assert in_process("backup", site / "second", "--data-dir", site / "data").returncode == 0
    assert in_process("restore", site / "backup", "--data-dir", site / "new").returncode == 0

    assert [digests_in(site / "data"), digests_in(site / "backup")] == before
    (record,) = (site / "data").glob("results-folder-*")
    assert sorted(entry.name for entry in (site / "new").iterdir()) == ["ledger.sqlite", record.name, "spool"]


def test_a_job_that_is_erased_during_a_backup_is_no_damage_and_is_not_in_it(site, monkeypatch):
    node = Node.open(Settings(data_dir=site / "data"))
    copy = backups.copy_as_it_is

    def copy_and_erase(*ledgers):
        copy(*ledgers)
        erasure.erase(node, OPERATOR, rights.records_for(node, OPERATOR, [1]))

    monkeypatch.setattr(backups, "copy_as_it_is", copy_and_erase)
    assert backups.back_up(node.settings, site / "new").damage == {}
    assert [file.name for file in (site / "new").glob("spool/*/*/*")] == ["source.dcm"]


def test_a_killed_backup_is_not_restored_and_can_be_made_again(site):
    def back_up():
        return backups.back_up(Settings(data_dir=site / "data"), site / "new")

    assert run_until_killed(back_up, at_sync=12)
    with pytest.raises(OperatorError, match="cut short"):
        backups.restore(site / "new", Settings(data_dir=site / "restored"))
    assert back_up().jobs == 2


@pytest.mark.parametrize("server", [nullcontext, servers.postgresql], ids=["SQLite", "PostgreSQL"])
def test_no_node_starts_on_a_killed_restore_and_it_can_be_repeated(site, server):
    with server() as database:
        settings = Settings(data_dir=site / "new", database_url=database)

        def restore():
            backups.restore(site / "backup", settings)

        def restore_and_die_after_the_commit():
            copy = backups.copy_ledger
            backups.copy_ledger = lambda *ledgers: (copy(*ledgers), os._exit(KILLED))
            restore()

        for action, at_sync in [(restore, 1), (restore, 12), (restore_and_die_after_the_commit, None)]:
            assert run_until_killed(action, at_sync=at_sync)
            with pytest.raises(OperatorError, match="restore that has not finished"):
                Node.open(settings)
        restore()

        assert len(latest_jobs(Node.open(settings).ledger)) == 2
        assert list(settings.data_dir.glob("unfinished*")) == []
