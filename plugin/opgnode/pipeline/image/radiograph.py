"""An admitted, decoded image, with its orientation settled."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from opgnode import causes
from opgnode.errors import OwnResult
from opgnode.faults import translated_errors
from opgnode.pipeline.image.formats import read_image_file
from opgnode.pipeline.image.surround import find_frame
from opgnode_dicom import geometry, problems
from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.display import grey_scale
from opgnode_dicom.overlay_planes import overlay_ink
from opgnode_dicom.pixels import decode
from opgnode_models import Grey
from opgnode_reporting.dicom.header import age_years, clean_header, text_of
from opgnode_reporting.dicom.indication import indication
from opgnode_reporting.frame import Frame
from opgnode_reporting.overlay import is_overlay
from opgnode_reporting.report import Sides, Source, Spacing
from opgnode_reporting.view import OrientationStep, View

_PLAUSIBLE_AGES_YEARS = (3, 120)
_BEHIND_INK = np.float32(0.25)
"""The lettering network reads better on grey than on black."""
_OWNER_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "StudyInstanceUID")


@dataclass(frozen=True)
class Radiograph:
    """One image, as every later step sees it."""

    header: Dataset
    source: Source
    pixels: Grey
    """In the source's rows and columns: 0 to 1, bone bright."""
    grey_scale: Dataset
    """The attributes with which a presentation state shows the source as we read it."""
    sides: Sides = "assumed"
    """Who has said which side is the patient's left, if anyone has."""
    declares_text: bool = False
    """Its header says that text is burnt into it."""
    pixels_sha256: str = ""
    header_view: View | None = None
    """Its view by the header alone, before any person flipped or turned it."""
    ink: NDArray[np.bool_] | None = None
    """What its overlay planes draw, in the source's rows and columns."""

    @cached_property
    def standard(self) -> Grey:
        """The pixels in the standard view: upright, with the patient's right on the image's left. Read-only."""
        pixels = np.ascontiguousarray(self.source.view.standard_image(self.pixels), np.float32).view()
        pixels.flags.writeable = False
        return pixels

    @cached_property
    def frame(self) -> Frame | None:
        """Where the radiograph lies in `standard`, if it does not fill it. Raises UnsuitableImage."""
        return find_frame(self.standard)

    @cached_property
    def film(self) -> Grey:
        """What the experts see: `standard` in square pixels, without any screen, page or light box around it."""
        film = self.frame.cut_out(self.standard) if self.frame else self.standard
        return self._in_square_pixels(film)

    @property
    def drawn_overlay(self) -> Grey | None:
        """Its overlay planes alone, white on grey, in the standard view and square pixels. None if it has none."""
        if self.ink is None:
            return None
        return self._in_square_pixels(np.maximum(self.source.view.standard_image(self.ink), _BEHIND_INK))

    def _in_square_pixels(self, image: Grey) -> Grey:
        rows, columns = image.shape
        square_rows = max(round(rows * self.source.view.height_scale), 1)
        if square_rows == rows:
            return image
        interpolation = cv2.INTER_AREA if square_rows < rows else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(image, (columns, square_rows), interpolation=interpolation), np.float32)

    @property
    def age_years(self) -> float | None:
        """The patient's age at the study, if the header gives a plausible one."""
        years = age_years(self.header)
        youngest, oldest = _PLAUSIBLE_AGES_YEARS
        return years if years is not None and youngest <= years <= oldest else None

    def stated_view_in(self, content_sha256: str, header: Dataset) -> View | None:
        """Return the view with which these pixels give that hash under that header. None for other pixels."""
        size = self.source.view
        for transposed, mirrored, upside_down in product((False, True), repeat=3):
            view = size.model_copy(update={"transposed": transposed, "mirrored": mirrored, "upside_down": upside_down})
            if _content_hash(self.pixels_sha256, view, header) == content_sha256:
                return view
        return None


def open_radiograph(
    source: Path | Dataset, limits: Limits, *, force: bool = False, steps: Sequence[OrientationStep] = ()
) -> Radiograph:
    """Admit and decode a file of any format, or a data set. Raises ImageError, or OSError for a file.

    With `force`, a header that does not say panoramic is no obstacle. `steps` correct the header's orientation.
    """
    dataset = read_image_file(source, limits) if isinstance(source, Path) else source
    with translated_errors():
        admit(dataset, limits, force=force)
        return _decode(dataset, force, steps)


def _decode(dataset: Dataset, force: bool, steps: Sequence[OrientationStep]) -> Radiograph:
    with problems.HEADER_MALFORMED.on_error():  # pydicom parses a value when it is first used
        header = clean_header(dataset)
        orientation = geometry.orientation(dataset)
        pixel_size = geometry.pixel_size(dataset)
        pixel_aspect = geometry.pixel_aspect(dataset)
        declares_text = text_of(dataset, "BurnedInAnnotation").upper() == "YES"
        reason_for_study = indication(dataset)
    decoded = decode(dataset)
    if not force and is_overlay(decoded.grey):
        raise OwnResult(causes.OWN_OVERLAY())
    header_view = View(
        rows=dataset.Rows,
        columns=dataset.Columns,
        transposed=orientation.transposed,
        mirrored=orientation.mirrored,
        upside_down=orientation.upside_down,
        pixel_aspect=pixel_aspect,
    )
    spacing = Spacing(**asdict(pixel_size)) if pixel_size else None
    sha256 = _content_hash(decoded.sha256, header_view, header)
    view = reduce(View.after, steps, header_view)
    return Radiograph(
        header=header,
        source=Source(
            sop_instance_uid=header.SOPInstanceUID,
            view=view,
            spacing=spacing,
            sha256=sha256,
            indication=reason_for_study,
        ),
        pixels=decoded.grey,
        grey_scale=grey_scale(dataset, decoded.span),
        sides=_sides_after(steps, "header" if orientation.states_sides else "assumed"),
        declares_text=declares_text,
        pixels_sha256=decoded.sha256,
        header_view=header_view,
        ink=overlay_ink(dataset),
    )


def _sides_after(steps: Sequence[OrientationStep], stated: Sides) -> Sides:
    """Return who has said which side is left, once a person has corrected the orientation.

    Only a swap of left and right says so. Whoever turns an image or swaps its top and bottom, which takes turns too,
    has merely put it upright, and has shown that its header cannot be trusted.
    """
    if OrientationStep.TURN in steps:
        return "assumed"
    return "reader" if len(steps) % 2 else stated


def _content_hash(pixels_sha256: str, view: View, header: Dataset) -> str:
    """Hash what makes two files the same image: pixels, orientation, patient and study.

    Ledgers store the hash, so neither the list, nor its order, nor the type of a value may change.
    """
    owner = [text_of(header, keyword) for keyword in _OWNER_KEYWORDS]
    facts = [pixels_sha256, view.rows, view.columns, view.transposed, view.mirrored, view.upside_down, *owner]
    return hashlib.sha256(repr(facts).encode()).hexdigest()
