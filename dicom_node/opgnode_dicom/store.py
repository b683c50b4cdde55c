"""Send results by C-STORE."""

from contextlib import ExitStack
from pathlib import Path

from pydicom import dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, SegmentationStorage
from pynetdicom import _config, build_context
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from opgnode_dicom.conformance import SENT_CLASSES, SENT_SYNTAXES
from opgnode_dicom.errors import Deferred, Refused
from opgnode_dicom.peer import Route

_config.STORE_SEND_CHUNKED_DATASET = True  # a file that is given by its path goes as it is, unparsed

_DUPLICATE_INSTANCE = 0x0111
_PASSING_FAULTS = {0x0110, 0x0213, *range(0xA700, 0xA800)}


class StoreSender(ExitStack):
    """Sends over one association, and opens another if the peer drops it."""

    def __init__(self, route: Route, *, compress: bool = True) -> None:
        super().__init__()
        self._route, self._compress = route, compress
        self._association: Association | None = None

    def send(self, path: Path) -> None:
        """Raises Unreachable, Deferred or Refused."""
        meta = read_file_meta_info(path)
        if self._association is None or not self._association.is_established:
            contexts = [build_context(sop_class, list(SENT_SYNTAXES)) for sop_class in SENT_CLASSES]
            contexts += [build_context(SegmentationStorage, DeflatedExplicitVRLittleEndian)] * self._compress
            self._association = self.enter_context(self._route.associate(contexts))
        accepted = self._association.accepted_contexts
        syntaxes = [c.transfer_syntax[0] for c in accepted if c.abstract_syntax == meta.MediaStorageSOPClassUID]
        if not syntaxes:
            raise Refused("it does not accept this SOP class")
        dataset = None if meta.TransferSyntaxUID in syntaxes else dcmread(path)
        if dataset:  # a SEG rests deflated, which not every system takes
            dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        try:
            status = self._association.send_c_store(dataset or path).get("Status")
        except RuntimeError as error:
            raise Deferred("it closed the association") from error
        if status is None:
            self._association.abort()
            raise Deferred("it did not answer, or aborted")
        if status != _DUPLICATE_INSTANCE and code_to_category(status) not in ("Success", "Warning"):
            raise (Deferred if status in _PASSING_FAULTS else Refused)(f"it answered with status {status:04X}")
