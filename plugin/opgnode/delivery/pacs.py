"""A PACS, reached by C-STORE or by STOW-RS."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlencode

from pydicom import Dataset
from pydicom.filereader import read_file_meta_info

from opgnode.config.destinations import Pacs
from opgnode.delivery.protocol import Destination, NotNeeded, OutgoingFile, Send
from opgnode.http_client import HttpRefused, WebPeer, json_object
from opgnode.pipeline.results import kinds_in_profile
from opgnode.storage.ledger.outbox import REJECTION, SOURCE
from opgnode_dicom import stow
from opgnode_dicom.errors import Deferred, PeerError, Refused
from opgnode_dicom.files import read_header
from opgnode_dicom.peer import Route
from opgnode_dicom.query import Series, instance_uids
from opgnode_dicom.store import StoreSender, forward, read_uncompressed
from opgnode_reporting.reasons import Cause, Remedy

_SEARCH_FOR_NOTHING = "studies?StudyInstanceUID=2.25.0"
_NO_QUERY = Cause(
    "pacs.no_query",
    'it answers no query for the radiograph; with forward = "always" it is sent anyway',
    remedies=(Remedy.CHECK_SETTINGS,),
)


class PacsDestination(Destination):
    """Gets the DICOM objects that its settings list, under the source's own patient and study."""

    label = "PACS"
    files_by_patient = False
    _settings: Pacs

    def __init__(self, settings: Pacs, ae_title: str) -> None:
        super().__init__(settings, ae_title)
        results = kinds_in_profile(settings.objects, settings.profile)
        self.kinds = results if settings.forward == "never" else (SOURCE, *results)  # the radiograph goes first
        self.withdrawal_kind = REJECTION if settings.rejection_notes else None
        self.is_archive = settings.archive

    @contextmanager
    def connect(self) -> Iterator[Send]:
        """Open one association, or one HTTP client, for a batch."""
        if self._settings.is_web:
            with WebPeer(self._settings) as peer:
                yield partial(self._stow, peer)
        else:
            with StoreSender(self._route, compress=self._settings.compress) as sender:
                yield partial(self._store, sender)

    def probe(self) -> None:
        """Send a C-ECHO, or a QIDO-RS search that finds nothing. Raises PeerError."""
        if self._settings.is_web:
            with WebPeer(self._settings) as peer:
                peer.request("GET", f"{self.address}/{_SEARCH_FOR_NOTHING}", {"Accept": "application/dicom+json"})
        else:
            self._route.echo()

    @cached_property
    def _route(self) -> Route:
        return self._settings.route(self._ae_title)

    def _store(self, sender: StoreSender, file: OutgoingFile) -> None:
        if file.kind != SOURCE:
            sender.send(file.path)
            return
        is_held = self._is_held(file.path)
        if is_held is None and not self._sends_unasked(file):
            sender.open_association()  # raises if the PACS is merely down
        if self._is_to_forward(file, is_held=is_held):
            forward(self._route, file.path)

    def _stow(self, peer: WebPeer, file: OutgoingFile) -> None:
        """Send one file by STOW-RS. That cannot negotiate, so what fails compressed is offered uncompressed."""
        path = file.path
        if file.kind == SOURCE and not self._is_to_forward(file, is_held=self._is_held_on_the_web(peer, path)):
            return
        if file.kind == SOURCE or (self._settings.compress and read_file_meta_info(path).TransferSyntaxUID.is_deflated):
            with suppress(Refused, Deferred):
                self._post(peer, path)
                return
        self._post(peer, read_uncompressed(path))

    def _is_to_forward(self, file: OutgoingFile, *, is_held: bool | None) -> bool:
        """Return whether to send the radiograph. Raises NotNeeded if the PACS does not say whether it has it.

        A second copy could undo a correction that was made in the PACS.
        """
        if is_held is None and not self._sends_unasked(file):
            raise NotNeeded(_NO_QUERY())
        return not is_held

    def _sends_unasked(self, file: OutgoingFile) -> bool:
        return self._settings.forward == "always" or file.came_as_file

    def _is_held(self, path: Path) -> bool | None:
        """Return whether the PACS has the radiograph. None if it does not answer that, for whatever reason."""
        header = read_header(path)
        series = Series(header.StudyInstanceUID, header.SeriesInstanceUID)
        try:
            return header.SOPInstanceUID in instance_uids(self._route, series)
        except PeerError:
            return None

    def _is_held_on_the_web(self, peer: WebPeer, path: Path) -> bool | None:
        header = read_header(path)
        query = urlencode({keyword: header.get(keyword) for keyword in ("StudyInstanceUID", "SOPInstanceUID")})
        try:
            answer = peer.request("GET", f"{self.address}/instances?{query}", {"Accept": "application/dicom+json"})
            return bool(answer.content) and f'"{header.SOPInstanceUID}"' in json.dumps(list(answer.json()))
        except (Refused, ValueError, TypeError):
            return None

    def _post(self, peer: WebPeer, instance: Path | Dataset) -> None:
        headers, body = stow.request(instance)
        try:
            answer = json_object(peer.request("POST", f"{self.address}/studies", headers, body))
        except HttpRefused as refusal:
            if not stow.names_a_failure(refusal.content):
                raise
            answer = refusal.content
        stow.check_answer(answer)
