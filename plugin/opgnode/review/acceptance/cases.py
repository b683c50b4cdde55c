"""One case of the test: what its reader is asked for, and how each model's report compares with their marks."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel

from opgnode.review.places import is_judged, places_with
from opgnode_reporting import Report
from opgnode_reporting.kinds import TEETH, Kind
from opgnode_reporting.partial import TOOTH_NUMBERS
from opgnode_reporting.rules import ALL_LOCATIONS
from opgnode_reporting.tooth import PERMANENT_TEETH
from opgnode_reporting.vocabulary import KINDS, MISSING, UNERUPTED

WHOLE_IMAGE = "image"
"""The one place of a kind that is counted by radiograph."""

Marks = Mapping[str, Collection[str]]
"""Where a reader saw each kind. Under `tooth_numbers` stand the numbers that are on a wrong tooth."""

_LEAST_AGE_OF_GROUP = {"65+": 65, "40-64": 40, "18-39": 18, "0-17": 0}
_SHOWN_HASH_DIGITS = 8


class Counts(NamedTuple):
    """How many teeth or radiographs fall into each cell of the two-by-two table."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class Case(BaseModel):
    """A finished blind read, as the ledger keeps it."""

    reader: str
    read_on: date
    unit: str
    age_group: str
    """Empty if the age is not known."""
    marks: dict[str, list[str]]
    draft_model: str
    draft: dict[str, Counts]
    watched: dict[str, dict[str, Counts]]
    """By model, and then by kind."""


def kinds_tested(reports: Iterable[Report]) -> list[Kind]:
    """Return the kinds that any of these readings looked for. A narrower kind counts with its broader one."""
    reports = list(reports)
    candidates = [kind for kind in KINDS.values() if not (kind.derived or kind.is_a or kind is UNERUPTED.kind)]
    return [kind for kind in candidates if any(_judged_places(report, kind) for report in reports)]


def is_by_tooth(kind: Kind) -> bool:
    """Return whether a kind is counted tooth by tooth, and not once for the radiograph."""
    return kind.places == (TEETH,)


def counts_of(report: Report, marks: Marks, kinds: Iterable[Kind]) -> dict[str, Counts]:
    """Hold a report against a reader's marks, for each of these kinds that it looked for."""
    counts = {}
    for kind in kinds:
        judged = _judged_places(report, kind)
        if not judged:
            continue
        reported = places_with(report, kind.name)
        marked = set(marks.get(kind.name, ()))
        if is_by_tooth(kind):
            teeth = PERMANENT_TEETH if kind is MISSING.kind else [tooth.fdi for tooth in report.teeth]
            places = judged.intersection([*teeth, *marked]) | reported
        else:
            places = {WHOLE_IMAGE}
            reported = places if reported else set()
        marked &= places
        neither = places - reported - marked
        counts[kind.name] = Counts(*map(len, (reported & marked, reported - marked, marked - reported, neither)))
    return counts


def counts_of_numbers(report: Report, marks: Marks) -> dict[str, Counts]:
    """Count the numbers that the reader was shown and left standing, and those that they marked as wrong."""
    shown = {tooth.fdi for tooth in report.teeth}
    wrong = shown.intersection(marks.get(TOOTH_NUMBERS, ()))
    return {TOOTH_NUMBERS: Counts(len(shown - wrong), len(wrong), 0, 0)}


def age_group(years: float | None) -> str:
    """Return such as "18-39", or nothing for an unknown age."""
    return next((name for name, least in _LEAST_AGE_OF_GROUP.items() if years is not None and years >= least), "")


def model_name(name: str, sha256: str) -> str:
    """Name one version of a model, so that the figures of two versions are never pooled."""
    return f"{name} ({sha256[:_SHOWN_HASH_DIGITS]})" if sha256 else name


def _judged_places(report: Report, kind: Kind) -> set[str]:
    possible = [place for place in ALL_LOCATIONS if place in kind.places or (place.isdigit() and TEETH in kind.places)]
    return {place for place in possible if is_judged(report, place, kind.name)}
