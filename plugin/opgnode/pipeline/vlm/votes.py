"""Count the votes (OPGAgent 2.4): which of them speak of the same thing, and when they confirm it.

The detectors are one source, and so is each model, however often it is asked.
"""

from collections import Counter
from statistics import median_low

from opgnode.pipeline.vlm.log import CastVote
from opgnode_reporting import Report, Tooth
from opgnode_reporting.kinds import PRESENT, Kind
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import MISSING, TERMS, Term, terms_of

Subject = tuple[str, Kind]

_IDENTICAL_SOURCES = 2
"""So many sources confirm a finding if they give the identical triple."""
_ROUGHLY_AGREEING_SOURCES = 3
"""So many confirm it if they differ on the grade, or by one tooth."""


def subject_of(location: str, term: Term) -> Subject:
    """Return what a finding or a vote is about. All grades are one subject, and so are a crown and a retainer."""
    return location, (term.broader or term).kind


def confirmed_term(detected: Term | None, votes: list[CastVote]) -> Term | None:
    """Return what the detectors and the votes on one subject confirm, if anything. A model's last word counts."""
    last_words = {vote.step.source: vote.term for vote in votes}
    opinions = list(last_words.values())
    if detected:
        opinions.append(detected)
    if len(opinions) < _IDENTICAL_SOURCES:
        return None
    if opinions[0].grades:
        return _confirmed_grade(detected, opinions)
    if detected:
        return detected
    if len(set(opinions)) == 1:
        return opinions[0]
    return opinions[0].broader or opinions[0]


def _confirmed_grade(detected: Term | None, opinions: list[Term]) -> Term | None:
    seconded = [term for term, count in Counter(opinions).items() if count >= _IDENTICAL_SOURCES]
    seconded_grades = [term for term in seconded if term.grade]
    if len(seconded_grades) == 1:
        return seconded_grades[0]
    if not seconded and len(opinions) < _ROUGHLY_AGREEING_SOURCES:
        return None
    # The disease is there, but its grade is in dispute.
    field = opinions[0].field
    ungraded = TERMS.get((field, PRESENT))
    grades = terms_of(field)
    middle_grade = grades[median_low(grades.index(term) for term in opinions)]
    return ungraded or detected or middle_grade


def correct_miscounts(report: Report, votes: list[CastVote]) -> None:
    """Move votes that are one tooth off to where the detector, or most sources, have the finding."""
    detected = {subject_of(finding.location, finding.term) for finding in report.findings}
    for vote in votes:
        is_settled = vote.on_single_tooth or vote.term is MISSING or subject_of(vote.location, vote.term) in detected
        if not is_settled:
            vote.location = _likeliest_location(vote, votes, detected, report)


def _likeliest_location(vote: CastVote, votes: list[CastVote], detected: set[Subject], report: Report) -> str:
    def sources_at(location: str) -> set[str]:
        subject = subject_of(location, vote.term)
        return {other.step.source for other in votes if subject_of(other.location, other.term) == subject}

    def sources_around(tooth: str) -> set[str]:
        return sources_at(tooth).union(*map(sources_at, _neighbours(tooth, report)))

    here = vote.location
    # A source that names the neighbour too means two findings.
    neighbours = [tooth for tooth in _neighbours(here, report) if vote.step.source not in sources_at(tooth)]
    for tooth in neighbours:
        if subject_of(tooth, vote.term) in detected:
            return tooth
    is_seconded_here = report.tooth(here) is not None and len(sources_at(here)) >= _IDENTICAL_SOURCES
    voted_teeth = [tooth for tooth in (here, *neighbours) if report.tooth(tooth) and sources_at(tooth)]
    if is_seconded_here or not voted_teeth:
        return here
    best = max(voted_teeth, key=lambda tooth: (len(sources_at(tooth)), len(sources_around(tooth))))
    return best if len(sources_around(best)) >= _ROUGHLY_AGREEING_SOURCES else here


def _neighbours(location: str, report: Report) -> list[Tooth]:
    if not is_tooth(location):
        return []
    return [tooth.fdi for tooth in report.teeth if tooth.fdi.columns_from(Tooth(location)) == 1]
