"""What each answer of a destination means, and how we prove who we are."""

import base64
import os
import time
from urllib.parse import unquote_plus

import pytest
from pynetdicom import evt

from opgnode.config.connections import Tls
from opgnode.config.destinations import Fhir, Folder
from opgnode.config.destinations import Pacs as PacsSettings
from opgnode.config.settings import Settings
from opgnode.config.tls import server_context
from opgnode.delivery.destinations import destinations
from opgnode.delivery.folder import FolderDestination
from opgnode.delivery.protocol import OutgoingFile
from opgnode.patients.person import Person
from opgnode_dicom.conformance import SENT_CLASSES
from opgnode_dicom.errors import Deferred, Refused, Unreachable
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.fhir import PatientKey, build_bundle
from tests.support.certificates import authority
from tests.support.evidence import report_of
from tests.support.images import dicom, save
from tests.support.peers import Ehr, Pacs


def destination_of(section):
    key = "fhir" if isinstance(section, Fhir) else "pacs"
    return destinations(Settings(**{key: section}))[f"default/{key}"]


@pytest.fixture
def send(tmp_path):
    (tmp_path / "fhir.json").write_text(build_bundle(report_of(), clean_header(dicom()), PatientKey("urn:test", "1")))
    save(dicom(SOPClassUID=SENT_CLASSES[2]), tmp_path / "overlay.dcm")

    def send(section):
        with destination_of(section).connect() as deliver:
            file = tmp_path / ("fhir.json" if isinstance(section, Fhir) else "overlay.dcm")
            deliver(OutgoingFile(file, file.stem, Person()))

    return send


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (503, Unreachable),
        (401, Unreachable),
        (307, Unreachable),
        (500, Deferred),
        ((200, "a login page"), Deferred),
        ((422, {"diagnostics": "Zzyzx is unknown"}), Refused),
        ((200, {"resourceType": "Bundle", "entry": [{"response": {"status": "400"}}]}), Refused),
    ],
)
def test_only_a_successful_transaction_counts_as_delivered(send, ehr, answer, error):
    ehr.answer = lambda request: answer if request.body else 200
    with pytest.raises(error) as raised:
        send(Fhir(url=ehr.url))
    assert (sum(bool(request.body) for request in ehr.requests), "Zzyzx" in str(raised.value)) == (1, False)


def test_a_file_is_on_the_disk_before_it_has_its_name_in_the_results_folder(tmp_path, monkeypatch):
    folder = tmp_path / "results"
    folder.mkdir()
    (tmp_path / "report.json").write_text("whole")
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda _: synced.extend((file.suffix, file.read_text()) for file in folder.iterdir())
    )

    with FolderDestination(Folder(folder=folder), "OPGNODE").connect() as deliver:
        deliver(OutgoingFile(tmp_path / "report.json", "json", Person(), job_name="7", revision_name="rev1"))

    assert synced == [(".part", "whole")]
    assert [file.name for file in folder.iterdir()] == ["7_rev1_report.json"]


def stow_failure(status, reason):
    return status, {"00081198": {"Value": [{"00081197": {"Value": [reason]}}]}}


@pytest.mark.parametrize("status", [202, 409])
@pytest.mark.parametrize(
    ("reason", "error"), [(0xA700, Deferred), (0x0110, Deferred), (45071, Deferred), (0x0122, Refused)]
)
def test_a_failure_inside_a_stow_answer_is_a_failure(send, ehr, status, reason, error):
    ehr.answer = lambda request: stow_failure(status, reason)
    with pytest.raises(error):
        send(PacsSettings(address=ehr.url))


def test_an_instance_that_the_server_has_already_is_delivered(send, ehr):
    ehr.answer = lambda request: stow_failure(409, 45070)
    send(PacsSettings(address=ehr.url))
    assert len(ehr.requests) == 1


