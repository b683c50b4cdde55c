"""The teeth and regions that words of place mean."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import cast

from opgnode.pipeline.questions.lexicon import Word, names_of
from opgnode.pipeline.questions.words import QUALIFIERS, Role
from opgnode_reporting import Tooth
from opgnode_reporting.kinds import JAWS
from opgnode_reporting.rules import ALL_LOCATIONS
from opgnode_reporting.tooth import ALL_TEETH, is_tooth
from opgnode_reporting.wording import Notation

_LAST_FRONT_POSITION = 3
_REGION_QUALIFIERS = {
    "maxilla": ["upper"],
    "mandible": ["lower"],
    "sinus": ["upper", "sinus"],
    "tmj": ["joint"],
    "soft": ["soft tissue"],
}
_BY_UNIVERSAL = {tooth.universal.lower(): tooth for tooth in ALL_TEETH}
_BY_PALMER = {tooth.palmer.lower(): tooth for tooth in ALL_TEETH}


class NotUnderstood(ValueError):
    """Words have no meaning together, or more than one."""


def require(is_clear: object) -> None:
    """Raise NotUnderstood unless the meaning is clear."""
    if not is_clear:
        raise NotUnderstood


def places_of(phrases: Sequence[Sequence[Word]], notation: Notation) -> list[frozenset[str]]:
    """Return the locations of each phrase in a list such as "upper molars and premolars". Raises NotUnderstood."""
    whole = [list(phrase) for phrase in phrases]
    pairs = [(at, _overlap(first, second)) for at, (first, second) in enumerate(pairwise(phrases))]
    for at, overlap in pairs:
        whole[at + 1][:0] = _lacking(whole[at + 1], whole[at][:-overlap] if overlap else [])
    for at, overlap in reversed(pairs):
        own_start = len(whole[at + 1]) - len(phrases[at + 1])
        whole[at] += _lacking(whole[at], whole[at + 1][own_start + overlap :] if overlap else [])
    return [place for phrase in whole for place in _places(phrase, notation)]


def _overlap(first: Sequence[Word], second: Sequence[Word]) -> int:
    """Count the words on each side of a link that it joins. What stands before and after them is shared."""
    if names_of(first, Role.NUMBER) and names_of(second, Role.NUMBER):
        return 1 if first[-1].role is second[0].role is Role.NUMBER else 0
    roles, next_roles = ([word.role for word in phrase] for phrase in (first, second))
    overlap = max(count for count in range(len(first) + 1) if roles[len(first) - count :] == next_roles[:count])
    require(overlap or all(names_of(phrase, Role.KIND, Role.NUMBER, Role.REGION) for phrase in (first, second)))
    return overlap


def _lacking(phrase: list[Word], shared: list[Word]) -> list[Word]:
    return [word for word in shared if word.role in QUALIFIERS and not names_of(phrase, word.role)]


def _places(phrase: list[Word], notation: Notation) -> list[frozenset[str]]:
    """Return what one phrase means: one place, or two for "both sides"."""
    require(names_of(phrase, Role.KIND) or not names_of(phrase, Role.ORDINAL))
    if [word.name for word in phrase] == ["jaw"]:
        return [frozenset(JAWS)]
    numbers = names_of(phrase, Role.NUMBER)
    names = [name.split(",") for name in names_of(phrase, *QUALIFIERS)]
    is_palmer = notation != "universal" and names_of(phrase, Role.JAW, Role.SIDE, Role.QUADRANT)
    if is_palmer and len(numbers) == 1 and re.fullmatch("[1-8a-e]", numbers[0]):  # "lower left 6"
        names.append([f"position {numbers.pop()}"])
    places = [
        frozenset(location for location in ALL_LOCATIONS if qualifiers_of(location).issuperset(qualifiers))
        for qualifiers in product(*names)
    ]
    require(all(places))
    if not numbers:
        return places
    teeth = [tooth_of(number, notation) for number in numbers]
    named: list[frozenset[str]] = (
        [_between(teeth)] if names_of(phrase, Role.RANGE) else [frozenset({tooth}) for tooth in teeth]
    )
    require(all(place <= places[0] for place in named))
    return named


@cache
def qualifiers_of(location: str) -> set[str]:
    """Return the qualifiers that are true of a location, such as lower, left, first and molar for 36."""
    if not is_tooth(location):
        return {qualifier for part in location.split("_") for qualifier in _REGION_QUALIFIERS.get(part, [part])}
    tooth = Tooth(location)
    dentition = "primary" if tooth.primary else "permanent"
    segment = "front" if tooth.position <= _LAST_FRONT_POSITION else "back"
    position = tooth.palmer[-1].lower()
    kind = tooth.kind_name.removeprefix("primary ")
    return {*tooth.name.split(), kind, str(tooth.quadrant), f"position {position}", dentition, segment, "tooth"}


def _between(ends: list[Tooth]) -> frozenset[str]:
    first, last = ends[0], ends[-1]
    require(len(ends) == 2 and first.maxillary == last.maxillary and first.primary == last.primary)
    low, high = sorted((first.column, last.column))
    arch = [tooth for tooth in ALL_TEETH if tooth.maxillary == first.maxillary and tooth.primary == first.primary]
    return frozenset(tooth for tooth in arch if low <= tooth.column <= high)


def tooth_of(text: str, notation: Notation) -> Tooth:
    """Return the tooth that a number means. At a site that is not Universal, a Universal number needs its "#"."""
    name = re.sub(r"[#. ]|(?<=\d)[a-z]+$", "", text)  # an ending, as in the German "36er"
    as_fdi = Tooth(name) if is_tooth(name) else None
    as_universal = _BY_UNIVERSAL.get(name) if "." not in text and (notation == "universal" or "#" in text) else None
    tooth = _BY_PALMER.get(name) or (as_universal or as_fdi if notation == "universal" else as_fdi or as_universal)
    if tooth is None:
        raise NotUnderstood
    return tooth


def notation_in(words: Sequence[Word], default: Notation) -> Notation:
    """Return the notation that words name, as in "Universal 14", or else the default."""
    return cast(Notation, next(iter(names_of(words, Role.NOTATION)), default))


def teeth_in(words: Sequence[Word], notation: Notation) -> dict[str, Tooth]:
    """Return the teeth that words name by number, by their text. A number that means no tooth is left out."""
    teeth = {}
    for number in names_of(words, Role.NUMBER):
        try:
            teeth[number] = tooth_of(number, notation_in(words, notation))
        except NotUnderstood:
            continue
    return teeth
