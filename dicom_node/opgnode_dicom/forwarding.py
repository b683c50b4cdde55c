"""Pass a received radiograph on to an archive: as it is if the archive takes that, and else uncompressed."""

from pathlib import Path

from pydicom.filereader import read_file_meta_info
from pynetdicom import build_context

from opgnode_dicom.conformance import SENT_SYNTAXES
from opgnode_dicom.errors import PeerError
from opgnode_dicom.files import read_header
from opgnode_dicom.peer import Route
from opgnode_dicom.query import Series, instance_uids
from opgnode_dicom.store import accepted_syntaxes, read_uncompressed, store


def is_held(route: Route, path: Path) -> bool | None:
    """Whether the archive has the image. None if it does not answer that, for whatever reason."""
    header = read_header(path)
    try:
        return header.SOPInstanceUID in instance_uids(route, Series(header.StudyInstanceUID, header.SeriesInstanceUID))
    except PeerError:
        return None


def forward(route: Route, path: Path) -> None:
    """Send the image, and return once the archive has it. Raises Unreachable, Deferred or Refused."""
    file_meta = read_file_meta_info(path)
    sop_class = file_meta.MediaStorageSOPClassUID
    contexts = [build_context(sop_class, file_meta.TransferSyntaxUID), build_context(sop_class, list(SENT_SYNTAXES))]
    with route.associate(contexts) as association:
        takes_it = file_meta.TransferSyntaxUID in accepted_syntaxes(association, sop_class)
        store(association, path if takes_it else read_uncompressed(path))
