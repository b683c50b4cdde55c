"""Read what a sentence of a model's prose says: which findings it affirms or denies, and of which places.

Where a sentence can be read in two ways, both readings are returned, so that the guard can demand that both be true.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from opgnode.pipeline.questions.lexicon import PLACE_ROLES, QUALIFIERS, Role, Topic, Word, names_of
from opgnode.pipeline.questions.words import BACK_REFERENCES, PROSE, VERBS
from opgnode_reporting.vocabulary import MISSING

_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d))+[.!?]*\s*|[.!?\s]+")
_PLURAL = re.compile("teeth|(incisor|canine|molar|sinuse|joint|tmj)s")
_LIST_ENDINGS = {"or", "nor"}
_CLAUSE_OPENINGS = {*VERBS, "a", "an", "there", "with"}
_DENIAL_BREAKERS = {*VERBS, "with"}


class Claim(NamedTuple):
    """That a kind of finding is there, or that it is not."""

    topic: Topic
    affirmed: bool


@dataclass
class Phrase:
    """What stands between two commas or conjunctions."""

    words: list[Word]
    claims: list[Claim] = field(default_factory=list)
    ambiguous: bool = False
    """It has a negation whose reach is unclear."""

    def names(self, *roles: Role) -> list[str]:
        """Return the names of its words that have these roles."""
        return names_of(self.words, *roles)

    def only(self, *roles: Role) -> "Phrase":
        """Return a phrase with just its words that have these roles, and no claims."""
        return Phrase([word for word in self.words if word.role in roles])

    @property
    def layout(self) -> list[str]:
        """The order in which it names places and findings, as a list of "place" and "finding"."""
        named = self.only(*PLACE_ROLES, Role.TOPIC, Role.ABSENT).words
        return ["place" if word.role in PLACE_ROLES else "finding" for word in named]


@dataclass(frozen=True)
class Statement:
    """Phrases that belong together: each of their claims is made of each of their places."""

    phrases: list[Phrase]

    @property
    def claims(self) -> list[Claim]:
        """The claims of all its phrases."""
        return [claim for phrase in self.phrases for claim in phrase.claims]

    @property
    def affirms(self) -> bool:
        """Whether it says that any finding is there."""
        return any(claim.affirmed for claim in self.claims)

    def names(self, *roles: Role) -> list[str]:
        """Return the names of its words that have these roles."""
        return [name for phrase in self.phrases for name in phrase.names(*roles)]


@dataclass(frozen=True)
class Sentence:
    """One sentence, with the white space after it."""

    text: str
    statements: list[Statement]
    understood: bool
    """It has no unknown word and no unclear negation, and it names the teeth that it speaks of."""


def read_sentences(text: str) -> list[Sentence]:
    """Read a text sentence by sentence. Joined, the sentences are the text again."""
    sentences = []
    previous = Statement([])
    heading = Statement([])
    for sentence in _SENTENCE.findall(text):
        own = Statement(_phrases(PROSE.split(sentence.rstrip().rstrip("!"))))
        refers_back = BACK_REFERENCES.intersection(own.names(Role.FILLER))
        borrowed = _borrowed(own, previous if refers_back else heading)
        whole = Statement(own.phrases + borrowed)
        statements = [whole] if borrowed else _free_standing(own, previous)
        sentences.append(Sentence(sentence, statements, _is_understood(own, statements)))
        if _is_heading(sentence):
            heading = own
        elif not borrowed and any(phrase.claims and phrase.names(Role.NUMBER) for phrase in own.phrases):
            heading = Statement([])  # a sentence that is complete in itself ends the list under a heading
        if whole.phrases:
            previous = whole
    return sentences


def _is_heading(sentence: str) -> bool:
    return sentence.strip("*# \n").endswith(":") or sentence.lstrip().startswith(("#", "**"))


def _is_understood(own: Statement, statements: list[Statement]) -> bool:
    if own.names(Role.UNKNOWN) or any(phrase.ambiguous for phrase in own.phrases):
        return False
    return not any(map(_is_sweeping, statements))


def _is_sweeping(statement: Statement) -> bool:
    """Return whether a statement affirms something of unnamed teeth, as "the lower molars are missing" does."""
    if statement.names(Role.NUMBER, Role.COUNT) or not statement.affirms:
        return False
    words = [word for phrase in statement.phrases for word in phrase.words if not word.topic]
    has_plural = any(_PLURAL.search(word.text) for word in words)
    qualified = [phrase for phrase in statement.phrases if phrase.names(*QUALIFIERS)]
    return has_plural or len(qualified) > 1


def _phrases(words: list[Word]) -> list[Phrase]:
    """Split a sentence at its separators, and read each phrase's claims."""
    phrases = [Phrase([])]
    for word in words:
        if word.role is Role.LINK:
            phrases.append(Phrase([]))
        else:
            phrases[-1].words.append(word)
    phrases = [phrase for phrase in phrases if phrase.words]
    denying = False
    for index, phrase in enumerate(phrases):
        denying = _read_claims(phrase, denying and _continues_list(phrases[index:]))
    return phrases


