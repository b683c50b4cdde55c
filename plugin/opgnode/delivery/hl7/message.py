"""A sealed message, and the few changes that fit it to one receiver and to what that already holds."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from opgnode.pipeline.results import REPORT_FILE
from opgnode_reporting.hl7.encoding import NULL, control_id, escape, fields_of, segment, with_results
from opgnode_reporting.hl7.results import ResultKey, keys_of_stored_report


class SealedMessage:
    """The segments of an `oru.hl7` or of a cancellation. What the report says is never changed."""

    def __init__(self, content: bytes) -> None:
        head, *lines = content.decode().rstrip("\r").split("\r")
        self._head = fields_of(head)
        self._patient_and_order = [line for line in lines if not line.startswith("OBX|")]
        self._results = [fields_of(line) for line in lines if line.startswith("OBX|")]

    @property
    def control_id(self) -> str:
        """MSH-10."""
        return self._head[10]

    @property
    def keys(self) -> list[ResultKey]:
        """The key of each OBX."""
        return [ResultKey.of(fields) for fields in self._results]

    def address(self, *, sending_facility: str, application: str, facility: str) -> None:
        """Name the sender in MSH-4, and the receiver in MSH-5 and MSH-6."""
        self._head |= {4: escape(sending_facility), 5: escape(application), 6: escape(facility)}

    def renumber(self, refusals: int) -> None:
        """Give it another control ID for each refusal so far.

        Some receivers acknowledge the repeat of a message that they refused, and do not process it.
        """
        if refusals:
            self._head[10] = control_id(self.control_id, refusals)

    def take_back(self, sent: Iterable[ResultKey], status: str) -> None:
        """Add an OBX with this status and no value for each result that was sent before, and is not among its own."""
        own = set(self.keys)
        gone = [key.result(NULL) | {11: status} for key in dict.fromkeys(sent) if key not in own]
        text, *rest = self._results
        self._results = [text, *gone, *rest]

    def encode(self) -> bytes:
        """Return the message as it is sent."""
        return with_results([segment("MSH", self._head), *self._patient_and_order], self._results).encode()


def keys_sent_in(path: Path) -> list[ResultKey]:
    """Return the keys of an earlier message. After a purge, the report beside it tells. Empty if both are lost."""
    with suppress(FileNotFoundError, ValueError, KeyError):
        if keys := SealedMessage(path.read_bytes()).keys:
            return keys
    with suppress(FileNotFoundError, ValueError):
        return keys_of_stored_report(path.with_name(REPORT_FILE).read_bytes())
    return []
