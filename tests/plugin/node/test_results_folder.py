"""A results folder that goes away, or from which the results have been taken."""

import subprocess

import pytest

from opgnode.config.destinations import Folder
from opgnode.delivery.folder import FolderDestination
from opgnode.jobs.retry import withdraw_job
from opgnode.service.backup import back_up, restore
from opgnode.storage.ledger.queries import destination_problems
from opgnode.storage.ledger.schema import DeliveryState, State
from opgnode_dicom.errors import Unreachable
from tests.support.console import console, listed, logged_in
from tests.support.nodes import Bench
from tests.support.programs import require_isolation


@pytest.fixture
def share(tmp_path):
    (tmp_path / "share").mkdir()
    return tmp_path / "share"


@pytest.fixture
def clinic(tmp_path, share):
    return Bench(tmp_path, results_folder={"folder": share, "objects": ["json", "sr"]})


def test_another_folder_in_its_place_is_an_outage_until_it_is_accepted(clinic, share, tmp_path):
    clinic.read()
    share.rename(tmp_path / "away")
    share.mkdir()
    clinic.read()
    assert (list(share.iterdir()), clinic.states()) == ([], [State.DELIVERED, State.SEALED])
    assert destination_problems(clinic.ledger)["default/results_folder"].code == "folder.changed"

    (share / "opgnode-accept").touch()
    clinic.pass_time(60)
    clinic.work()

    assert (sorted(file.suffix for file in share.iterdir()), clinic.states()[1]) == ([".dcm", ".json"], State.DELIVERED)


def test_a_restored_node_knows_that_its_share_is_not_mounted_yet(clinic, share, tmp_path):
    clinic.read()
    back_up(clinic.node.settings, tmp_path / "backup")
    share.rename(tmp_path / "away")
    share.mkdir()
    settings = clinic.node.settings.model_copy(update={"data_dir": tmp_path / "restored"})
    restore(tmp_path / "backup", settings, up_to_date=True)
    clinic.configure(data_dir=settings.data_dir, results_folder=str(share))

    clinic.read()

    assert (list(share.iterdir()), clinic.states()) == ([], [State.DELIVERED, State.SEALED])


def test_a_bare_mount_point_is_an_outage_that_ends_with_the_next_mount(share, tmp_path):
    require_isolation()  # which also gives the tests mounts of their own
    destination = FolderDestination(Folder(folder=share), "OPGNODE", tmp_path)
    for _ in range(2):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", share], check=True)
        try:
            destination.probe()
        finally:
            subprocess.run(["umount", share], check=True)
        with pytest.raises(Unreachable, match="a share has dropped off"):
            destination.probe()


def test_withdrawn_results_that_a_program_has_taken_stay_in_to_do(clinic, share):
    clinic.read()
    next(share.glob("*.json")).unlink()
    clinic.read()
    for job_id in (1, 2):
        withdraw_job(clinic.node, job_id, "a test")
    clinic.work()

    task = clinic.deliveries()["removal", 2]
    assert (task.state, task.reasons[0].code) == (DeliveryState.BLOCKED, "folder.taken")
    with console(clinic) as url:
        assert listed(logged_in(clinic, url)) == [1]
