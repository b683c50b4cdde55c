"""Ask a PACS to vouch for instances, with the Storage Commitment Push Model (PS3.4 J.3).

The report may come on the association that asked, or on one that the PACS opens to this process's listener.
"""

import threading
from collections.abc import Collection
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import generate_uid
from pynetdicom import build_context, evt
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from opgnode_dicom.peer import Route
from opgnode_dicom.store import accepted_syntaxes

STORAGE_COMMITMENT = "1.2.840.10008.1.20.1"
_WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1.1"
_REQUEST_COMMITMENT = 1
_SUCCESS = 0x0000
_NOT_HELD = (0x0112, 0x0119)
"""No such instance, and one of another class. The other reasons for a failure say nothing of the instance."""
_SAME_ASSOCIATION_S = 5
"""Some archives report only once the association that asked has ended."""

_awaited: dict[str, Future[Dataset]] = {}
"""The reports that this process waits for, by their Transaction UID. That is random, so no other peer can give one."""


@dataclass(frozen=True)
class Instance:
    """An instance that a PACS should hold."""

    study_uid: str
    series_uid: str
    sop_class_uid: str
    sop_instance_uid: str


def request(route: Route, instances: Collection[Instance]) -> dict[Instance, bool] | None:
    """Return whether the PACS holds each instance that it gives a verdict on. Raises PeerError.

    None if it does not offer storage commitment, or no report arrives within the route's timeout.
    """
    transaction_uid = generate_uid(prefix=None)
    report = _awaited[transaction_uid] = Future()
    try:
        is_accepted = _ask(route, _action(transaction_uid, instances), report)
        wait([report], route.timeout_s if is_accepted else 0)
        return _verdicts(report.result(), instances) if report.done() else None
    finally:
        del _awaited[transaction_uid]


def take_report(event: Event) -> tuple[int, None]:
    """Handle an N-EVENT-REPORT. One that nobody waits for any more is acknowledged too, or the PACS would repeat it."""
    information = event.event_information
    with suppress(KeyError, InvalidStateError):
        _awaited[str(information.get("TransactionUID"))].set_result(information)
    return _SUCCESS, None


def _ask(route: Route, action: Dataset, report: Future[Dataset]) -> bool:
    """Send the N-ACTION, give the report a moment, and return whether the PACS has taken the request."""
    owes_nothing = threading.Event()

    def take(event: Event) -> tuple[int, None]:
        owes_nothing.clear()
        return take_report(event)

    handlers = [(evt.EVT_N_EVENT_REPORT, take), (evt.EVT_PDU_SENT, lambda _: owes_nothing.set())]
    contexts = [build_context(STORAGE_COMMITMENT), build_context(Verification)]
    with route.associate(contexts, evt_handlers=handlers) as association:
        if not accepted_syntaxes(association, STORAGE_COMMITMENT):
            return False
        status, _ = association.send_n_action(action, _REQUEST_COMMITMENT, STORAGE_COMMITMENT, _WELL_KNOWN_INSTANCE)
        if status.get("Status") != _SUCCESS:
            return False
        wait([report], min(_SAME_ASSOCIATION_S, route.timeout_s))
        owes_nothing.wait(route.timeout_s)  # the answer to the report goes before the release
    return True


def _action(transaction_uid: str, instances: Collection[Instance]) -> Dataset:
    action = Dataset()
    action.TransactionUID = transaction_uid
    action.ReferencedSOPSequence = []
    for instance in instances:
        item = Dataset()
        item.ReferencedSOPClassUID = instance.sop_class_uid
        item.ReferencedSOPInstanceUID = instance.sop_instance_uid
        action.ReferencedSOPSequence.append(item)
    return action


def _verdicts(report: Dataset, instances: Collection[Instance]) -> dict[Instance, bool]:
    by_uid = {item.get("ReferencedSOPInstanceUID"): True for item in report.get("ReferencedSOPSequence", [])}
    for item in report.get("FailedSOPSequence", []):
        by_uid.pop(item.get("ReferencedSOPInstanceUID"), None)
        if item.get("FailureReason") in _NOT_HELD:
            by_uid[item.get("ReferencedSOPInstanceUID")] = False
    return {one: by_uid[one.sop_instance_uid] for one in instances if one.sop_instance_uid in by_uid}