def _continues_list(remaining: list[Phrase]) -> bool:
    """Return whether a denial runs on into a phrase, as in "no caries, fillings or crowns"."""
    phrase = remaining[0]
    starts_anew = phrase.layout[:1] == ["place"] or phrase.words[0].text in _CLAUSE_OPENINGS
    return not starts_anew and not _LIST_ENDINGS.isdisjoint(Statement(remaining).names(Role.FILLER))


def _read_claims(phrase: Phrase, denying: bool) -> bool:
    """Fill in a phrase's claims, given whether it starts under a denial. Return whether it ends under one."""
    names_a_finding = bool(phrase.names(Role.TOPIC))
    negations = 1 if denying else 0
    awaiting_finding = False
    for index, word in enumerate(phrase.words):
        topic = Topic.of_term(MISSING) if word.role is Role.ABSENT and not names_a_finding else word.topic
        if topic:
            if _denial_may_have_ended(phrase, index):
                phrase.ambiguous = True
            phrase.claims.append(Claim(topic, affirmed=not denying))
            awaiting_finding = False
        elif word.role in (Role.NOT, Role.ABSENT):
            negations += 1
            denying = True
            awaiting_finding = True
        elif word.role is Role.NUMBER and awaiting_finding and phrase.names(Role.NOT):
            phrase.ambiguous = True  # "on 36, not 46"
    if awaiting_finding:  # the negation follows what it denies, as in "caries is not seen"
        phrase.claims = [Claim(claim.topic, affirmed=False) for claim in phrase.claims]
    if negations > 1 or (awaiting_finding and len(phrase.claims) != 1):
        phrase.ambiguous = True
    return denying and not awaiting_finding


def _denial_may_have_ended(phrase: Phrase, index: int) -> bool:
    """Return whether a finding may be beyond an earlier denial, as in "no crown on 36 with caries"."""
    if not phrase.claims or phrase.claims[-1].affirmed:
        return False
    earlier = [word.text for word in phrase.words[:index]]
    return earlier[-1] not in _LIST_ENDINGS and not _DENIAL_BREAKERS.isdisjoint(earlier)


def _borrowed(own: Statement, context: Statement) -> list[Phrase]:
    """Return the places or the findings that a sentence lacks, from the one before or from its heading."""
    if not own.claims:
        if not own.names(*PLACE_ROLES):
            return []
        return [Phrase([], phrase.claims) for phrase in context.phrases if phrase.claims]
    if not own.names(Role.NUMBER):
        return [phrase.only(*PLACE_ROLES) for phrase in context.phrases if phrase.names(*PLACE_ROLES)]
    if context.names(*QUALIFIERS) and not context.names(Role.NUMBER) and not context.claims:
        return context.phrases  # a heading such as "Left side:"
    return []


def _free_standing(own: Statement, previous: Statement) -> list[Statement]:
    """Read a sentence that borrows nothing. One without a verb may stand alone, or go on from the line before."""
    statements = _statements(own.phrases)
    if VERBS.isdisjoint(own.names(Role.FILLER)):
        borrowed = _borrowed(own, previous)
        if borrowed:
            statements.append(Statement(own.phrases + borrowed))
    return statements


def _statements(phrases: list[Phrase]) -> list[Statement]:
    """Make a statement of each phrase that has a place and a finding, with the bare ones that are listed beside it."""
    complete = [index for index, phrase in enumerate(phrases) if phrase.claims and phrase.names(*PLACE_ROLES)]
    if not complete:
        return [Statement(phrases)]
    statements = {index: Statement([phrases[index]]) for index in complete}
    for index, phrase in enumerate(phrases):
        if index not in complete:
            for host in _hosts(phrases, index, complete):
                statements[host].phrases.append(phrase)
    for index in complete[1:]:  # "36 has a crown, and it has caries on the left"
        refers_back = BACK_REFERENCES.intersection(phrases[index].names(Role.FILLER))
        if refers_back and not statements[index].names(Role.NUMBER):
            statements[index].phrases.extend(phrase.only(Role.NUMBER) for phrase in phrases[:index])
    return list(statements.values())


def _hosts(phrases: list[Phrase], bare: int, complete: list[int]) -> list[int]:
    """Return the complete phrases that a bare one belongs to, by index.

    A bare place joins the neighbour whose near end is a place, and a bare finding likewise. Otherwise it joins both.
    """
    before = [index for index in complete if index < bare]
    after = [index for index in complete if index > bare]
    near_ends = {}
    if before:
        near_ends[before[-1]] = phrases[before[-1]].layout[-1:]
    if after:
        near_ends[after[0]] = phrases[after[0]].layout[:1]
    alike = [index for index, end in near_ends.items() if end == phrases[bare].layout[:1]]
    return alike or list(near_ends)
