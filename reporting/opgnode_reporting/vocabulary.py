"""The kinds of finding that this process knows: those of `kind_table`, and any that `add_kind` has added.

Grounding, the prose, the result objects, the console, questions and the language models' prompts all follow from them.
The tables here change when a kind is added, so nothing may copy them at import.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydicom.sr.coding import Code

from opgnode_reporting.codes import PRIVATE_SCHEME
from opgnode_reporting.kind_table import KIND_TABLE
from opgnode_reporting.kinds import JAWS, JOINTS, PRESENT, REGIONS, SINUSES, SOFT_TISSUES, TEETH, Binding, Kind
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.wording import add_translations


@dataclass(frozen=True, eq=False, kw_only=True)
class Term(Kind):
    """A kind at one of its grades, or without a grade: what the field and the value of a triple stand for."""

    kind: Kind
    grade: int = 0
    """From 1 for the mildest."""

    @property
    def code(self) -> Code:
        """Its SNOMED CT code, or else its private one."""
        if self.snomed is None:
            return self.private_code
        value, meaning = self.snomed
        return Code(value, "SCT", meaning)

    @property
    def private_code(self) -> Code:
        """Our own code for it, which is exact where a SNOMED CT concept can be broader."""
        return Code(f"{self.field}.{self.value}", PRIVATE_SCHEME, self.words)

    @property
    def has_lesions(self) -> bool:
        """Whether a finding on a tooth can have an outline of its own, apart from the tooth's."""
        return any(term.lesion_labels for term in terms_of(self.field) if term.kind is self.kind)

    @property
    def broader(self) -> "Term | None":
        """The term that `is_a` names. For a grade, that is its kind without a grade."""
        return TERMS[self.field, self.is_a] if self.is_a else None

    def counts_as(self, other: "Term") -> bool:
        """Return whether it is the other term, a kind of it or a part of it: a retainer is a crown, and in a bridge."""
        return other in (self, self.broader) or (other is BRIDGE and self in (RETAINER, PONTIC))

    def can_be_at(self, location: str) -> bool:
        """Return whether it can be reported at an FDI number or a region."""
        if is_tooth(location):
            return TEETH in self.places
        return location in REGIONS and location in self.places


KINDS: dict[str, Kind] = {}
"""By name, in the order in which a reader wants them."""
TERMS: dict[tuple[str, str], Term] = {}
"""By field and value, in the same order. The worst grade of a kind comes first."""
TERM_OF_LABEL: dict[str, Term] = {}
"""What each of the detectors' classes means."""
TERMS_OF_CLASS: dict[str, list[Term]] = {}
"""Each state of a tooth that the networks learn, with the terms that count as it."""


def add_kind(kind: Kind, translations: Mapping[str, Mapping[str, str]] | None = None) -> None:
    """Add a kind of finding to this process. `translations` has its texts by language and then by their English.

    Raises ValueError, and adds nothing, if the kind does not fit in with the others.
    """
    terms = _terms_of_kind(kind)
    _check(kind, terms)
    KINDS[kind.name] = kind
    for term in terms:
        TERMS[term.field, term.value] = term
        TERM_OF_LABEL.update(dict.fromkeys((*term.labels, *term.lesion_labels), term))
    TERMS_OF_CLASS.clear()
    for term in TERMS.values():
        broader = TERMS.get((term.field, term.is_a))
        for name in (*term.export_as, *(broader.export_as if broader else ())):
            TERMS_OF_CLASS.setdefault(name, []).append(term)
    for language, texts in (translations or {}).items():
        add_translations(language, texts)


def _terms_of_kind(kind: Kind) -> list[Term]:
    """Return the term without a grade, if the kind allows that, and then one for each grade from the worst."""
    terms = [Term(**vars(kind), kind=kind)] if kind.value else []
    for rank, grade in reversed(list(enumerate(kind.grades, 1))):
        own: dict[str, Any] = {name: value for name, value in vars(grade).items() if value is not None}
        own["is_a"] = kind.value
        terms.append(Term(**(vars(kind) | own), kind=kind, grade=rank))
    return terms


def _check(kind: Kind, terms: list[Term]) -> None:
    """Raise ValueError unless a new kind can be told from the others, placed and worded."""
    labels = [label for term in terms for label in (*term.labels, *term.lesion_labels)]
    values = [term.value for term in terms]
    sharing_its_field = terms_of(kind.field)
    wants_own_field = kind.value in (PRESENT, "") or any(other.name == other.field for other in sharing_its_field)
    known_values = [other.value for other in (*KIND_TABLE, *sharing_its_field) if other.field == kind.field]
    allowed_places = {Binding.JAW: [JAWS], Binding.SIDE: [SINUSES, JOINTS, SOFT_TISSUES]}.get(kind.binding)
    faults = {
        "its field and values must be words in lower case, joined by underscores": not all(
            re.fullmatch("[a-z][a-z0-9_]*", word) for word in (kind.field, *values)
        ),
        "it needs a value or grades, each once": not values or len(set(values)) < len(values),
        f'a kind with grades has the value "{PRESENT}", or none': kind.grades and kind.name != kind.field,
        "its name or its field is taken": kind.name in KINDS or (wants_own_field and sharing_its_field),
        "one of its classes has another meaning": len(set(labels) - TERM_OF_LABEL.keys()) < len(labels),
        "its places do not fit its binding": (
            kind.places not in allowed_places if allowed_places else TEETH not in kind.places
        ),
        "one of its places is unknown": not {TEETH, *REGIONS}.issuperset(kind.places),
        "its broader value is unknown": kind.is_a and kind.is_a not in known_values,
    }
    for fault, is_present in faults.items():
        if is_present:
            raise ValueError(f"the kind {kind.name} cannot be added: {fault}")


def terms_of(field: str) -> list[Term]:
    """Return the terms of one field, from the mildest to the worst if they are grades."""
    terms = [term for term in TERMS.values() if term.field == field]
    return sorted(terms, key=lambda term: term.grade)


def terms_at(place: str) -> list[Term]:
    """Return what detectors and models can report at `TEETH` or at a region. A bridge is assessed by its parts."""
    return [term for term in TERMS.values() if place in term.places and not term.readers_only and term is not BRIDGE]


def fields_at(place: str) -> list[str]:
    """Return the fields of `terms_at`."""
    return list(dict.fromkeys(term.field for term in terms_at(place)))


def is_triple(location: str, field: str, value: str) -> bool:
    """Return whether the vocabulary has this field and value, and allows them at this location."""
    term = TERMS.get((field, value))
    return term is not None and term.can_be_at(location)


for _kind in KIND_TABLE:
    add_kind(_kind)

MISSING = TERMS["status", "missing"]
IMPACTED = TERMS["status", "impacted"]
UNERUPTED = TERMS["status", "unerupted"]
NOT_ERUPTED = (IMPACTED, UNERUPTED)
"""The detectors have one class for both. Grounding tells them apart."""
ROOT_REMNANT = TERMS["status", "root_remnant"]
IMPLANT = TERMS["status", "implant"]
PONTIC = TERMS["status", "pontic"]
FILLING = TERMS["restoration", "filling"]
CROWN = TERMS["restoration", "crown"]
RETAINER = TERMS["restoration", "bridge"]
BRIDGE = TERMS["prosthesis", "fixed_bridge"]
"""A whole bridge. Its retainers and pontics are findings too, since each says something of its own tooth."""
FREE_TEXT = TERMS["other", PRESENT]
"""A finding that the reader describes in their own words."""
