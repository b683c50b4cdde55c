"""Split English text into tokens that code understands. Any other word becomes an UNKNOWN token.

The models' prose goes through here. The words for findings come from the vocabulary.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Self

from opgnode_reporting import Finding, Tooth
from opgnode_reporting.kinds import Group, Kind
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import FREE_TEXT, KINDS, MISSING, TERMS, Term, terms_of


class TokenKind(Enum):
    """What a token stands for."""

    TOOTH = auto()
    """An FDI number."""
    TOPIC = auto()
    """A kind of finding."""
    QUALIFIER = auto()
    """A word that narrows a place: left, lower, molar, sinus."""
    COUNT = auto()
    """The number in "30 teeth"."""
    NOT = auto()
    ABSENT = auto()
    """Of a tooth it means missing; of a finding, that there is none."""
    SEPARATOR = auto()
    """A comma, a semicolon or a conjunction."""
    WORD = auto()
    """A known word that claims nothing."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Topic:
    """The findings that a word speaks of: "crown" takes in bridge retainers, and "caries" every grade."""

    name: str
    terms: tuple[Term, ...]

    @classmethod
    def of_term(cls, term: Term) -> Self:
        """Make the topic for a term and whatever counts as it."""
        terms = tuple(other for other in terms_of(term.field) if other.counts_as(term))
        return cls(term.words[:1].lower() + term.words[1:], terms)

    def covers(self, finding: Finding) -> bool:
        """Return whether the finding is of this topic."""
        return finding.term in self.terms

    def locations_in(self, findings: Iterable[Finding]) -> list[str]:
        """Return every location at which these findings have the topic."""
        return [location for finding in findings if self.covers(finding) for location in finding.locations]


@dataclass(frozen=True)
class Token:
    """A word or a phrase. The text of a qualifier is its usual word, such as "upper" for "maxillary"."""

    kind: TokenKind
    text: str
    topic: Topic | None = None
    plural: bool = False


MISSING_TEETH = Topic.of_term(MISSING)
BACK_REFERENCES = {"it", "its", "they", "this", "these", "also", "too", "which"}
"""Words by which a sentence leans on the one before."""
VERBS = {"is", "are", "was", "were", "has", "have", "shows", "show", "carries", "carry", "appears", "appear"}

_NEUTRAL_WORDS = """a an the
tooth teeth on in at of to with for there or nor as well be been seen noted found detected present
visible identified observed evident evidence sign signs any
patient patient's side jaw jaws radiograph panoramic image
finding findings summary earlier previous treatment dental fdi number numbered affects affecting involves does do"""
HEDGES = {"possible", "possibly", "suspected", "likely", "probable", "probably", "may"}
_KNOWN_WORDS = {*_NEUTRAL_WORDS.split(), *BACK_REFERENCES, *VERBS, *HEDGES}
_QUALIFIERS = {
    "sinus": "(maxillary )?sinus(es)?",
    "joint": "(temporomandibular )?joints?|tmj",
    "soft tissue": "soft[ -]tissues?",
    "upper": "upper|maxilla(ry)?",
    "lower": "lower|mandible|mandibular",
    "left": "left",
    "right": "right",
    "periodontium": "periodontium|generali[sz]ed",
    "primary": "primary",
    "first": "first",
    "second": "second",
    "third": "third|wisdom",
    "central": "central",
    "lateral": "lateral",
    "incisor": "incisors?",
    "canine": "canines?",
    "premolar": "premolars?",
    "molar": "molars?",
}
_PLURAL_ENDINGS = ("rs", "nes", "ses", "ts")
"""Those of the qualifiers: molars, canines, sinuses, joints. The soft tissues of a side are one place."""
_REGION_QUALIFIERS = {
    "tmj": "joint",
    "soft": "soft tissue",
    "tissue": "soft tissue",
    "maxilla": "upper",
    "mandible": "lower",
}
_NEXT_WORD = re.compile(r"\d+\.\d+|[\w']+|[^\s.:()#*-]")
"""A decimal number, a word or a sign. White space and the signs that are left out here mean nothing."""


class _Rule:
    """A pattern, and the token that it stands for."""

    def __init__(self, pattern: str, kind: TokenKind, *, topic: Topic | None = None, qualifier: str = "") -> None:
        self.pattern = re.compile(rf"(?:{pattern})\b")
        self._kind = kind
        self._topic = topic
        self._qualifier = qualifier

    def token(self, text: str) -> Token:
        if self._qualifier:
            return Token(self._kind, self._qualifier, plural=text.endswith(_PLURAL_ENDINGS))
        return Token(self._kind, text, self._topic)


