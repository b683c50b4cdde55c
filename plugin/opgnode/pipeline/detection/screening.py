"""Decide whether a radiograph may be read: is it a panoramic, the right way up, and not mirrored?"""

from dataclasses import dataclass

from opgnode.errors import UnsuitableImage
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import Grey
from opgnode_models.geometry.padding import Padding
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs.lettering import Lettering
from opgnode_models.packs.panoramic_check import Defect, PanoramicCheck
from opgnode_reporting.report import Sides
from opgnode_reporting.wording import to_translate

_DOUBTS = {
    Defect.UPSIDE_DOWN: to_translate("The image seems to be upside down."),
    Defect.INVERTED: to_translate("The image seems to be inverted, with bone dark."),
    Defect.UPSIDE_DOWN_AND_INVERTED: to_translate("The image seems to be upside down and inverted."),
    Defect.NOT_PANORAMIC: to_translate("The image does not look like a whole panoramic."),
    Defect.IMPLAUSIBLE_ARCH: to_translate("The teeth do not form a plausible arch."),
}
MIRRORED = to_translate("The image seems to be mirrored: its R or L is reversed or on the wrong side.")


@dataclass(frozen=True)
class Screening:
    """What the checks make of a radiograph that is not skipped."""

    doubt: str | None
    """Why its reading is withheld, unless a person insists."""
    sides: Sides
    padding: Padding | None
    """What the image lacks, if it is cut off at one side."""
    centred: PreparedImage
    """The image with that padding."""


def screen(
    radiograph: Radiograph, image: PreparedImage, check: PanoramicCheck, lettering: Lettering, *, force: bool
) -> Screening:
    """Check a radiograph, whose film is `image`. Raises UnsuitableImage for what is no panoramic, unless forced."""
    if not force:
        _check_shape(image.pixels, check)
    verdict = check.judge(image)
    if verdict.defect is Defect.NOT_PANORAMIC and not force:
        raise UnsuitableImage("its pixels do not show both sides of the jaws, as a panoramic's do")
    if verdict.defect:
        return Screening(_DOUBTS[verdict.defect], radiograph.sides, verdict.padding, verdict.centred)
    agrees = marker_agrees(image.pixels, lettering, is_reflected=radiograph.source.view.is_reflected)
    doubt = MIRRORED if agrees is False else None
    return Screening(doubt, "marker" if agrees else radiograph.sides, verdict.padding, verdict.centred)


def marker_agrees(image: Grey, lettering: Lettering, *, is_reflected: bool = False) -> bool | None:
    """Return whether an image's R or L agrees with the standard view. None if it has no marker.

    A mirrored image looks normal, and turns 36 into 46. The marker must be on its own side, and read right either as
    it is shown or, in an image that `is_reflected` for showing, as it is stored.
    """
    markers = lettering.find_markers(image)
    if not markers:
        return None
    likeliest = max(markers, key=lambda marker: marker.confidence)
    is_on_its_side = likeliest.on_image_left == (likeliest.letter == "R")
    return is_on_its_side and (is_reflected or not likeliest.reversed)


def _check_shape(image: Grey, check: PanoramicCheck) -> None:
    """Raise UnsuitableImage unless the image has the proportions and the size of a panoramic."""
    rows, columns = image.shape
    if not check.has_panoramic_shape(rows, columns):
        raise UnsuitableImage(f"it is {columns}x{rows}, which is not the shape of a panoramic")
    if rows < check.card.input.least_rows:
        raise UnsuitableImage(f"it is only {columns}x{rows}")
