"""Find the written reports in a folder, as text, PDF or DICOM, and the radiograph that each is of."""

import codecs
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pypdfium2
from pydicom import Dataset, dcmread
from pydicom.misc import is_dicom

from opgnode.errors import OperatorError
from opgnode.files.folders import stem_of
from opgnode_dicom.admission import is_own_result
from opgnode_dicom.media import DIRECTORY_FILE, is_housekeeping
from opgnode_dicom.pictures import is_picture
from opgnode_reporting.dicom.header import text_of

_REPORT_SUFFIXES = (".txt", ".md", ".pdf")
_UNREADABLE_SUFFIXES = (".doc", ".docx", ".odt", ".rtf")
"""Such a report is listed until it has been converted, so that it is not passed over in silence."""
_MAX_CHARS = 20_000


@dataclass(frozen=True)
class Document:
    """A written report or an image. Only a DICOM file has a study and a patient."""

    file: Path
    is_report: bool
    study_uid: str = ""
    patient: str = ""
    """A hash that is the same for all of one patient's files."""

    @property
    def name(self) -> Path:
        """Its path without the suffix, which a report shares with its image."""
        return self.file.with_name(stem_of(self.file).casefold())


def documents_in(folder: Path, complain: Callable[[str], None]) -> list[Document]:
    """List the reports and the images in a folder and below, without opgnode's own. Raises OperatorError."""
    if not folder.is_dir():
        raise OperatorError(f"{folder}: no such folder")
    documents = []
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or any(map(is_housekeeping, file.relative_to(folder).parts)):
            continue
        if file.suffix.lower() in (*_REPORT_SUFFIXES, *_UNREADABLE_SUFFIXES):
            documents.append(Document(file, is_report=True))
        elif is_picture(file):
            documents.append(Document(file, is_report=False))
        elif is_dicom(file) and file.name.lower() != DIRECTORY_FILE:
            try:
                documents += _dicom_document(file)
            except Exception:  # pydicom's errors share no base class
                complain(f"{file}: the DICOM file is damaged")
    converted = {one.name for one in documents if one.is_report and not _is_unreadable(one.file)}
    return [one for one in documents if not (_is_unreadable(one.file) and one.name in converted)]


def pair(documents: list[Document], complain: Callable[[str], None]) -> list[tuple[Document, Document]]:
    """Return each image with its report: the one of its study, or else of its name. Nothing ambiguous is paired."""
    by_study = defaultdict(list)
    by_name = defaultdict(list)
    for image in (one for one in documents if not one.is_report):
        by_name[image.name].append(image)
        if image.study_uid:
            by_study[image.study_uid].append(image)
    reports_of = defaultdict(list)
    for report in (one for one in documents if one.is_report):
        namesakes = [image for image in by_name[report.name] if not (image.study_uid and report.study_uid)]
        images = by_study[report.study_uid] or namesakes
        if len(images) == 1:
            reports_of[images[0]].append(report)
        else:
            complain(f"{report.file}: {len(images)} images have its name or its study, and it needs exactly one")
    for image, reports in reports_of.items():
        if len(reports) > 1:
            complain(f"{image.file}: it has {len(reports)} reports; keep only the final one")
    return [(image, reports[0]) for image, reports in reports_of.items() if len(reports) == 1]


def text_in(file: Path) -> str:
    """Return the text of a report. Raises OperatorError if it has none, is damaged, or is too long to be one."""
    if _is_unreadable(file):
        raise OperatorError("a word processor's file cannot be read; save it as text or PDF under the same name")
    try:
        text = _read_text(file).strip()
    except Exception:  # neither pydicom's errors nor PDFium's share a base class
        raise OperatorError("it is damaged, or has a password") from None
    if not text:
        raise OperatorError("it holds no text; a scan needs text recognition first")
    if len(text) > _MAX_CHARS:
        raise OperatorError(f"it has over {_MAX_CHARS} characters, which is more than one radiograph's report")
    return text


def _is_unreadable(file: Path) -> bool:
    return file.suffix.lower() in _UNREADABLE_SUFFIXES


def _dicom_document(file: Path) -> list[Document]:
    header = dcmread(file, stop_before_pixels=True)
    is_report = header.get("Modality") == "SR" or "EncapsulatedDocument" in header
    if is_own_result(header) or not (is_report or "Rows" in header):
        return []
    patient_id = text_of(header, "PatientID")
    patient = hashlib.sha256(patient_id.encode()).hexdigest()[:16] if patient_id else ""
    return [Document(file, is_report, text_of(header, "StudyInstanceUID"), patient)]


def _read_text(file: Path) -> str:
    content = file.read_bytes()
    if file.suffix.lower() == ".pdf":
        return _text_of_pdf(content)
    if is_dicom(file):
        report = dcmread(file)
        return (
            _text_of_pdf(report.EncapsulatedDocument) if "EncapsulatedDocument" in report else "\n".join(_lines(report))
        )
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    return content.decode("cp1252")


def _text_of_pdf(content: bytes) -> str:
    with closing(pypdfium2.PdfDocument(content)) as pdf:
        return "\n".join(page.get_textpage().get_text_bounded() for page in pdf)


def _lines(item: Dataset) -> Iterator[str]:
    """Yield the texts and the coded values of an SR, each coded one on a line with what qualifies it."""
    for child in item.get("ContentSequence", ()):
        if child.get("ValueType") == "CODE":
            yield f"{', '.join(filter(None, [_words(child), *_lines(child)]))}."
        else:
            yield from filter(None, [_words(child), *_lines(child)])


def _words(item: Dataset) -> str:
    names = [code.CodeMeaning for code in item.get("ConceptNameCodeSequence", ())]
    values = [code.CodeMeaning for code in item.get("ConceptCodeSequence", ())]
    if item.get("ValueType") not in ("TEXT", "CODE", "CONTAINER"):
        return ""
    return ": ".join([*names, *values, *filter(None, [item.get("TextValue")])])
