"""Never the wrong chart: a node in this process files on a real FHIR server."""

import pytest

from opgnode.errors import in_english
from opgnode.jobs.retry import reread_job, retry_job
from opgnode.patients.identity import Assignment
from opgnode.storage.ledger.schema import State
from tests.support.charts import MRN, add_chart, statuses
from tests.support.console import console, listed, logged_in
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

STRANGER = {"PatientName": "Other^Person", "PatientSex": "M", "PatientBirthDate": "19510607"}


def image(patient_id, **attributes):
    return dicom(**{"PatientID": patient_id, "IssuerOfPatientID": None, **attributes})


def test_two_units_file_on_the_chart_that_the_ehr_has_and_share_a_history(clinic, fhir):
    add_chart(fhir, "T1", family="ZZÝZX")
    clinic.read(image("T1"), calling="UNIT_A")
    clinic.read(image("T1", StudyDate="20260601", PatientName="Zzyzx^Quentina^^^"), calling="UNIT_B")
    assert statuses(fhir) == {"T1": ["preliminary"] * 2}
    assert clinic.report(2).comparison.changes == ()


@pytest.mark.parametrize(
    ("chart", "doubt"),
    [
        ({"patient_id": "T1", "born": "1951-06-07", "gender": "male"}, "with another birth date and sex"),
        ({"patient_id": "T1", "given": "Rosa"}, "with another name"),
        ({"patient_id": "T9"}, "under another ID"),
    ],
)
def test_a_partial_match_waits_until_a_person_confirms_it(clinic, fhir, chart, doubt):
    add_chart(fhir, **chart)
    clinic.read(image("T1"))
    assert statuses(fhir) == {chart["patient_id"]: []}
    assert doubt in in_english(clinic.jobs()[0].doubt)
    retry_job(clinic.node, 1, assignment=Assignment(confirmed=True))
    clinic.work()
    clinic.sign()
    assert statuses(fhir)["T1"] == ["final"]
    assert (clinic.states(), clinic.jobs()[0].doubt) == ([State.DELIVERED], None)


def test_a_second_person_with_a_known_id_is_held_uncompared_and_settled_in_the_console(clinic, fhir):
    clinic.read(image("7"))
    clinic.read(image("7", StudyDate="20260601", **STRANGER))
    assert (statuses(fhir), clinic.report(2).comparison) == ({"7": ["preliminary"]}, None)
    with console(clinic) as url:
        http = logged_in(clinic, url)
        assert listed(http, show="stuck") == [2]
        assert http.post("jobs/1/patient", json={"patient_id": "8"}).status_code == 422
        assert http.post("jobs/2/patient", json={"patient_id": "0"}).status_code == 422
        http.post("jobs/2/patient", json={"patient_id": "8"}).raise_for_status()
        clinic.work()
        assert listed(http, show="stuck") == []
    clinic.read(image("7", StudyDate="20260701"))
    assert statuses(fhir) == {"7": ["preliminary"] * 2, "8": ["preliminary"]}
    assert clinic.report(3).comparison.taken.isoformat() == "2026-01-05"


def test_an_id_that_a_person_types_is_checked_too(clinic, fhir):
    add_chart(fhir, "41", family="Other", born="1951-06-07")
    add_chart(fhir, "42")
    clinic.read(image("unknown"))
    for typed in ("41", "42"):
        clinic.configure(fhir={"url": fhir.url})
        retry_job(clinic.node, 1, assignment=Assignment(typed))
        clinic.work()
    assert statuses(fhir) == {"41": [], "42": ["preliminary"]}


def test_a_placeholder_is_no_identity(clinic, fhir):
    clinic.read(image("0", PatientBirthDate=""))
    clinic.read(image("0", PatientBirthDate="", StudyDate="20260601"))
    assert (statuses(fhir), clinic.report(2).comparison) == ({}, None)
    listing = in_process("jobs", "list", "--json", "--data-dir", clinic.node.settings.data_dir).stdout
    assert "its patient ID is a placeholder" in listing


