"""Steps that give teeth other numbers."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.numbering import shifted
from opgnode.review.steps.base import BaseStep, Id
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import Finding, Tooth
from opgnode_reporting.tooth import Side
from opgnode_reporting.vocabulary import MISSING


class Renumber(BaseStep):
    """Give teeth other numbers, all at once. Each takes its findings and measurements along."""

    action: Literal["renumber"] = "renumber"
    numbers: dict[Id, Tooth]

    def apply(self, copy: WorkingCopy) -> None:
        renumber(copy, {copy.tooth(tooth_id).fdi: number for tooth_id, number in self.numbers.items()})


class Shift(BaseStep):
    """Give a tooth the next number towards the patient's left or right. It pushes its neighbours on, up to a gap."""

    action: Literal["shift"] = "shift"
    id: Id
    towards: Side

    def apply(self, copy: WorkingCopy) -> None:
        numbers = shifted(copy.tooth(self.id).fdi, self.towards, [tooth.fdi for tooth in copy.teeth.values()])
        if not numbers:
            raise OperatorError(refusals.NO_FREE_NUMBER())
        renumber(copy, numbers)


def renumber(copy: WorkingCopy, new_numbers: dict[Tooth, Tooth]) -> None:
    """Give the teeth that have these numbers the new ones. Raises OperatorError if two would have the same."""
    for tooth in list(copy.teeth.values()):
        copy.teeth[tooth.id] = tooth.model_copy(update={"fdi": new_numbers.get(tooth.fdi, tooth.fdi)})
    require_distinct_numbers(copy)
    for tracked in copy.findings.values():
        if tracked.finding.term is not MISSING and not tracked.removed_with:
            tracked.finding = _renumbered(tracked.finding, new_numbers)
    for index, one in enumerate(copy.measurements):
        if one.tooth in new_numbers:
            copy.measurements[index] = one.model_copy(update={"tooth": new_numbers[one.tooth]})


def require_distinct_numbers(copy: WorkingCopy) -> None:
    """Raise OperatorError if two teeth have the same number."""
    for number, count in Counter(tooth.fdi for tooth in copy.teeth.values()).items():
        if count > 1:
            raise OperatorError(refusals.NUMBER_TAKEN(tooth=number))


def _renumbered(finding: Finding, new_numbers: Mapping[Any, Tooth]) -> Finding:
    """Return a finding under its tooth's new number, without the details that depended on the old one."""
    finding = finding.model_copy(update={"span": tuple(new_numbers.get(tooth, tooth) for tooth in finding.span)})
    number = new_numbers.get(finding.location)
    if number is None or number == finding.location:
        return finding
    keeps_mesial_side = number.quadrant == Tooth(finding.location).quadrant
    surfaces = finding.surfaces if keeps_mesial_side else ()
    depth = finding.depth if finding.term.has_surfaces else None
    return finding.model_copy(update={"location": number, "surfaces": surfaces, "depth": depth})