def test_an_operation_outcome_is_kept_apart_from_the_reason(send, ehr):
    issue = {"code": "invalid", "expression": ["Patient.name[0].family"], "diagnostics": "Zzyzx is no name"}
    ehr.answer = lambda request: (400, {"resourceType": "OperationOutcome", "issue": [issue]}) if request.body else 200
    with pytest.raises(Refused) as raised:
        send(Fhir(url=ehr.url))
    assert (raised.value.code, raised.value.parameters) == ("http.refused", {"status": 400})
    assert raised.value.peer_words == "Patient.name[0].family: Zzyzx is no name"


@pytest.mark.slow
def test_destinations_that_do_not_answer_in_time_are_tried_again(send, pacs, ehr):
    pacs.answer = lambda _: time.sleep(3)
    ehr.answer = lambda _: time.sleep(3)
    for destination in (PacsSettings(address=pacs.address, timeout_s=1), Fhir(url=ehr.url, timeout_s=1)):
        with pytest.raises(Deferred):
            send(destination)


def test_a_bearer_token_or_a_password_is_sent(send, ehr):
    send(Fhir(url=ehr.url, token="abc\n"))
    send(Fhir(url=ehr.url, username="a", password="b"))
    assert {request.headers["Authorization"] for request in ehr.requests} == {"Bearer abc", "Basic YTpi"}


def test_an_oauth_token_is_reused_until_it_is_refused(send, ehr):
    def accept_only(token):
        ehr.answer = lambda request: 200 if request.headers["Authorization"] == f"Bearer {token}" else 401

    with Ehr() as provider:
        issued = provider.requests
        provider.answer = lambda request: (200, {"access_token": f"t{len(issued)}"})
        oauth = {"token_url": provider.url, "client_id": "node", "client_secret": "a:b c", "scope": "system/*.cu"}
        for valid_token in ("t1", "t1", "t2"):
            accept_only(valid_token)
            send(Fhir(url=ehr.url, oauth=oauth))
    assert (len(issued), len(ehr.bundles)) == (2, 3)
    assert issued[0].body == b"grant_type=client_credentials&scope=system%2F%2A.cu"
    credentials = base64.b64decode(issued[0].headers["Authorization"].split()[1]).decode()
    assert [unquote_plus(part) for part in credentials.split(":")] == ["node", "a:b c"]


@pytest.mark.slow
def test_tls_destinations_are_verified_and_get_our_certificate(send, tmp_path):
    clinic = authority(tmp_path, "clinic")
    stranger = authority(tmp_path, "stranger")
    ours = clinic("node")
    theirs = server_context(Tls(**clinic("server")))
    with Pacs(tls=theirs) as pacs, Ehr(tls=theirs) as ehr:
        for make in (lambda tls: PacsSettings(address=pacs.address, tls=tls), lambda tls: Fhir(url=ehr.url, tls=tls)):
            destination_of(make(ours)).probe()
            send(make(ours))
            with pytest.raises(Unreachable, match="TLS"):
                send(make(ours | {"ca_file": stranger("node")["ca_file"]}))
    assert (len(pacs.datasets), len(ehr.bundles)) == (1, 1)


def test_a_pacs_has_one_association_at_a_time_between_results_queries_and_radiographs(tmp_path):
    result = save(dicom(SOPClassUID=SENT_CLASSES[2]), tmp_path / "overlay.dcm")
    image = dicom()
    source = save(image, tmp_path / "source.dcm")
    requests = []
    with Pacs(classes=(*SENT_CLASSES, image.SOPClassUID)) as pacs:
        pacs.bind(evt.EVT_ACSE_RECV, lambda event: requests.append(type(event.primitive).__name__))
        with destination_of(PacsSettings(address=pacs.address)).connect() as deliver:
            deliver(OutgoingFile(result, "overlay", Person(), assigned_id="A1"))
            deliver(OutgoingFile(source, "source", Person(), came_as_file=True))
            deliver(OutgoingFile(result, "overlay", Person()))
    assert len(pacs.datasets) == 3
    assert requests == ["A_ASSOCIATE", "A_RELEASE"] * (len(requests) // 2)
