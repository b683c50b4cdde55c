"""OPG-Bench's comparison of two sets of triples (OPGAgent 2.5). docs/evaluation.md says how its gaps are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from typing import Any, NamedTuple, Self

from opgnode_reporting.kinds import PRESENT, Triple
from opgnode_reporting.vocabulary import terms_of

Kind = tuple[str, str]
"""A field and a value."""

STEP_WEIGHTS = {"exact match": 0.5, "presence": 0.2, "location": 0.2, "grade": 0.1}
"""The steps of the comparison, and their shares of the score."""


class Counts(NamedTuple):
    """What precision, recall and F1 are made of."""

    true_positives: int
    reported: int
    labelled: int

    @classmethod
    def of(cls, reported: Set[Any], labelled: Set[Any]) -> Self:
        """Count two sets and what they share."""
        return cls(len(reported & labelled), len(reported), len(labelled))


def has_optional_grade(field: str) -> bool:
    """Return whether a field's findings may have a grade or be just `present`, as caries may."""
    return any(term.grade and term.broader for term in terms_of(field))


def only_assessed(triples: Iterable[Triple], assessed: Collection[Kind]) -> set[Triple]:
    """Keep the triples that the labels looked for. Where they give no grades, a graded finding counts as present."""
    kept = set()
    for location, field, value in triples:
        assessed_values = {kind_value for kind_field, kind_value in assessed if kind_field == field}
        if has_optional_grade(field) and assessed_values:
            kept.add((location, field, PRESENT if assessed_values == {PRESENT} else value))
        elif value in assessed_values:
            kept.add((location, field, value))
    return kept


def count_steps(reported: Set[Triple], labelled: Set[Triple]) -> dict[str, Counts]:
    """Compare one image's triples at each step of `STEP_WEIGHTS`.

    Location counts only in the fields that both sides name, and grade only at the right locations.
    """
    reported_fields = {field for _, field, _ in reported}
    labelled_fields = {field for _, field, _ in labelled}
    shared_fields = reported_fields & labelled_fields
    reported_values = _values_by_place(reported, shared_fields)
    labelled_values = _values_by_place(labelled, shared_fields)
    located = reported_values.keys() & labelled_values.keys()
    rightly_graded = sum(reported_values[place] == labelled_values[place] for place in located)
    return {
        "exact match": Counts.of(reported, labelled),
        "presence": Counts.of(reported_fields, labelled_fields),
        "location": Counts.of(reported_values.keys(), labelled_values.keys()),
        "grade": Counts(rightly_graded, len(located), len(located)),
    }


def score(exact_match: Any, presence: Any, location: Any, grade: Any) -> Any:
    """Weigh three F1 and the grades' accuracy into one figure from 0 to 1. They may be numbers or arrays."""
    figures = (exact_match, presence, location, grade)
    return sum(weight * figure for weight, figure in zip(STEP_WEIGHTS.values(), figures, strict=True))


def _values_by_place(triples: Iterable[Triple], fields: Set[str]) -> dict[tuple[str, str], set[str]]:
    """Return the values at each location and field, for these fields only."""
    values = defaultdict(set)
    for location, field, value in triples:
        if field in fields:
            values[location, field].add(value)
    return values
