"""Why a radiograph was taken, as its header says."""

from pydicom import Dataset

from opgnode_reporting.dicom.header import text_of

_TEXTS = (
    "ReasonForTheRequestedProcedure",
    "ReasonForStudy",
    "ReasonForTheImagingServiceRequest",
    "ReasonForVisit",
    "AdmittingDiagnosesDescription",
)
_CODES = (
    "ReasonForRequestedProcedureCodeSequence",
    "ReasonForPerformedProcedureCodeSequence",
    "ReasonForVisitCodeSequence",
    "AdmittingDiagnosesCodeSequence",
)
_MOST_CHARS = 1000


def indication(source: Dataset) -> str:
    """Return every reason that the header or its requests give (PS3.3 Table 10-9), once each and on one line."""
    reasons = []
    for item in (*source.get("RequestAttributesSequence", ()), source):
        reasons += [text_of(item, keyword) for keyword in _TEXTS]
        reasons += [text_of(code, "CodeMeaning") for keyword in _CODES for code in item.get(keyword, ())]
    return "; ".join(dict.fromkeys(filter(None, map(_on_one_line, reasons))))[:_MOST_CHARS]


def _on_one_line(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())
