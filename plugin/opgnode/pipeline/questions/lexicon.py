"""Split a text into the words of one language. Nothing is passed over: a word that is not listed is UNKNOWN."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, lru_cache

from opgnode.pipeline.questions.query import Topic, named_topics
from opgnode.pipeline.questions.words import NARROWER, OFTEN_MISTYPED, OPTIONS, PALMER, TOOTH, Role, listed_words
from opgnode_reporting.kinds import Group, Kind
from opgnode_reporting.vocabulary import TERMS, Term
from opgnode_reporting.wording import LANGUAGES, Wording

_NEXT_WORD = re.compile(r"""(?:# ?)?\d\w*|#?\w+|(?:(?<=\d)|(?<=\d ))-(?= ?(?:#|[ul][lr] ?)?\d)|[^\s()*"':#-]""")
_IN_EVERY_LANGUAGE = ((TOOTH, Role.NUMBER, ""), ("-", Role.RANGE, ""), ("[,;]", Role.LINK, ","))
_CUTS = range(4, 16)
"""Where the first part of a compound may end."""
_PREFIX_LETTERS = 2
_LEAST_LIKENESS = 0.84


@dataclass(frozen=True)
class Word:
    """A word or a phrase, under its usual name, such as "upper" for the text "maxillary"."""

    role: Role
    name: str = ""
    text: str = ""
    topic: Topic | None = None
    after: frozenset[Role] = frozenset()
    """The roles of the silent words before it."""


def readings(text: str, language: str) -> Iterator[list[Word]]:
    """Yield the words of a text as each language would have them, beginning with the given one."""
    for one in dict.fromkeys((language, *LANGUAGES)):
        yield split(text, one)


def best_reading(text: str, language: str) -> list[Word]:
    """Return the words of a text in the language that knows most of them."""
    return min(readings(text, language), key=lambda words: len(names_of(words, Role.UNKNOWN)))


def names_of(words: Iterable[Word], *roles: Role) -> list[str]:
    """Return the names of the words that have these roles, in order."""
    return [word.name for word in words if word.role in roles]


def plain(text: str) -> str:
    """Return a text in lower case, without accents, hyphens between words, and the marks around a sentence."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    letters = re.sub("[\u0300-\u036f¿¡]", "", letters).translate(str.maketrans("\u2019\u2013", "'-"))
    return " ".join(re.sub("(?<=[a-z])-(?=[a-z ])", " ", letters).split()).rstrip("?.! ")


def split(text: str, language: str) -> list[Word]:
    """Split a text into words. A compound of two known words is taken apart, and a few typing errors are put right."""
    return list(_split(plain(text), Wording(language), tuple(TERMS.values())))


@lru_cache(16)  # one question is read several times
def _split(text: str, wording: Wording, terms: tuple[Term, ...]) -> list[Word]:
    entries = _entries(wording, terms)
    words: list[Word] = []
    position = 0
    while found := _NEXT_WORD.search(text, position):
        word = _word_at(text, found.start(), entries)
        if word is None and (mended := _mended(found[0], entries, wording)):
            text = f"{text[: found.start()]}{mended}{text[found.end() :]}"
            word = _word_at(text, found.start(), entries)
        word = word or Word(Role.UNKNOWN, found[0], found[0])
        position = found.start() + len(word.text)
        if words and word.role is words[-1].role is Role.AMOUNT:  # "three six"
            first = words.pop()
            word = Word(Role.NUMBER, f"{first.name}.{word.name}", f"{first.text} {word.text}")
        elif word.name == "still" and names_of(words, Role.NOT, Role.LINK)[-1:] == ["neither"]:  # "weder ... noch"
            word = replace(word, role=Role.LINK, name="or")
        words.append(word)
    narrower = _compiled(wording.say(NARROWER), whole_words=False)
    return [
        replace(word, topic=replace(word.topic, asked_as=word.text))
        if word.topic and narrower.search(word.text)
        else word
        for word in _with_quadrants(words)
    ]


def _with_quadrants(words: list[Word]) -> list[Word]:
    """Give a digit the quadrant of the Palmer name that it follows, as in "LL6 and 7", but not in "LL6, 3 mm"."""
    words = list(words)
    for at in range(2, len(words)):
        first, link, number, *following = words[at - 2 : at + 2]
        is_listed = first.role is number.role is Role.NUMBER and link.role in (Role.LINK, Role.RANGE)
        name = first.name[:2] + number.name
        if is_listed and re.fullmatch(PALMER, name) and not names_of(following, Role.UNKNOWN):
            words[at] = replace(number, name=name)
    return words


_Entries = list[tuple[re.Pattern[str], str, Word]]


def _word_at(text: str, start: int, entries: _Entries) -> Word | None:
    matches = [
        (match[0], word)
        for whole, pattern, word in entries
        if whole.match(text, start)
        for alternative in _alternatives(pattern)
        if (match := alternative.match(text, start))
    ]
    if not matches:
        return None
    matched, word = max(matches, key=lambda pair: len(pair[0]))
    return replace(word, name=word.name or matched, text=matched)


def _mended(unknown: str, entries: _Entries, wording: Wording) -> str:
    """Return the known words that an unknown one stands for. Empty if there are none."""
    listed = [word for word in plain(wording.say(OFTEN_MISTYPED)).split() if word[0] == unknown[0]]
    listed = [word for word in listed if abs(len(word) - len(unknown)) <= 1]  # "implantable" is another word
    swapped = [word for word in listed if sorted(word) == sorted(unknown) and word[-1] == unknown[-1]]
    for spelling in swapped or get_close_matches(unknown, listed, 1, _LEAST_LIKENESS):
        return spelling
    prefixed = f"{unknown[:_PREFIX_LETTERS]} {unknown[_PREFIX_LETTERS:]}"
    if (prefix := _word_at(prefixed, 0, entries)) and prefix.name == "un":  # "unrestored"
        return prefixed
    for cut in _CUTS:
        parts = unknown[:cut], unknown[cut:]
        if len(parts[1]) >= _CUTS.start and all(any(one.fullmatch(part) for one, _, _ in entries) for part in parts):
            return " ".join(parts)
    return ""


def patterns() -> list[str]:
    """Return the English of every entry that a catalogue translates."""
    of_kinds = [text for entry, _ in _kinds(tuple(TERMS.values())) for text in (entry.synonyms, entry.question_words)]
    listed = [pattern for _, _, pattern in listed_words()]
    return [*listed, *filter(None, of_kinds), *OPTIONS.values(), NARROWER, OFTEN_MISTYPED]


@cache
def _entries(wording: Wording, terms: tuple[Term, ...]) -> _Entries:
    broad = named_topics(terms)
    rules = [
        (wording.say(pattern), Word(role, name, topic=broad[name] if role is Role.TOPIC else None))
        for role, name, pattern in listed_words()
    ]
    rules += [(pattern, Word(role, name)) for pattern, role, name in _IN_EVERY_LANGUAGE]
    for entry, topic in _kinds(terms):
        own = [wording.say(entry.synonyms), wording.say(entry.question_words)]
        if isinstance(entry, Kind):
            own.append(" ".join(map(re.escape, plain(wording.say(entry.words)).split())) + "(s|es|e|n|en)?")
        rules.append(("|".join(filter(None, own)), Word(Role.TOPIC, topic=topic)))
    return [(_compiled(pattern), pattern, word) for pattern, word in rules if pattern]


def _kinds(terms: tuple[Term, ...]) -> list[tuple[Kind | Group, Topic]]:
    """Return each term, kind and group that people can name, with its topic."""
    topics: dict[Kind | Group, Topic] = {term: Topic.of(term) for term in terms}
    for kind in dict.fromkeys(term.kind for term in terms):
        if not kind.value:
            topics[kind] = Topic(kind.words, tuple(term for term in terms if term.kind is kind))
        for group in kind.groups:
            topics[group] = Topic(group.words, tuple(term for term in terms if group in term.groups))
    return list(topics.items())


@cache
def _alternatives(pattern: str) -> list[re.Pattern[str]]:
    """Compile each alternative by itself, as a regular expression takes the first that fits and not the longest."""
    alternatives = [""]
    for piece in pattern.split("|"):
        unescaped = re.sub(r"\\.", "", alternatives[-1])
        if unescaped.count("(") > unescaped.count(")"):
            alternatives[-1] += f"|{piece}"
        else:
            alternatives.append(piece)
    return [_compiled(alternative) for alternative in alternatives[1:]]


@cache
def _compiled(pattern: str, *, whole_words: bool = True) -> re.Pattern[str]:
    """Compile a pattern for plain text, in which an umlaut may have been typed as two letters."""
    pattern = re.sub("([aou])\u0308", r"(?:\1e?)", unicodedata.normalize("NFKD", pattern))
    pattern = re.sub("[\u0300-\u036f]", "", pattern).replace("ß", "ss")
    return re.compile(rf"(?:{pattern})(?!\B\w)" if whole_words else pattern)
