import base64
import json
import uuid

import pytest

from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.fhir import PatientKey, build_bundle
from opgnode_reporting.fhir.transaction import report_key
from tests.support.evidence import dentition, report_of, seen
from tests.support.images import dicom

REPORT = report_of(*dentition("46"), seen("crown", "36"))


def post(server, report, header, key, **options):
    response = server.http.post("/", content=build_bundle(report, header, key, **options))
    statuses = {entry["response"]["status"][:3] for entry in response.json().get("entry", [])}
    return response.is_success and statuses <= {"200", "201"}


def of_patient(server, key, kind):
    identifier = {"system": key.system, "value": key.value}
    (patient,) = [patient for patient in server.search("Patient") if patient["identifier"] == [identifier]]
    return server.search(kind, subject=f"Patient/{patient['id']}")


def new_key(value="1", **options):
    return PatientKey(f"urn:test:{uuid.uuid4().hex}", value, **options)


@pytest.mark.slow
def test_repeating_the_transaction_doubles_nothing(fhir_server):
    header = clean_header(dicom())
    key = new_key()
    assert post(fhir_server, REPORT, header, key)
    assert post(fhir_server, REPORT, header, key)
    (report,) = of_patient(fhir_server, key, "DiagnosticReport")
    (study,) = of_patient(fhir_server, key, "ImagingStudy")
    observations = of_patient(fhir_server, key, "Observation")
    assert report["status"] == "preliminary"
    assert report["imagingStudy"] == [{"reference": f"ImagingStudy/{study['id']}"}]
    assert {item["reference"] for item in report["result"]} == {f"Observation/{item['id']}" for item in observations}
    assert sorted(item["bodySite"]["coding"][1]["code"] for item in observations) == ["36", "46"]
    assert "miss most caries" in base64.b64decode(report["presentedForm"][0]["data"]).decode()
    assert fhir_server.http.get(observations[0]["device"]["reference"]).json()["deviceName"][0]["name"] == "opgnode"


@pytest.mark.slow
def test_a_new_revision_withdraws_what_it_no_longer_holds(fhir_server):
    header = clean_header(dicom())
    key = new_key()
    assert post(fhir_server, REPORT, header, key)
    assert post(fhir_server, report_of(*dentition(), revision=2), header, key, earlier=[REPORT])
    (report,) = of_patient(fhir_server, key, "DiagnosticReport")
    assert "result" not in report
    assert {item["status"] for item in of_patient(fhir_server, key, "Observation")} == {"entered-in-error"}


@pytest.mark.slow
def test_an_existing_patient_is_matched_and_left_as_they_are(fhir_server):
    key = new_key()
    patient = {"resourceType": "Patient", "identifier": [{"system": key.system, "value": "1"}], "gender": "male"}
    stored = fhir_server.http.post("/Patient", json=patient).json()
    assert post(fhir_server, REPORT, clean_header(dicom()), key)
    assert fhir_server.http.get(f"/Patient/{stored['id']}").json() == stored
    assert len(of_patient(fhir_server, key, "DiagnosticReport")) == 1


@pytest.mark.parametrize("value", ["1,2", "1&name=x", "1 2", "1#", "1$", "Ж1"])
@pytest.mark.slow
def test_no_character_of_an_id_can_match_another_patient(fhir_server, value):
    plain = new_key()
    odd = PatientKey(plain.system, value)
    for key in (plain, odd):
        assert post(fhir_server, REPORT, clean_header(dicom(PatientID=key.value)), key)
    assert [len(of_patient(fhir_server, key, "DiagnosticReport")) for key in (plain, odd)] == [1, 1]


@pytest.mark.slow
def test_a_sparse_header_and_a_report_without_findings_are_valid_r4(fhir_server):
    header = clean_header(dicom(PatientName=None, PatientSex=None, PatientBirthDate=None, StudyDate=None))
    assert post(fhir_server, report_of(*dentition()), header, new_key())


def test_patients_need_not_be_created():
    bundle = json.loads(build_bundle(REPORT, clean_header(dicom()), PatientKey("urn:x", "7", create=False)))
    assert "Patient" not in {entry["resource"]["resourceType"] for entry in bundle["entry"]}
    assert bundle["entry"][-1]["resource"]["subject"] == {"reference": "Patient?identifier=urn:x|7"}


def test_the_reports_key_is_the_one_that_ehrs_hold():
    """Never update this value: with another, a new revision would double the report instead of replacing it."""
    header = clean_header(dicom(SOPInstanceUID="1.4", StudyInstanceUID="1.2"))

    assert report_key(header) == "a7298344-b960-52a4-8646-cde764ef59b6"
