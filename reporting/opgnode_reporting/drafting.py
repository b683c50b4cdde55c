"""The clinical sections as code drafts them. A reader may write any of them anew."""

from collections import defaultdict
from collections.abc import Sequence

from opgnode_reporting import prose, rules
from opgnode_reporting.causes import PARTIAL_DRAFT
from opgnode_reporting.kinds import JAWS, PERIODONTIUM, SOFT_TISSUES, TEETH, Priority
from opgnode_reporting.quality import quality_lines
from opgnode_reporting.report import Change, Finding, Report
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import IMPLANT, MISSING, terms_at, terms_of
from opgnode_reporting.wording import Wording


def quality(report: Report) -> list[str]:
    """Say how good the image is. Assumed sides stand here once the detector's limits are no longer printed."""
    sides = prose.assumed_sides(report) if report.review else []
    return [*quality_lines(report.quality, report.wording), *sides]


def teeth(report: Report) -> list[str]:
    """Return a line for each tooth with something to act on or to note, then the gaps, then the earlier treatment."""
    listed = []
    for tooth in sorted({finding.location for finding in report.findings if is_tooth(finding.location)}):
        here = [one for one in report.findings_at(tooth) if one.location == tooth and one.term.section == TEETH]
        notable = [one for one in here if one.term.priority is not Priority.TREATMENT and one.term is not MISSING]
        if notable:
            listed.append([one for one in here if one.term is IMPLANT] + notable)
    by_urgency = sorted(listed, key=lambda findings: min(finding.priority for finding in findings))
    lines = [_findings_line(report, findings) for findings in by_urgency]
    return [*lines, *prose.missing_teeth(report), *prose.treatment(report), prose.tooth_count(report)]


def periodontium(report: Report) -> list[str]:
    """Return a line for each kind of periodontal finding, or say what the lack of any means."""
    wording = report.wording
    lines = []
    for term, words, findings in prose.grouped_findings(report):
        if term.section == PERIODONTIUM:
            locations = {location for finding in findings for location in finding.locations}
            teeth_named = prose.tooth_ranges(filter(is_tooth, locations), wording)
            places = [wording.say("generalised") if PERIODONTIUM in locations else "", teeth_named]
            lines.append(f"{words}: {'; '.join(filter(None, places))}.")
    others = [one for one in report.findings_at(PERIODONTIUM) if one.term.section != PERIODONTIUM]
    lines += [f"{prose.describe(finding, wording)}." for finding in others]
    if lines:
        return lines
    if has_no_bone_loss(report):
        return [wording.say("No moderate or severe bone loss was detected.")]
    return [wording.say("Not assessed.")]


def has_no_bone_loss(report: Report) -> bool:
    """Return whether generalised moderate and severe bone loss are ruled out."""
    _, *beyond_mild = terms_of("bone_loss")
    return bool(report.teeth) and rules.rules_out(report, beyond_mild, [PERIODONTIUM])


def regions(report: Report, locations: Sequence[str]) -> list[str]:
    """Return a line for each of a pair of regions: its findings, or that it has none, or that nobody looked."""
    if not any(report.findings_at(location) or was_looked_at(report, location) for location in locations):
        return [report.wording.say("Not assessed.")]
    return [region_line(report, location) for location in locations]


def region_line(report: Report, region: str) -> str:
    """Name a region with its findings, and say so if it was not assessed for others."""
    wording = report.wording
    is_assessed = was_looked_at(report, region)
    if findings := report.findings_at(region):
        line = _findings_line(report, findings)
        return line if is_assessed else f"{line} {wording.say('Otherwise not assessed.')}"
    outcome = wording.say("no finding") if is_assessed else wording.say("not assessed")
    return f"{wording.long_name(region)}: {outcome}."


def jaws(report: Report) -> list[str]:
    """Return the lines on the jaws, and on any findings in the soft tissues."""
    soft = [report.findings_at(location) for location in SOFT_TISSUES]
    return [*regions(report, JAWS), *(_findings_line(report, findings) for findings in soft if findings)]


def was_looked_at(report: Report, region: str) -> bool:
    """Return whether a region was assessed for every kind of finding that detectors or models can report there."""
    return not rules.unassessed_terms(report, terms_at(region), [region])


def _findings_line(report: Report, findings: Sequence[Finding]) -> str:
    words = [prose.describe_with_side(report, finding, within=True) for finding in findings]
    return f"{report.wording.long_name(findings[0].location)}: {'; '.join(words)}."


def changes(report: Report) -> list[str]:
    """Say what is new and what is gone since the previous radiograph. Empty if there is none."""
    wording = report.wording
    comparison = report.comparison
    if comparison is None:
        return []
    by_location = defaultdict(list)
    for change in comparison.changes:
        by_location[change.location].append(_change_words(change, wording))
    lines = [wording.say("Compared with the radiograph of {day}.", day=comparison.taken)]
    lines += [f"{wording.long_name(location)}: {'; '.join(words)}." for location, words in by_location.items()]
    if comparison.reviewed and report.review and not comparison.unclear:
        return lines if by_location else [*lines, wording.say("Nothing that both reports assessed is new or gone.")]
    if not by_location:
        lines.append(wording.say("No change is clear."))
    if comparison.unclear:
        return [*lines, wording.say("Differences that may be chance are not listed.")]
    caveat = wording.say(
        "Where a reading is unreviewed, only clear differences are listed, so changes may have been missed."
    )
    return [*lines, caveat]


def _change_words(change: Change, wording: Wording) -> str:
    is_new = change.kind == "new"
    if change.term is MISSING:
        return wording.say("newly not seen") if is_new else wording.say("not seen before, and no longer a gap")
    words = wording.within(wording.say(change.term.words))
    return wording.say("new: {finding}", finding=words) if is_new else wording.say("gone: {finding}", finding=words)


def recommendations(report: Report) -> list[str]:
    """Suggest the usual next step for each kind of finding that has one."""
    wording = report.wording
    locations: dict[str, set[str]] = defaultdict(set)
    for findings in report.findings_by_term().values():
        for finding in findings:
            locations[_advice(finding, report)].update(finding.locations)
    lines = [wording.say(advice, places=wording.names(sorted(at))) for advice, at in locations.items() if advice]
    if report.quality and report.quality.consider_retake:
        lines.append(wording.say("Consider a retake if the clinical question concerns what is in doubt."))
    if any(map(PARTIAL_DRAFT.matches, report.warning_reasons)):
        return lines  # what is held back may well call for one
    return lines or [wording.say("None follows from the findings above.")]


def _advice(finding: Finding, report: Report) -> str:
    """Return the next step that fits a finding and whatever else its tooth has. Empty if there is none."""
    beside = {other.kind for other in report.findings_at(finding.location)}
    return next((advice for kind, advice in finding.term.advice_beside if kind in beside), finding.term.advice)
