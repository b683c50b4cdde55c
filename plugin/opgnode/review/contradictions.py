"""What must be settled before a report can be signed."""

from collections.abc import Iterator
from itertools import combinations

from opgnode_reporting import Report, rules
from opgnode_reporting.vocabulary import MISSING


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
