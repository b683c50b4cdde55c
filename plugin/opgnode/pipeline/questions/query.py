"""What a multiple-choice question, or one of its options, speaks of."""

from collections.abc import Iterable
from dataclasses import dataclass

from opgnode.pipeline.questions.lexicon import MISSING_TEETH, Token, TokenKind, Topic, qualifiers_of, texts_of, tokenise
from opgnode_reporting import Finding, Report, Tooth, rules
from opgnode_reporting.vocabulary import Term

_QUESTION_WORDS = {
    "?", "what", "what's", "whats", "where", "how", "many", "much", "list", "name", "tell", "me", "about", "please",
    "following", "one", "can", "you", "see", "i", "he", "she", "all", "wrong", "condition", "status", "located", "lie",
    "lies", "count", "visualized", "visualised",
}  # fmt: skip


@dataclass(frozen=True)
class Query:
    """The findings and the places that a text names."""

    topics: list[Topic]
    teeth: list[str]
    qualifiers: set[str]
    words: set[str]
    """The texts of all its tokens."""

    def includes(self, location: str) -> bool:
        """Return whether a location is among those that are asked about."""
        if self.teeth and location not in self.teeth:
            return False
        return self.qualifiers <= qualifiers_of(location)

    def locations_of(self, topic: Topic, findings: Iterable[Finding]) -> list[str]:
        """Return where these findings have the topic, within what is asked about."""
        return list(filter(self.includes, topic.locations_in(findings)))

    def natural_teeth(self, report: Report) -> list[Tooth]:
        """Return the natural teeth that were seen, within what is asked about."""
        return [tooth for tooth in report.natural_teeth if self.includes(tooth)]

    def unassessed(self, topic: Topic, report: Report) -> list[Term]:
        """Return the terms of a topic that were not looked for everywhere that is asked about."""
        locations = [location for location in rules.ALL_LOCATIONS if self.includes(location)]
        return rules.unassessed_terms(report, topic.terms, locations)


def parse_query(text: str) -> Query | None:
    """Understand a text, or return None if it has an unknown word, a negation, or both sides or jaws at once."""
    tokens = tokenise(text)
    if not all(map(_is_understood, tokens)):
        return None
    qualifiers = set(texts_of(tokens, TokenKind.QUALIFIER))
    if {"left", "right"} <= qualifiers or {"upper", "lower"} <= qualifiers:
        return None
    topics = [token.topic for token in tokens if token.topic]
    if texts_of(tokens, TokenKind.ABSENT):
        if topics:  # "where is caries absent" is a negation
            return None
        topics = [MISSING_TEETH]
    return Query(topics, texts_of(tokens, TokenKind.TOOTH), qualifiers, {token.text for token in tokens})


def _is_understood(token: Token) -> bool:
    if token.kind is TokenKind.UNKNOWN:
        return token.text in _QUESTION_WORDS
    return token.kind not in (TokenKind.NOT, TokenKind.COUNT)
