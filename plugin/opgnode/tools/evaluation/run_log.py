"""A file of JSON Lines that only grows, by which a run that stopped can go on."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

_KEY_CHARS = 32


class Entry(BaseModel):
    """One line of a log."""

    key: str
    """A hash of everything that could change it."""


_Entry = TypeVar("_Entry", bound=Entry)


def key_of(*facts: object) -> str:
    """Hash these facts by their `repr`."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:_KEY_CHARS]


class RunLog(Generic[_Entry]):
    """What this run and earlier ones have appended to a file. Threads may share it."""

    def __init__(self, file: Path, entry_type: type[_Entry]) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}
        for line in file.read_bytes().splitlines() if file.exists() else []:
            with suppress(ValidationError):  # the line that was being written when the run stopped
                entry = entry_type.model_validate_json(line)
                self._entries[entry.key] = entry

    def get(self, key: str) -> _Entry | None:
        """Return the entry with this key, if there is one."""
        return self._entries.get(key)

    def add(self, entry: _Entry) -> _Entry:
        """Append an entry, and return it."""
        with self._lock, self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + entry.model_dump_json())  # the line break ends any line that was cut off
            self._entries[entry.key] = entry
        return entry
