"""Damaged files, missing folders and jumps of the clock lose nothing and stall nothing."""

import shutil
from types import SimpleNamespace

import pytest
from pydicom.uid import RLELossless

from opgnode import causes
from opgnode.errors import OperatorError, in_english
from opgnode.jobs import retention
from opgnode.storage.ledger import clock
from opgnode.storage.ledger.queries import count_jobs
from opgnode.storage.ledger.schema import DeliveryState, State
from tests.support.console import console, logged_in
from tests.support.images import dicom
from tests.support.nodes import DAY_S, Bench

pytestmark = pytest.mark.slow


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def folder_of(clinic, job_id=1):
    return clinic.node.spool.folder(clinic.jobs()[job_id - 1].folder)


def test_damaged_results_are_sealed_anew_and_never_sent(clinic, pacs, ehr):
    pacs.down()
    ehr.down()
    clinic.read()
    output = folder_of(clinic) / clinic.jobs()[0].output
    for name in ("sr.dcm", "overlay.dcm", "fhir.json"):
        cut_in_half(output / name)
    (output / "seg.dcm").unlink()
    pacs.up()
    ehr.up()
    clinic.pass_time(60)
    clinic.work()
    assert (clinic.states(), sorted(pacs.modalities()), len(ehr.bundles)) == ([State.DELIVERED], ["OT", "SEG", "SR"], 1)
    assert all(dataset.pixel_array.any() for dataset in pacs.datasets if dataset.Modality != "SR")


def test_a_result_that_cannot_be_made_again_is_stuck_with_its_remedy(clinic, pacs):
    pacs.down()
    clinic.read()
    for name in ("sr.dcm", "report.json"):
        cut_in_half(folder_of(clinic) / clinic.jobs()[0].output / name)
    pacs.up()
    clinic.pass_time(60)
    clinic.work()
    assert "cannot be made again" in in_english(*clinic.deliveries()["sr", 1].reasons)
    assert sorted(pacs.modalities()) == ["OT", "SEG"]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-1000] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_in_half, flip_a_byte, lambda path: shutil.rmtree(path.parent)])
def test_a_lost_source_is_not_read_and_is_restored_by_sending_it_again(clinic, damage):
    image = dicom()
    clinic.receive(image)
    damage(folder_of(clinic) / "source.dcm")
    clinic.work()
    assert (clinic.states(), clinic.jobs()[0].reasons) == ([State.QUARANTINED], (causes.SOURCE_DAMAGED(),))
    assert clinic.read(image) == 0
    assert clinic.states() == [State.DELIVERED]


def test_a_read_job_gets_its_source_back_from_another_encoding_and_says_when_its_report_is_gone(clinic):
    image = dicom()
    clinic.read(image)
    shutil.rmtree(folder_of(clinic))
    with console(clinic) as url:
        page = logged_in(clinic, url).get("jobs/1").json()
    assert (page["report"], "is gone" in page["job"]["notes"][-1]) == (None, True)
    image.compress(RLELossless, generate_instance_uid=False)
    clinic.read(image)
    assert (folder_of(clinic) / "source.dcm").exists()


def test_a_ledger_without_its_spool_or_a_spool_without_its_ledger_stops_the_start(tmp_path):
    clinic = Bench(tmp_path)
    clinic.receive(dicom())
    clinic.ledger.engine.dispose()
    data = tmp_path / "data"
    (data / "spool").rename(data / "unmounted")
    with pytest.raises(OperatorError, match="spool is missing"):
        clinic.configure()
    (data / "unmounted").rename(data / "spool")
    for journal in data.glob("ledger.sqlite-*"):
        journal.unlink()
    for content, words in ((b"", "ledger is missing or empty; restore"), (b"noise" * 999, "ledger is damaged")):
        (data / "ledger.sqlite").unlink()
        (data / "ledger.sqlite").write_bytes(content)
        with pytest.raises(OperatorError, match=words):
            clinic.configure()


def test_sqlite_is_refused_on_a_network_file_system(tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4")]
    monkeypatch.setattr("psutil.disk_partitions", lambda **_: mounts)
    with pytest.raises(OperatorError, match="network file system"):
        Bench(tmp_path)


def test_a_clock_that_is_set_back_stalls_no_reading_and_no_delivery(clinic):
    clinic.pass_time(365 * DAY_S)
    clinic.read()
    clinic.receive(dicom())
    clinic.pass_time(-365 * DAY_S)
    assert count_jobs(clinic.ledger).oldest_unread_s == 0
    clinic.work()
    assert clinic.states() == [State.DELIVERED] * 2


def test_nothing_is_purged_for_a_week_after_the_clock_leaps(clinic):
    clinic.read(calling="PACS")
    clinic.sign()
    assert clock.may_purge(clinic.ledger, 30)
    clinic.pass_time(365 * DAY_S)
    verdicts = []
    for _ in range(7 * 48 + 1):
        verdicts.append(clock.may_purge(clinic.ledger, 30))
        clinic.pass_time(1800)
    assert (any(verdicts[:-1]), verdicts[-1]) == (False, True)


def test_never_purges_nothing(clinic, pacs):
    clinic.configure(pacs={"address": pacs.address}, retention={"delivered_days": "never"})
    clinic.read(calling="PACS")
    clinic.sign()
    clinic.pass_time(9999 * DAY_S)
    retention.purge(clinic.node)
    assert clinic.states() == [State.DELIVERED]


def test_a_refusal_is_tried_for_ever_and_at_once_when_the_destination_takes_anything(clinic, ehr):
    ehr.answer = lambda request: 403 if request.body else 200
    clinic.read()
    for _ in range(3):
        attempts = clinic.deliveries()["fhir", 1].attempts
        clinic.pass_time(DAY_S)
        clinic.work()
        assert clinic.deliveries()["fhir", 1].attempts == attempts + 1
    ehr.answer = lambda request: 200
    clinic.read()
    assert clinic.deliveries()["fhir", 1].state is DeliveryState.SENT
