"""The embedded broker: a kombu transport that keeps each message as a file.

kombu's own filesystem transport shows a message before it is written, and its reader dies of the half that it gets.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

_POLL_S = 0.015
_IDLE_TURNS = 30


class Channel(virtual.Channel):
    """A queue is a folder, and a message is a file that appears in it whole."""

    do_restore = False  # the sweeper replaces lost messages

    @property
    def is_idle(self) -> bool:
        """Whether every message that it has taken is acknowledged."""
        return bool(self.qos.can_consume_max_estimate() in (None, self.qos.prefetch_count))

    @property
    def consumed_folders(self) -> list[Path]:
        """The folders of the queues that it takes messages from."""
        return [self._folder(queue) for queue in self._active_queues]

    def _folder(self, queue: str) -> Path:
        return Path(self.connection.client.transport_options["folder"], queue)

    def _messages(self, queue: str) -> list[Path]:
        return sorted(self._folder(queue).glob("*.json"))

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        folder = self._folder(queue)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        draft = folder / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
        try:
            draft.write_text(json.dumps(message), "utf-8")
            draft.rename(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._messages(queue):
            # Another worker was first, or has the file open on Windows, or the power failed.
            with suppress(FileNotFoundError, PermissionError, ValueError):
                data = path.read_bytes()
                path.unlink()
                return json.loads(data)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))


class Transport(virtual.Transport):
    """What Celery is given as `broker_transport`."""

    Channel = Channel
    driver_type = "maildir"
    driver_name = "maildir"
    polling_interval = _POLL_S

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Wait only briefly for messages: Celery asks for 2 s, and notices a finished task only between two calls."""
        if all(channel.is_idle for channel in self.channels):
            _wait_for_a_file([folder for channel in self.channels for folder in channel.consumed_folders])
        super().drain_events(connection, min(timeout or _POLL_S, _POLL_S))  # type: ignore[no-untyped-call]


def _wait_for_a_file(folders: list[Path]) -> None:
    """Return once one of the folders has a file, or after half a second. A turn of Celery's loop costs far more."""
    for _ in range(_IDLE_TURNS):
        for folder in folders:
            with suppress(FileNotFoundError):
                if os.listdir(folder):  # noqa: PTH208
                    return
        time.sleep(_POLL_S)
