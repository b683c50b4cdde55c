"""The two ways to store into a PACS and to ask what it holds: DIMSE and DICOMweb."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

from pydicom import Dataset
from pydicom.filereader import read_file_meta_info

from opgnode.config.destinations import Pacs
from opgnode.http_client import HttpRefused, WebPeer, json_object
from opgnode_dicom import stow
from opgnode_dicom.errors import Deferred, PeerError, Refused
from opgnode_dicom.peer import Route
from opgnode_dicom.query import Series, instance_uids, patient_ids
from opgnode_dicom.store import StoreSender, forward, read_uncompressed


class Link(Protocol):
    """An open connection to a PACS. Each method raises PeerError, but answers None to a query that is not served."""

    def store(self, path: Path) -> None:
        """Send a result."""

    def forward(self, path: Path) -> None:
        """Send a radiograph."""

    def holds(self, series: Series, sop_instance_uid: str) -> bool | None:
        """Return whether the PACS lists this instance."""

    def patient_ids(self, study_instance_uid: str) -> set[str] | None:
        """Return the patient IDs under which the PACS lists this study."""


@dataclass(frozen=True)
class DimseLink:
    """C-STORE and C-FIND. Some peers serve one association at a time, so the batch's ends before another begins."""

    sender: StoreSender
    route: Route

    def store(self, path: Path) -> None:
        """Send a result over the batch's association."""
        self.sender.send(path)

    def forward(self, path: Path) -> None:
        """Send a radiograph over an association of its own."""
        self.sender.close()
        forward(self.route, path)

    def holds(self, series: Series, sop_instance_uid: str) -> bool | None:
        """Ask at the image level."""
        held = self._ask(partial(instance_uids, self.route, series))
        return None if held is None else sop_instance_uid in held

    def patient_ids(self, study_instance_uid: str) -> set[str] | None:
        """Ask at the study level."""
        return self._ask(partial(patient_ids, self.route, study_instance_uid))

    def _ask(self, query: Callable[[], set[str]]) -> set[str] | None:
        self.sender.close()
        with suppress(PeerError):
            return query()
        self.sender.open_association()  # raises if the PACS is merely down
        return None


@dataclass(frozen=True)
class WebLink:
    """STOW-RS and QIDO-RS."""

    peer: WebPeer
    settings: Pacs

    def store(self, path: Path) -> None:
        """Send a result, deflated if it is so and the settings allow that."""
        if self.settings.compress and read_file_meta_info(path).TransferSyntaxUID.is_deflated:
            self.forward(path)
        else:
            self._post(read_uncompressed(path))

    def forward(self, path: Path) -> None:
        """Send a file as it is. STOW-RS cannot negotiate, so what fails is then offered uncompressed."""
        try:
            self._post(path)
        except (Refused, Deferred):
            self._post(read_uncompressed(path))

    def holds(self, series: Series, sop_instance_uid: str) -> bool | None:
        """Search for the instance."""
        found = self._search("instances", StudyInstanceUID=series.study_uid, SOPInstanceUID=sop_instance_uid)
        return None if found is None else f'"{sop_instance_uid}"' in json.dumps(found)

    def patient_ids(self, study_instance_uid: str) -> set[str] | None:
        """Search for the study."""
        found = self._search("studies", StudyInstanceUID=study_instance_uid)
        if found is None:
            return None
        return {"\\".join(study.get("00100020", {}).get("Value", [])) for study in found}

    def _search(self, level: str, **keys: str) -> list[dict[str, Any]] | None:
        url = f"{self.settings.address}/{level}?{urlencode(keys)}"
        try:
            answer = self.peer.request("GET", url, {"Accept": "application/dicom+json"})
            found = answer.json() if answer.content else []
        except (Refused, ValueError):
            return None
        return found if isinstance(found, list) else None

    def _post(self, instance: Path | Dataset) -> None:
        headers, body = stow.request(instance)
        try:
            answer = json_object(self.peer.request("POST", f"{self.settings.address}/studies", headers, body))
        except HttpRefused as refusal:
            if not stow.names_a_failure(refusal.content):
                raise
            answer = refusal.content
        stow.check_answer(answer)