def test_a_made_up_issuer_and_a_new_site_issuer_split_no_patient(clinic, fhir):
    nameless = {"PatientBirthDate": ""}
    clinic.read(image("P40", **nameless))
    clinic.configure(fhir={"url": fhir.url}, issuer="CLINIC")
    clinic.read(image("P40", StudyDate="20260601", IssuerOfPatientID="DCM4CHEE.1a2b3c4d.5e6f7a8b", **nameless))
    assert statuses(fhir) == {"P40": ["preliminary"] * 2}
    assert clinic.report(2).comparison is not None


@pytest.mark.filterwarnings("ignore")
def test_ids_that_a_server_confuses_or_cannot_find_keep_their_own_charts(clinic, fhir):
    clinic.read(image("x|y", PatientName="Bell\x07^X", PatientBirthDate=""))
    clinic.sign()
    clinic.read(image("A", PatientName="O\\Brien^Pat"))
    clinic.read(image("a", **STRANGER))
    assert statuses(fhir) == {"x|y": ["final"], "A": ["preliminary"], "a": ["preliminary"]}


def test_a_reused_study_uid_never_points_at_another_patients_study(clinic, fhir):
    clinic.read(image("1", StudyInstanceUID="1.2.4"))
    clinic.read(image("2", StudyInstanceUID="1.2.4", **STRANGER))
    assert "Study Instance UID on another patient's chart" in in_english(clinic.jobs()[1].doubt)
    retry_job(clinic.node, 2, assignment=Assignment(confirmed=True))
    clinic.work()
    assert statuses(fhir, "ImagingStudy") == {"1": ["available"], "2": []}
    assert statuses(fhir) == {"1": ["preliminary"], "2": ["preliminary"]}


def test_a_report_moves_with_its_study_from_our_double_to_the_real_chart(clinic, fhir):
    clinic.read(image("T1"))
    real = add_chart(fhir, "T1")
    reread_job(clinic.node, 1)
    clinic.work()
    assert {
        item["subject"]["reference"] for kind in ("DiagnosticReport", "ImagingStudy") for item in fhir.search(kind)
    } == {real}


def test_without_creating_patients_a_missing_one_waits_for_its_chart(clinic, fhir):
    ehr = {"url": fhir.url, "create_patients": False, "identifier_systems": {"N": MRN}}
    clinic.configure(fhir=ehr, issuer="N")
    clinic.read(image("T,1"))
    assert (statuses(fhir), "create_patients is off" in in_english(clinic.jobs()[0].doubt)) == ({}, True)
    add_chart(fhir, "T,1")
    clinic.pass_time(60)
    clinic.work()
    assert statuses(fhir) == {"T,1": ["preliminary"]}


def test_after_a_restored_backup_a_draft_does_not_replace_the_signed_report(clinic, fhir, tmp_path):
    source = image("T1")
    clinic.read(source)
    clinic.sign()
    restored = Bench(tmp_path / "restored", fhir={"url": fhir.url})
    restored.read(source)
    assert statuses(fhir) == {"T1": ["final"]}
    assert "a draft does not replace" in in_english(*restored.deliveries()["fhir", 1].reasons)


def test_a_server_that_takes_only_small_transactions_gets_the_whole_report_in_any_script(clinic, fhir):
    clinic.configure(fhir={"url": f"{fhir.url}/atomic"})
    clinic.read(image("T1", SpecificCharacterSet="ISO_IR 192", PatientName="=山田^太郎"))
    clinic.sign()
    (report,) = fhir.search("DiagnosticReport")
    (patient,) = fhir.search("Patient")
    assert (report["status"], patient["name"]) == ("final", [{"family": "山田", "given": ["太郎"]}])
    observations = {f"Observation/{item['id']}" for item in fhir.search("Observation")}
    assert {result["reference"] for result in report["result"]} == observations
    assert len(observations) == len(clinic.report().findings) > 5
