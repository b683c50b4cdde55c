"""Check a model's prose against the report's triples.

The guard works from a list of understood words, not of forbidden ones, so a disease that it has never heard of cannot
pass.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from opgnode.pipeline.questions.lexicon import QUALIFIERS, Role
from opgnode.pipeline.questions.places import locations_with, qualifiers_of
from opgnode.pipeline.questions.words import HEDGES
from opgnode.pipeline.vlm.sentences import Phrase, Sentence, Statement, read_sentences
from opgnode_reporting import Report, rules

_Places = dict[str, set[str]]
"""The places that a statement names, each with the locations that it can mean."""


def objections_to(sentence: Sentence, report: Report) -> list[str]:
    """Say, in our words, what a sentence claims that the findings do not support."""
    objections = [objection for statement in sentence.statements for objection in _objections(statement, report)]
    return list(dict.fromkeys(objections))


class Vetted(NamedTuple):
    """A model's text without its false sentences."""

    text: str
    marked: str
    """With a mark after each sentence that could not be checked."""
    dropped: int


def vet(text: str, report: Report) -> Vetted:
    """Drop each sentence that the findings show to be false."""
    sentences = read_sentences(text)
    kept = [sentence for sentence in sentences if not objections_to(sentence, report)]
    plain = "".join(sentence.text for sentence in kept)
    return Vetted(plain.strip(), "".join(map(_with_mark, kept)).strip(), len(sentences) - len(kept))


def _with_mark(sentence: Sentence) -> str:
    words = sentence.text.rstrip()
    white_space = sentence.text[len(words) :]
    return sentence.text if sentence.understood else f"{words} [not checked]{white_space}"


def _objections(statement: Statement, report: Report) -> Iterator[str]:
    teeth = statement.names(Role.NUMBER)
    described: _Places = {}
    for phrase in statement.phrases:
        qualifiers = phrase.names(*QUALIFIERS)
        described_teeth = _teeth_described_by(phrase, statement)
        if qualifiers and not described_teeth:
            described[f"the {' '.join(qualifiers)}"] = locations_with(qualifiers)
        for tooth in described_teeth:
            if wrong := set(qualifiers) - qualifiers_of(tooth):
                yield f"{tooth} is not {' '.join(sorted(wrong))}"
    places = {tooth: {tooth} for tooth in teeth} | described or {"any tooth": set(rules.ALL_LOCATIONS)}
    yield from _false_claims(statement, places, report)
    if not statement.affirms:
        yield from (f"no tooth {tooth} was seen" for tooth in teeth if not report.tooth(tooth))
    if not statement.claims:
        yield from (f"{name} was not seen" for name, meant in described.items() if not meant & _outlined(report))
    yield from _false_counts(statement, places, report)


def _teeth_described_by(phrase: Phrase, statement: Statement) -> list[str]:
    """Return the teeth that a phrase's qualifiers apply to: its own, and those of phrases without qualifiers."""
    bare = Statement([other for other in statement.phrases if not other.names(*QUALIFIERS)])
    return phrase.names(Role.NUMBER) + bare.names(Role.NUMBER)


def _false_claims(statement: Statement, places: _Places, report: Report) -> Iterator[str]:
    is_hedged = not HEDGES.isdisjoint(statement.names(Role.FILLER))
    for (topic, affirmed), (name, meant) in product(statement.claims, places.items()):
        found = [one for one in report.findings if one.term in topic.terms and meant.intersection(one.locations)]
        if affirmed:
            if not found:
                yield f"the findings have no {topic.name} for {name}"
            elif all(finding.possible and finding.term.hedge for finding in found) and not is_hedged:
                yield f"{topic.name} is only possible for {name}"
        elif found:
            yield f"the findings have the entry {topic.name} for {name}"
        elif not rules.rules_out(report, topic.terms, meant):
            yield f"{topic.name} was not ruled out for {name}"


def _false_counts(statement: Statement, places: _Places, report: Report) -> Iterator[str]:
    """Object to a wrong count of the teeth with a claimed finding, or of the natural teeth if none is claimed."""
    counted = [claim.topic.locations_in(report.findings) for claim in statement.claims] or [list(report.natural_teeth)]
    named_teeth = set(statement.names(Role.NUMBER))
    for count, meant, locations in product(statement.names(Role.COUNT), places.values(), counted):
        if int(count) != len((named_teeth or meant).intersection(locations)):
            yield f"the count is not {int(count)}"


def _outlined(report: Report) -> set[str]:
    sinuses = {f"sinus_{structure.side}" for structure in report.structures if structure.name == "maxillary_sinus"}
    return sinuses | {tooth.fdi for tooth in report.teeth}
