"""Send results, and forward radiographs, by C-STORE."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import Dataset, FileMetaDataset, dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, SegmentationStorage, generate_uid
from pynetdicom import _config, build_context
from pynetdicom.association import Association
from pynetdicom.dsutils import encode, encode_file_meta
from pynetdicom.status import code_to_category

from opgnode_dicom import problems
from opgnode_dicom.conformance import SENT_CLASSES, SENT_SYNTAXES
from opgnode_dicom.peer import Route
from opgnode_dicom.statuses import check_failure

_NOT_AUTHORIZED = 0x0124
_PREFIX = bytes(128) + b"DICM"

_config.STORE_SEND_CHUNKED_DATASET = True  # a file that is given by its path goes as it is, unparsed


class StoreSender(ExitStack):
    """A context manager that sends files over one association, and opens another if that has ended.

    With `compress`, it also offers to send a SEG deflated.
    """

    def __init__(self, route: Route, *, compress: bool = True) -> None:
        super().__init__()
        self._route = route
        self._compress = compress
        self._association: Association | None = None

    def send(self, path: Path) -> None:
        """Send one file, and return once the peer has it. Raises Unreachable, Deferred or Refused."""
        _store(self.open_association(), path)

    def open_association(self) -> Association:
        """Return the association, after opening one if need be. Raises Unreachable or Refused."""
        if self._association is None or not self._association.is_established:
            contexts = [build_context(sop_class, list(SENT_SYNTAXES)) for sop_class in SENT_CLASSES]
            if self._compress:
                contexts.append(build_context(SegmentationStorage, DeflatedExplicitVRLittleEndian))
            self._association = self.enter_context(self._route.associate(contexts))
        return self._association


def forward(route: Route, path: Path) -> None:
    """Send a received radiograph, and return once the archive has it. Raises Unreachable, Deferred or Refused."""
    file_meta = read_file_meta_info(path)
    sop_class = file_meta.MediaStorageSOPClassUID
    contexts = [build_context(sop_class, file_meta.TransferSyntaxUID), build_context(sop_class, list(SENT_SYNTAXES))]
    with route.associate(contexts) as association:
        _store(association, path)


def unfileable_object(sop_class: str, syntax: UID) -> bytes:
    """Return a file without any instance, series, study or patient, which an archive cannot file."""
    file_meta = FileMetaDataset()
    file_meta.MediaStorageSOPClassUID = UID(sop_class)
    file_meta.MediaStorageSOPInstanceUID = generate_uid(prefix=None)
    file_meta.TransferSyntaxUID = syntax
    empty = Dataset()
    empty.SOPClassUID = sop_class
    return _PREFIX + encode_file_meta(file_meta) + (encode(empty, syntax.is_implicit_VR, True) or b"")


def try_store(route: Route) -> set[str]:
    """Find out whether the peer lets us store, and return the classes that it accepts. Raises PeerError.

    A C-ECHO tells neither. The peer is sent an unfileable object, whose refusal shows that it was let in.
    """
    with StoreSender(route, compress=False) as sender, TemporaryDirectory() as folder:
        association = sender.open_association()
        contexts = association.accepted_contexts
        path = Path(folder, "empty.dcm")
        path.write_bytes(unfileable_object(str(contexts[0].abstract_syntax), contexts[0].transfer_syntax[0]))
        if association.send_c_store(path).get("Status", _NOT_AUTHORIZED) == _NOT_AUTHORIZED:
            association.abort()
            raise problems.STORE_NOT_ALLOWED(ae_title=route.calling_ae_title)
    return {str(context.abstract_syntax) for context in contexts}


def read_uncompressed(path: Path) -> Dataset:
    """Read an image or a deflated result, to be sent in Explicit VR Little Endian under its own UID. Raises Refused."""
    image = dcmread(path)
    syntax = image.file_meta.TransferSyntaxUID
    if not syntax.is_little_endian:
        raise problems.SYNTAX_REFUSED()
    if syntax.is_compressed:
        image.decompress(generate_instance_uid=False)
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return image


def _store(association: Association, path: Path) -> None:
    """Send a file as it is if the peer takes that, and else uncompressed. Raises Deferred or Refused."""
    file_meta = read_file_meta_info(path)
    syntaxes = accepted_syntaxes(association, file_meta.MediaStorageSOPClassUID)
    if not syntaxes:
        raise problems.CLASS_REFUSED()
    instance = path if file_meta.TransferSyntaxUID in syntaxes else read_uncompressed(path)
    try:
        response = association.send_c_store(instance)
    except RuntimeError as error:
        raise problems.ASSOCIATION_CLOSED() from error
    if "Status" not in response:
        association.abort()
        raise problems.STORE_UNANSWERED()
    if code_to_category(response.Status) not in ("Success", "Warning"):
        offending = response.get("OffendingElement")
        words = [str(response.get("ErrorComment") or ""), f"offending element {offending}" if offending else ""]
        check_failure(response.Status, ", ".join(filter(None, words)))


def accepted_syntaxes(association: Association, sop_class: str) -> list[str]:
    """Return the transfer syntaxes in which the peer takes a class."""
    contexts = association.accepted_contexts
    return [context.transfer_syntax[0] for context in contexts if context.abstract_syntax == sop_class]
