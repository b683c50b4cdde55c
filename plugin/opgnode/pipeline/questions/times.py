"""Which radiograph the parts of a question are about: this one, the earlier one, or the change between them."""

from dataclasses import replace
from itertools import pairwise

from opgnode.pipeline.questions.phrases import VERBS, Phrase
from opgnode.pipeline.questions.places import require
from opgnode.pipeline.questions.query import (
    PRESENT,
    Condition,
    Form,
    Joined,
    Quantifier,
    Query,
    Time,
    Topic,
    at_time,
    joined,
    negated,
    topics_in,
)
from opgnode.pipeline.questions.sentence import Sentence
from opgnode.pipeline.questions.words import Role


def with_time(sentence: Sentence, query: Query) -> Query:
    """Say which radiograph each condition is about. Raises NotUnderstood."""
    times = sentence.times | ({"before"} if sentence.has(Role.PAST) and "already" in sentence.times else set())
    is_listing = query.form in (Form.LIST, Form.COUNT)
    if times <= {"now", "still", "longer", "already"} and not (is_listing and "longer" in times):
        is_past = sentence.has(Role.PAST) and "now" not in times
        return _at(query, Time.UNSAID if is_past else Time.STILL if times & {"still", "longer"} else Time.NOW)
    if query.form is Form.DESCRIBE and query.claim and (len(sentence.conditions) > 1 or sentence.has(Role.FINDINGS)):
        # "Has the caries been treated since" and "anything new on the implant" are about other findings too.
        return _at(query, Time.STILL) if "still" in times else replace(query, form=Form.CHANGES, claim=None)
    if query.claim and len(sentence.conditions) > 1:
        return _with_several_times(sentence, query, times)
    is_new = "new" in times
    is_since = "since" in times and (query.claim == PRESENT or (sentence.is_numbered and "still" not in times))
    if is_listing and query.claim and times & {"gone", "longer"} and not is_new:
        found = negated(query.claim) if "longer" in times else query.claim
        require(isinstance(found, Topic) and not found.negated and ("gone" not in times or not sentence.denials))
        return replace(query, claim=joined("and", [at_time(found, Time.BEFORE), negated(found)]))
    is_still = "still" in times and (sentence.has(Role.VERB, Role.HAVE) or not sentence.has(Role.PAST))
    is_still |= "already" in times and is_listing and not sentence.subjects()  # "which lesions were already there"
    if query.claim and is_still and not is_new:
        both = joined("and", [at_time(query.claim, Time.BEFORE), query.claim])
        return replace(query, claim=both) if is_listing else _at(query, Time.STILL)
    if query.claim is None or (not is_new and (is_since or times & {"change", "gone"})):
        require(query.form is not Form.COUNT and not sentence.has(Role.ONLY, Role.AMOUNT))
        require(query.form is not Form.LIST or not sentence.has(Role.NOT))
        return replace(query, form=Form.CHANGES)
    if is_new or "since" in times:
        require(times.isdisjoint({"already", "still", "gone"}))
        require(query.quantifier not in (Quantifier.ALL, Quantifier.ONLY))
        return _at(query, Time.NEW)
    require("now" not in times and "longer" not in times)
    return _at(query, Time.BEFORE)


def _with_several_times(sentence: Sentence, query: Query, times: set[str]) -> Query:
    """Give each time to its own finding, as in "new caries under a crown" and "carious before, and filled now"."""
    first, last, *more = sentence.conditions
    require(not more and not sentence.denials)
    require(times <= {"before", "now", "new", "since", "already"})
    marks = [one for one in sentence.phrases if {"before", "now", "new"}.intersection(one.names(Role.TIME))]
    names = [name for one in marks for name in one.names(Role.TIME)]
    if sorted(names) == ["before", "now"]:
        own = {first.condition: Time[names[0].upper()], last.condition: Time[names[1].upper()]}
    else:
        require("now" not in names and (names in (["before"], ["new"], ["new", "before"]) or "since" not in times))
        time = Time.NEW if times & {"new", "since"} else Time.BEFORE
        own = dict.fromkeys((one.condition for one in _dated(sentence, marks, time)), time)
    among, claim = (part and _at_own_times(part, own) for part in (query.among, query.claim))
    return replace(query, among=among, claim=claim)


def _dated(sentence: Sentence, marks: list[Phrase], time: Time) -> list[Phrase]:
    """Return those of two conditions that one word of time is about."""
    first, last = sentence.conditions
    for one, after in pairwise(sentence.phrases):
        if one in marks[:1] and after in sentence.conditions and not after.words[0].after:
            return [after]
        if one is first and after in marks[:1] and not after.words[0].after and not first.follows(*VERBS):
            return [first]
    is_between = any(sentence.phrases.index(one) < sentence.phrases.index(last) for one in marks[:1])
    if last.follows(*VERBS):
        require(not is_between or (first.follows(Role.PAST) and not last.follows(Role.PAST)))
        return [first if is_between else last]
    if first.follows(Role.VERB) and first.follows(Role.THE) and last.follows(Role.ON):
        return [first]
    require(time is Time.BEFORE)
    return sentence.conditions


def _at(query: Query, time: Time) -> Query:
    return replace(query, claim=query.claim and _at_own_times(query.claim, {query.claim: time}))


def _at_own_times(condition: Condition, times: dict[Condition | None, Time]) -> Condition:
    """Put the parts of a condition at their times. Only a finding can be new, and not the lack of one."""
    if condition not in times and isinstance(condition, Joined):
        return replace(condition, parts=tuple(_at_own_times(part, times) for part in condition.parts))
    time = times.get(condition, Time.NOW)
    require(time is not Time.NEW or all(topic.terms and not topic.negated for topic in topics_in(condition)))
    return at_time(condition, time)
