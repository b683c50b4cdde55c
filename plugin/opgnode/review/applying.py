"""Apply a reader's edits to a revision. Decisions by triple are first turned into steps on IDs."""

from collections.abc import Iterator

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.edits import Edits
from opgnode.review.steps import Step, take_step
from opgnode.review.steps.findings import Add, Decide, Move
from opgnode.review.steps.measurements import Measure
from opgnode.review.steps.numbers import Renumber
from opgnode.review.steps.outlines import DrawBox
from opgnode.review.steps.teeth import RestoreTooth
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import Finding, Report
from opgnode_reporting.ids import finding_id
from opgnode_reporting.kinds import Triple
from opgnode_reporting.report import Decision
from opgnode_reporting.vocabulary import MISSING


def apply(report: Report, edits: Edits) -> Report:
    """Return the report as edited. What is undecided stays. Raises OperatorError for edits that do not fit it."""
    return working_copy(report, edits).result()


def working_copy(report: Report, edits: Edits) -> WorkingCopy:
    """Return a revision's teeth and findings after the edits. Raises OperatorError for edits that do not fit it."""
    if report.withheld:
        raise OperatorError(refusals.NO_READING())
    unbound = tuple(item for index, item in enumerate(report.unbound) if index not in edits.dismissed)
    sides = "reader" if edits.sides_confirmed and report.sides == "assumed" else report.sides
    copy = WorkingCopy(report.model_copy(update={"unbound": unbound, "sides": sides}))
    for step in all_steps(edits, copy):
        take_step(copy, step)
    return copy


def all_steps(edits: Edits, copy: WorkingCopy) -> Iterator[Step]:
    """Yield the edits as steps. Each is to be taken on `copy` before the next is asked for."""
    yield from _renumbering(edits, copy.report)
    yield from _additions([decision for decision in edits.decisions if decision.action == "add"], copy.report)
    bridges = [finding for finding in copy.report.findings if finding.parts]
    verdicts = [decision for decision in edits.decisions if decision.action != "add"]
    for decision in verdicts:
        if not any(_names(decision, bridge) for bridge in bridges):
            yield from _verdicts(decision, copy)
    for bridge in bridges:
        if any(_names(decision, bridge) and decision.action == "reject" for decision in verdicts):
            yield Decide(action="reject", id=bridge.id)
    for measurement in copy.report.measurements:
        if measurement not in edits.measurements:
            yield Measure(action="remove_measurement", measurement=measurement)
    yield from (Measure(action="measure", measurement=measurement) for measurement in edits.measurements)
    yield from edits.steps


def _renumbering(edits: Edits, report: Report) -> Iterator[Step]:
    ids = {tooth.fdi: tooth.id for tooth in report.teeth}
    for number in edits.renumbered.keys() - ids.keys():
        raise OperatorError(f"tooth {number} is not outlined, so it cannot be renumbered")
    yield Renumber(numbers={ids[before]: after for before, after in edits.renumbered.items()})


def _additions(decisions: list[Decision], report: Report) -> Iterator[Step]:
    """Yield one finding for each triple, with all its boxes."""
    by_triple: dict[Triple, list[Decision]] = {}
    for decision in decisions:
        if decision.move_to:
            raise OperatorError(f"{' '.join(decision.triple)}: move_to goes with accept")
        by_triple.setdefault(decision.triple, []).append(decision)
    for (location, field, value), parts in by_triple.items():
        new_id = finding_id((location, field, value), added_in=report.revision + 1)
        text = "; ".join(dict.fromkeys(part.text.strip() for part in parts if part.text))
        yield Add.model_construct(id=new_id, location=location, field=field, value=value, text=text)
        yield from (DrawBox(id=new_id, box=part.box) for part in parts if part.box)


def _names(decision: Decision, finding: Finding) -> bool:
    """Return whether a decision is on this finding. One without an ID is on every finding that has its triple."""
    return decision.triple == finding.triple and decision.id in ("", finding.id)


def _verdicts(decision: Decision, copy: WorkingCopy) -> Iterator[Step]:
    """Yield a verdict on each finding that a decision names. A rejected gap gives its removed tooth back."""
    name = " ".join(decision.triple)
    if decision.box or decision.text:
        raise OperatorError(f"{name}: box and text go with add")
    named = [one for one in copy.findings.values() if one.origin != "added" and _names(decision, one.original)]
    if not named:
        raise OperatorError(refusals.NOT_IN_REPORT(name=name))
    for tracked in named:
        finding = tracked.original
        if tracked.verdict not in (None, decision.action):
            raise OperatorError(f"{name} is decided twice")
        if decision.move_to:
            yield Move(id=finding.id, location=decision.move_to)
        yield Decide(action="reject" if decision.action == "reject" else "accept", id=finding.id)
        removed = [tooth for tooth in copy.report.removed_teeth if tooth.fdi == finding.location]
        if removed and finding.term is MISSING and decision.action == "reject" and not copy.tooth_at(finding.location):
            yield RestoreTooth(id=removed[0].id)
