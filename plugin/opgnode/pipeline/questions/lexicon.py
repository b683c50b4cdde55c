"""Split English text into words that code understands. Any other word is UNKNOWN.

The words for findings come from the vocabulary. `words` lists the others, for questions and for the models' prose.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Self

from opgnode_reporting import Finding
from opgnode_reporting.kinds import Group, Kind
from opgnode_reporting.vocabulary import FREE_TEXT, TERMS, Term, terms_of


class Role(Enum):
    """What a word does in its sentence."""

    TOPIC = auto()
    NUMBER = auto()
    """A tooth's number. In a question it may be in any notation, or a range."""
    JAW = auto()
    SIDE = auto()
    QUADRANT = auto()
    ORDINAL = auto()
    KIND = auto()
    """Of tooth."""
    DENTITION = auto()
    REGION = auto()
    LINK = auto()
    WISH = auto()
    """What a question wants, such as a count or a summary."""
    NOUN = auto()
    """Ends a phrase of place, and narrows nothing: teeth, jaw, side."""
    COUNT = auto()
    """The number in "30 teeth"."""
    NOT = auto()
    ABSENT = auto()
    """Of a tooth it means missing; of a finding, that there is none."""
    FILLER = auto()
    UNKNOWN = auto()


QUALIFIERS = (Role.JAW, Role.SIDE, Role.QUADRANT, Role.ORDINAL, Role.KIND, Role.DENTITION, Role.REGION)
"""The roles of the words that narrow a place."""
PLACE_ROLES = (Role.NUMBER, *QUALIFIERS)


@dataclass(frozen=True)
class Topic:
    """The findings that a word speaks of: "crown" takes in bridge retainers, and "caries" every grade."""

    name: str
    terms: tuple[Term, ...]
    named_for: Term | None = None

    @classmethod
    def of_term(cls, term: Term) -> Self:
        """Make the topic for a term and whatever counts as it."""
        terms = tuple(other for other in TERMS.values() if other.counts_as(term))
        return cls(term.words[:1].lower() + term.words[1:], terms, term)

    def locations_in(self, findings: Iterable[Finding]) -> list[str]:
        """Return every location at which these findings have the topic."""
        return [location for finding in findings if finding.term in self.terms for location in finding.locations]


@dataclass(frozen=True)
class Word:
    """A word or a phrase, under its usual name, such as "upper" for the text "maxillary"."""

    role: Role
    name: str
    topic: Topic | None = None
    text: str = field(default="", compare=False)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The words that are understood in one sort of text."""

    tables: Sequence[Mapping[Role, Mapping[str, str]]]
    """Regular expressions, by role and usual name. Under an empty name, a word keeps its own text."""
    fillers: set[str]
    next_word: re.Pattern[str]
    """Finds where a word begins. What it passes over means nothing."""
    has_loose_names: bool = False
    """The kinds' `question_words` are understood too."""

    def split(self, text: str) -> list[Word]:
        """Split a text into words. Where several patterns fit, the longest match wins, and then the earlier one."""
        plain = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{EN DASH}", "-")
        plain = " ".join(plain.split())
        patterns = _patterns(self, tuple(term for term in TERMS.values() if term is not FREE_TEXT))
        words = []
        position = 0
        while found := self.next_word.search(plain, position):
            matches = [(match, word) for pattern, word in patterns if (match := pattern.match(plain, found.start()))]
            unlisted = Word(Role.FILLER if found[0] in self.fillers else Role.UNKNOWN, "")
            match, word = max(matches, key=lambda pair: pair[0].end(), default=(found, unlisted))
            words.append(Word(word.role, word.name or match[0], word.topic, match[0]))
            position = match.end()
        return words


@cache
def _patterns(lexicon: Lexicon, terms: tuple[Term, ...]) -> list[tuple[re.Pattern[str], Word]]:
    """Compile the pattern of each word, so that it cannot end in the middle of a longer one."""
    topics = _topics(terms)
    rules = [(_exact_names(entry), Word(Role.TOPIC, "", topic)) for entry, topic in topics.items()]
    if lexicon.has_loose_names:
        rules += [(entry.question_words, Word(Role.TOPIC, "", topic)) for entry, topic in topics.items()]
    for table in lexicon.tables:
        rules += [(pattern, Word(role, name)) for role, names in table.items() for name, pattern in names.items()]
    return [(re.compile(rf"(?:{pattern})(?!\B\w)"), word) for pattern, word in rules if pattern]


def _topics(terms: Sequence[Term]) -> dict[Kind | Group, Topic]:
    """Return the topic of each term, kind and group that people can name."""
    topics: dict[Kind | Group, Topic] = {term: Topic.of_term(term) for term in terms}
    for kind in dict.fromkeys(term.kind for term in terms):
        if not kind.value:
            topics[kind] = Topic(kind.words.lower(), tuple(terms_of(kind.field)))
        for group in kind.groups:
            topics[group] = Topic(group.name, tuple(term for term in terms if group in term.groups))
    return topics


def _exact_names(entry: Kind | Group) -> str:
    if entry.synonyms or isinstance(entry, Group):
        return entry.synonyms
    words = re.split("[ -]", entry.words.lower())
    return "[ -]".join(map(re.escape, words)) + "s?"


def names_of(words: Iterable[Word], *roles: Role) -> list[str]:
    """Return the names of the words that have these roles, in order."""
    return [word.name for word in words if word.role in roles]
