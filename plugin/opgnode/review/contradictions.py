"""What must be settled before a report can be signed, and what edits do that a reader may not have meant."""

from collections.abc import Iterator
from itertools import combinations

from opgnode_reporting import Report, rules
from opgnode_reporting.vocabulary import MISSING, PONTIC


def contradictions(report: Report) -> Iterator[tuple[str, str]]:
    """Yield each location whose findings cannot all be true, with what is wrong there, in the report's language."""
    wording = report.wording
    for location in dict.fromkeys(finding.location for finding in report.findings):
        terms = [finding.term for finding in report.findings_at(location)]
        if MISSING in terms and report.tooth(location):
            yield location, wording.say("it is outlined, and also reported as not seen")
        for pair in combinations(terms, 2):
            first, second = (wording.within(wording.say(term.words)) for term in pair)
            if pair[0] is pair[1] and not pair[0].repeatable:
                yield location, wording.say("{finding} is listed twice", finding=first)
            elif rules.contradict(*pair):
                yield location, wording.say("{first} and {second} exclude each other", first=first, second=second)


def side_effects(before: Report, after: Report) -> Iterator[tuple[str, str]]:
    """Yield each location that edits have changed in a way that the reader should check, with what has happened."""
    wording = after.wording
    not_natural = {tooth.id for tooth in before.teeth if tooth.kind != "tooth"}
    removed = {tooth.id for tooth in before.removed_teeth}
    for tooth in after.teeth:
        if tooth.id in not_natural and tooth.kind == "tooth":
            yield tooth.fdi, wording.say("it now counts as a natural tooth; if there is none, remove the tooth")
        if tooth.id in removed:
            yield tooth.fdi, wording.say("it is back without the findings that it had; add those that hold")
    for finding_id, location in _lone_pontics(after).items():
        if finding_id not in _lone_pontics(before):
            yield location, wording.say("no retainer holds this pontic")


def _lone_pontics(report: Report) -> dict[str, str]:
    """Return the locations of the pontics that are part of no bridge, by ID."""
    parts = {part for finding in report.findings for part in finding.parts}
    return {one.id: one.location for one in report.findings if one.term is PONTIC and one.id not in parts}
