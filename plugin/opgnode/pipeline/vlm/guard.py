"""Check a model's prose against the report's triples.

The guard works from a list of understood words, not of forbidden ones, so a disease that it has never heard of cannot
pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from opgnode.pipeline.questions.lexicon import HEDGES, TokenKind, Topic, qualifiers_of
from opgnode.pipeline.vlm.sentences import Phrase, Statement, read_sentences
from opgnode_reporting import Report, rules


@dataclass(frozen=True)
class CheckedSentence:
    """The guard's verdict on one sentence."""

    sentence: str
    objections: list[str]
    """What it claims that the findings do not support, in our words."""
    understood: bool


class _Place(NamedTuple):
    """A place that a statement speaks of, and the locations that it can mean."""

    name: str
    locations: set[str]


def check(text: str, report: Report) -> list[CheckedSentence]:
    """Check a text sentence by sentence. Joined, the sentences are the text again."""
    results = []
    for sentence in read_sentences(text):
        objections = [objection for statement in sentence.statements for objection in _objections(statement, report)]
        results.append(CheckedSentence(sentence.text, list(dict.fromkeys(objections)), sentence.understood))
    return results


class Vetted(NamedTuple):
    """A model's text without its false sentences."""

    text: str
    marked: str
    """With a mark after each sentence that could not be checked."""
    dropped: int


def vet(text: str, report: Report) -> Vetted:
    """Drop each sentence that the findings show to be false."""
    results = check(text, report)
    kept = [result for result in results if not result.objections]
    plain = "".join(result.sentence for result in kept)
    return Vetted(plain.strip(), "".join(map(_with_mark, kept)).strip(), len(results) - len(kept))


def _with_mark(result: CheckedSentence) -> str:
    words = result.sentence.rstrip()
    white_space = result.sentence[len(words) :]
    return result.sentence if result.understood else f"{words} [not checked]{white_space}"


def _objections(statement: Statement, report: Report) -> Iterator[str]:
    numbered = [_Place(tooth, {tooth}) for tooth in statement.texts(TokenKind.TOOTH)]
    described = _described_places(statement)
    places = numbered + described or [_Place("any tooth", set(rules.ALL_LOCATIONS))]
    yield from _misnamed_teeth(statement)
    yield from _false_claims(statement, places, report)
    if not statement.affirms:
        yield from (f"no tooth {place.name} was seen" for place in numbered if not report.tooth(place.name))
    if not statement.claims:
        yield from (f"{place.name} was not seen" for place in described if not place.locations & _outlined(report))
    yield from _false_counts(statement, places, report)


def _teeth_described_by(phrase: Phrase, statement: Statement) -> list[str]:
    """Return the teeth that a phrase's qualifiers apply to: its own, and those of phrases without qualifiers."""
    teeth = phrase.texts(TokenKind.TOOTH)
    for other in statement.phrases:
        if not other.texts(TokenKind.QUALIFIER):
            teeth += other.texts(TokenKind.TOOTH)
    return teeth


def _described_places(statement: Statement) -> list[_Place]:
    """Return the places that are given in words alone, such as "the lower left"."""
    places = []
    for phrase in statement.phrases:
        qualifiers = phrase.texts(TokenKind.QUALIFIER)
        if qualifiers and not _teeth_described_by(phrase, statement):
            locations = {location for location in rules.ALL_LOCATIONS if qualifiers_of(location).issuperset(qualifiers)}
            places.append(_Place(f"the {' '.join(qualifiers)}", locations))
    return places


def _misnamed_teeth(statement: Statement) -> Iterator[str]:
    for phrase in statement.phrases:
        for tooth in _teeth_described_by(phrase, statement):
            wrong = set(phrase.texts(TokenKind.QUALIFIER)) - qualifiers_of(tooth)
            if wrong:
                yield f"{tooth} is not {' '.join(sorted(wrong))}"


def _false_claims(statement: Statement, places: list[_Place], report: Report) -> Iterator[str]:
    for (topic, affirmed), place in product(statement.claims, places):
        found = _locations_of(topic, report) & place.locations
        if affirmed:
            if not found:
                yield f"the findings have no {topic.name} for {place.name}"
            elif _is_only_possible(topic, found, report) and HEDGES.isdisjoint(statement.texts(TokenKind.WORD)):
                yield f"{topic.name} is only possible for {place.name}"
        elif found:
            yield f"the findings have the entry {topic.name} for {place.name}"
        elif not rules.rules_out(report, topic.terms, place.locations):
            yield f"{topic.name} was not ruled out for {place.name}"


def _false_counts(statement: Statement, places: list[_Place], report: Report) -> Iterator[str]:
    """Object to a wrong count of the teeth with a claimed finding, or of the natural teeth if none is claimed."""
    counted = [_locations_of(claim.topic, report) for claim in statement.claims] or [set(report.natural_teeth)]
    named_teeth = set(statement.texts(TokenKind.TOOTH))
    for count, place, locations in product(statement.texts(TokenKind.COUNT), places, counted):
        if int(count) != len(locations & (named_teeth or place.locations)):
            yield f"the count is not {int(count)}"


def _is_only_possible(topic: Topic, locations: set[str], report: Report) -> bool:
    findings = [finding for finding in report.findings if topic.covers(finding) and locations & set(finding.locations)]
    return all(finding.possible and finding.term.hedge for finding in findings)


def _locations_of(topic: Topic, report: Report) -> set[str]:
    return set(topic.locations_in(report.findings))


def _outlined(report: Report) -> set[str]:
    sinuses = {f"sinus_{structure.side}" for structure in report.structures if structure.name == "maxillary_sinus"}
    return sinuses | {tooth.fdi for tooth in report.teeth}
