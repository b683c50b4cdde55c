"""A real FHIR server gets the signed report and its withdrawal, whatever is refused or lost on the way."""

import base64
import json

import pypdfium2
import pytest

from opgnode.config.destinations import Fhir
from opgnode.delivery.fhir.destination import FhirDestination
from opgnode.delivery.protocol import NotNeeded, OutgoingFile
from opgnode.jobs.retry import withdraw_job
from opgnode.patients.charts import IdentityInDoubt
from opgnode.patients.person import Person
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import State
from opgnode.storage.results import sealed_outputs
from opgnode_dicom.errors import Refused
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.fhir import PatientKey, build_bundle, build_retraction
from opgnode_reporting.report import Review
from tests.support.charts import MRN, add_chart, statuses
from tests.support.evidence import dentition, report_of, seen
from tests.support.images import case_pixels, dicom, needs_cases
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow

HEADER = clean_header(dicom())
KEY = PatientKey(MRN, "T1")
PERSON = Person.of(["Zzyzx Quentina"], "1981-03-04", "F")
DRAFT = report_of(*dentition("46"), seen("crown", "36"))
REVIEW = Review(user="reader", name="Test Reader", organisation="Example Dental", amends=False)
SIGNED = DRAFT.model_copy(update={"review": REVIEW, "revision": 2, "findings": DRAFT.findings[:1]})
TOO_LARGE_PDF = b"%PDF" + bytes(800_000)


@pytest.fixture
def send(tmp_path):
    def send(url, bundle, kind="fhir", **facts):
        path = tmp_path / "bundle.json"
        path.write_text(bundle)
        with FhirDestination(Fhir(url=url), "OPGNODE").connect() as deliver:
            deliver(OutgoingFile(path, kind, PERSON, **facts))

    return send


@needs_cases
def test_the_signed_report_of_a_full_size_radiograph_arrives_with_its_pdf(tmp_path, fhir):
    clinic = Bench(tmp_path, fhir={"url": f"{fhir.url}/atomic"}, organisation="Example Dental")
    clinic.read(dicom(case_pixels("akudental_105.jpg")))
    clinic.sign()

    (report,) = fhir.search("DiagnosticReport")
    pages = pypdfium2.PdfDocument(base64.b64decode(report["presentedForm"][1]["data"]))
    assert (report["status"], clinic.states()) == ("final", [State.DELIVERED])
    assert "Test Reader" in pages[len(pages) - 1].get_textpage().get_text_bounded()
    assert len(json.dumps(report)) < 900_000


@pytest.mark.parametrize("mode", ["", "/atomic"])
def test_a_signed_report_replaces_the_draft_even_if_its_pdf_is_refused(send, fhir, mode):
    send(fhir.url + mode, build_bundle(DRAFT, HEADER, KEY))

    send(fhir.url + mode, build_bundle(SIGNED, HEADER, KEY, [DRAFT], TOO_LARGE_PDF))

    (report,) = fhir.search("DiagnosticReport")
    assert statuses(fhir) == {"T1": ["final"]}
    assert [form["contentType"] for form in report["presentedForm"]] == ["text/plain; charset=utf-8"]


def test_a_document_arrives_as_text_if_its_pdf_is_refused(send, fhir):
    add_chart(fhir, "T1")

    send(f"{fhir.url}/oracle", build_bundle(SIGNED, clean_header(dicom(StudyDate="")), KEY, pdf=TOO_LARGE_PDF))

    (document,) = fhir.search("DocumentReference")
    assert document["content"][0]["attachment"]["contentType"] == "text/plain;charset=utf-8"
    assert list(document["context"]["period"]) == ["end"]


def test_an_ehr_that_offers_documents_and_has_no_route_for_them_is_named_as_such(send, ehr):
    offer = {"type": "DocumentReference", "interaction": [{"code": "create"}]}
    patient = {"resourceType": "Patient", "id": "1", "identifier": [{"system": MRN, "value": "T1"}]}
    answers = {
        "metadata": (200, {"resourceType": "CapabilityStatement", "rest": [{"resource": [offer]}]}),
        "Patient": (200, {"resourceType": "Bundle", "entry": [{"resource": patient}]}),
    }
    ehr.answer = lambda request: answers.get(request.path.removeprefix("/fhir/").partition("?")[0], 404)

    with pytest.raises(Refused, match="use a results folder"):
        send(ehr.url, build_bundle(SIGNED, HEADER, KEY, pdf=b"%PDF"), confirmed=True)


@pytest.mark.parametrize("mode", ["", "/documents"])
def test_a_check_raises_the_doubt_of_a_filing_and_writes_nothing(send, fhir, mode):
    add_chart(fhir, "T1")
    add_chart(fhir, "T2", family="Other", born="1951-06-07")

    send(fhir.url + mode, build_bundle(DRAFT, HEADER, KEY), check_only=True)
    with pytest.raises(IdentityInDoubt):
        send(fhir.url + mode, build_bundle(DRAFT, HEADER, PatientKey(MRN, "T2")), check_only=True)

    assert statuses(fhir) == {"T1": [], "T2": []}


def test_observations_that_the_node_no_longer_knows_of_are_retracted(send, fhir):
    send(fhir.url, build_bundle(DRAFT, HEADER, KEY))

    send(fhir.url, build_bundle(SIGNED, HEADER, KEY, earlier=[]))
    assert statuses(fhir, "Observation") == {"T1": ["entered-in-error", "final"]}

    send(fhir.url, build_retraction(SIGNED, HEADER, KEY, filed=[]), "retraction")
    assert statuses(fhir, "Observation") == {"T1": ["entered-in-error"] * 2}


def test_observations_that_were_stored_without_their_report_are_retracted(send, fhir):
    retraction = build_retraction(DRAFT, HEADER, KEY, [DRAFT])
    with pytest.raises(NotNeeded):
        send(fhir.url, retraction, "retraction")
    bundle = json.loads(build_bundle(DRAFT, HEADER, KEY))
    fhir.http.post("/", json=bundle | {"entry": bundle["entry"][:-1]}).raise_for_status()

    send(fhir.url, retraction, "retraction")

    assert statuses(fhir, "Observation") == {"T1": ["entered-in-error"] * 2}


@pytest.mark.parametrize("mode", ["", "/documents"])
def test_a_restored_job_does_not_bring_back_a_withdrawn_report(send, fhir, mode):
    add_chart(fhir, "T1")
    bundle = build_bundle(SIGNED, HEADER, KEY)
    send(fhir.url + mode, bundle)
    send(fhir.url + mode, build_retraction(SIGNED, HEADER, KEY, [SIGNED]), "retraction", was_signed=True)

    with pytest.raises(Refused, match="as withdrawn"):
        send(fhir.url + mode, bundle, may_be_outdated=True)


def test_a_withdrawal_needs_no_particular_report_file(tmp_path, fhir):
    clinic = Bench(tmp_path, fhir={"url": fhir.url})
    clinic.read()
    clinic.sign()
    draft, _ = sealed_outputs(clinic.node, job_record(clinic.ledger, 1))
    (draft / "report.json").write_text("{")

    withdraw_job(clinic.node, 1, "a test")
    clinic.work()

    held = [*fhir.search("DiagnosticReport"), *fhir.search("Observation")]
    assert {resource["status"] for resource in held} == {"entered-in-error"}
