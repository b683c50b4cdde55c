"""Time an association out only when no data is sent or received.

pynetdicom starts waiting for an answer as soon as a request is queued, so on a slow link a large object would time out
while it is still on its way, and be sent again for ever.
"""

import socket
import time
from queue import Empty, Queue
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association

_SEND_BUFFER_BYTES = 256 * 1024
"""What is in the system's buffer counts as sent, so the buffer is kept small."""


class _ResponseQueue(Queue[Any]):
    """A queue whose timeout runs from the last data that was sent or received."""

    _active_at = 0.0

    def note_activity(self, _event: evt.Event) -> None:
        self._active_at = time.monotonic()

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        # Only pynetdicom's own thread asks without waiting. It should be paused during a request, but on a busy
        # machine it can be late, and would then take the answer and drop it.
        if not block:
            raise Empty
        assert timeout is not None  # every route has one
        left_s = timeout
        while True:
            try:
                return super().get(block, left_s)
            except Empty:
                left_s = self._active_at + timeout - time.monotonic()
                if left_s <= 0:
                    raise


def time_out_only_when_idle(association: Association, connection: socket.socket) -> None:
    """Have an association that has just been established count its timeout from the last byte."""
    responses = _ResponseQueue()
    association.dimse.msg_queue = responses
    association.bind(evt.EVT_DATA_SENT, responses.note_activity)
    association.bind(evt.EVT_DATA_RECV, responses.note_activity)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
