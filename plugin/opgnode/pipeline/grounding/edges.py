"""Teeth that the image's edges cut off. Nothing is said of what is not in the picture."""

from opgnode.pipeline.grounding.draft import DraftReport
from opgnode_reporting import causes
from opgnode_reporting.kinds import TEETH, Binding
from opgnode_reporting.view import Box
from opgnode_reporting.vocabulary import fields_at, terms_at

_TOUCHING = 0.01
"""A box this near to an edge touches it, as a share of the image's width or height."""


def is_at_a_side(box_px: Box, draft: DraftReport) -> bool:
    """Return whether a box touches or crosses the image's left or right edge."""
    width, _ = draft.evidence.size_px
    x0, _, x1, _ = box_px
    return x0 < _TOUCHING * width or x1 > (1 - _TOUCHING) * width


def drop_cut_off(draft: DraftReport) -> None:
    """Withdraw what was found on teeth that touch a side, and at apices that touch the top or the bottom."""
    _, height = draft.evidence.size_px
    apical_fields = list(dict.fromkeys(term.field for term in terms_at(TEETH) if term.binding is Binding.APEX))
    for tooth, seen in draft.teeth.items():
        _, top, _, bottom = seen.detection.box_px
        if is_at_a_side(seen.detection.box_px, draft):
            draft.cut_off[tooth] = fields_at(TEETH)
        elif top < _TOUCHING * height or bottom > (1 - _TOUCHING) * height:
            draft.cut_off[tooth] = apical_fields
        for term in draft.terms_at(tooth):
            if term.field in draft.cut_off.get(tooth, ()):
                draft.withdraw(tooth, term, causes.TOOTH_CUT_OFF())


def warn_of_cut(draft: DraftReport) -> None:
    """Warn if any anatomy is known to be outside the image."""
    side = draft.evidence.cut_side
    if side:
        draft.warnings.append(causes.CUT_OFF_LEFT() if side == "left" else causes.CUT_OFF_RIGHT())
    if draft.cut_off:
        draft.warnings.append(causes.CUT_OFF_TEETH(teeth=tuple(sorted(draft.cut_off))))
    if side or draft.cut_off:
        draft.warnings.append(causes.OUTSIDE_IMAGE())
