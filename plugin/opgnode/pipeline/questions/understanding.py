"""Turn a question into what it asks: which findings, where, and in what form. One unknown word is enough to decline."""

import re
from dataclasses import dataclass
from enum import StrEnum

from opgnode.pipeline.questions.lexicon import Role, Topic, Word, names_of
from opgnode.pipeline.questions.places import NoSuchTooth, Place, place_of
from opgnode.pipeline.questions.words import question_words
from opgnode_reporting.kinds import Priority
from opgnode_reporting.rules import ALL_LOCATIONS
from opgnode_reporting.vocabulary import TERMS
from opgnode_reporting.wording import Notation

_ASKS_YES_OR_NO = re.compile(r"\W*(is|are|was|were|do|does|did|has|have|any|can you see)\b|.*\b(whether|if)\b", re.I)
_ABOUT_FINDINGS = {"findings", "finding", "wrong", "problems", "abnormalities", "anything", "pathology", "normal", "ok"}


class Form(StrEnum):
    """What kind of answer is wanted."""

    LIST = "list"
    COUNT = "count"
    YES_OR_NO = "yes or no"
    SUMMARY = "summary"
    QUALITY = "image quality"


@dataclass(frozen=True)
class Request:
    """A question, understood. Without topics it asks for all that is known of its place."""

    form: Form
    topics: tuple[Topic, ...] = ()
    together: bool = False
    """A tooth must have all the topics, and not just one."""
    without: tuple[Topic, ...] = ()
    place: Place | None = None
    excepted: Place | None = None
    of_presence: bool = False
    """It asks which teeth are there."""
    of_changes: bool = False

    @property
    def locations(self) -> list[str]:
        """All that it asks about."""
        named = self.place.locations if self.place else ALL_LOCATIONS
        excepted = self.excepted.locations if self.excepted else ()
        return [location for location in ALL_LOCATIONS if location in named and location not in excepted]

    def __str__(self) -> str:
        """Say how it was understood, as in "list of: caries; where: upper molar"."""
        if self.form in (Form.SUMMARY, Form.QUALITY):
            return str(self.form)
        subject = (" and " if self.together else " or ").join(topic.name for topic in self.topics)
        subject = subject or ("teeth" if self.of_presence or self.without else "all findings")
        parts = [f"{self.form}: {'changes in ' if self.of_changes else ''}{subject}"]
        parts += [f"without {topic.name}" for topic in self.without]
        parts += [f"where: {self.place.words}"] if self.place else []
        parts += [f"except: {self.excepted.words}"] if self.excepted else []
        return "; ".join(parts)


def understand(text: str, notation: Notation = "fdi") -> Request | None:
    """Return what a question asks, with bare numbers taken in `notation`. None if any part is not understood."""
    words = question_words(text)
    if not words or names_of(words, Role.UNKNOWN):
        return None
    wishes = set(names_of(words, Role.WISH))
    notation = "universal" if "universal" in wishes else notation
    asked, excepted = _split_at_exception(words)
    try:
        place = place_of(asked, notation)
        excepted_place = place_of(excepted, notation)
    except NoSuchTooth:
        return None
    topics, without, together = _topics(asked)
    without += tuple(word.topic for word in excepted if word.topic)
    if excepted and not (excepted_place or without):
        return None
    if not topics and "attention" in wishes:
        needing_attention = tuple(term for term in TERMS.values() if term.priority is Priority.ATTENTION)
        topics = (Topic("needs attention", needing_attention),)
    has_subject = bool(topics or without)
    of_presence = not has_subject and _asks_for_presence(words, wishes)
    form = _form(text, wishes, is_narrowed=bool(has_subject or place or of_presence or "changes" in wishes))
    if form is Form.SUMMARY and "summary" not in wishes and _ABOUT_FINDINGS.isdisjoint(word.name for word in words):
        return None
    if "not" in names_of(words, Role.LINK) and not (without or excepted_place):
        return None
    return Request(form, topics, together, without, place, excepted_place, of_presence, "changes" in wishes)


def _split_at_exception(words: list[Word]) -> tuple[list[Word], list[Word]]:
    """Split a question into what it asks about and what it excepts, as after "except" or in "but not on 36"."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        is_exception = word.name == "except" or (word.name == "not" and not any(one.topic for one in rest))
        if word.role is Role.LINK and is_exception:
            return words[:index], rest
    return words, []


def _topics(words: list[Word]) -> tuple[tuple[Topic, ...], tuple[Topic, ...], bool]:
    """Return the topics that are wanted, those that are not, and whether the wanted ones must be on one tooth."""
    wanted: list[Topic] = []
    unwanted: list[Topic] = []
    links: set[str] = set()
    is_negated = False
    together = False
    for word in words:
        if word.role is Role.LINK:
            links.add(word.name)
            is_negated |= word.name == "not"
        elif word.topic and is_negated:
            unwanted.append(word.topic)
        elif word.topic and word.topic not in wanted:
            together |= bool(wanted) and links.isdisjoint(("and", "or"))
            together |= bool(wanted) and "and" in links and "both" in names_of(words, Role.LINK)
            wanted.append(word.topic)
            links = set()
    return tuple(wanted), tuple(unwanted), together


def _asks_for_presence(words: list[Word], wishes: set[str]) -> bool:
    names = {word.name for word in words}
    if names & _ABOUT_FINDINGS or "changes" in wishes:
        return False
    names_teeth = bool(names_of(words, Role.KIND, Role.DENTITION))
    return bool(wishes & {"present", "count"}) or (names_teeth and not names.isdisjoint(("there", "have")))


def _form(text: str, wishes: set[str], *, is_narrowed: bool) -> Form:
    if "quality" in wishes:
        return Form.QUALITY
    if not is_narrowed:
        return Form.SUMMARY
    if "count" in wishes:
        return Form.COUNT
    return Form.YES_OR_NO if _ASKS_YES_OR_NO.match(text) else Form.LIST
