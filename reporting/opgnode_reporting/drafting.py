"""The clinical sections as code drafts them. A reader may write any of them anew."""

from collections import defaultdict
from collections.abc import Sequence

from opgnode_reporting import prose, rules
from opgnode_reporting.quality import quality_lines
from opgnode_reporting.report import Change, Finding, Report, Section
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import (
    IMPLANT,
    JAWS,
    MISSING,
    PERIODONTIUM,
    SOFT_TISSUES,
    TERMS,
    Priority,
    fields_at,
    terms_of,
)
from opgnode_reporting.wording import Wording, to_translate

_PERIODONTAL_FIELDS = ("bone_loss", "furcation", "calculus")
_OTHERWISE_NOT_ASSESSED = to_translate("Otherwise not assessed.")
_ADVICE = {
    "caries": to_translate("Examine clinically, with bitewings where needed ({places})."),
    "periapical": to_translate("Test vitality, and take a periapical radiograph ({places})."),
    "root_remnant": to_translate("Decide whether to remove the root remnant ({places})."),
    "bone_loss": to_translate("Examine the periodontium, with probing depths."),
    "mandibular_canal": to_translate("Before any surgery, consider CBCT of the mandibular canal ({places})."),
}
"""By a finding's field or value."""


def quality(report: Report) -> list[str]:
    """Say how good the image is. Assumed sides stand here once the detector's limits are no longer printed."""
    sides = prose.assumed_sides(report) if report.review else []
    return [*quality_lines(report.quality, report.wording), *sides]


def teeth(report: Report) -> list[str]:
    """Return a line for each tooth with something to act on or to note, then the gaps, then the earlier treatment."""
    by_tooth = defaultdict(list)
    for location in sorted({finding.location for finding in report.findings if is_tooth(finding.location)}):
        for finding in report.findings_at(location):
            is_elsewhere = finding.term is MISSING or finding.field in _PERIODONTAL_FIELDS
            if finding.term.priority is not Priority.TREATMENT and not is_elsewhere:
                by_tooth[location].append(finding)
    for location, findings in by_tooth.items():
        findings[:0] = [finding for finding in report.findings_at(location) if finding.term is IMPLANT]
    by_urgency = sorted(by_tooth.values(), key=lambda findings: min(finding.term.priority for finding in findings))
    lines = [_findings_line(findings, report.wording) for findings in by_urgency]
    return [*lines, *prose.missing_teeth(report), *prose.treatment(report), prose.tooth_count(report)]


def periodontium(report: Report) -> list[str]:
    """Return a line for each kind of periodontal finding, or say what the lack of any means."""
    wording = report.wording
    lines = []
    for term, words, locations in prose.grouped_findings(report):
        if term.field in _PERIODONTAL_FIELDS:
            teeth_named = prose.tooth_ranges(filter(is_tooth, locations), wording)
            places = [wording.say("generalised") if PERIODONTIUM in locations else "", teeth_named]
            lines.append(f"{words}: {'; '.join(filter(None, places))}.")
    others = [finding for finding in report.findings_at(PERIODONTIUM) if finding.field not in _PERIODONTAL_FIELDS]
    lines += [f"{prose.describe(finding, wording)}." for finding in others]
    if lines:
        return lines
    _, *beyond_mild = terms_of("bone_loss")
    if report.teeth and rules.rules_out(report, beyond_mild, [PERIODONTIUM]):
        return [wording.say("No moderate or severe bone loss was detected.")]
    return [wording.say("Not assessed.")]


def regions(report: Report, locations: Sequence[str]) -> list[str]:
    """Return a line for each of a pair of regions: its findings, or that it has none, or that nobody looked."""
    wording = report.wording
    if not any(report.findings_at(location) or _was_looked_at(report, location) for location in locations):
        return [wording.say("Not assessed.")]
    lines = []
    for location in locations:
        if report.findings_at(location):
            line = _findings_line(report.findings_at(location), wording)
            lines.append(line if _was_looked_at(report, location) else f"{line} {wording.say(_OTHERWISE_NOT_ASSESSED)}")
        else:
            outcome = wording.say("no finding") if _was_looked_at(report, location) else wording.say("not assessed")
            lines.append(f"{wording.long_name(location)}: {outcome}.")
    return lines


def jaws(report: Report) -> list[str]:
    """Return the lines on the jaws, and on any findings in the soft tissues."""
    soft = [report.findings_at(location) for location in SOFT_TISSUES]
    return [*regions(report, JAWS), *(_findings_line(findings, report.wording) for findings in soft if findings)]


def leaves_unassessed(section: Section, wording: Wording) -> bool:
    """Whether a section says that nobody looked at its subject, or only for the findings that it names."""
    has_a_rest = any(line.endswith(wording.say(_OTHERWISE_NOT_ASSESSED)) for line in section.lines)
    return has_a_rest or section.lines == (wording.say("Not assessed."),)


def _was_looked_at(report: Report, region: str) -> bool:
    terms = [term for field in fields_at(region) for term in terms_of(field) if term.can_be_at(region)]
    return all(rules.was_assessed(report, region, term) for term in terms)


def _findings_line(findings: Sequence[Finding], wording: Wording) -> str:
    words = [prose.describe(finding, wording, within=True) for finding in findings]
    return f"{wording.long_name(findings[0].location)}: {'; '.join(words)}."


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
    both_signed = comparison.reviewed and report.review
    if not by_location and both_signed:
        lines.append(wording.say("Nothing that both reports assessed is new or gone."))
    elif not by_location:
        lines.append(wording.say("No change is clear."))
    if not both_signed:
        lines.append(
            wording.say(
                "Where a reading is unreviewed, only clear differences are listed, so changes may have been missed."
            )
        )
    return lines


def _change_words(change: Change, wording: Wording) -> str:
    term = TERMS[change.field, change.value]
    if term is MISSING and change.kind == "new":
        return wording.say("newly not seen")
    if term is MISSING:
        return wording.say("not seen before, and no longer a gap")
    words = wording.within(wording.say(term.words))
    return (
        wording.say("new: {finding}", finding=words)
        if change.kind == "new"
        else wording.say("gone: {finding}", finding=words)
    )


def recommendations(report: Report) -> list[str]:
    """Suggest the usual next step for each kind of finding that has one."""
    wording = report.wording
    lines = []
    for key, advice in _ADVICE.items():
        locations = sorted({finding.location for finding in report.findings if key in (finding.field, finding.value)})
        if locations:
            lines.append(wording.say(advice, places=wording.names(locations)))
    if report.quality and report.quality.consider_retake:
        lines.append(wording.say("Consider a retake if the clinical question concerns what is in doubt."))
    return lines or [wording.say("None follows from the findings above.")]
