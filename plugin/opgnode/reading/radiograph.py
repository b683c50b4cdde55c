"""An admitted, decoded image, with its orientation settled."""

import hashlib
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydicom import Dataset

from opgnode_dicom import geometry
from opgnode_dicom.admission import PRODUCER, admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.display import grey_scale
from opgnode_dicom.errors import OwnOutput, Unreadable
from opgnode_dicom.files import read_dicom
from opgnode_dicom.pictures import read_picture
from opgnode_dicom.pixels import decode
from opgnode_models import Grey
from opgnode_models.detection import frozen
from opgnode_reporting.dicom.header import clean_header, text_of
from opgnode_reporting.overlay import is_overlay
from opgnode_reporting.report import Source, Spacing
from opgnode_reporting.view import View

_PLACEHOLDER_BIRTH_DATES = ("19000101", "19700101")


@dataclass(frozen=True)
class Radiograph:
    header: Dataset
    source: Source
    pixels: Grey
    """On the file's own grid."""
    content: str
    """A hash of what makes two files the same image: pixels, orientation, patient and study."""
    grey_scale: Dataset

    @cached_property
    def standard(self) -> Grey:
        """The pixels in the standard view, which nobody can change."""
        return frozen(self.source.view.standard_image(self.pixels))

    @property
    def age_years(self) -> float | None:
        born, taken = self.header.PatientBirthDate, self.header.StudyDate
        if not born or not taken or born in _PLACEHOLDER_BIRTH_DATES:
            return None
        age = (datetime.fromisoformat(taken) - datetime.fromisoformat(born)).days / 365.25
        return age if 3 <= age <= 120 else None  # some units fill in the day of the exposure


def open_radiograph(path: Path, limits: Limits, *, force: bool = False) -> Radiograph:
    return radiograph_of(read_dicom(path, limits), limits, force=force)


def open_any(path: Path, limits: Limits, *, force: bool = False) -> Radiograph:
    """A picture or a DICOM file."""
    return radiograph_of(read_picture(path, limits) or read_dicom(path, limits), limits, force=force)


def radiograph_of(dataset: Dataset, limits: Limits, *, force: bool = False) -> Radiograph:
    """Raises Unreadable or NotPanoramic."""
    admit(dataset, limits, force=force)
    try:
        header, lie, size = clean_header(dataset), geometry.orientation(dataset), geometry.pixel_size(dataset)
    except Exception as error:  # pydicom parses a value when it is first used
        raise Unreadable("its header is malformed") from error
    decoded = decode(dataset)
    if not force and is_overlay(decoded.grey):
        raise OwnOutput(f"it is an overlay drawn by {PRODUCER}")
    view = View(rows=dataset.Rows, columns=dataset.Columns, **asdict(lie))
    source = Source(
        sop_instance_uid=header.SOPInstanceUID, view=view, spacing=Spacing(**asdict(size)) if size else None
    )
    owner = [text_of(header, k) for k in ("PatientID", "IssuerOfPatientID", "PatientName", "StudyInstanceUID")]
    content = repr([decoded.sha256, view.rows, view.columns, *asdict(lie).values(), *owner])
    digest = hashlib.sha256(content.encode()).hexdigest()
    return Radiograph(header, source, decoded.grey, digest, grey_scale(dataset, decoded.span))