def topics(*, loosely: bool = False) -> list[tuple[str, Topic]]:
    """Return a regular expression for each thing that people call a kind, a grade or a group, with its topic.

    With `loosely`, the words that are understood only in a question follow.
    """
    terms = [term for term in TERMS.values() if term is not FREE_TEXT]
    named: dict[Kind | Group, Topic] = {term: Topic.of_term(term) for term in terms}
    for kind in KINDS.values():
        if not kind.value:
            named[kind] = Topic(kind.words.lower(), tuple(terms_of(kind.field)))
        for group in kind.groups:
            named[group] = Topic(group.name, tuple(term for term in terms if group in term.groups))
    patterns = [(_exact_names(entry), topic) for entry, topic in named.items()]
    if loosely:
        patterns += [(entry.question_words, topic) for entry, topic in named.items()]
    return [(pattern, topic) for pattern, topic in patterns if pattern]


def _exact_names(entry: Kind | Group) -> str:
    if entry.synonyms or isinstance(entry, Group):
        return entry.synonyms
    words = re.split("[ -]", entry.words.lower())
    return "[ -]".join(map(re.escape, words)) + "s?"


@lru_cache(maxsize=1)
def _rules(_kinds: tuple[Kind, ...]) -> list[_Rule]:
    """Compile the rules. They are kept for as long as the kinds stay the same."""
    return [
        _Rule(r"\d+ ?(-|to|through) ?(tooth )?#?\d+", TokenKind.UNKNOWN),  # a range claims teeth that it does not name
        _Rule(r"[0-9]{1,2}(?= teeth)", TokenKind.COUNT),
        _Rule(r"([1-4][1-8]|[5-8][1-5])(?!\.\d)", TokenKind.TOOTH),
        _Rule("needs attention|in fdi notation", TokenKind.WORD),
        *(_Rule(pattern, TokenKind.TOPIC, topic=topic) for pattern, topic in topics()),
        *(_Rule(pattern, TokenKind.QUALIFIER, qualifier=word) for word, pattern in _QUALIFIERS.items()),
        _Rule("absent|not (seen|visible|present|detected|found)", TokenKind.ABSENT),
        _Rule("no|not|without|neither|free of", TokenKind.NOT),
        _Rule("and|but|while|whereas", TokenKind.SEPARATOR),
    ]


def tokenise(text: str) -> list[Token]:
    """Split text into tokens. Where several rules fit, the longest match wins, and then the earlier rule."""
    plain = " ".join(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    tokens = []
    word = _NEXT_WORD.search(plain)
    while word:
        token, end = _token_at(word)
        tokens.append(token)
        word = _NEXT_WORD.search(plain, end)
    return tokens


def _token_at(word: re.Match[str]) -> tuple[Token, int]:
    """Return the token that begins with this word, and the index at which it ends."""
    matches = []
    for rule in _rules(tuple(KINDS.values())):
        if match := rule.pattern.match(word.string, word.start()):
            matches.append((rule.token(match[0]), match.end()))
    if matches:
        return max(matches, key=lambda token_and_end: token_and_end[1])
    return _single_word(word[0]), word.end()


def _single_word(word: str) -> Token:
    if word in (",", ";"):
        return Token(TokenKind.SEPARATOR, word)
    if word in _KNOWN_WORDS:
        return Token(TokenKind.WORD, word, plural=word == "teeth")
    return Token(TokenKind.UNKNOWN, word)


def texts_of(tokens: list[Token], *kinds: TokenKind) -> list[str]:
    """Return the texts of the tokens of these kinds, in order."""
    return [token.text for token in tokens if token.kind in kinds]


def teeth_in(text: str) -> list[Tooth]:
    """Return each FDI number that a text names, once."""
    numbers = texts_of(tokenise(text), TokenKind.TOOTH)
    return [Tooth(number) for number in dict.fromkeys(numbers)]


def qualifiers_of(location: str) -> set[str]:
    """Return the qualifiers that are true of a location, such as lower, left, first and molar for 36."""
    if is_tooth(location):
        return set(Tooth(location).name.split())
    return {_REGION_QUALIFIERS.get(part, part) for part in location.split("_")}
