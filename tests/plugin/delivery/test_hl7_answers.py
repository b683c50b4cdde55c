"""What real HL7 receivers answer."""

import socket
import threading
from contextlib import contextmanager

import pytest

from opgnode.config.destinations import Hl7
from opgnode.delivery.hl7 import mllp
from opgnode.delivery.hl7.acknowledgement import require_acceptance
from opgnode_dicom.errors import Deferred, Refused

HEAD = "MSH|^~\\&|PMS||||20260101||ACK|1|P|2.5.1"


@contextmanager
def answering(*packets, hang_up=False):
    """Yield the settings for a receiver that gives one answer, and then keeps the connection open or hangs up."""

    def serve():
        with server.accept()[0] as connection:
            connection.recv(4096)
            for packet in packets:
                connection.sendall(packet.encode())
            if not hang_up:
                connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield Hl7(address=f"127.0.0.1:{server.getsockname()[1]}", timeout_s=10 if packets else 1)


@pytest.mark.parametrize("ending", ["\r", "\r\n", "\n"])
def test_segments_may_have_any_common_ending(ending):
    with answering(f"\x0b{HEAD}{ending}MSA|A", f"E|7|No such order{ending}ERR|||204{ending}\x1c\r") as settings:
        answer = mllp.exchange(settings, b"MSH")

    with pytest.raises(Refused) as refusal:
        require_acceptance(answer, "7")
    assert refusal.value.peer_words == "No such order 204"
    require_acceptance(answer.replace("AE", "AA"), "7")


@pytest.mark.parametrize("hang_up", [False, True])
def test_an_answer_without_a_frame_counts(hang_up):
    with answering(f"{HEAD}\rMSA|AA|7\r", hang_up=hang_up) as settings:
        assert mllp.exchange(settings, b"MSH") == f"{HEAD}\rMSA|AA|7\r"


@pytest.mark.parametrize("hang_up", [False, True])
def test_silence_is_no_answer(hang_up):
    with answering(hang_up=hang_up) as settings, pytest.raises(Deferred, match="no complete answer"):
        mllp.exchange(settings, b"MSH")


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ("MSA|AE|7", Refused),
        ("MSA|CE|7", Refused),
        ("MSA|CR|7", Refused),
        ("MSA|AE||Could not parse it", Refused),
        ("MSA|AR|7\rERR|||200^Unsupported message type^HL70357", Refused),
        ("MSA|AR|7\rERR|||207\rERR|||203^Unsupported version id", Refused),
        ("MSA|AR|7\rERR|MSH^1^12^203&Unsupported version id", Refused),
        ("MSA|AR|7||||203^Unsupported version id", Refused),
        ("MSA|AR|7|Database down", Deferred),
        ("MSA|AR|7\rERR||OBX^1^5^200|207^Application internal error", Deferred),
        ("MSA|AA|8", Deferred),
        ("MSA|OK|7", Deferred),
        ("", Deferred),
    ],
)
def test_only_a_fault_of_the_message_blocks_it(answer, error):
    with pytest.raises(error):
        require_acceptance(f"{HEAD}\r{answer}\r", "7")
