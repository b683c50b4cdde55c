"""What a picture's name, its folder and its sidecar say of its patient."""

import json
from pathlib import PurePath

import pytest

from opgnode.errors import in_english
from opgnode.intake.sidecars import sidecar_of
from opgnode.intake.stated_patient import statement_of


def stated(folder, text, name="scan", pattern=None):
    (folder / f"{name}.JSON").write_text(text if isinstance(text, str) else json.dumps(text), "utf-8-sig")
    return statement_of(PurePath(f"{name}.jpg"), pattern, sidecar_of(folder / f"{name}.jpg"))


@pytest.mark.parametrize(
    ("pattern", "path", "patient_id"),
    [
        ("{family}_{given}_{id}", "Doe_Jane_12", "12"),
        ("{family}_{given}_{id}", "van_Berg_Jo_12", None),
        ("{family}_{given}_{id}", "Doe_Jane_12 - Copy (2)", "12"),
        ("{family}_{given}_{id}", "Doe_Jane_12 - kopia", None),
        ("OPG-{id}-{taken}_*", "opg-12-2020-01-05_any_thing", "12"),
        ("{id}", "12.3", "12.3"),
        ("{id}", "815 (1)", "815"),
        ("{id}", "image", None),
        ("{id}", "IMG_0001", None),
        ("{id}", "DSC00012", None),
        ("{id}_*", "IMG_0001", None),
        ("{id}_*", "panoramic_1", None),
        ("{id}_*", "20260105_101500", None),
        ("{id}_*", "AB12_pan", "AB12"),
        ("{id}/*", "4711/IMG_0001", "4711"),
        ("{id}/*", "4711/2019/pan", "4711"),
        ("{id}/*", "4711", None),
        ("{id}/*", "New folder/pan", None),
        ("*/*{id}/*", "D/DoeJane4711/pan", "4711"),
        ("*/*{id}/*", "D/Doe2Jane4711/pan", None),
    ],
)
def test_a_path_fits_its_pattern_in_one_way_or_none(pattern, path, patient_id):
    assert statement_of(PurePath(f"{path}.jpg"), pattern, None).header.get("PatientID") == patient_id


@pytest.mark.parametrize(
    ("sidecar", "more"),
    [
        ({"id": 4711, "family": "山田", "sex": "f"}, {"PatientName": "山田", "PatientSex": "F"}),
        ({"id": 4711.0, "family": None, "software": {"id": 3}}, {}),
        ({"ID": "4711", "sex": "female"}, {"PatientSex": "F"}),
        ({"patient_id": "4711", "BirthDate": "1981/03/04"}, {"PatientBirthDate": "19810304"}),
        ({"id": "4711", "born": "1981-03-04T00:00:00Z"}, {"PatientBirthDate": "19810304"}),
        ({"id": "4711", "born": "0001-01-01", "taken": "2020-01-05 10:15"}, {"StudyDate": "20200105"}),
    ],
)
def test_a_sidecar_is_read_as_programs_write_it(tmp_path, sidecar, more):
    statement = stated(tmp_path, sidecar)

    assert (statement.header, statement.problem) == ({"PatientID": "4711", **more}, None)


@pytest.mark.parametrize(
    ("sidecar", "words"),
    [
        ({"id": 1, "born": "03/04/1981"}, "born"),
        ({"id": 1, "born": "2981-03-04"}, "born"),
        ({"id": 1, "born": "1981-03-03T23:00:00Z"}, "born"),
        ({"id": 1, "PatientID": 2}, "missing id"),
        ({"id": "4.711E+11"}, "missing id"),
        ({"id": True}, "missing id"),
        ({}, "missing id"),
        ([], "missing id"),
        ("id=1", "not JSON"),
    ],
)
def test_a_sidecar_that_would_need_a_guess_is_refused(tmp_path, sidecar, words):
    assert words in in_english(stated(tmp_path, sidecar).problem)


def test_a_sidecar_must_not_contradict_the_name(tmp_path):
    assert "different patient IDs" in in_english(stated(tmp_path, {"id": 7}, "8_pan", "{id}_*").problem)
