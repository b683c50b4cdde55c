"""A cap on the memory that senders can make the listener hold. pynetdicom itself buffers whatever arrives."""

import io
import threading
from socket import socket as Socket
from weakref import WeakKeyDictionary

from pynetdicom.association import Association

from opgnode_dicom.conformance import MB, Limits, Status

PDU_BYTES = MB
_MAX_PDU_BYTES = 4 * PDU_BYTES
_MAX_COMMAND_BYTES = 1 << 16
_MAX_UNANSWERED = 2


class Inflow:
    """Drops a data set that grows too large, and lets the rest of it pass so that its sender gets a status."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._lock = limits, threading.Lock()
        self._held: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._dropped: WeakKeyDictionary[io.BytesIO, Status] = WeakKeyDictionary()

    def watch(self, association: Association) -> None:
        socket = association.dul.socket
        assert socket is not None

        def metered(count: int) -> bytearray:
            self._admit(association, count)
            assert socket.socket is not None
            return _receive(socket.socket, count)

        socket.recv = metered  # type: ignore[method-assign, assignment]

    def refusal(self, data_set: io.BytesIO) -> Status | None:
        with self._lock:
            too_large = data_set.seek(0, io.SEEK_END) > self._limits.file_mb * MB
            return self._dropped.get(data_set, Status.TOO_LARGE if too_large else None)

    def release(self, association: Association) -> None:
        with self._lock:
            self._held.pop(association, None)

    def _admit(self, association: Association, count: int) -> None:
        """Raising OSError closes the connection."""
        message = association.dimse.message
        if count > _MAX_PDU_BYTES or association.dimse.msg_queue.qsize() > _MAX_UNANSWERED:
            raise OSError("the peer ignores the negotiated limits")
        if message is None or message.data_set is None:
            return
        if message.encoded_command_set.tell() > _MAX_COMMAND_BYTES:
            raise OSError("the command set is too long")
        data_set = message.data_set
        with self._lock:
            self._held[association] = size = data_set.tell()
            if size > self._limits.file_mb * MB:
                self._dropped.setdefault(data_set, Status.TOO_LARGE)
            elif sum(self._held.values()) > self._limits.receiving_mb * MB:
                self._dropped.setdefault(data_set, Status.BUSY)
            if data_set in self._dropped:
                self._held[association] = data_set.seek(0)
                data_set.truncate()


def _receive(socket: Socket, count: int) -> bytearray:
    """Fewer bytes if the peer hangs up. pynetdicom's own takes 4 kB at a time, and waits for the GIL after each."""
    received = bytearray()
    while len(received) < count and (piece := socket.recv(count - len(received))):
        received += piece
    return received
