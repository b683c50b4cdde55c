"""A system that takes HL7 v2 result messages over MLLP."""

import socket
from contextlib import nullcontext

from opgnode.config.destinations import Hl7
from opgnode.config.tls import client_context
from opgnode.delivery.protocol import Destination, OutgoingFile, Send
from opgnode.http_client import CUT_SHORT
from opgnode.storage.ledger.outbox import CANCELLATION
from opgnode_dicom import problems
from opgnode_dicom.errors import Deferred, Refused
from opgnode_dicom.peer import Peer
from opgnode_reporting.hl7 import addressed
from opgnode_reporting.reasons import Cause, Remedy

_ACCEPTED = ("AA", "CA")
_IN_ERROR = ("AE", "CE")
"""The message itself is at fault. AR and CR speak of the receiver's own state."""
_CONTROL_ID = 10

_NO_ACKNOWLEDGEMENT = Cause("hl7.no_acknowledgement", "its answer does not acknowledge this message")
_REJECTED_FOR_NOW = Cause("hl7.rejected_for_now", "it rejected the message for now")
_MESSAGE_REFUSED = Cause("hl7.message_refused", "it answered {answer}", remedies=(Remedy.RETRY,))
_FROM_BACKUP = Cause(
    "hl7.from_backup", "this is from a backup, and may be older than what it has", remedies=(Remedy.RETRY,)
)


class Hl7Destination(Destination):
    """Gets each revision as one ORU^R01. A retry has the same control ID."""

    label = "HL7 receiver"
    kinds = ("hl7",)
    withdrawal_kind = CANCELLATION
    _settings: Hl7

    def connect(self) -> nullcontext[Send]:
        """Open nothing yet. Each message gets its own connection, since some receivers close theirs after one."""
        return nullcontext(self._send)

    def probe(self) -> None:
        """Connect, and send nothing: HL7 has no harmless message. Raises Unreachable."""
        self._open().close()

    def _send(self, file: OutgoingFile) -> None:
        if file.may_be_outdated and file.kind != CANCELLATION:
            raise Refused(_FROM_BACKUP)
        message = addressed(file.path.read_bytes().decode(), self._settings.application, self._settings.facility)
        answer = b""
        try:
            with self._open() as connection:
                connection.sendall(b"\x0b" + message.encode() + b"\x1c\r")
                while b"\x1c" not in answer and (received := connection.recv(4096)):
                    answer += received
        except OSError as error:
            raise Deferred(CUT_SHORT, error=type(error).__name__) from error
        _check_acknowledgement(answer.decode(errors="replace"), message.split("|")[_CONTROL_ID - 1])

    def _open(self) -> socket.socket:
        peer = Peer.parse(f"ANY@{self._settings.address}")
        tls = client_context(self._settings.tls) if self._settings.tls else None
        try:
            connection = socket.create_connection((peer.host, peer.port), self._settings.timeout_s)
            return tls.wrap_socket(connection, server_hostname=peer.host) if tls else connection
        except OSError as error:
            problem = problems.NO_ANSWER_OVER_TLS if tls else problems.NO_ANSWER
            raise problem() from error


def _check_acknowledgement(answer: str, control_id: str) -> None:
    segments = {line[:3]: line.split("|") for line in answer.splitlines()}
    _, code, acknowledged, *words = [*segments.get("MSA", []), "", "", ""]
    if code in _ACCEPTED and acknowledged == control_id:
        return
    if not code or code in _ACCEPTED:
        raise Deferred(_NO_ACKNOWLEDGEMENT)
    peer_words = " ".join(filter(None, [*words, *segments.get("ERR", [])[1:]]))
    if code in _IN_ERROR:
        raise Refused(_MESSAGE_REFUSED, answer=code, peer_words=peer_words)
    raise Deferred(_REJECTED_FOR_NOW, peer_words=peer_words)
