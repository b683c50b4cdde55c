"""An image's quality: what can be wrong with it, and what each fault puts in doubt."""

from typing import Literal

from pydantic import computed_field

from opgnode_reporting.records import Record, RecordWithViews
from opgnode_reporting.wording import Wording, to_translate

FaultCode = Literal[
    "too_dark", "too_bright", "low_contrast", "blurred", "noisy", "jewellery", "cut_off", "chin_up", "chin_down",
    "rotated", "tilted",
]  # fmt: skip

_FINE_DETAIL = to_translate("caries, apices and the bone crest")
_FAULTS: dict[FaultCode, tuple[str, str]] = {
    "too_dark": (to_translate("The image is too dark"), to_translate("the bone crest, apices and sinuses")),
    "too_bright": (to_translate("The image is too bright"), to_translate("crowns and restorations")),
    "low_contrast": (to_translate("Contrast is low"), _FINE_DETAIL),
    "blurred": (to_translate("The image is unsharp"), _FINE_DETAIL),
    "noisy": (to_translate("The image is grainy"), _FINE_DETAIL),
    "jewellery": (
        to_translate("Metal near an ear, such as an earring, may cast a ghost"),
        to_translate("the sinus and the upper back teeth of the other side"),
    ),
    "cut_off": (to_translate("Anatomy is cut off"), to_translate("what lies at the edge")),
    "chin_up": (to_translate("The chin seems raised"), to_translate("the upper apices and the joints")),
    "chin_down": (to_translate("The chin seems lowered"), to_translate("the lower front teeth and the premolars")),
    "rotated": (to_translate("The head seems rotated"), to_translate("the back teeth and comparisons of the sides")),
    "tilted": (to_translate("The head seems tilted"), to_translate("heights and comparisons of the sides")),
}
"""Each fault in words, and what it makes doubtful."""


class ImageFault(RecordWithViews):
    """One fault of an image."""

    code: FaultCode
    severe: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def doubtful(self) -> str:
        """The regions that it puts in doubt, in English."""
        return _FAULTS[self.code][1]


class Quality(Record):
    """What was measured of an image, and the faults that follow."""

    measures: dict[str, float]
    """docs/reports.md defines them. One that could not be taken is absent."""
    faults: tuple[ImageFault, ...] = ()
    consider_retake: bool = False


def quality_lines(quality: Quality | None, wording: Wording) -> list[str]:
    """Say what is wrong with an image, what is therefore doubtful, and whether to consider a retake."""
    if quality is None:
        return [wording.say("Not assessed.")]
    lines = []
    for fault in quality.faults:
        words, regions = map(wording.say, _FAULTS[fault.code])
        lines.append(wording.say("{fault}. In doubt: {regions}.", fault=words, regions=regions))
    if not lines:
        lines.append(wording.say("No fault of exposure, contrast or sharpness was measured."))
    if "tilt_degrees" not in quality.measures:
        lines.append(wording.say("The head's position could not be judged from the teeth."))
    if quality.consider_retake:
        lines.append(wording.say("Consider a retake if the clinical question concerns what is in doubt."))
    return lines
