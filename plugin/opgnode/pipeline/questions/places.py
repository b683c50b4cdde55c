"""The teeth and regions that words of place mean."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opgnode.pipeline.questions.lexicon import PLACE_ROLES, QUALIFIERS, Role, Word, names_of
from opgnode_reporting import Tooth
from opgnode_reporting.rules import ALL_LOCATIONS
from opgnode_reporting.tooth import ALL_TEETH, QUADRANTS, is_tooth
from opgnode_reporting.wording import Notation, Wording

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


class NoSuchTooth(ValueError):
    """A number means no tooth, or a range runs from one jaw to the other."""


@dataclass(frozen=True)
class Place:
    """Some locations, and how they were understood."""

    locations: frozenset[str]
    words: str
    by_number: tuple[Tooth, ...]
    descriptions: int
    """How many places it names in words, such as two in "left or right"."""


def place_of(words: Sequence[Word], notation: Notation) -> Place | None:
    """Return what the words of place among these mean together, or None if there are none. Raises NoSuchTooth."""
    phrases = list(_phrases(words))
    if not phrases:
        return None
    locations: set[str] = set()
    names = []
    numbered = []
    descriptions = 0
    for index, own in enumerate(phrases):
        teeth = [tooth for number in names_of(own, Role.NUMBER) for tooth in _teeth(number, notation)]
        phrase = own if teeth else _completed(phrases, index)
        described = locations_with(names_of(phrase, *QUALIFIERS))
        if not described.issuperset(teeth):
            raise NoSuchTooth
        locations.update(teeth or described)
        names += [Wording(notation=notation).long_name(tooth) for tooth in teeth] or [_in_words(phrase)]
        numbered += teeth
        descriptions += not teeth
    if not locations:
        raise NoSuchTooth
    return Place(frozenset(locations), " or ".join(dict.fromkeys(names)), tuple(dict.fromkeys(numbered)), descriptions)


def _phrases(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Split the words of place into phrases, at "and" and "or"."""
    phrase: list[Word] = []
    for word in [*words, Word(Role.LINK, "and")]:
        if word.role in (*PLACE_ROLES, Role.NOUN):
            phrase.append(word)
        elif word.role is Role.LINK and word.name in ("and", "or"):
            if names_of(phrase, *PLACE_ROLES):
                yield phrase
            phrase = []


def _completed(phrases: list[list[Word]], index: int) -> list[Word]:
    """Take over what a phrase shares with its neighbour: "upper [molars] and lower molars", "and [upper] premolars"."""
    phrase = list(phrases[index])
    following = phrases[index + 1] if index + 1 < len(phrases) else []
    has_noun = names_of(phrase, Role.KIND, Role.NOUN, Role.REGION)
    noun_at = next((at for at, word in enumerate(following) if word.role is Role.KIND), len(following))
    shared = following[noun_at + 1 :] if has_noun else following
    if index > 0 and not names_of(phrase, Role.JAW, Role.SIDE, Role.QUADRANT, Role.REGION):
        shared = [*shared, *(word for word in _completed(phrases, index - 1) if word.role in (Role.JAW, Role.SIDE))]
    for word in shared:
        if word.role is not Role.NUMBER and not names_of(phrase, word.role):
            phrase.append(word)
    return phrase


def locations_with(qualifiers: Sequence[str]) -> set[str]:
    """Return the locations of which all these qualifiers are true."""
    return {location for location in ALL_LOCATIONS if qualifiers_of(location).issuperset(qualifiers)}


def qualifiers_of(location: str) -> set[str]:
    """Return the qualifiers that are true of a location, such as lower, left, first and molar for 36."""
    if not is_tooth(location):
        return {qualifier for part in location.split("_") for qualifier in _REGION_QUALIFIERS.get(part, [part])}
    tooth = Tooth(location)
    dentition = "primary" if tooth.primary else "permanent"
    segment = "front" if tooth.position <= _LAST_FRONT_POSITION else "back"
    return {*tooth.name.split(), tooth.kind_name.removeprefix("primary "), str(tooth.quadrant), dentition, segment}


def _in_words(phrase: list[Word]) -> str:
    in_order = [word for role in QUALIFIERS for word in phrase if word.role is role]
    return " ".join(QUADRANTS[int(word.name)] if word.role is Role.QUADRANT else word.name for word in in_order)


def _teeth(text: str, notation: Notation) -> list[Tooth]:
    first, *rest = (_tooth(part, notation) for part in re.split(r" ?(?:-|to(?!o)|through) ?(?:tooth )?", text))
    if not rest:
        return [first]
    (last,) = rest
    if first.columns_from(last) is None or first.primary != last.primary:
        raise NoSuchTooth
    low, high = sorted((first.column, last.column))
    arch = [tooth for tooth in ALL_TEETH if tooth.maxillary == first.maxillary and tooth.primary == first.primary]
    return sorted(tooth for tooth in arch if low <= tooth.column <= high)


def _tooth(text: str, notation: Notation) -> Tooth:
    """Return the tooth that a number means: in the reader's notation if it is one there, and else in another."""
    name = re.sub("[#. ]", "", text)
    as_fdi = Tooth(name) if is_tooth(name) else None
    as_universal = None if "." in text else _BY_UNIVERSAL.get(name)
    preferred = as_universal or as_fdi if notation == "universal" else as_fdi or as_universal
    tooth = _BY_PALMER.get(name) or preferred
    if tooth is None:
        raise NoSuchTooth
    return tooth
