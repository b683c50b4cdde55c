"""What real FHIR servers answer: pages, outcomes and empty bodies."""

import pytest

from opgnode.config.destinations import Fhir
from opgnode.config.settings import Settings
from opgnode.delivery.destinations import destinations_of
from opgnode.delivery.fhir.server import FhirServer
from opgnode.http_client import WebPeer
from opgnode_dicom.errors import Refused
from tests.support.peers import Ehr


@pytest.fixture(scope="module")
def inner():
    """The address under which a server behind a proxy knows itself."""
    with Ehr() as server:
        yield server


@pytest.fixture
def server(ehr):
    with WebPeer(Fhir(url=ehr.url)) as peer:
        yield FhirServer(peer, ehr.url)


def page(patient_id, next_link=None):
    links = [{"relation": "next", "url": next_link}] if next_link else []
    entry = {"resource": {"resourceType": "Patient", "id": patient_id}}
    return 200, {"resourceType": "Bundle", "link": links, "entry": [entry]}


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("{own}/Patient?page=2", "/fhir/Patient?page=2"),
        ("{inner}/Patient?page=2", "/fhir/Patient?page=2"),
        ("{inner}?_getpages=a&page=2", "/fhir?_getpages=a&page=2"),
        ("Patient?page=2", "/fhir/Patient?page=2"),
    ],
)
def test_the_next_page_is_fetched_from_the_configured_address(ehr, inner, server, link, path):
    link = link.format(own=ehr.url, inner=inner.url)
    ehr.answer = lambda request: page("b") if request.path == path else page("a", link)

    assert [patient["id"] for patient in server.search("Patient", "identifier=1")] == ["a", "b"]
    assert not inner.requests


@pytest.mark.parametrize(
    ("link", "later_status", "code"),
    [
        ("{inner}/pages/2", 200, "fhir.next_page_unreachable"),
        ("{inner}?page=2", 410, "fhir.next_page_unreachable"),
        ("{inner}?page=2", 200, "fhir.too_many_pages"),
    ],
)
def test_part_of_a_search_is_never_taken_for_all_of_it(ehr, inner, server, link, later_status, code):
    _, endless = page("a", link.format(inner=inner.url))
    ehr.answer = lambda request: (200 if "identifier" in request.path else later_status, endless)

    with pytest.raises(Refused) as refusal:
        server.search("Patient", "identifier=1")
    assert refusal.value.code == code


def test_errors_come_before_warnings(ehr, server):
    issues = [{"severity": "warning", "diagnostics": "Invalid reference"}] * 100
    issues.append({"severity": "error", "diagnostics": "Too big"})
    ehr.answer = lambda _: (400, {"resourceType": "OperationOutcome", "issue": issues})

    with pytest.raises(Refused) as refusal:
        server.transact([])
    assert refusal.value.peer_words.startswith("Too big; Invalid reference")


def test_the_probe_fails_openemr_which_advertises_documents_that_it_cannot_store(ehr):
    documents = {"type": "DocumentReference", "interaction": [{"code": "create"}]}
    statement = {"resourceType": "CapabilityStatement", "rest": [{"resource": [documents]}]}
    ehr.answer = lambda request: (200, statement if "metadata" in request.path else {"resourceType": "Bundle"})
    (destination,) = destinations_of(Settings(fhir={"url": ehr.url}), "default").values()
    destination.probe()

    statement["software"] = {"name": "OpenEMR"}

    with pytest.raises(Refused, match="OpenEMR stores no reports by FHIR"):
        destination.probe()
