"""What becomes of each kind of file that is sent."""

import os

import numpy as np
import pytest
from pydicom.uid import CTImageStorage, RLELossless

from opgnode.errors import in_english
from opgnode.jobs import retention
from opgnode.jobs.retry import retry_job
from opgnode.storage.ledger.schema import State
from opgnode_dicom.conformance import Status
from tests.support.images import ISSUER, PATIENT_ID, dicom, synthetic
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow


def test_an_image_sent_again_is_read_once_in_whatever_encoding(clinic, pacs, ehr):
    image = dicom()
    assert [clinic.read(image), clinic.read(image)] == [Status.STORED] * 2
    image.compress(RLELossless, generate_instance_uid=False)
    assert clinic.read(image) == Status.STORED
    assert clinic.states() == [State.DELIVERED, State.SKIPPED]
    assert (pacs.modalities(), len(ehr.bundles)) == (["SR", "SEG", "OT"], 1)
    assert ehr.resources("Patient")[0]["identifier"] == [
        {"system": f"urn:opgnode:issuer:{ISSUER}", "value": PATIENT_ID}
    ]


def test_a_reused_uid_is_kept_and_flagged_until_an_operator_decides(clinic, pacs):
    same = {"SOPInstanceUID": "1.2.3", "StudyInstanceUID": "1.2.4"}
    assert [clinic.read(dicom(**same)), clinic.read(dicom(synthetic(1202), **same))] == [Status.STORED] * 2
    assert (clinic.states(), len(pacs.datasets)) == ([State.DELIVERED, State.QUARANTINED], 3)
    assert "job 1 has its SOP Instance UID" in in_english(*clinic.jobs()[1].reasons)
    retry_job(clinic.node, 2, force=True)
    clinic.work()
    assert len({dataset.SOPInstanceUID for dataset in pacs.datasets}) == 6


def test_a_truncated_image_is_refused_and_kept_and_does_not_block_the_whole_one(clinic):
    image = dicom()
    assert [clinic.read(image, cut=5000), clinic.read(image, cut=5000)] == [Status.UNREADABLE] * 2
    assert "cut short" in in_english(*clinic.jobs()[0].reasons)
    assert clinic.read(image) == Status.STORED
    assert clinic.states() == [State.SKIPPED, State.DELIVERED]
    assert clinic.node.spool.source(clinic.jobs()[0].folder).exists()


def test_other_images_and_our_own_results_are_skipped_with_a_reason(clinic, pacs, ehr):
    clinic.read()
    noise = np.random.default_rng(0).integers(0, 256, (600, 1200), np.uint8)
    for dataset in (*pacs.datasets, dicom(SOPClassUID=CTImageStorage), dicom(noise)):
        assert clinic.read(dataset) == Status.STORED
    assert clinic.states() == [State.DELIVERED] + [State.SKIPPED] * 5
    assert all(in_english(*job.reasons) for job in clinic.jobs()[1:])
    assert (len(pacs.datasets), len(ehr.bundles), clinic.files().count("source.dcm")) == (3, 1, 2)


def test_below_the_floor_of_free_disk_nothing_is_taken(tmp_path):
    clinic = Bench(tmp_path, limits={"free_disk_mb": 10**9})
    assert (clinic.receive(dicom()), clinic.jobs(), clinic.files()) == (Status.DISK_FULL, [], [])


@pytest.mark.filterwarnings("ignore")
def test_no_header_value_becomes_a_path(clinic, tmp_path):
    clinic.read(dicom(SOPInstanceUID="../../../out", PatientID="../../x"), calling="../../y")
    assert clinic.states() == [State.QUARANTINED]
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert clinic.files() == ["source.dcm"]


def test_a_file_that_was_never_acknowledged_is_cleared_and_a_recorded_one_is_not(clinic):
    clinic.receive(dicom())
    spool = clinic.node.spool
    recorded = clinic.jobs()[0].folder
    orphan = spool.store(b"orphan")
    fresh = spool.store(b"still arriving")
    for name in (recorded, orphan):
        (spool.arriving / name).touch()
        os.utime(spool.arriving / name, (0, 0))
    retention.clear_abandoned_arrivals(clinic.node)
    assert [spool.source(name).exists() for name in (recorded, orphan, fresh)] == [True, False, True]
