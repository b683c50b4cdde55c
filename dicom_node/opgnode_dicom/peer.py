"""Another DICOM node, and an association with it."""

import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pynetdicom import AE, build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from opgnode_dicom.errors import Refused, Unreachable

AE_TITLE = r"[ -\[\]-~]{1,16}"
"""Printable ASCII without the backslash (PS3.5 6.2)."""


@dataclass(frozen=True)
class Peer:
    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, address: str) -> Self:
        match = re.fullmatch(rf"({AE_TITLE})@(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{{1,5}})", address.strip(), re.ASCII)
        if not match or not match[1].strip() or not 0 < int(match[4]) < 65536:
            raise ValueError("expected AET@HOST:PORT, with an AE title of at most 16 characters")
        return cls(match[1].strip(), match[2] or match[3], int(match[4]))


@dataclass(frozen=True)
class Route:
    """How we reach a peer."""

    peer: Peer
    calling_ae_title: str
    tls: ssl.SSLContext | None = None
    timeout_s: float = 30

    @contextmanager
    def associate(self, contexts: Sequence[PresentationContext], **options: Any) -> Iterator[Association]:
        """Raises Unreachable, or Refused where the peer accepts none of the contexts."""
        peer, ae = self.peer, AE(self.calling_ae_title)
        ae.connection_timeout = min(self.timeout_s, 10)
        ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = self.timeout_s
        tls_args = (self.tls, peer.host) if self.tls else None
        try:
            association = ae.associate(
                peer.host, peer.port, list(contexts), peer.ae_title, tls_args=tls_args, **options
            )
        except OSError as error:
            raise Unreachable("its host name does not resolve") from error
        if association.is_rejected:
            answer = association.acceptor.primitive
            raise Unreachable(f"it rejected the association: {answer.reason_str if answer else 'no reason'}")
        if association.rejected_contexts and not association.accepted_contexts:
            raise Refused("it does not accept this SOP class")
        if not association.is_established:
            raise Unreachable("it does not answer" + (", or the TLS handshake failed" if self.tls else ""))
        # pynetdicom writes without a timeout, so a peer that stops reading would hold us for ever.
        if association.dul.socket and association.dul.socket.socket:
            association.dul.socket.socket.settimeout(self.timeout_s)
            # Otherwise each message's last piece waits 40 ms for an acknowledgement.
            association.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            yield association
        finally:
            association.release()

    def echo(self) -> None:
        with self.associate([build_context(Verification)]) as association:
            if association.send_c_echo().get("Status") != 0:
                raise Unreachable("it does not answer C-ECHO")
