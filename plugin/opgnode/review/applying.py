"""Turn a reading and a reader's edits into the report's findings and teeth."""

from collections import defaultdict

from opgnode.review.edits import Edits, check_edits
from opgnode_reporting import Finding, Report, SeenTooth, Tooth, causes, rules
from opgnode_reporting.places import place_of
from opgnode_reporting.report import REVIEWER, Decision
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.view import corners
from opgnode_reporting.vocabulary import MEASURED_FIELDS, MISSING, TERMS, Priority, Triple


def apply(report: Report, edits: Edits) -> Report:
    """Return the report as edited. What is undecided stays. Raises OperatorError for edits that do not fit it."""
    report = with_emptied_places(report, edits)
    check_edits(report, edits)
    tooth_map = _tooth_map(report, edits)
    findings, uncertain = _decided(report, edits, tooth_map)
    findings += _added(edits, tooth_map)
    findings = [finding for finding in findings if _still_qualifies(finding, findings)]
    teeth, removed_teeth = _teeth(tooth_map, findings)
    looked_at = [(finding.location, finding.field) for finding in findings if _shows_a_search(finding)]
    update = {
        "teeth": teeth,
        "removed_teeth": removed_teeth,
        "findings": tuple(sorted(findings, key=lambda finding: finding.location)),
        "uncertain": tuple(finding for finding in uncertain if not _is_settled(finding, findings, tooth_map)),
        "unbound": tuple(item for index, item in enumerate(report.unbound) if index not in edits.dismissed),
        "not_assessed": rules.still_unassessed(report, looked_at),
        "sides": "reader" if edits.sides_confirmed and report.sides == "assumed" else report.sides,
        "measurements": edits.measurements,
        "narrative": "",  # a model wrote it of the findings as they were
        "sections": (),
        "called_normal": (),
    }
    return report.model_copy(update=update)


def with_emptied_places(report: Report, edits: Edits) -> Report:
    """Return the report with a gap at each number that a renumbered tooth has left. The reader may reject it."""
    if report.dentition == "developing":
        return report
    taken: set[str] = {edits.new_number(tooth.fdi) for tooth in report.teeth}
    taken |= {one.location for one in (*report.findings, *report.uncertain) if one.term is MISSING}
    taken |= {one.location for one in edits.decisions if one.action == "add" and one.field == MISSING.field}
    taken |= {one.move_to for one in edits.decisions if one.move_to and one.value == MISSING.value}
    bare = report.model_copy(update={"teeth": (), "findings": (), "uncertain": ()})
    gaps = [
        Finding(
            location=tooth.fdi,
            field=MISSING.field,
            value=MISSING.value,
            confidence=1,
            evidence=(REVIEWER,),
            outline=place_of(bare, tooth.fdi),
            why=causes.RENUMBERED(),
        )
        for tooth in report.teeth
        if tooth.fdi not in taken and not tooth.fdi.primary
    ]
    return report.model_copy(update={"findings": (*report.findings, *gaps)})


def _tooth_map(report: Report, edits: Edits) -> Report:
    """Return the report with just its renumbered teeth and its gaps. Moved and added findings get outlines from it."""
    teeth = tuple(tooth.model_copy(update={"fdi": edits.new_number(tooth.fdi)}) for tooth in report.teeth)
    gaps = tuple(finding for finding in (*report.findings, *report.uncertain) if finding.term is MISSING)
    return report.model_copy(update={"teeth": teeth, "findings": gaps, "uncertain": ()})


def _decided(report: Report, edits: Edits, tooth_map: Report) -> tuple[list[Finding], list[Finding]]:
    """Return the revision's findings and its uncertain ones after the decisions. An accepted one is certain."""
    findings = []
    uncertain = []
    for finding in (*report.findings, *report.uncertain):
        decision = edits.decision_on(finding)
        placed = _placed(finding, edits, tooth_map)
        if decision is None and finding in report.findings:
            findings.append(placed)
        elif decision is None:
            uncertain.append(placed)
        elif decision.action == "accept":
            findings.append(placed.model_copy(update={"disputed_by": (), "possible": False}))
    return findings, uncertain


