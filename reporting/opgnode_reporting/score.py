"""OPG-Bench's comparison of two sets of triples (OPGAgent 2.5). docs/evaluation.md says how its gaps are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from typing import Any, NamedTuple

Triple = tuple[str, str, str]
Kind = tuple[str, str]
"""A field and a value."""

GRADED_FIELDS = ("caries", "periapical")


class Count(NamedTuple):
    right: int
    reported: int
    labelled: int

    @classmethod
    def of(cls, reported: Set[Any], labelled: Set[Any]) -> "Count":
        return cls(len(reported & labelled), len(reported), len(labelled))


def within(triples: Iterable[Triple], assessed: Collection[Kind]) -> set[Triple]:
    """Only what the labels looked for. Where they give no grades, a graded finding counts as present."""
    kept = set()
    for location, field, value in triples:
        values = {known for name, known in assessed if name == field}
        if field in GRADED_FIELDS and values:
            kept.add((location, field, "present" if values == {"present"} else value))
        elif value in values:
            kept.add((location, field, value))
    return kept


def steps(reported: Set[Triple], labelled: Set[Triple]) -> dict[str, Count]:
    """For one image. Location counts only in the fields that both sides name, and grade only at the right locations."""
    ours, theirs = _values(reported), _values(labelled)
    fields = [{field for _, field in side} for side in (ours, theirs)]
    places = [{place for place in side if place[1] in fields[0] & fields[1]} for side in (ours, theirs)]
    located = places[0] & places[1]
    return {
        "exact match": Count.of(reported, labelled),
        "presence": Count.of(*fields),
        "location": Count.of(*places),
        "grade": Count(sum(ours[place] == theirs[place] for place in located), len(located), len(located)),
    }


def score(exact_match: Any, presence: Any, location: Any, grade: Any) -> Any:
    """From three F1 and the grades' accuracy, as numbers or as arrays."""
    return 0.5 * exact_match + 0.2 * presence + 0.2 * location + 0.1 * grade


def _values(triples: Iterable[Triple]) -> dict[tuple[str, str], set[str]]:
    values = defaultdict(set)
    for location, field, value in triples:
        values[location, field].add(value)
    return values
