"""The C-STORE and C-ECHO listener. It hands over bytes, and parses none of them."""

import io
import logging
import ssl
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pynetdicom import AE, AllStoragePresentationContexts, _config, evt
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from opgnode_dicom import commitment
from opgnode_dicom.conformance import RECEIVED_SYNTAXES, Limits, Status
from opgnode_dicom.memory_limit import PDU_BYTES, MemoryLimit
from opgnode_dicom.server import REQUEST_TIMEOUT_S, AssociationServer, Network

_log = logging.getLogger(__name__)

_IDLE_TIMEOUT_S = 120
_POLL_INTERVAL_S = 0.1
_PREAMBLE = bytes(128) + b"DICM"
_MAX_AE_TITLE_CHARS = 16

# pynetdicom would end an association without a word over a malformed title or UID. A title does no harm, and
# admission refuses such a UID with a status and a reason.
_config.VALIDATORS.update(AE=lambda _: (True, ""), UI=lambda _: (True, ""))
_config.CODECS = ("ascii", "latin-1")


@dataclass(frozen=True)
class Arrival:
    """An instance that arrived by C-STORE, unparsed."""

    file_meta: bytes
    """The preamble and meta information that make `data_set` a file."""
    data_set: memoryview
    calling_ae_title: str
    move_originator: str = ""
    """The AE title that asked for it, if it comes in answer to a C-MOVE."""


@dataclass(frozen=True)
class Access:
    """Who may connect. An empty list lets everyone in."""

    ae_titles: Sequence[str] = ()
    networks: Sequence[Network] = ()
    tls: ssl.SSLContext | None = None


def arrival_of(event: Event) -> Arrival:
    """Return what a C-STORE request has brought."""
    request: Any = event.request
    return Arrival(
        file_meta=_PREAMBLE + encode_file_meta(event.file_meta),
        data_set=memoryview(request.DataSet.getvalue()),
        calling_ae_title=_plain_title(event.assoc.requestor.ae_title),
        move_originator=_plain_title(request.MoveOriginatorApplicationEntityTitle or ""),
    )


class Listener:
    """A Storage SCP that listens from construction until `stop`. Raises OSError if it cannot have the address.

    `accept` is called in each association's own thread. It must return only when the image is safe, since its status
    is the sender's answer.
    """

    def __init__(
        self,
        address: tuple[str, int],
        ae_title: str,
        accept: Callable[[Arrival], Status],
        limits: Limits,
        access: Access,
    ) -> None:
        self._accept = accept
        self._memory_limit = MemoryLimit(limits)
        self._ae = _application_entity(ae_title, limits, access)
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, lambda event: self._memory_limit.watch(event.assoc)),
            (evt.EVT_CONN_CLOSE, lambda event: self._memory_limit.release(event.assoc)),
            (evt.EVT_REJECTED, _log_rejection),
            (evt.EVT_FSM_TRANSITION, _log_invalid_pdu),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_N_EVENT_REPORT, commitment.take_report),
        ]
        self._server = self._ae.make_server(
            address, evt_handlers=handlers, server_class=AssociationServer, networks=access.networks, tls=access.tls
        )
        self.port: int = self._server.server_address[1]
        self._thread = threading.Thread(target=self._server.serve_forever, args=(_POLL_INTERVAL_S,), daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        """Whether connections are still being accepted."""
        return self._thread.is_alive()

    def stop(self) -> None:
        """Close the port and abort open associations. Their senders got no success, and so will send again."""
        self._server.shutdown()
        self._ae.shutdown()

    def _store(self, event: Event) -> int:
        data_set = getattr(event.request, "DataSet", None) or io.BytesIO()
        try:
            refusal = self._memory_limit.refusal(data_set)
            if refusal is not None:
                _log.warning("image refused", extra={"reason": refusal.name})
                return refusal
            return self._accept(arrival_of(event))
        except Exception:
            _log.exception("image not stored")
            return Status.BUSY
        finally:
            data_set.close()
            self._memory_limit.release(event.assoc)


def _application_entity(ae_title: str, limits: Limits, access: Access) -> AE:
    ae = AE(ae_title)
    ae.require_called_aet = True
    ae.require_calling_aet = list(access.ae_titles)
    ae.maximum_associations = limits.associations
    ae.maximum_pdu_size = PDU_BYTES
    ae.acse_timeout = REQUEST_TIMEOUT_S
    ae.network_timeout = _IDLE_TIMEOUT_S
    storage_classes = [context.abstract_syntax for context in AllStoragePresentationContexts]
    for sop_class in (Verification, *storage_classes):
        ae.add_supported_context(str(sop_class), list(RECEIVED_SYNTAXES))
    ae.add_supported_context(commitment.STORAGE_COMMITMENT, scu_role=False, scp_role=True)  # the roles are the peer's
    return ae


def _log_rejection(event: Event) -> None:
    answer = event.assoc.acceptor.primitive
    reason = answer.reason_str if answer else ""
    _log.warning("association rejected", extra={"peer": event.assoc.requestor.address, "reason": reason})


def _log_invalid_pdu(event: Event) -> None:
    if event.fsm_event == "Evt19":  # PS3.8 table 9-10
        reason = "it sent something that is no valid DICOM message, such as a request without an AE title"
        _log.warning("association aborted", extra={"peer": event.assoc.requestor.address, "reason": reason})


def _plain_title(title: str) -> str:
    """Return an AE title without the NULs and other control characters that some units put into it."""
    return "".join(filter(str.isprintable, title)).strip()[:_MAX_AE_TITLE_CHARS]