def _placed(finding: Finding, edits: Edits, tooth_map: Report) -> Finding:
    """A finding goes along with its renumbered tooth, unless the reader has moved it to another."""
    location = edits.new_location(finding)
    if location != edits.model_copy(update={"decisions": ()}).new_location(finding):
        return _moved(finding, location, tooth_map)
    if location == finding.location:
        return finding
    if Tooth(location).quadrant != Tooth(finding.location).quadrant:  # mesial and distal may have changed places
        finding = finding.model_copy(update={"surfaces": ()})
    depth = finding.depth if finding.field == "caries" else None
    return finding.model_copy(update={"location": location, "depth": depth})


def _moved(finding: Finding, location: str, tooth_map: Report) -> Finding:
    """A lesion between two teeth stays where it was outlined. One that moves further was outlined wrongly."""
    update: dict[str, object] = {"location": location, "surfaces": (), "depth": None}
    if not (finding.lesions and _are_neighbours(finding.location, location)):
        update |= {
            "outline": place_of(tooth_map, location),
            "drawn": False,
            "lesions": (),
            "distance": None,
            "why": None,
            "measurements": (),
        }
    return finding.model_copy(update=update)


def _are_neighbours(first: str, second: str) -> bool:
    return is_tooth(first) and is_tooth(second) and Tooth(first).columns_from(Tooth(second)) in (0, 1)


def _added(edits: Edits, tooth_map: Report) -> list[Finding]:
    by_triple: dict[Triple, list[Decision]] = defaultdict(list)
    for decision in edits.decisions:
        if decision.action == "add":
            by_triple[decision.triple].append(decision)
    findings = []
    for (location, field, value), decisions in by_triple.items():
        boxes = tuple(dict.fromkeys(corners(decision.box) for decision in decisions if decision.box))
        is_whole_tooth = field == MISSING.field or TERMS[field, value].priority is Priority.TREATMENT
        finding = Finding(
            location=location,
            field=field,
            value=value,
            confidence=1,
            evidence=(REVIEWER,),
            outline=boxes[0] if boxes else place_of(tooth_map, location),
            drawn=bool(boxes),
            lesions=() if is_whole_tooth and is_tooth(location) else boxes,
            text="; ".join(dict.fromkeys(decision.text.strip() for decision in decisions if decision.text)),
        )
        findings.append(finding)
    return findings


def _shows_a_search(finding: Finding) -> bool:
    """Whether a reader's finding shows that they have searched its place for all of its field.

    Braces and plates catch the eye. To note them is not to have searched the jaw for lesions.
    """
    is_device_in_jaw = finding.term.priority is Priority.TREATMENT and not is_tooth(finding.location)
    return finding.by_reviewer and not is_device_in_jaw


def _still_qualifies(finding: Finding, findings: list[Finding]) -> bool:
    """A measured angulation or proximity goes when the impaction or the implant that it qualifies does."""
    if finding.field not in MEASURED_FIELDS or finding.by_reviewer:
        return True
    others = [other.term for other in findings if other.location == finding.location]
    return rules.can_qualify(finding.term, Tooth(finding.location), others)


def _is_settled(uncertain: Finding, findings: list[Finding], tooth_map: Report) -> bool:
    """Whether it is now a finding, or was a possible gap whose number a tooth has been given."""
    if uncertain.term is MISSING and tooth_map.tooth(uncertain.location):
        return True
    return any(finding.triple == uncertain.triple for finding in findings)


def _teeth(tooth_map: Report, findings: list[Finding]) -> tuple[tuple[SeenTooth, ...], tuple[SeenTooth, ...]]:
    """Return the teeth, and those removed: a reader who adds that a tooth is missing says that its outline is none."""
    earlier_removed = [tooth for tooth in tooth_map.removed_teeth if not tooth_map.tooth(tooth.fdi)]
    teeth = []
    removed = []
    for tooth in sorted([*tooth_map.teeth, *earlier_removed], key=lambda tooth: tooth.fdi):
        here = [finding for finding in findings if finding.location == tooth.fdi]
        if any(one.term is MISSING and one.by_reviewer and not causes.RENUMBERED.matches(one.why) for one in here):
            removed.append(tooth)
        else:
            teeth.append(tooth.model_copy(update={"kind": rules.tooth_kind([finding.term for finding in here])}))
    return tuple(teeth), tuple(removed)
