"""Steps that correct where a tooth or a finding is drawn."""

from typing import Literal

from pydantic import Field

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.shapes import shape_of
from opgnode.review.steps.base import BaseStep, DrawnOutline, Id, checked_outline, require_inside
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import Finding
from opgnode_reporting.kinds import Priority
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.view import Box, Outline, bounds, corners
from opgnode_reporting.vocabulary import MISSING

_UNMEASURED = {"distance": None, "measurements": ()}


class DrawBox(BaseStep):
    """Draw a box for a finding that the reader added. A lesion can have several."""

    action: Literal["draw_box"] = "draw_box"
    id: Id
    box: Box

    def apply(self, copy: WorkingCopy) -> None:
        tracked = copy.tracked(self.id)
        finding = tracked.finding
        outline = corners(self.box)
        x0, y0, x1, y1 = self.box
        if tracked.origin != "added":
            raise OperatorError("only a finding that is being added takes a box")
        if not (x0 < x1 and y0 < y1):
            raise OperatorError(refusals.OUTSIDE_IMAGE())
        require_inside(outline, copy)
        lesions = () if _covers_tooth(finding) else (*finding.lesions, outline)
        update = {"outline": lesions[0] if lesions else outline, "lesions": tuple(dict.fromkeys(lesions))}
        tracked.finding = finding.model_copy(update=update | {"drawn": True})


class Reshape(BaseStep):
    """Give a tooth or a finding another outline. The finding is then accepted."""

    action: Literal["reshape"] = "reshape"
    id: Id
    outline: DrawnOutline
    part: int | None = Field(None, ge=0, description="Which of a finding's outlines it replaces. By default all.")

    def apply(self, copy: WorkingCopy) -> None:
        outline = checked_outline(self.outline, copy)
        if self.id in copy.teeth:
            reshape_tooth(copy, self.id, outline)
            return
        tracked = copy.tracked(self.id)
        finding = tracked.finding
        lesions = list(finding.lesions)
        if self.part is not None and self.part >= len(finding.outlines):
            raise OperatorError(f"the finding {self.id} has no outline {self.part}")
        if lesions and self.part is not None:
            lesions[self.part] = outline
        elif lesions or not _covers_tooth(finding):
            lesions = [outline]
        largest = max(lesions, key=lambda lesion: shape_of(lesion).area, default=outline)
        update = {"outline": largest, "lesions": tuple(lesions), "drawn": True}
        tracked.finding = finding.model_copy(update=update | _UNMEASURED)
        tracked.decide("accept")


def reshape_tooth(copy: WorkingCopy, tooth_id: str, outline: Outline) -> None:
    """Give a tooth another outline, and with it the findings that are drawn as that tooth."""
    tooth = copy.teeth[tooth_id]
    copy.teeth[tooth_id] = tooth.model_copy(update={"outline": outline, "box": bounds(outline)})
    for tracked in copy.on_tooth(tooth):
        if tracked.finding.outline == tooth.outline:
            tracked.finding = tracked.finding.model_copy(update={"outline": outline} | _UNMEASURED)


def _covers_tooth(finding: Finding) -> bool:
    """Return whether a finding is a state of its whole tooth, and no lesion on it."""
    is_state = finding.field == MISSING.field or finding.term.priority is Priority.TREATMENT
    return is_state and is_tooth(finding.location)
