"""Decide whether a radiograph may be read: is it a panoramic, the right way up, and not mirrored?"""

from dataclasses import dataclass

import numpy as np

from opgnode import causes
from opgnode.errors import UnsuitableImage
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import Grey
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs.lettering import Lettering
from opgnode_models.packs.panoramic_check import Defect, PanoramicCheck, Verdict
from opgnode_reporting import causes as warnings
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import Sides

_DOUBTS = {
    Defect.UPSIDE_DOWN: warnings.ROTATED_180(degrees=180),
    Defect.INVERTED: warnings.INVERTED(),
    Defect.UPSIDE_DOWN_AND_INVERTED: warnings.UPSIDE_DOWN_AND_INVERTED(),
    Defect.NOT_PANORAMIC: warnings.NOT_A_WHOLE_PANORAMIC(),
    Defect.IMPLAUSIBLE_ARCH: warnings.IMPLAUSIBLE_ARCH(),
}


@dataclass(frozen=True)
class Screening:
    """What the checks make of a radiograph that is not skipped."""

    doubt: Reason | None
    """Why its reading is withheld, unless a person insists."""
    sides: Sides
    verdict: Verdict


def screen(
    radiograph: Radiograph, image: PreparedImage, check: PanoramicCheck, lettering: Lettering, *, force: bool
) -> Screening:
    """Check a radiograph, whose film is `image`. Raises UnsuitableImage for what is no panoramic, unless forced."""
    if not force:
        _check_shape(image.pixels, check)
    verdict = check.judge(image)
    if verdict.defect is Defect.NOT_PANORAMIC and not force:
        raise UnsuitableImage(causes.NOT_BOTH_SIDES())
    doubt = _DOUBTS[verdict.defect] if verdict.defect else None
    if verdict.defect in (Defect.UPSIDE_DOWN, Defect.UPSIDE_DOWN_AND_INVERTED):
        # Flipping an image that was turned would swap its sides, so that comes first only if the marker vouches for it.
        if verdict.defect is Defect.UPSIDE_DOWN and _markers_agree(radiograph, lettering, flipped=True):
            doubt = warnings.UPSIDE_DOWN()
        return Screening(doubt, _against_the_pixels(radiograph.sides), verdict)
    agrees = _markers_agree(radiograph, lettering)
    if agrees is False:
        return Screening(doubt or warnings.MIRRORED(), _against_the_pixels(radiograph.sides), verdict)
    return Screening(doubt, "marker" if agrees else radiograph.sides, verdict)


def _against_the_pixels(stated: Sides) -> Sides:
    """Return who vouches for the sides once the pixels have shown the header to be wrong. A reader still does."""
    return "assumed" if stated == "header" else stated


def _markers_agree(radiograph: Radiograph, lettering: Lettering, *, flipped: bool = False) -> bool | None:
    """Return whether the burnt-in marker and that of the overlay planes both agree. None if there is neither.

    With `flipped`, top and bottom are swapped first.
    """
    is_reflected = radiograph.source.view.is_reflected
    images = [image for image in (radiograph.film, radiograph.drawn_overlay) if image is not None]
    answers = [
        marker_agrees(np.flipud(one) if flipped else one, lettering, is_reflected=is_reflected) for one in images
    ]
    return min((answer for answer in answers if answer is not None), default=None)


def marker_agrees(image: Grey, lettering: Lettering, *, is_reflected: bool = False) -> bool | None:
    """Return whether an image's R or L agrees with the standard view. None if it has no marker.

    A mirrored image looks normal, and turns 36 into 46. The marker must be on its own side, and read right either as
    it is shown or, in an image that `is_reflected` for showing, as it is stored.
    """
    marker = lettering.find_marker(image)
    if marker is None:
        return None
    is_on_its_side = marker.on_image_left == (marker.letter == "R")
    return is_on_its_side and (is_reflected or not marker.reversed)


def _check_shape(image: Grey, check: PanoramicCheck) -> None:
    """Raise UnsuitableImage unless the image has the proportions and the size of a panoramic."""
    rows, columns = image.shape
    if not check.has_panoramic_shape(rows, columns):
        degrees = check.upright_turn(image) if check.has_panoramic_shape(columns, rows) else None
        if degrees:
            raise UnsuitableImage(causes.ON_ITS_SIDE(degrees=degrees))
        raise UnsuitableImage(causes.WRONG_SHAPE(columns=columns, rows=rows))
    if rows < check.card.input.least_rows:
        raise UnsuitableImage(causes.TOO_SMALL(columns=columns, rows=rows))
