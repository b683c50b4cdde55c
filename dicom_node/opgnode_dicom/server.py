"""The listener's TCP server: pynetdicom's, with a list of allowed networks and a TLS handshake that stalls nobody."""

import ipaddress
import logging
import socket
import ssl
import sys
from collections.abc import Sequence
from socketserver import BaseServer
from typing import Any

from pynetdicom.transport import ThreadedAssociationServer

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

REQUEST_TIMEOUT_S = 15
"""How long a new connection may take over its handshake, and over its association request."""

_log = logging.getLogger(__name__)


class _SharedContexts(list[Any]):
    """Presentation contexts that are not copied for each connection, which would take pynetdicom 0.1 s."""

    def __deepcopy__(self, memo: Any) -> list[Any]:
        return list(self)


class AssociationServer(ThreadedAssociationServer):
    """Lets in clients from `networks`, or from anywhere if that is empty."""

    request_queue_size = 128
    daemon_threads = True

    def __init__(self, *args: Any, networks: Sequence[Network], tls: ssl.SSLContext | None, **options: Any) -> None:
        self._networks = networks
        self._tls = tls
        super().__init__(*args, **options)
        self.contexts = _SharedContexts(self.contexts)

    def server_bind(self) -> None:
        """Bind the port. On Windows, pynetdicom's SO_REUSEADDR would let a second program take the same one."""
        if sys.platform == "win32":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
            self.socket.bind(self.server_address)
            self.server_address = self.socket.getsockname()
        else:
            super().server_bind()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Whether the client's address is allowed. An IPv4 address that is mapped into IPv6 counts as IPv4."""
        address = ipaddress.ip_address(client_address[0])
        if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        if self._networks and not any(address in network for network in self._networks):
            _log.warning("connection refused", extra={"peer": str(address), "reason": "address not allowed"})
            return False
        return True

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """Shake hands in the connection's own thread. In the accepting one, a silent client would stall all others."""
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request.settimeout(REQUEST_TIMEOUT_S)
        if self._tls:
            try:
                request = self._tls.wrap_socket(request, server_side=True)
            except OSError:
                _log.warning("connection refused", extra={"peer": client_address[0], "reason": "TLS handshake failed"})
                return
        super().process_request_thread(request, client_address)

    def shutdown(self) -> None:
        """Stop accepting, and close the port. pynetdicom's own method is only for the servers that it starts."""
        BaseServer.shutdown(self)
        self.server_close()
