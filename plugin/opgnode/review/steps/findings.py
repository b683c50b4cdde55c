"""Steps that decide, move, add and change findings."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.numbering import arch_of
from opgnode.review.steps.base import BaseStep, Id, require_new
from opgnode.review.steps.teeth import RemoveTooth
from opgnode.review.working_copy import TrackedFinding, WorkingCopy, readers_finding
from opgnode_reporting import Finding, Tooth, rules
from opgnode_reporting.report import Depth, Surface
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.typed_text import TypedText
from opgnode_reporting.vocabulary import BRIDGE, CROWN, FREE_TEXT, MISSING, PONTIC, RETAINER, TERMS, Term, is_triple

_OwnWords = Annotated[TypedText, Field(max_length=500)]


class Decide(BaseStep):
    """Accept or reject a finding. To reject one that the reader added removes it.

    A verdict on a bridge is one on each of its retainers and pontics.
    """

    action: Literal["accept", "reject"]
    id: Id

    def apply(self, copy: WorkingCopy) -> None:
        bridge = None if self.id in copy.findings else copy.bridges().get(self.id)
        for finding_id in bridge.parts if bridge else [self.id]:
            copy.decide(finding_id, self.action)


class Move(BaseStep):
    """Accept a finding at another location. Its lesions stay only if that is the next tooth."""

    action: Literal["move"] = "move"
    id: Id
    location: str

    def apply(self, copy: WorkingCopy) -> None:
        tracked = copy.tracked(self.id)
        tracked.decide("accept")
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


class Add(BaseStep):
    """Add a finding under a new ID. It has its tooth's outline, or none where no tooth is outlined.

    To call an outlined tooth missing removes that tooth.
    """

    action: Literal["add"] = "add"
    id: Id
    location: str
    field: str
    value: str
    text: _OwnWords = ""

    def apply(self, copy: WorkingCopy) -> None:
        _term_at(self.location, self.field, self.value, self.text)
        require_new(self.id, copy)
        finding = readers_finding(self.id, self.location, self.field, self.value)
        if finding.term is MISSING and (tooth := copy.tooth_at(self.location)):
            RemoveTooth(id=tooth.id).apply(copy)
        finding = finding.model_copy(update={"outline": copy.outline_at(self.location), "text": self.text.strip()})
        copy.findings[self.id] = TrackedFinding(finding, finding, "added", "accept")


class Change(BaseStep):
    """Accept a finding as another kind or grade, or with other details. It keeps its ID and its place."""

    action: Literal["change"] = "change"
    id: Id
    field: str
    value: str
    surfaces: tuple[Surface, ...] = ()
    depth: Depth | None = None
    text: _OwnWords = ""

    def apply(self, copy: WorkingCopy) -> None:
        tracked = copy.tracked(self.id)
        finding = tracked.finding
        term = _term_at(finding.location, self.field, self.value, self.text)
        if MISSING in (term, finding.term):
            raise OperatorError(refusals.GAP_UNCHANGEABLE())
        if (self.surfaces and not term.has_surfaces) or self.depth not in (None, *rules.depths_of(term)):
            raise OperatorError(f"{self.field} {self.value} has no such surface or depth")
        if term.kind is not finding.term.kind:
            finding = _as_another_kind(finding, term, copy)
        surfaces = tuple(surface for surface in get_args(Surface) if surface in self.surfaces)
        details = {"value": self.value, "surfaces": surfaces, "depth": self.depth, "text": self.text.strip()}
        tracked.finding = finding.model_copy(update=details)
        tracked.decide("accept")


class AddBridge(BaseStep):
    """Add a bridge from one tooth to another. Each tooth or implant in it is a retainer, and each gap a pontic.

    A crown becomes the retainer. A new part's ID is `id`, a hyphen and its number.
    """

    action: Literal["add_bridge"] = "add_bridge"
    id: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,29}$")]
    first: Tooth
    last: Tooth

    def apply(self, copy: WorkingCopy) -> None:
        arch = arch_of(self.first)
        if self.first.primary or self.last not in arch or self.first == self.last:
            raise OperatorError(refusals.NO_SPAN())
        start, end = sorted((self.first.column, self.last.column))
        parts = [self._add_part(number, copy) for number in arch[start : end + 1]]
        if RETAINER not in parts:
            raise OperatorError(refusals.NO_RETAINER())

    def _add_part(self, number: Tooth, copy: WorkingCopy) -> Term:
        here = {one.finding.term: one.finding.id for one in copy.included() if one.finding.location == number}
        part = RETAINER if copy.tooth_at(number) and PONTIC not in here else PONTIC
        if part in here:
            copy.decide(here[part], "accept")
        elif CROWN in here:
            Change(id=here[CROWN], field=part.field, value=part.value).apply(copy)
        else:
            Add(id=f"{self.id}-{number}", location=number, field=part.field, value=part.value).apply(copy)
        return part


def _term_at(location: str, field: str, value: str, text: str) -> Term:
    """Return the term that a reader states at a location. Raises OperatorError if they cannot."""
    _require_in_vocabulary(location, field, value)
    term = TERMS[field, value]
    if term is BRIDGE:
        raise OperatorError("a bridge follows from its retainers and pontics; add those")
    if bool(text.strip()) != (term is FREE_TEXT):
        raise OperatorError(refusals.WORDS_MISSING())
    return term


def _as_another_kind(finding: Finding, term: Term, copy: WorkingCopy) -> Finding:
    """Return a finding that rests on the reader. It keeps its outlines where they can be those of the new kind."""
    new = readers_finding(finding.id, finding.location, term.field, term.value)
    is_in_same_place = finding.term.has_surfaces and term.has_surfaces and finding.lesions
    if is_in_same_place or finding.drawn or not is_tooth(finding.location):
        return new.model_copy(update={"outline": finding.outline, "lesions": finding.lesions, "drawn": finding.drawn})
    return new.model_copy(update={"outline": copy.outline_at(finding.location)})


def _require_in_vocabulary(location: str, field: str, value: str) -> None:
    if not is_triple(location, field, value):
        raise OperatorError(refusals.NOT_POSSIBLE_THERE(triple=f"{location} {field} {value}"))


def _are_neighbours(first: str, second: str) -> bool:
    return is_tooth(first) and is_tooth(second) and Tooth(first).columns_from(Tooth(second)) in (0, 1)
