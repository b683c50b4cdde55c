"""A rejection note (IHE IOCM), by which a PACS hides results that must no longer be used."""

from collections.abc import Sequence
from typing import NamedTuple

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import SecondaryCaptureImageStorage, SegmentationStorage

from opgnode_reporting.dicom.header import Uids, without_names
from opgnode_reporting.dicom.instance import SeriesNumber, complete_header, instance_arguments
from opgnode_reporting.report import Report

_IMAGE_CLASSES = (SecondaryCaptureImageStorage, SegmentationStorage)


class Reference(NamedTuple):
    """One of our objects in the source's study."""

    sop_class_uid: str
    series_instance_uid: str
    sop_instance_uid: str


def build_rejection_note(report: Report, header: Dataset, uids: Uids, rejected: Sequence[Reference]) -> Dataset:
    """Build a Key Object Selection that rejects these objects for patient safety reasons."""
    objects = [_referenced_object(header, reference) for reference in rejected]
    content = hd.ko.KeyObjectSelection(codes.DCM.RejectedForPatientSafetyReasons, objects)
    arguments = instance_arguments(report, uids, SeriesNumber.REJECTION_NOTE)
    note = hd.ko.KeyObjectSelectionDocument(objects, content, **arguments)
    complete_header(note, header, report, "")
    note.SeriesDescription = "Rejection note for earlier dental results"
    return note


def _referenced_object(header: Dataset, reference: Reference) -> Dataset:
    """Return the header of a rejected object, whose file may be purged. highdicom tells an image by its size."""
    dataset = without_names(header)
    dataset.SOPClassUID = reference.sop_class_uid
    dataset.SeriesInstanceUID = reference.series_instance_uid
    dataset.SOPInstanceUID = reference.sop_instance_uid
    if reference.sop_class_uid in _IMAGE_CLASSES:
        dataset.Rows = 1
        dataset.Columns = 1
    return dataset
