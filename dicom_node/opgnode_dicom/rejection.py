"""Read a rejection note (IHE IOCM): a Key Object Selection by which a PACS says that images are not to be used."""

from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import KeyObjectSelectionDocumentStorage

from opgnode_dicom import problems

_RETENTION_EXPIRED = "113039"
_REASONS = {
    "113001": "rejected for quality reasons",
    "113037": "rejected for patient safety reasons",
    "113038": "incorrect modality worklist entry",
    _RETENTION_EXPIRED: "data retention policy expired",
}
"""By the document's title, in the scheme DCM (PS3.16 CID 7010)."""


@dataclass(frozen=True)
class RejectionNote:
    """The images that a note rejects, and the reason in our own words."""

    sop_instance_uids: frozenset[str]
    reason: str
    is_expiry: bool
    """Whether the images were right, and the archive has merely stopped keeping them."""


def rejection_note(dataset: Dataset) -> RejectionNote | None:
    """Return the note that a data set is, or None if it is anything else. Raises Unreadable."""
    if dataset.get("SOPClassUID") != KeyObjectSelectionDocumentStorage:
        return None
    with problems.HEADER_MALFORMED.on_error():  # pydicom parses a value when it is first used
        (title,) = dataset.ConceptNameCodeSequence
        if title.get("CodingSchemeDesignator") != "DCM" or title.get("CodeValue") not in _REASONS:
            return None
        uids = [element.value for element in dataset.iterall() if element.keyword == "ReferencedSOPInstanceUID"]
    return RejectionNote(frozenset(map(str, uids)), _REASONS[title.CodeValue], title.CodeValue == _RETENTION_EXPIRED)
