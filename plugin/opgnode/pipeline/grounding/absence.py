"""Report the teeth that were not seen: as missing, or as uncertain if anything else is at their place."""

from statistics import mean, median

import numpy as np
import shapely

from opgnode.pipeline.grounding.draft import ADOLESCENT_YEARS, Candidate, DraftFinding, DraftReport
from opgnode.pipeline.grounding.edges import is_mostly_cut_off, is_out_of_view
from opgnode_models import ExpertName
from opgnode_reporting import causes
from opgnode_reporting.kinds import TEETH
from opgnode_reporting.reasons import Reason
from opgnode_reporting.tooth import LOWER, THIRD_MOLAR, UPPER, Tooth
from opgnode_reporting.view import Box, corners
from opgnode_reporting.vocabulary import MISSING, fields_at

# In image widths, from the central incisor to the third molar. The centres are medians of the training labels.
_UPPER_CENTRES_FROM_MIDLINE = (0.017, 0.046, 0.075, 0.102, 0.129, 0.165, 0.206, 0.243)
_LOWER_CENTRES_FROM_MIDLINE = (0.012, 0.032, 0.059, 0.087, 0.117, 0.156, 0.207, 0.258)
_TOOTH_WIDTHS = (0.024, 0.022, 0.026, 0.026, 0.027, 0.042, 0.040, 0.038)
# Where a jaw's teeth usually begin and end, in image heights.
_UPPER_ROW = (0.37, 0.56)
_LOWER_ROW = (0.58, 0.76)

# The usual layout is stretched only to enough teeth that are far enough apart, and only so far. In image widths.
_MIN_TEETH_TO_FIT = 4
_MIN_SPREAD_TO_FIT = 0.1
_MIN_SCALE = 0.6
_MAX_SCALE = 2

_NO_NEIGHBOUR_CONFIDENCE = 0.5
_OCCUPYING_SHARE = 0.3
"""How much of a candidate's box must lie in a gap to put the gap in doubt."""


def add_missing_teeth(draft: DraftReport) -> None:
    """Report each permanent tooth that was not numbered as missing, as uncertain, or as cut off."""
    if ExpertName.NUMBERING in draft.evidence.switched_off or draft.developing:
        return
    if not draft.teeth:
        draft.warnings.append(causes.NO_TEETH())
    for arch in (UPPER, LOWER):
        seen_in_arch = [tooth for tooth in arch if tooth in draft.teeth]
        for tooth in arch:
            if tooth not in draft.teeth:
                _add_missing_tooth(draft, tooth, seen_in_arch)


def _add_missing_tooth(draft: DraftReport, tooth: Tooth, seen_in_arch: list[Tooth]) -> None:
    place = _expected_place(draft, tooth, seen_in_arch)
    if is_out_of_view(place, draft.evidence) or is_mostly_cut_off(seen_in_arch, draft):
        draft.cut_off[tooth] = fields_at(TEETH)
        return
    outline = corners(place)
    neighbours = [draft.teeth[neighbour] for neighbour in _neighbours(tooth, seen_in_arch)]
    confidence = _NO_NEIGHBOUR_CONFIDENCE
    if neighbours:
        confidence = mean(neighbour.detection.confidence for neighbour in neighbours)
    landmarks = neighbours or list(draft.structures) or list(draft.teeth.values())
    occupants = _occupants(draft, tooth, place)
    for occupant in occupants:
        if occupant.detection.weak:
            draft.decide(occupant, "uncertain", causes.WEAK_IN_GAP(), tooth)
    doubt = causes.PLACE_OCCUPIED() if occupants else _other_doubt(draft, tooth, landmarks)
    if doubt:
        draft.uncertain[tooth, MISSING] = DraftFinding(confidence / 2, occupants or landmarks, outline, why=doubt)
    else:
        draft.findings[tooth, MISSING] = DraftFinding(confidence, landmarks, outline)


def _neighbours(tooth: Tooth, seen_in_arch: list[Tooth]) -> list[Tooth]:
    """Return the nearest tooth that was seen on each side of a gap."""
    before = [other for other in seen_in_arch if other.column < tooth.column]
    after = [other for other in seen_in_arch if other.column > tooth.column]
    return before[-1:] + after[:1]


