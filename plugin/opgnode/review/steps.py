"""Each thing that a reader can do to a tooth, a finding or a measurement. A new kind of edit is one more class here.

A step names teeth and findings by ID. A location in it is a number as the steps before it have left them.
Each `apply` raises OperatorError if the step does not fit.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.working_copy import TrackedFinding, WorkingCopy, readers_finding
from opgnode_reporting import Finding, SeenTooth, Tooth
from opgnode_reporting.kinds import Priority
from opgnode_reporting.report import Measurement
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.typed_text import TypedText
from opgnode_reporting.view import Box, Point, corners
from opgnode_reporting.vocabulary import BRIDGE, FREE_TEXT, MISSING, is_triple

MAX_MEASUREMENTS = 50

_Id = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,32}$")]


class _Step(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Decide(_Step):
    """Accept or reject a finding. To reject one that the reader added removes it.

    A verdict on a bridge is one on each of its retainers and pontics.
    """

    action: Literal["accept", "reject"]
    id: _Id

    def apply(self, copy: WorkingCopy) -> None:
        bridge = None if self.id in copy.findings else copy.bridges().get(self.id)
        for finding_id in bridge.parts if bridge else [self.id]:
            tracked = copy.tracked(finding_id)
            tracked.verdict = self.action
            tracked.removed_with = None
            if tracked.origin == "added" and self.action == "reject":
                del copy.findings[finding_id]


class Move(_Step):
    """Accept a finding at another location. Its lesions stay only if that is the next tooth."""

    action: Literal["move"] = "move"
    id: _Id
    location: str

    def apply(self, copy: WorkingCopy) -> None:
        tracked = copy.tracked(self.id)
        Decide(action="accept", id=self.id).apply(copy)
        finding = tracked.finding
        if self.location == finding.location:
            return
        _require_in_vocabulary(self.location, finding.field, finding.value)
        update: dict[str, object] = {"location": self.location, "span": (), "surfaces": (), "depth": None}
        if not (finding.lesions and _are_neighbours(finding.location, self.location)):
            update |= {"outline": copy.outline_at(self.location), "drawn": False, "lesions": ()}
            update |= {"distance": None, "measurements": (), "why": None}
        tracked.finding = finding.model_copy(update=update)
        tracked.moved = True


class Add(_Step):
    """Add a finding under a new ID. It has its tooth's outline, or none where no tooth is outlined.

    To call an outlined tooth missing removes that tooth.
    """

    action: Literal["add"] = "add"
    id: _Id
    location: str
    field: str
    value: str
    text: Annotated[TypedText, Field(max_length=500)] = ""

    def apply(self, copy: WorkingCopy) -> None:
        _require_in_vocabulary(self.location, self.field, self.value)
        if self.id in copy.findings.keys() | copy.teeth.keys() | copy.removed_teeth.keys():
            raise OperatorError(f"the ID {self.id} is taken")
        if self.field == BRIDGE.field:
            raise OperatorError("a bridge follows from its retainers and pontics; add those")
        if bool(self.text.strip()) != (self.field == FREE_TEXT.field):
            raise OperatorError(refusals.WORDS_MISSING())
        finding = readers_finding(self.id, self.location, self.field, self.value)
        if finding.term is MISSING and (tooth := copy.tooth_at(self.location)):
            RemoveTooth(id=tooth.id).apply(copy)
        finding = finding.model_copy(update={"outline": copy.outline_at(self.location), "text": self.text.strip()})
        copy.findings[self.id] = TrackedFinding(finding, finding, "added", "accept")


class DrawBox(_Step):
    """Draw a box, in source pixels, for a finding that the reader added. A lesion can have several."""

    action: Literal["draw_box"] = "draw_box"
    id: _Id
    box: Box

    def apply(self, copy: WorkingCopy) -> None:
        tracked = copy.tracked(self.id)
        finding = tracked.finding
        outline = corners(self.box)
        x0, y0, x1, y1 = self.box
        if tracked.origin != "added":
            raise OperatorError("only a finding that is being added takes a box")
        if not (x0 < x1 and y0 < y1 and _lie_inside(outline, copy)):
            raise OperatorError(refusals.OUTSIDE_IMAGE())
        covers_tooth = finding.field == MISSING.field or finding.term.priority is Priority.TREATMENT
        lesions = () if covers_tooth and is_tooth(finding.location) else (*finding.lesions, outline)
        update = {"outline": lesions[0] if lesions else outline, "lesions": tuple(dict.fromkeys(lesions))}
        tracked.finding = finding.model_copy(update=update | {"drawn": True})


class Renumber(_Step):
    """Give teeth other numbers, all at once. Each takes its findings and measurements along, and gaps stay."""

    action: Literal["renumber"] = "renumber"
    numbers: dict[_Id, Tooth]

    def apply(self, copy: WorkingCopy) -> None:
        new_numbers: dict[str, Tooth] = {}
        for tooth_id, number in self.numbers.items():
            tooth = _tooth(copy.teeth, tooth_id)
            new_numbers[tooth.fdi] = number
            copy.teeth[tooth_id] = tooth.model_copy(update={"fdi": number})
        _require_distinct_numbers(copy)
        for tracked in copy.findings.values():
            if tracked.finding.term is not MISSING and not tracked.removed_with:
                tracked.finding = _renumbered(tracked.finding, new_numbers)
        _rename_measured_teeth(copy, new_numbers)


class RemoveTooth(_Step):
    """Say that an outline is no tooth. Its findings go with it, and its number is free."""

    action: Literal["remove_tooth"] = "remove_tooth"
    id: _Id

    def apply(self, copy: WorkingCopy) -> None:
        tooth = _tooth(copy.teeth, self.id)
        copy.removed_teeth[self.id] = copy.teeth.pop(self.id)
        for tracked in copy.findings.values():
            if tracked.finding.location == tooth.fdi and tracked.finding.term is not MISSING:
                tracked.removed_with = tracked.removed_with or self.id
        _rename_measured_teeth(copy, {tooth.fdi: None})


class RestoreTooth(_Step):
    """Bring a removed tooth back under its number, in place of any gap there."""

    action: Literal["restore_tooth"] = "restore_tooth"
    id: _Id

    def apply(self, copy: WorkingCopy) -> None:
        tooth = _tooth(copy.removed_teeth, self.id)
        copy.teeth[self.id] = copy.removed_teeth.pop(self.id)
        _require_distinct_numbers(copy)
        for tracked in list(copy.findings.values()):
            if tracked.removed_with == self.id:
                tracked.removed_with = None
            elif tracked.finding.location == tooth.fdi and tracked.finding.term is MISSING:
                Decide(action="reject", id=tracked.finding.id).apply(copy)


class Measure(_Step):
    """Add a measurement, in source pixels, or remove one."""

    action: Literal["measure", "remove_measurement"]
    measurement: Measurement

    def apply(self, copy: WorkingCopy) -> None:
        if not _lie_inside(self.measurement.points, copy):
            raise OperatorError(refusals.OUTSIDE_IMAGE())
        same = (self.measurement.kind, self.measurement.points)
        copy.measurements = [one for one in copy.measurements if (one.kind, one.points) != same]
        if self.action == "measure":
            copy.measurements.append(self.measurement)
        if len(copy.measurements) > MAX_MEASUREMENTS:
            raise OperatorError(f"a report has up to {MAX_MEASUREMENTS} measurements")


Step = Annotated[
    Decide | Move | Add | DrawBox | Renumber | RemoveTooth | RestoreTooth | Measure, Field(discriminator="action")
]


def take_step(copy: WorkingCopy, step: Step) -> None:
    """Apply a step, and then bring the gaps up to date. After an OperatorError the copy is of no further use."""
    step.apply(copy)
    copy.update_gaps()


def _tooth(teeth: dict[str, SeenTooth], tooth_id: str) -> SeenTooth:
    if tooth_id not in teeth:
        raise OperatorError(refusals.NOT_IN_REPORT(name=tooth_id))
    return teeth[tooth_id]


def _require_distinct_numbers(copy: WorkingCopy) -> None:
    for number, count in Counter(tooth.fdi for tooth in copy.teeth.values()).items():
        if count > 1:
            raise OperatorError(refusals.NUMBER_TAKEN(tooth=number))


def _require_in_vocabulary(location: str, field: str, value: str) -> None:
    if not is_triple(location, field, value):
        raise OperatorError(refusals.NOT_POSSIBLE_THERE(triple=f"{location} {field} {value}"))


def _renumbered(finding: Finding, new_numbers: dict[str, Tooth]) -> Finding:
    """Return a finding under its tooth's new number, without the details that depended on the old one."""
    finding = finding.model_copy(update={"span": tuple(new_numbers.get(tooth, tooth) for tooth in finding.span)})
    number = new_numbers.get(finding.location)
    if number is None or number == finding.location:
        return finding
    keeps_mesial_side = number.quadrant == Tooth(finding.location).quadrant
    surfaces = finding.surfaces if keeps_mesial_side else ()
    depth = finding.depth if finding.term.has_surfaces else None
    return finding.model_copy(update={"location": number, "surfaces": surfaces, "depth": depth})


def _rename_measured_teeth(copy: WorkingCopy, new_numbers: Mapping[str, Tooth | None]) -> None:
    for index, one in enumerate(copy.measurements):
        if one.tooth and one.tooth in new_numbers:
            copy.measurements[index] = one.model_copy(update={"tooth": new_numbers[one.tooth]})


def _are_neighbours(first: str, second: str) -> bool:
    return is_tooth(first) and is_tooth(second) and Tooth(first).columns_from(Tooth(second)) in (0, 1)


def _lie_inside(points: Iterable[Point], copy: WorkingCopy) -> bool:
    view = copy.report.source.view
    return all(0 <= x <= view.columns and 0 <= y <= view.rows for x, y in points)
