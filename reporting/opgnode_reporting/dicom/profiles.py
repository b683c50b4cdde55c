"""Profiles: what the SR and the SEG hold beyond the standard, for the sake of one viewer."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["ohif", "standard"]
DEFAULT_PROFILE: ProfileName = "ohif"


@dataclass(frozen=True)
class Profile:
    """The additions that a destination's viewer needs."""

    sr_drawing: bool = False
    """The SR has a private drawing of outlines and labels, which OHIF shows in place of the standard groups."""
    seg_even_length: bool = False
    """The SEG gets empty segments until its pixel data needs no padding byte, with which OHIF never loads it."""
    seg_measures_without_spacing: bool = False
    """The SEG of an image without a pixel size has Pixel Measures anyway. OHIF needs them; highdicom refuses them."""


PROFILES: dict[ProfileName, Profile] = {
    "ohif": Profile(sr_drawing=True, seg_even_length=True, seg_measures_without_spacing=True),
    "standard": Profile(),
}