def _other_doubt(draft: DraftReport, tooth: Tooth, landmarks: list[Candidate]) -> Reason | None:
    """Say why an empty place may not mean a missing tooth, or return None."""
    age_years = draft.evidence.age_years
    if not landmarks:
        return causes.NO_ANATOMY()
    for neighbour, seen in draft.teeth.items():
        if seen.detection.other_number == tooth:
            first, second = sorted((neighbour, tooth))
            return causes.EITHER_NUMBER(tooth_a=first, tooth_b=second)
    if tooth.position == THIRD_MOLAR and age_years is not None and age_years < ADOLESCENT_YEARS:
        return causes.NOT_FORMED_YET()
    return None


def _occupants(draft: DraftReport, tooth: Tooth, place: Box) -> list[Candidate]:
    """Return the tooth-like candidates that got no number, but claim this one or lie at its place."""
    numbered = set(draft.teeth.values())
    unnumbered = [candidate for candidate in draft.tooth_candidates if candidate not in numbered]
    return [
        candidate for candidate in unnumbered if candidate.detection.label == tooth or _lies_at(draft, candidate, place)
    ]


def _lies_at(draft: DraftReport, candidate: Candidate, place: Box) -> bool:
    is_fragment_of_a_tooth = any(seen.shape.covers(candidate.centre) for seen in draft.teeth.values())
    if is_fragment_of_a_tooth:
        return False
    shared = candidate.box.intersection(shapely.box(*place))
    return bool(shared.area > _OCCUPYING_SHARE * candidate.box.area)


def _expected_place(draft: DraftReport, tooth: Tooth, seen_in_arch: list[Tooth]) -> Box:
    """Estimate a tooth's box from the usual layout, stretched to pass through the teeth that were seen."""
    if not seen_in_arch:
        return _place_in_empty_arch(draft, tooth)
    width, height = draft.evidence.size_px
    usual_xs = np.array([_usual_x(other) for other in seen_in_arch])
    lefts, tops, rights, bottoms = np.array([draft.teeth[other].detection.box_px for other in seen_in_arch]).T
    actual_xs_px = (lefts + rights) / 2
    scale_px = float(width)
    if len(seen_in_arch) >= _MIN_TEETH_TO_FIT and np.ptp(usual_xs) > _MIN_SPREAD_TO_FIT:
        slope, _ = np.polyfit(usual_xs, actual_xs_px, 1)
        scale_px = float(np.clip(slope, _MIN_SCALE * width, _MAX_SCALE * width))
    x = _usual_x(tooth)
    midline_px = float(np.interp(x, usual_xs, actual_xs_px - usual_xs * scale_px))
    top = float(np.interp(x, usual_xs, tops))
    bottom = float(np.interp(x, usual_xs, bottoms))
    return _usual_box(tooth, midline_px, scale_px, max(top, 0), min(bottom, height))


def _place_in_empty_arch(draft: DraftReport, tooth: Tooth) -> Box:
    """Estimate a tooth's box in a jaw without teeth. It faces the other jaw's teeth, if there are any."""
    width, height = draft.evidence.size_px
    facing = {other: seen for other, seen in draft.teeth.items() if not other.primary}
    if not facing:
        top, bottom = _UPPER_ROW if tooth.maxillary else _LOWER_ROW
        return _usual_box(tooth, width / 2, width, top * height, bottom * height)
    midline_px = median(seen.centre.x - _usual_x(other) * width for other, seen in facing.items())
    _, top, _, bottom = np.median([seen.detection.box_px for seen in facing.values()], axis=0).tolist()
    shift_px = top - bottom if tooth.maxillary else bottom - top
    return _usual_box(tooth, midline_px, width, top + shift_px, bottom + shift_px)


def _usual_box(tooth: Tooth, midline_px: float, scale_px: float, top: float, bottom: float) -> Box:
    x = _usual_x(tooth) * scale_px + midline_px
    half_width = _TOOTH_WIDTHS[tooth.position - 1] * scale_px / 2
    return x - half_width, top, x + half_width, bottom


def _usual_x(tooth: Tooth) -> float:
    """Return a tooth's usual distance from the midline, in image widths. It is negative on the patient's right."""
    centres = _UPPER_CENTRES_FROM_MIDLINE if tooth.maxillary else _LOWER_CENTRES_FROM_MIDLINE
    from_midline = centres[tooth.position - 1]
    return from_midline if tooth.side == "left" else -from_midline
