"""Results as HL7 v2 messages, received and parsed by hl7apy, which the product does not use."""

import base64
import ssl
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.mllp import AbstractHandler, MLLPRequestHandler, MLLPServer
from hl7apy.parser import parse_message

from opgnode.errors import in_english
from opgnode.jobs.retry import withdraw_job
from opgnode.storage.ledger.schema import DeliveryState, State
from tests.support.certificates import authority
from tests.support.images import ISSUER, PATIENT_ID, dicom
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow


class Handler(AbstractHandler):
    def __init__(self, message, server):
        super().__init__(message)
        self._server = server

    def reply(self):
        self._server.messages.append(self.incoming_message)
        acknowledgement = self._server.answer.format(id=self.incoming_message.split("|")[9])
        return f"\x0bMSH|^~\\&|RIS||||20260105||ACK|1|P|2.5.1\r{acknowledgement}\r\x1c\r"


class ChunkReader(MLLPRequestHandler):
    """hl7apy joins a message byte by byte, which takes it many seconds for one with a PDF."""

    def setup(self):
        super().setup()
        stream = self.rfile
        self.rfile = SimpleNamespace(read=lambda _: stream.read1(), close=stream.close)


@contextmanager
def receiving(tls=None):
    handlers = {}
    with MLLPServer("127.0.0.1", 0, handlers, request_handler_class=ChunkReader) as server:
        handlers["ORU^R01^ORU_R01"] = (Handler, server)
        server.messages = []
        server.answer = "MSA|AA|{id}"
        server.address = f"localhost:{server.server_address[1]}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def clinic(tmp_path, receiver):
    return Bench(tmp_path, hl7={"address": receiver.address, "application": "R&D"}, organisation="Example Dental")


def segments(message, name):
    return [line.split("|") for line in message.split("\r") if line.startswith(name)]


def test_a_result_is_preliminary_final_corrected_and_then_cancelled(clinic, receiver):
    clinic.read()
    clinic.sign()
    clinic.sign()
    withdraw_job(clinic.node, 1, "a test")
    clinic.work()

    requests = [segments(message, "OBR")[0] for message in receiver.messages]
    assert [request[25] for request in requests] == ["P", "F", "C", "X"]
    assert {(request[3], request[18]) for request in requests} == {(requests[0][3], "ACC-99120")}
    _, signed, _, cancelled = receiver.messages
    text, *coded, pdf = segments(signed, "OBX")
    assert "IMPRESSION" in text[5]
    findings = clinic.report().findings
    sites = {(fields[4], fields[5].split("^")[3]) for fields in coded if "Finding site" in fields[3]}
    assert sites == {(one.id, place) for one in findings for place in one.span or [one.location]}
    values = {(fields[4], fields[5].split("^")[3]) for fields in coded if fields[5].count("^") > 2} - sites
    assert values == {(one.id, f"{one.field}.{one.value}") for one in findings}
    assert base64.b64decode(pdf[5].split("^")[4]).startswith(b"%PDF")
    assert [fields[11] for fields in segments(cancelled, "OBX")] == ["W"]
    assert parse_message(cancelled, VALIDATION_LEVEL.STRICT).validate()


def test_delimiters_in_a_name_stay_text_in_a_valid_message(clinic, receiver):
    clinic.read(dicom(SpecificCharacterSet="ISO_IR 192", PatientName="O|B&r~ü^Ж\x1c\rOBX"))

    message = parse_message(receiver.messages[0])
    assert message.validate()
    patient = message.oru_r01_patient_result.oru_r01_patient.pid
    assert patient.pid_5.to_er7() == "O\\F\\B\\T\\r\\R\\ü^Ж  OBX"
    assert patient.pid_3.to_er7() == f"{PATIENT_ID}^^^{ISSUER}^MR"
    assert message.msh.msh_5.to_er7() == "R\\T\\D"


@pytest.mark.parametrize(
    ("answer", "state", "words"),
    [
        ("MSA|AE|{id}|No such order\rERR|||204^Unknown key", DeliveryState.BLOCKED, "No such order 204^Unknown key"),
        ("MSA|AR|{id}|Database down", DeliveryState.PENDING, "Database down"),
        ("MSA|AA|another", DeliveryState.PENDING, "does not acknowledge"),
    ],
)
def test_anything_but_its_own_acceptance_is_sent_again_unchanged(clinic, receiver, answer, state, words):
    receiver.answer = answer
    clinic.read()
    delivery = clinic.deliveries()["hl7", 1]
    assert (delivery.state, words in in_english(*delivery.reasons)) == (state, True), delivery.reasons

    receiver.answer = "MSA|CA|{id}"
    clinic.pass_time(600)
    clinic.work()

    assert clinic.states() == [State.DELIVERED]
    assert len(set(receiver.messages)) == 1


def test_a_patient_in_doubt_gets_no_message(clinic, receiver):
    clinic.read(dicom(PatientID="unknown"))

    assert (receiver.messages, clinic.deliveries()["hl7", 1].state) == ([], DeliveryState.BLOCKED)


def test_tls_needs_a_receiver_that_our_authority_has_certified(tmp_path):
    theirs = authority(tmp_path, "ours")("receiver")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(theirs["certificate_file"], theirs["key_file"])
    with receiving(context) as receiver:
        stranger = authority(tmp_path, "other")("node")["ca_file"]
        clinic = Bench(tmp_path, hl7={"address": receiver.address, "tls": {"ca_file": stranger}})
        clinic.read()
        assert receiver.messages == []

        clinic.configure(hl7={"address": receiver.address, "tls": {"ca_file": theirs["ca_file"]}})
        clinic.pass_time(600)
        clinic.work()

    assert clinic.states() == [State.DELIVERED]
