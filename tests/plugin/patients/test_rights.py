"""Finding, exporting, reassigning and erasing what the node holds of a patient."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from opgnode import causes
from opgnode.access import audit
from opgnode.errors import OperatorError
from opgnode.intake.origin import Origin
from opgnode.intake.stated_patient import StatedPatient
from opgnode.intake.submit import Intake
from opgnode.jobs import erasure, retention, rights, routing_record
from opgnode.jobs.retry import confirm_removal, withdraw_job
from opgnode.storage import images
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import State
from tests.support import servers
from tests.support.images import PATIENT_ID, dicom, synthetic
from tests.support.nodes import Bench
from tests.support.practice import Practice, picture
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
    node.read(dicom(synthetic(1202), PatientName="Only^Copy", PatientID="2"))
    node.sign(1)
    node.sign(2)
    node.pass_time(99 * DAY_S)
    retention.purge(node.node)
    erasure.erase_expired(node.node)
    assert node.states() == [State.PURGED, State.DELIVERED]

    node.pass_time(2 * DAY_S)
    erasure.erase_expired(node.node)

    assert [job.reasons for job in node.jobs()] == [(causes.ERASED(), causes.EXPIRED()), ()]
    assert files_with(node, "Zzyzx", "zzyzx", PATIENT_ID) == []


def test_names_that_a_killed_node_left_in_the_ledgers_files_are_cleared_next_time(node, pacs, monkeypatch):
    node.configure(pacs={"address": pacs.address, "objects": ["sr"]}, retention={"names_days": 1})
    node.read(dicom(SOPClassUID="1.2.840.10008.5.1.4.1.1.2"), calling="PACS")
    node.pass_time(2 * DAY_S)
    scrubs = []
    monkeypatch.setattr(node.ledger, "scrub", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        erasure.erase_expired(node.node)

    monkeypatch.setattr(node.ledger, "scrub", lambda: scrubs.append("done"))
    for _ in range(2):
        erasure.erase_expired(node.node)

    assert scrubs == ["done"]


OF_ONE_EXPOSURE = ("StudyInstanceUID", "SeriesInstanceUID", "IrradiationEventUID")
BEA = StatedPatient(id="B9", family="Birch", given="Bea")


def found(bench, text):
    return rights.find(bench.node, audit.OPERATOR, text)


def exported(bench, text):
    content = io.BytesIO()
    rights.export(bench.node, audit.OPERATOR, found(bench, text), content)
    with zipfile.ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(params=["reassigned", "corrected by the archive"])
def mixed_up(request, tmp_path):
    """Job 1 had Bea's image under Zzyzx's name, and job 2 has it under hers."""
    bench = Bench(tmp_path, archive_ae_titles=["PACS"])
    image = dicom()
    bench.read(image)
    if request.param == "reassigned":
        rights.reassign_job(bench.node, audit.OPERATOR, job_record(bench.ledger, 1), BEA)
    else:
        image.update({"PatientID": "B9", "PatientName": "Birch^Bea"})
        bench.receive(image, calling="PACS")
    bench.work()
    assert bench.states() == [State.WITHDRAWN, State.SEALED]
    return bench


def test_after_a_mix_up_each_export_has_nothing_of_the_other_and_the_images_patient_erases_both_jobs(mixed_up):
    of_first = exported(mixed_up, "zzyzx")
    assert list(of_first) == ["job-1/record.json"]
    assert b"Zzyzx" in of_first["job-1/record.json"]
    of_bea = exported(mixed_up, "birch")
    assert {"job-1/record.json", "job-2/source.dcm"} <= set(of_bea)
    assert [name for name, content in of_bea.items() if b"Zzyzx" in content or PATIENT_ID.encode() in content] == []

    assert patients(mixed_up, "erase", 2, "--yes").returncode == 0

    assert mixed_up.files() == []
    assert files_with(mixed_up, "Zzyzx", "Birch") == []


def test_erasing_the_wrong_patient_leaves_the_right_one_her_study(mixed_up):
    erasure.erase(mixed_up.node, audit.OPERATOR, found(mixed_up, "zzyzx"))

    assert files_with(mixed_up, "Zzyzx") == []
    assert images.has_sound_source(mixed_up.node, mixed_up.jobs()[1])


def read_and_echoed(folder):
    """Job 1 has an image, and job 2 the copy that the PACS forwarded back in other bytes."""
    bench = Bench(folder, archive_ae_titles=["PACS"])
    image = dicom()
    bench.read(image)
    image.InstitutionName = "Added by the PACS"
    bench.read(image, calling="PACS")
    assert bench.jobs()[1].reasons == (causes.COPY(other=1),)
    return bench


def test_erasing_a_job_erases_the_copy_that_the_pacs_sent_back(tmp_path):
    bench = read_and_echoed(tmp_path)

    erasure.erase(bench.node, audit.OPERATOR, [job_record(bench.ledger, 1)])

    assert (bench.files(), files_with(bench, "Zzyzx")) == ([], [])


def test_after_a_mix_up_the_copy_that_the_pacs_sent_back_goes_the_way_of_its_job(tmp_path):
    bench = read_and_echoed(tmp_path)
    rights.reassign_job(bench.node, audit.OPERATOR, job_record(bench.ledger, 1), BEA)
    bench.work()

    assert list(exported(bench, "zzyzx")) == ["job-1/record.json", "job-2/record.json"]
    assert [name for name, content in exported(bench, "birch").items() if b"Zzyzx" in content] == []
    erasure.erase(bench.node, audit.OPERATOR, found(bench, "birch"))
    assert bench.files() == []


def test_a_focal_layer_that_no_archive_has_outlasts_the_names_of_its_exposure_but_not_an_erasure(node, pacs):
    node.configure(pacs={"address": pacs.address, "objects": ["sr"]}, retention={"names_days": 40})
    image = dicom(IrradiationEventUID="1.2.3")
    node.read(image, calling="PACS")
    node.read(dicom(**{one.keyword: one.value for one in image if one.keyword in OF_ONE_EXPOSURE}))
    node.sign()
    node.pass_time(41 * DAY_S)
    retention.purge(node.node)

    erasure.erase_expired(node.node)
    assert (node.states(), node.files()) == ([State.WITHDRAWN, State.SKIPPED], ["source.dcm"])

    erasure.erase(node.node, audit.OPERATOR, [job_record(node.ledger, 1)])
    assert node.files() == []


def test_two_reassignments_at_once_file_the_image_once(tmp_path):
    bench = Bench(tmp_path)
    bench.read()
    record = job_record(bench.ledger, 1)

    def reassign(_):
        with suppress(OperatorError):
            return rights.reassign_job(bench.node, audit.OPERATOR, record, BEA)

    with ThreadPoolExecutor(2) as pool:
        outcomes = list(filter(None, pool.map(reassign, range(2))))

    assert (len(outcomes), bench.states()) == (1, [State.WITHDRAWN, State.RECEIVED])
    assert bench.files().count("source.dcm") == 2


def test_a_file_that_was_quarantined_for_its_name_is_found_and_erased_with_its_patient(tmp_path):
    bench = Bench(tmp_path)
    content = images.encoded(dicom())
    misnamed = replace(Origin.of_folder("default", "Zzyzx_31.02.dcm"), problem=causes.BAD_FILE_NAME(fields="born"))
    for origin in (misnamed, Origin.of_folder("default", "renamed.dcm")):
        Intake(bench.node).submit(content, origin)

    assert [record.job.id for record in found(bench, PATIENT_ID)] == [1, 2]
    patients(bench, "erase", 2, "--yes")
    assert files_with(bench, "Zzyzx") == []


def test_a_picture_that_waits_under_a_second_name_is_in_neither_export_and_goes_with_the_first(tmp_path):
    practice = Practice(tmp_path, results_folder=None)
    for name in ("1_Ash_Ann_19700202.png", "2_Birch_Bea_19800303.png"):
        practice.put(name, picture())
        practice.take()

    assert list(exported(practice, "birch")) == ["job-2/record.json"]
    assert [name for name, content in exported(practice, "ash").items() if b"Birch" in content] == []
    erasure.erase(practice.node, audit.OPERATOR, [job_record(practice.ledger, 1)])
    assert practice.files() == []


def test_a_job_is_not_erased_while_it_owes_an_amendment(node, pacs):
    node.read()
    node.sign()
    pacs.down()
    node.sign(work=False)
    assert "still owes default a signed report" in patients(node, "erase", 1, "--yes").stderr
    node.work()
    assert "still owes default/pacs a signed report" in patients(node, "erase", 1, "--yes").stderr

    pacs.up()
    node.pass_time(60)
    node.work()

    assert (patients(node, "erase", 1, "--yes").returncode, node.files()) == (0, [])
