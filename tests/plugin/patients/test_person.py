"""Which records of a patient agree, and which IDs are none."""

import unicodedata

import pytest

from opgnode.patients.identifiers import is_placeholder, real_issuer
from opgnode.patients.person import Person
from opgnode.storage.ledger.search import words_of


def named(name):
    return Person.of([name], "", "")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("MÜLLER, JÜRGEN", "Muller, Jurgen"),
        ("Müller, Jürgen", "Mueller, Juergen"),
        ("Lefèvre, Zoé", unicodedata.normalize("NFD", "Lefèvre, Zoé")),
        ("O'Brien, Pat", "O\u2019Brien, Pat"),
        ("O Brien, Pat", "OBrien, Pat"),
        ("YILMAZ, İBRAHİM", "Y\u0131lmaz, Ibrahim"),
        ("Doe, Jane Ann", "Jane Doe"),
        ("Doe, J.", "Doe, Jane"),
        ("Doe", "Doe, Jane"),
        ("", "Doe, Jane"),
    ],
)
def test_spelling_and_empty_parts_are_no_disagreement(one, other):
    assert named(one).disagreements(named(other)) == named(other).disagreements(named(one)) == ()


@pytest.mark.parametrize(
    ("one", "other"), [("Doe, Jane", "Doe, John"), ("Doe, Jane", "Roe, Jane"), ("Li, An", "Li, Ann"), ("山田", "田中")]
)
def test_another_name_is_one(one, other):
    assert named(one).disagreements(named(other)) == ("name",)


def test_birth_date_and_sex_count_only_where_both_are_known():
    jane = Person.of(["Doe, Jane"], "1981-03-04", "F")
    assert jane.disagreements(Person.of([], "1981-03-05", "M")) == ("birth date", "sex")
    for vague in (Person.of([], "1981", "O"), Person.of(["Doe"], "1900-01-01", "")):
        assert (jane.disagreements(vague), jane.is_surely(vague)) == ((), False)


def test_placeholders_and_made_up_issuers_are_nothing():
    assert all(map(is_placeholder, ["", " ", "0", "000", "unknown", "UNKNOWN", "N/A", "-", "?", "xxx", "No ID"]))
    assert not any(map(is_placeholder, ["7", "10", "A", "x|y", "P0", "山"]))
    assert (real_issuer("DCM4CHEE.1a2b3c4d.5e6f7a8b"), real_issuer("NORTH")) == ("", "NORTH")


def test_a_job_is_indexed_under_every_script_and_part():
    assert words_of("O'Brien^Zoé=山田 A0042") >= {"obrien", "brien", "zoe", "山田", "田", "a0042", "42"}
