"""How two states of one reading differ, tooth by tooth and finding by finding."""

from collections.abc import Hashable
from typing import NamedTuple

from opgnode_reporting import Finding, Report, prose
from opgnode_reporting.measuring import describe_measurement
from opgnode_reporting.wording import to_translate

_OF_TOOTH = (to_translate("Removed teeth"), to_translate("Restored teeth"), to_translate("Renumbered"))
_OF_FINDING = (to_translate("Rejected"), to_translate("Added"), to_translate("Moved"))


class _Statement(NamedTuple):
    """What a report says of one tooth, finding or measurement."""

    fact: Hashable
    """It is equal in two reports that say the same, whatever numbers the teeth have there."""
    words: str
    titles: tuple[str, str, str]
    """For when it is gone, new or changed."""


def facts(report: Report) -> set[Hashable]:
    """Return all that edits can change in a report, in a form that can be compared."""
    return {statement.fact for statement in _statements(report).values()}


def describe_differences(before: Report, after: Report) -> list[str]:
    """Return a line for each kind of difference, such as "Rejected: 36 Caries; 37 Crown"."""
    old = _statements(before.worded(after.wording))
    new = _statements(after)
    items: dict[str, list[str]] = {}
    for key, statement in (old | new).items():
        gone, added, changed = statement.titles
        if key not in new:
            items.setdefault(gone, []).append(statement.words)
        elif key not in old:
            items.setdefault(added, []).append(statement.words)
        elif old[key].fact != statement.fact:
            items.setdefault(changed, []).append(f"{old[key].words} → {statement.words}")
    return [f"{after.wording.say(title)}: {'; '.join(words)}" for title, words in items.items()]


def finding_name(report: Report, finding: Finding) -> str:
    """Return a finding's place and kind, such as "36 Caries", and its side if it lies in a jaw."""
    wording = report.wording
    kind = finding.text or wording.say(finding.term.words)
    return f"{wording.short_name(finding.location)} {kind} {prose.side_of(report, finding)}".rstrip()


def _statements(report: Report) -> dict[Hashable, _Statement]:
    """Return the teeth and findings by their IDs, and the measurements by their points. A bridge is its parts."""
    wording = report.wording
    tooth_ids: dict[str | None, str] = {tooth.fdi: tooth.id for tooth in report.teeth}
    statements: dict[Hashable, _Statement] = {}
    for tooth in report.teeth:
        statements[tooth.id] = _Statement((tooth.id, tooth.fdi), wording.tooth(tooth.fdi), _OF_TOOTH)
    for finding in (one for one in report.findings if not one.parts):
        drawn = finding.outlines if finding.drawn else finding.lesions
        fact: Hashable = (tooth_ids.get(finding.location, finding.location), finding.term, drawn, finding.text)
        statements[finding.id] = _Statement(fact, finding_name(report, finding), _OF_FINDING)
    for one in report.measurements:
        fact = (one.kind, one.points, tooth_ids.get(one.tooth, one.tooth))
        statements[one.kind, one.points] = _Statement(fact, describe_measurement(one, report), _OF_FINDING)
    return statements
