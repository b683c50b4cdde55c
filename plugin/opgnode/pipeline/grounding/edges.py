"""Teeth that the image's edges cut off, or that were not exposed. Nothing is said of what is not in the picture."""

from collections.abc import Collection

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.draft import DraftReport
from opgnode_reporting import causes
from opgnode_reporting.kinds import TEETH, Binding
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.view import Box, part_of
from opgnode_reporting.vocabulary import fields_at, terms_at

_TOUCHING = 0.01
"""A box this near to an edge touches it, as a share of the image's width or height."""
_UPPER_WITHOUT_APEX = (0, 1 / 3, 1, 1)
_LOWER_WITHOUT_APEX = (0, 0, 1, 2 / 3)
_LEAST_HEIGHT = 0.04
"""In image widths. Of a tooth that is cut off and shorter than this, not even the crown is whole."""


def is_out_of_view(box_px: Box, evidence: Evidence) -> bool:
    """Return whether a box touches or crosses an edge of the image, or of its exposed field."""
    x0, y0, x1, y1 = evidence.in_shares(box_px)
    widened = (x0 - _TOUCHING, y0 - _TOUCHING, x1 + _TOUCHING, y1 + _TOUCHING)
    return min(widened) < 0 or max(widened) > 1 or evidence.exposed_field.share_outside(widened) > 0


def is_mostly_cut_off(teeth: Collection[Tooth], draft: DraftReport) -> bool:
    """Return whether most of these teeth are cut off in their crowns, so that the gaps between them say nothing."""
    return 2 * sum(draft.cut_off.get(tooth) == fields_at(TEETH) for tooth in teeth) > len(teeth)


def drop_cut_off(draft: DraftReport) -> None:
    """Withdraw what was found on teeth that are cut off, and at apices that are."""
    for tooth, seen in draft.teeth.items():
        if is_out_of_view(seen.detection.box_px, draft.evidence):
            draft.cut_off[tooth] = _fields_cut_off(tooth, seen.detection.box_px, draft.evidence)
        for term in draft.terms_at(tooth):
            if term.field in draft.cut_off.get(tooth, ()):
                draft.withdraw(tooth, term, causes.TOOTH_CUT_OFF())


def _fields_cut_off(tooth: Tooth, box_px: Box, evidence: Evidence) -> list[str]:
    """Return what cannot be assessed of a tooth that is cut off: what lies at its apex, or everything."""
    width, _ = evidence.size_px
    _, top, _, bottom = box_px
    without_apex = part_of(box_px, _UPPER_WITHOUT_APEX if tooth.maxillary else _LOWER_WITHOUT_APEX)
    if bottom - top < _LEAST_HEIGHT * width or is_out_of_view(without_apex, evidence):
        return fields_at(TEETH)
    return list(dict.fromkeys(term.field for term in terms_at(TEETH) if term.binding is Binding.APEX))


def warn_of_cut(draft: DraftReport) -> None:
    """Warn if any anatomy is known to be outside the image, or outside its exposed field."""
    side = draft.evidence.cut_side
    warnings = []
    if side:
        warnings.append(causes.CUT_OFF_LEFT() if side == "left" else causes.CUT_OFF_RIGHT())
    if draft.evidence.exposed_field.is_partial:
        warnings.append(causes.PARTLY_EXPOSED())
    if draft.cut_off:
        warnings.append(causes.CUT_OFF_TEETH(teeth=tuple(sorted(draft.cut_off))))
    if warnings:
        draft.warnings += [*warnings, causes.OUTSIDE_IMAGE()]
