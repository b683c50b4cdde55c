"""A patient's name, birth date and sex, and whether two records of them agree. What one lacks is no disagreement."""

from dataclasses import dataclass
from itertools import product
from typing import Self

from pydicom import Dataset

from opgnode.spelling import spellings
from opgnode.storage.ledger.schema import Study
from opgnode_reporting.dicom.header import birth_date, is_placeholder_date, iso_date, readable_name
from opgnode_reporting.wording import to_translate

_ILLEGIBLE = "?"


@dataclass(frozen=True)
class Person:
    """Each part is empty where it is not known."""

    names: tuple[str, ...] = ()
    """Whole names. A chart may have several, such as a maiden name."""
    born: str = ""
    """YYYY-MM-DD. A chart may give only the beginning of that."""
    sex: str = ""
    """M or F."""

    @classmethod
    def of_header(cls, header: Dataset) -> Self:
        """Return the patient of a cleaned header."""
        return cls.of([readable_name(header)], iso_date(birth_date(header)), header.PatientSex)

    @classmethod
    def of_study(cls, study: Study) -> Self:
        """Return the patient of a row of the ledger."""
        return cls.of([study.patient_name], study.born, study.sex)

    @classmethod
    def of(cls, names: list[str], born: str, sex: str) -> Self:
        """Leave out what says nothing: an empty or illegible name, a placeholder's date, or another sex."""
        return cls(
            names=tuple(name for name in names if name and _ILLEGIBLE not in name),
            born="" if is_placeholder_date(born) else born,
            sex=sex if sex in ("M", "F") else "",
        )

    def disagreements(self, other: "Person") -> tuple[str, ...]:
        """Name what differs: any of "name", "birth date" and "sex"."""
        differing = []
        if self.names and other.names and not self._shares_name_with(other):
            differing.append(to_translate("name"))
        if not (self.born.startswith(other.born) or other.born.startswith(self.born)):
            differing.append(to_translate("birth date"))
        if self.sex and other.sex and self.sex != other.sex:
            differing.append(to_translate("sex"))
        return tuple(differing)

    def is_surely(self, other: "Person") -> bool:
        """Return whether both have a name and a birth date, and nothing differs."""
        both_known = bool(self.names and other.names and self.born) and self.born == other.born
        return both_known and not self.disagreements(other)

    def _shares_name_with(self, other: "Person") -> bool:
        ours = [words for name in self.names for words in spellings(name)]
        theirs = [words for name in other.names for words in spellings(name)]
        return any(_is_part_of(one, another) or _is_part_of(another, one) for one, another in product(ours, theirs))


def _is_part_of(shorter: list[str], longer: list[str]) -> bool:
    """Return whether each word of one name is in the other, whole or as its initial, or only their spaces differ."""
    if "".join(shorter) == "".join(longer):
        return True
    remaining = list(longer)
    for word in sorted(shorter, key=len, reverse=True):
        fitting = [other for other in remaining if word in (other, other[0])]
        if not fitting:
            return False
        remaining.remove(fitting[0])
    return True
