"""What an EHR files by, and one that takes nothing but documents."""

import base64

import pytest

from opgnode.delivery.destinations import destinations
from opgnode.delivery.protocol import OutgoingFile
from opgnode.errors import in_english
from opgnode.jobs.retry import withdraw_job
from opgnode.patients.person import Person
from opgnode.storage.ledger.schema import DeliveryState, State
from tests.support.images import PATIENT_ID, dicom
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow

PATIENT = {
    "resourceType": "Patient",
    "identifier": [{"system": "urn:ehr", "value": PATIENT_ID}],
    "name": [{"family": "Zzyzx", "given": ["Quentina"]}],
    "birthDate": "1981-03-04",
}


def test_a_signed_report_has_its_order_its_signer_its_pdf_and_a_display_for_each_code(tmp_path, fhir):
    clinic = Bench(tmp_path, fhir={"url": fhir.url}, organisation="Example Dental")
    clinic.read()
    clinic.sign()

    (report,) = fhir.search("DiagnosticReport")
    assert report["basedOn"][0]["identifier"]["value"] == "ACC-99120"
    assert (report["performer"], report["resultsInterpreter"]) == (
        [{"display": "Example Dental"}],
        [{"display": "Test Reader"}],
    )
    assert base64.b64decode(report["presentedForm"][1]["data"]).startswith(b"%PDF")
    for observation in fhir.search("Observation"):
        concepts = [observation["code"], observation["bodySite"], *observation["category"]]
        assert all("display" in coding for concept in concepts for coding in concept["coding"])


def test_an_ehr_that_takes_only_documents_gets_each_signed_revision_once(tmp_path, fhir):
    fhir.http.post("/Patient", json=PATIENT).raise_for_status()
    clinic = Bench(tmp_path, fhir={"url": f"{fhir.url}/documents"})
    clinic.read()
    assert (clinic.states(), fhir.search("DocumentReference")) == ([State.DELIVERED], [])

    clinic.sign()
    clinic.pass_time(60)
    clinic.sign()

    final, amended = sorted(fhir.search("DocumentReference"), key=lambda document: document["date"])
    assert (final["docStatus"], amended["docStatus"]) == ("final", "amended")
    assert amended["relatesTo"][0]["target"]["reference"] == f"DocumentReference/{final['id']}"
    assert final["subject"]["reference"] == f"Patient/{fhir.search('Patient')[0]['id']}"
    assert [content["attachment"]["contentType"] for content in final["content"]] == ["application/pdf"]
    assert final["category"][0]["coding"][0]["code"] == "clinical-note"

    withdraw_job(clinic.node, 1, "a test")
    clinic.work()
    assert [document["status"] for document in fhir.search("DocumentReference")] == ["entered-in-error"] * 2


def test_an_ehr_with_oracle_healths_rules_gets_a_document_once_and_has_it_withdrawn(tmp_path, fhir):
    patient = fhir.http.post("/Patient", json=PATIENT).raise_for_status().json()
    clinic = Bench(tmp_path, fhir={"url": f"{fhir.url}/oracle"})
    clinic.read(dicom(StudyTime=""))
    clinic.sign()
    sealed = clinic.node.output_of(clinic.jobs()[0]) / "fhir.json"
    person = Person.of(["Zzyzx Quentina"], "1981-03-04", "F")
    with destinations(clinic.node.settings)["default/fhir"].connect() as send:  # as after a lost answer
        send(OutgoingFile(sealed, "fhir", person, revision_name="rev2-signed"))

    (document,) = fhir.search("DocumentReference")
    assert document["content"][0]["attachment"]["contentType"] == "application/pdf"
    assert [moment[:19] for moment in document["context"]["period"].values()] == [
        "2026-01-05T00:00:00",
        "2026-01-05T23:59:59",
    ]

    fhir.http.put(f"/Patient/{patient['id']}", json=patient | {"name": [{"family": "Other"}]}).raise_for_status()
    withdraw_job(clinic.node, 1, "a test")
    clinic.work()
    assert [document["status"] for document in fhir.search("DocumentReference")] == ["entered-in-error"]
    assert clinic.deliveries()["retraction", 3].state is DeliveryState.SENT


def test_a_document_waits_for_a_chart(tmp_path, fhir):
    clinic = Bench(tmp_path, fhir={"url": f"{fhir.url}/documents"})
    clinic.read(dicom())
    clinic.sign()

    assert in_english(clinic.jobs()[0].doubt) == "the EHR has no patient with this ID"
    assert fhir.search("Patient") == fhir.search("DocumentReference") == []
