"""Query a PACS and fetch series from it, with the Study Root model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydicom import Dataset
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from opgnode_dicom import problems
from opgnode_dicom.conformance import READ_CLASSES, RECEIVED_SYNTAXES, Status
from opgnode_dicom.listener import Arrival, arrival_of
from opgnode_dicom.peer import Route
from opgnode_dicom.store import accepted_syntaxes

STUDY_ROOT_FIND = "1.2.840.10008.5.1.4.1.2.2.1"
_STUDY_ROOT_MOVE = "1.2.840.10008.5.1.4.1.2.2.2"
_STUDY_ROOT_GET = "1.2.840.10008.5.1.4.1.2.2.3"
_SUCCESS = 0x0000
_PENDING = (0xFF00, 0xFF01)


@dataclass(frozen=True)
class Series:
    """A series in the PACS."""

    study_uid: str
    series_uid: str

    def identifier(self) -> Dataset:
        """Return the identifier with which C-MOVE and C-GET ask for this series."""
        return identifier_of("SERIES", StudyInstanceUID=self.study_uid, SeriesInstanceUID=self.series_uid)


def instance_uids(route: Route, series: Series) -> set[str]:
    """Return the SOP Instance UIDs in a series. Raises PeerError."""
    query = series.identifier()
    query.QueryRetrieveLevel = "IMAGE"
    query.SOPInstanceUID = ""
    return {str(match.SOPInstanceUID) for match in _ask(route, query)}


def patient_ids(route: Route, study_instance_uid: str) -> set[str]:
    """Return each patient ID under which the PACS has a study. Raises PeerError."""
    query = identifier_of("STUDY", StudyInstanceUID=study_instance_uid, PatientID="")
    return {str(match.get("PatientID") or "") for match in _ask(route, query)}


def _ask(route: Route, query: Dataset) -> list[Dataset]:
    # pynetdicom rests for 0.1 s after an association in which no context was accepted, and every peer takes C-ECHO.
    with route.associate([build_context(STUDY_ROOT_FIND), build_context(Verification)]) as association:
        if not accepted_syntaxes(association, STUDY_ROOT_FIND):
            raise problems.CLASS_REFUSED()
        return find(association, query)


def move(route: Route, series: Series, destination_ae_title: str) -> None:
    """Have the PACS send a series to a node that it knows, by C-MOVE. Raises PeerError."""
    with route.associate([build_context(_STUDY_ROOT_MOVE)]) as association:
        responses = association.send_c_move(series.identifier(), destination_ae_title, _STUDY_ROOT_MOVE)
        _await_success(responses, "C-MOVE")


def get(route: Route, series: Series, accept: Callable[[Arrival], Status]) -> None:
    """Fetch a series by C-GET, and hand each instance to `accept` as sent by the PACS. Raises PeerError."""

    def store(event: Event) -> int:
        return int(accept(replace(arrival_of(event), calling_ae_title=route.peer.ae_title)))

    # One context for each pair, so that the archive can send a file as it holds it.
    storage = [build_context(sop_class, syntax) for sop_class in READ_CLASSES for syntax in RECEIVED_SYNTAXES]
    contexts = [build_context(_STUDY_ROOT_GET), *storage]
    roles = [build_role(sop_class, scp_role=True) for sop_class in READ_CLASSES]
    with route.associate(contexts, ext_neg=roles, evt_handlers=[(evt.EVT_C_STORE, store)]) as association:
        if not accepted_syntaxes(association, _STUDY_ROOT_GET):
            raise problems.NO_C_GET()
        _await_success(association.send_c_get(series.identifier(), _STUDY_ROOT_GET), "C-GET")


def identifier_of(level: str, **keys: str) -> Dataset:
    """Return the identifier of a query at that level."""
    dataset = Dataset()
    dataset.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(dataset, keyword, value)
    return dataset


def find(association: Association, query: Dataset) -> list[Dataset]:
    """Return the matches of a C-FIND. Raises Refused for a failure status, and Deferred for no answer."""
    return _await_success(association.send_c_find(query, STUDY_ROOT_FIND), "C-FIND")


def _await_success(responses: Iterator[tuple[Dataset, Any]], service: str) -> list[Dataset]:
    """Read every response, and return the identifiers of the pending ones."""
    matches = []
    for response, match in responses:
        status = response.get("Status")
        if status is None:
            raise problems.QUERY_UNANSWERED(service=service)
        if status in _PENDING:
            matches.append(match)
        elif status != _SUCCESS:
            peer_words = str(response.get("ErrorComment", ""))
            raise problems.QUERY_REFUSED(service=service, status=f"{status:04X}", peer_words=peer_words)
    return matches
