"""Finding, exporting, reassigning and erasing what the node holds of a patient."""

import json
import zipfile

import pytest

from opgnode import causes
from opgnode.access import audit
from opgnode.jobs import erasure, retention, rights, routing_record
from opgnode.jobs.retry import confirm_removal, withdraw_job
from opgnode.storage.ledger.schema import State
from tests.support import servers
from tests.support.images import PATIENT_ID, dicom
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

DAY_S = 24 * 3600


@pytest.fixture
def node(tmp_path, pacs):
    return Bench(tmp_path, pacs={"address": pacs.address, "objects": ["sr"]})


def patients(bench, *arguments):
    return in_process("patients", *arguments, "--data-dir", bench.node.settings.data_dir)


def files_with(bench, *words):
    files = [file for file in bench.node.settings.data_dir.rglob("*") if file.is_file()]
    return [file.name for file in files if any(word.encode() in file.read_bytes() for word in words)]


def test_all_of_a_patient_is_found_exported_and_erased_and_nothing_of_another(node, tmp_path):
    node.read()
    node.sign()
    node.read(dicom(SeriesDescription="Bitewing", Modality="IO"))
    node.read(dicom(PatientName="Other^Olga", PatientID="2"))
    node.read()
    withdraw_job(node.node, 4, "Quentina asked for it")
    assert next(audit.latest_events(node.ledger, job_id=4)).action == "withdrew it: Quentina asked for it"
    assert "still taking its results back" in patients(node, "erase", 1, 4, "--yes").stderr
    node.work()
    confirm_removal(node.node, 4)

    found = json.loads(patients(node, "find", "zzyzx", "--json").stdout)
    assert {one["job"]: one["sent_to"] for one in found} == {1: ["default/pacs"], 2: [], 4: ["default/pacs"]}
    patients(node, "export", 1, 2, 4, "--out", tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert {"job-1/source.dcm", "job-2/source.dcm", "job-4/record.json"} <= set(archive.namelist())
    assert "Copies may remain at default/pacs" in patients(node, "erase", 1, 2, 4, "--yes").stdout

    assert files_with(node, "Zzyzx", "zzyzx", "Quentina", PATIENT_ID) == []
    assert len(list(node.node.spool.root.glob("??/*/source.dcm"))) == 1
    assert node.report(3).findings
    assert [event.action for event in audit.latest_events(node.ledger, job_id=2)] == [
        "erased it",
        "exported it for the patient",
    ]


@pytest.mark.slow
def test_erasing_works_on_postgresql(node):
    with servers.postgresql() as database:
        node.configure(database_url=database)
        node.read()

        erasure.erase(node.node, audit.OPERATOR, rights.find(node.node, audit.OPERATOR, PATIENT_ID))

        assert rights.find(node.node, audit.OPERATOR, PATIENT_ID) == []
        assert files_with(node, "Zzyzx") == []


def test_a_reassigned_study_leaves_the_old_patient_and_keeps_nothing_of_them(node, pacs):
    image = dicom(OtherPatientNames="Maiden^Name")
    node.read(image)
    routing_record.record(node.node.settings)
    assert "bad born" in patients(node, "reassign", 1, "--patient-id", "9", "--born", "03/04/1981").stderr

    patients(node, "reassign", 1, "--patient-id", "9", "--family", "Ørsted", "--born", "1990-01-02")
    node.work()

    assert node.states() == [State.WITHDRAWN, State.DELIVERED]
    assert sorted((one.Modality, one.PatientID) for one in pacs.datasets[1:]) == [("KO", PATIENT_ID), ("SR", "9")]
    (moved,) = [one for one in pacs.datasets if one.PatientID == "9"]
    assert (moved.PatientName, moved.StudyInstanceUID == image.StudyInstanceUID) == ("Ørsted", False)
    copy = node.node.spool.source(node.jobs()[1].folder).read_bytes()
    assert [word for word in (b"Zzyzx", b"Maiden", b"ACC-99120") if word in copy] == []


def test_names_expire_only_where_the_pixels_have_gone(node, pacs):
    node.configure(pacs={"address": pacs.address, "objects": ["sr"]}, retention={"names_days": 100})
    node.read(calling="PACS")
    node.read(dicom(PatientName="Only^Copy", PatientID="2"))
    node.sign(1)
    node.sign(2)
    node.pass_time(99 * DAY_S)
    retention.purge(node.node)
    erasure.erase_expired(node.node)
    assert node.states() == [State.PURGED, State.DELIVERED]

    node.pass_time(2 * DAY_S)
    erasure.erase_expired(node.node)

    assert [job.reasons for job in node.jobs()] == [(causes.ERASED(), causes.EXPIRED()), ()]
