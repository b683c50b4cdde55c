"""A cap on the memory that senders can make the listener hold. pynetdicom itself buffers whatever arrives."""

import io
import threading
from socket import socket as Socket
from weakref import WeakKeyDictionary

from pynetdicom.association import Association

from opgnode_dicom.conformance import MB, Limits, Status

PDU_BYTES = MB
"""The maximum PDU length that the listener announces."""

_TOLERATED_PDU_BYTES = 4 * PDU_BYTES
_MAX_COMMAND_BYTES = 1 << 16
_MAX_UNANSWERED_REQUESTS = 2


class MemoryLimit:
    """Drops a data set that grows too large, and lets the rest of it pass so that its sender gets a status."""

    def __init__(self, limits: Limits) -> None:
        self._max_file_bytes = limits.file_mb * MB
        self._max_total_bytes = limits.receiving_mb * MB
        self._lock = threading.Lock()
        self._held_bytes: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._dropped: WeakKeyDictionary[io.BytesIO, Status] = WeakKeyDictionary()

    def watch(self, association: Association) -> None:
        """From now on, check the limits before each read from this association's socket."""
        connection = association.dul.socket
        assert connection is not None

        def checked_recv(count: int) -> bytearray:
            self._check_limits(association, count)
            assert connection.socket is not None
            return _receive(connection.socket, count)

        connection.recv = checked_recv  # type: ignore[method-assign, assignment]

    def refusal(self, data_set: io.BytesIO) -> Status | None:
        """Return the status with which a data set that has arrived must be refused, or None if it may be stored."""
        with self._lock:
            if data_set in self._dropped:
                return self._dropped[data_set]
            size = data_set.seek(0, io.SEEK_END)
            return Status.TOO_LARGE if size > self._max_file_bytes else None

    def release(self, association: Association) -> None:
        """Stop counting an association's data set, once it is stored or its connection is closed."""
        with self._lock:
            self._held_bytes.pop(association, None)

    def _check_limits(self, association: Association, count: int) -> None:
        """Check a read of `count` bytes against the limits. Raises OSError, which closes the connection."""
        message = association.dimse.message
        if count > _TOLERATED_PDU_BYTES or association.dimse.msg_queue.qsize() > _MAX_UNANSWERED_REQUESTS:
            raise OSError("the peer ignores the negotiated limits")
        if message is None or message.data_set is None:
            return
        if message.encoded_command_set.tell() > _MAX_COMMAND_BYTES:
            raise OSError("the command set is too long")
        self._hold_or_drop(association, message.data_set)

    def _hold_or_drop(self, association: Association, data_set: io.BytesIO) -> None:
        with self._lock:
            size = data_set.tell()
            self._held_bytes[association] = size
            if size > self._max_file_bytes:
                self._dropped.setdefault(data_set, Status.TOO_LARGE)
            elif sum(self._held_bytes.values()) > self._max_total_bytes:
                self._dropped.setdefault(data_set, Status.BUSY)
            if data_set in self._dropped:
                data_set.seek(0)
                data_set.truncate()
                self._held_bytes[association] = 0


def _receive(socket: Socket, count: int) -> bytearray:
    """Read `count` bytes, or fewer if the peer hangs up.

    pynetdicom's own takes 4 kB at a time, and waits for the GIL after each.
    """
    received = bytearray()
    while len(received) < count:
        piece = socket.recv(count - len(received))
        if not piece:
            break
        received += piece
    return received
