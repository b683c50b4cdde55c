"""The script that makes the test cases, on stand-ins for the downloads that are laid out as those are documented."""

import json

import pytest
from PIL import Image

from benchmarks import public_cases
from opgnode.tools.evaluation.truth import read_truth
from tests.support.images import CASES, needs_cases

TEETH = {"36": (100, 40, 140, 90), "47": (20, 40, 60, 90)}
DIAGNOSES = ["Impacted", "Caries", "Periapical Lesion", "Deep Caries"]


def categories(names):
    return [{"id": index, "name": name} for index, name in enumerate(names)]


def voc():
    objects = "".join(
        f"<object><name>{fdi}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
        "</bndbox></object>"
        for fdi, (x0, y0, x1, y1) in TEETH.items()
    )
    return f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"


def akudental():
    boxes = [(100, 40, 40, 50), (20, 40, 40, 50), (110, 42, 10, 8), (0, 0, 9, 9)]
    return {
        "images": [{"id": 7, "file_name": "1.jpg"}],
        "categories": categories(["46", "37", "Filling", "Implant"]),
        "annotations": [{"image_id": 7, "category_id": index, "bbox": box} for index, box in enumerate(boxes)],
    }


def dentex():
    return {
        "images": [{"id": 1, "file_name": "train_1.png"}],
        "categories_1": categories("1234"),
        "categories_2": categories("12345678"),
        "categories_3": categories(DIAGNOSES),
        "annotations": [{"image_id": 1, "category_id_1": 2, "category_id_2": 5, "category_id_3": 3}],
    }


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    monkeypatch.setattr(public_cases, "NUMBERS", dict.fromkeys(public_cases.NUMBERS, (1,)))
    texts = {
        "1.xml": voc(),
        public_cases.AKUDENTAL_LABELS.name: json.dumps(akudental()),
        public_cases.DENTEX_LABELS.name: json.dumps(dentex()),
    }
    for file in public_cases.needed_files():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        if file.name in texts:
            (tmp_path / file).write_text(texts[file.name])
        else:
            Image.new("L", (200, 100)).save(tmp_path / file)
    return tmp_path


def test_each_sets_labels_become_truth_and_other_labels_than_ours_are_named(downloads):
    differing = public_cases.make_cases(downloads, downloads / "cases")
    abdi, aku, dent = read_truth(downloads / "cases" / "labels.jsonl")

    assert Image.open(downloads / "cases" / abdi.file).size == (1600, 800)
    assert {tooth.fdi: tuple(edge / 8 for edge in tooth.box) for tooth in abdi.teeth} == TEETH
    assert {tooth.fdi: tuple(tooth.box) for tooth in aku.teeth} == TEETH
    assert set(aku.findings) == {("36", "restoration", "filling")}
    assert set(dent.findings) == {("36", "caries", "present")}
    assert differing == ["abdi", "akudental", "dentex"]


@needs_cases
def test_the_list_and_the_digests_are_those_of_the_test_cases():
    rows = [json.loads(line) for line in (CASES / "labels.jsonl").read_text().splitlines()]
    for source, numbers in public_cases.NUMBERS.items():
        own = [row for row in rows if row["file"].startswith(source)]
        assert {row["file"] for row in own} == {f"{source}_{number}.jpg" for number in numbers}
        assert public_cases.digest(own) == public_cases.DIGESTS[source]
