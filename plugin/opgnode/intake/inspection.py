"""What a stored file's header says of it, before any worker decodes its pixels."""

import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset
from pydicom.tag import Tag

from opgnode.errors import OwnResult, UnreadableImage, UnsuitableImage
from opgnode.faults import reason_of, translated_errors
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode_dicom.admission import admit, says_panoramic
from opgnode_dicom.conformance import READ_CLASSES, Limits
from opgnode_dicom.errors import Unreadable
from opgnode_dicom.exposure import exposure_of, is_for_processing
from opgnode_dicom.files import read_dicom
from opgnode_dicom.rejection import rejection_note
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.reasons import Reason

_parsing = threading.Semaphore(2)
"""Parsing takes as much memory again as receiving."""


@dataclass(frozen=True)
class Inspection:
    """The event that a job begins with, and what its header says. A UID is empty if the file has no valid one."""

    event: JobEvent = JobEvent.RECEIVE
    reasons: tuple[Reason, ...] = ()
    sop_instance_uid: str = ""
    study_instance_uid: str = ""
    has_pixels: bool = True
    """The file is kept. One of our own results is not, and nor is a class that can never be read."""
    header: Dataset | None = None
    """Cleaned, for a file that is kept and whose header can be read."""
    expects_report: bool = False
    for_processing: bool = False
    exposure: str = ""


def inspect(path: Path, limits: Limits) -> Inspection:
    """Judge a DICOM file by its header. A damaged one is to be quarantined, and one that is no panoramic skipped.

    A rejection note is left for a worker to act on.
    """
    found = Inspection()
    try:
        with _parsing, translated_errors():
            dataset = read_dicom(path, limits)
            found = _described(dataset)
            admit(dataset, limits)
    except UnreadableImage as error:
        return replace(found, event=JobEvent.QUARANTINE, reasons=(error.reason,))
    except OwnResult as error:
        return not_kept(found, error.reason)
    except UnsuitableImage as error:
        return _unsuitable(dataset, found, error.reason)
    return found


def _described(dataset: Dataset) -> Inspection:
    found = Inspection(
        sop_instance_uid=_raw_uid(dataset, "SOPInstanceUID"), study_instance_uid=_raw_uid(dataset, "StudyInstanceUID")
    )
    with suppress(Exception):  # pydicom parses a value when it is first used, and admission names what is malformed
        return replace(
            found,
            header=clean_header(dataset),
            expects_report=says_panoramic(dataset),
            for_processing=is_for_processing(dataset),
            exposure=exposure_of(dataset),
        )
    return found


def _unsuitable(dataset: Dataset, found: Inspection, reason: Reason) -> Inspection:
    """Judge a file whose header rules out a panoramic. Nobody expects its report, whatever its modality."""
    found = replace(found, expects_report=False)
    try:
        if rejection_note(dataset):
            return replace(found, header=None)
    except Unreadable as error:
        return replace(found, event=JobEvent.QUARANTINE, reasons=(reason_of(error),))
    if dataset.SOPClassUID not in READ_CLASSES:
        return not_kept(found, reason)
    return replace(found, event=JobEvent.SKIP, reasons=(reason,))


def not_kept(found: Inspection, reason: Reason) -> Inspection:
    """Return the inspection of a file of which a skipped job keeps nothing but the UIDs."""
    uids = (found.sop_instance_uid, found.study_instance_uid)
    return Inspection(JobEvent.SKIP, (reason,), *uids, has_pixels=False)


def _raw_uid(dataset: Dataset, keyword: str) -> str:
    """Read from the raw element, which cannot fail to parse."""
    value = getattr(dataset.get_item(Tag(keyword)), "value", None)
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    text = text.strip("\0 ")
    return text if re.fullmatch(r"[0-9.]{1,64}", text) else ""
