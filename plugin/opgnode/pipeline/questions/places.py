"""The teeth and regions that a question's words of place mean."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opgnode.pipeline.questions.words import Role, Word
from opgnode_reporting import Tooth
from opgnode_reporting.rules import ALL_LOCATIONS
from opgnode_reporting.tooth import ALL_TEETH, QUADRANTS, is_tooth
from opgnode_reporting.wording import Notation, Wording

PLACE_ROLES = (Role.NUMBER, Role.JAW, Role.SIDE, Role.QUADRANT, Role.ORDINAL, Role.KIND, Role.DENTITION, Role.REGION)

_LAST_FRONT_POSITION = 3
_JAW_OF_REGION = {"maxilla": "upper", "mandible": "lower", "sinus_left": "upper", "sinus_right": "upper"}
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
        teeth = [tooth for word in own if word.role is Role.NUMBER for tooth in _teeth(word.name, notation)]
        phrase = [word for word in (own if teeth else _completed(phrases, index)) if word.role in PLACE_ROLES]
        described = [word for word in phrase if word.role is not Role.NUMBER]
        if not all(_fits(tooth, word) for tooth in teeth for word in described):
            raise NoSuchTooth
        locations.update(teeth or (one for one in ALL_LOCATIONS if all(_fits(one, word) for word in described)))
        names += [Wording(notation=notation).long_name(tooth) for tooth in teeth] or [_in_words(described)]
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
            if any(one.role in PLACE_ROLES for one in phrase):
                yield phrase
            phrase = []


def _completed(phrases: list[list[Word]], index: int) -> list[Word]:
    """Take over what a phrase shares with its neighbour: "upper [molars] and lower molars", "and [upper] premolars"."""
    phrase = list(phrases[index])
    following = phrases[index + 1] if index + 1 < len(phrases) else []
    has_noun = any(word.role in (Role.KIND, Role.NOUN, Role.REGION) for word in phrase)
    noun_at = next((at for at, word in enumerate(following) if word.role is Role.KIND), len(following))
    shared = following[noun_at + 1 :] if has_noun else following
    if index > 0 and not any(word.role in (Role.JAW, Role.SIDE, Role.QUADRANT, Role.REGION) for word in phrase):
        shared = [*shared, *(word for word in _completed(phrases, index - 1) if word.role in (Role.JAW, Role.SIDE))]
    for word in shared:
        if word.role is not Role.NUMBER and all(word.role is not own.role for own in phrase):
            phrase.append(word)
    return phrase


def _fits(location: str, word: Word) -> bool:
    if not is_tooth(location):
        return _fits_region(location, word)
    tooth = Tooth(location)
    if word.role is Role.QUADRANT:
        return str(tooth.quadrant) == word.name
    if word.name in ("front", "back"):
        return (tooth.position <= _LAST_FRONT_POSITION) == (word.name == "front")
    if word.name == "permanent":
        return not tooth.primary
    return f" {word.name} " in f" {tooth.name} "


def _fits_region(region: str, word: Word) -> bool:
    if word.role is Role.JAW:
        return _JAW_OF_REGION.get(region) == word.name
    return word.role in (Role.SIDE, Role.REGION) and word.name in region.split("_")


def _in_words(words: list[Word]) -> str:
    in_order = sorted(words, key=lambda word: PLACE_ROLES.index(word.role))
    names = [QUADRANTS[int(word.name)] if word.role is Role.QUADRANT else word.name for word in in_order]
    return " ".join(names).replace("tmj", "joint")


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
