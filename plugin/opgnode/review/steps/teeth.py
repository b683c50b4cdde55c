"""Steps that change which teeth there are."""

from typing import Literal

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.numbering import number_for, standard_box
from opgnode.review.shapes import cut, is_same_area, joined, shape_of, share_inside
from opgnode.review.steps.base import BaseStep, DrawnOutline, Id, checked_outline, require_inside, require_new
from opgnode.review.steps.numbers import renumber, require_distinct_numbers
from opgnode.review.steps.outlines import reshape_tooth
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import SeenTooth, Tooth
from opgnode_reporting.report import REVIEWER
from opgnode_reporting.view import Outline, Point, bounds, centre
from opgnode_reporting.vocabulary import MISSING

_LEAST_PIECE_SHARE = 0.1


class AddTooth(BaseStep):
    """Add a tooth under a new ID. Without `fdi` it gets the number that fits its place, and neighbours make room."""

    action: Literal["add_tooth"] = "add_tooth"
    id: Id
    outline: DrawnOutline
    fdi: Tooth | None = None

    def apply(self, copy: WorkingCopy) -> None:
        outline = checked_outline(self.outline, copy)
        for tooth in copy.teeth.values():
            if is_same_area(outline, tooth.outline):
                raise OperatorError(refusals.OUTLINED_ALREADY(tooth=tooth.fdi))
        _add_tooth(copy, self.id, outline, self.fdi)


class RemoveTooth(BaseStep):
    """Say that an outline is no tooth. Its findings and bone levels go with it, and its number is free."""

    action: Literal["remove_tooth"] = "remove_tooth"
    id: Id

    def apply(self, copy: WorkingCopy) -> None:
        tooth = copy.tooth(self.id)
        for tracked in copy.on_tooth(tooth):
            tracked.removed_with = self.id
        copy.removed_teeth[self.id] = copy.teeth.pop(self.id)
        copy.measurements = [one for one in copy.measurements if (one.kind, one.tooth) != ("bone_level", tooth.fdi)]
        _hand_over_measurements(copy, tooth.fdi, None)


class RestoreTooth(BaseStep):
    """Bring a removed tooth back under its number, in place of any gap there."""

    action: Literal["restore_tooth"] = "restore_tooth"
    id: Id

    def apply(self, copy: WorkingCopy) -> None:
        if self.id not in copy.removed_teeth:
            raise OperatorError(refusals.NOT_IN_REPORT(name=self.id))
        tooth = copy.teeth[self.id] = copy.removed_teeth.pop(self.id)
        require_distinct_numbers(copy)
        for tracked in list(copy.findings.values()):
            if tracked.removed_with == self.id:
                tracked.removed_with = None
            elif tracked.finding.location == tooth.fdi and tracked.finding.term is MISSING:
                copy.decide(tracked.finding.id, "reject")


class MergeTeeth(BaseStep):
    """Say that `other` is a piece of this tooth, which gets its area and the kinds of finding that it lacks."""

    action: Literal["merge_teeth"] = "merge_teeth"
    id: Id
    other: Id

    def apply(self, copy: WorkingCopy) -> None:
        tooth = copy.tooth(self.id)
        other = copy.tooth(self.other)
        if tooth is other or not _are_close(tooth, other):
            raise OperatorError(refusals.NOT_NEIGHBOURS())
        own_kinds = {tracked.finding.term.kind for tracked in copy.on_tooth(tooth) if tracked.is_kept}
        for tracked in copy.on_tooth(other):
            finding = tracked.finding
            if finding.term.repeatable or finding.term.kind not in own_kinds:
                outline = tooth.outline if finding.outline == other.outline else finding.outline
                tracked.finding = finding.model_copy(update={"location": tooth.fdi, "outline": outline, "surfaces": ()})
        _hand_over_measurements(copy, other.fdi, tooth.fdi)
        RemoveTooth(id=self.other).apply(copy)
        reshape_tooth(copy, self.id, joined(tooth.outline, other.outline))


class SplitTooth(BaseStep):
    """Cut an outline in two along a line. The piece further from the midline becomes the tooth `new_id`.

    It is numbered as an added tooth is, and gets the findings whose own outlines lie mostly on it.
    """

    action: Literal["split_tooth"] = "split_tooth"
    id: Id
    new_id: Id
    line: tuple[Point, Point]

    def apply(self, copy: WorkingCopy) -> None:
        tooth = copy.tooth(self.id)
        require_inside(self.line, copy)
        pieces = cut(tooth.outline, self.line) if len(set(self.line)) == 2 else []
        if len(pieces) < 2 or share_inside(tooth.outline, pieces[1]) < _LEAST_PIECE_SHARE:
            raise OperatorError(refusals.NOT_CUT())
        view = copy.report.source.view
        pieces.sort(key=lambda piece: centre(standard_box(piece, view))[0], reverse=tooth.fdi.side == "right")
        mesial, distal = pieces
        reshape_tooth(copy, self.id, mesial)
        new = _add_tooth(copy, self.new_id, distal, None)
        for tracked in copy.on_tooth(copy.teeth[self.id]):
            outline = tracked.finding.outline
            if outline and share_inside(outline, distal) > share_inside(outline, mesial):
                tracked.finding = tracked.finding.model_copy(update={"location": new.fdi, "surfaces": ()})


def _add_tooth(copy: WorkingCopy, new_id: str, outline: Outline, number: Tooth | None) -> SeenTooth:
    require_new(new_id, copy)
    if number is None:
        place = number_for(outline, copy.teeth.values(), copy.report.source.view)
        if place is None:
            raise OperatorError(refusals.NO_FREE_NUMBER())
        number, room = place
        renumber(copy, room)
    tooth = SeenTooth(id=new_id, fdi=number, box=bounds(outline), confidence=1, outline=outline, evidence=(REVIEWER,))
    copy.teeth[new_id] = tooth
    require_distinct_numbers(copy)
    for tracked in copy.on_tooth(tooth):
        if not tracked.finding.outline:
            tracked.finding = tracked.finding.model_copy(update={"outline": outline})
    return tooth


def _hand_over_measurements(copy: WorkingCopy, number: Tooth, to: Tooth | None) -> None:
    for index, one in enumerate(copy.measurements):
        if one.tooth == number:
            copy.measurements[index] = one.model_copy(update={"tooth": to})


def _are_close(first: SeenTooth, second: SeenTooth) -> bool:
    """Return whether two outlines are less than half a tooth's width apart."""
    x0, y0, x1, y1 = first.box
    return bool(shape_of(first.outline).distance(shape_of(second.outline)) < min(x1 - x0, y1 - y0) / 2)
