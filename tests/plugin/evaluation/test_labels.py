"""Labels of DICOM images, and truth files, as sources for training."""

import json

import numpy as np
import pytest

from opgnode.config.settings import Settings
from opgnode.tools.labels import labelled_radiographs
from tests.support.images import dicom, save, synthetic
from tests.support.labels import write_picture


def read(source, said=None):
    return labelled_radiographs([source], {}, None, Settings(), [].append if said is None else said.append)


def test_labels_drawn_on_a_mirrored_dicom_image_are_turned_with_it(tmp_path):
    stored = save(dicom(synthetic()[:, ::-1], PatientOrientation=["R", "F"]), tmp_path / "a.dcm")
    (tmp_path / "classes.txt").write_text("crown")
    (tmp_path / "a.txt").write_text("0 0.2 0.5 0.4 0.5 0.4 0.7")
    said = []
    with read(tmp_path, said) as (sample,):
        assert np.corrcoef(sample.image().ravel(), synthetic().ravel())[0, 1] > 0.99
    (crown,) = sample.objects
    assert crown.box == pytest.approx((0.6, 0.5, 0.8, 0.7))
    assert crown.polygons[0] == pytest.approx((0.8, 0.5, 0.6, 0.5, 0.6, 0.7))
    assert sample.original == stored
    assert not sample.file.exists()
    assert said == [f"{tmp_path}: 1 images (1 without a split), with 1 objects."]


def test_a_truth_file_teaches_only_what_it_assessed_and_can_place(tmp_path):
    write_picture(tmp_path / "a.png", synthetic())
    row = {
        "file": "a.png",
        "assessed": ["caries", "restoration=filling", "bone_loss=severe"],
        "findings": [[36, "caries", "early"], [11, "restoration", "filling"]],
        "teeth": [{"fdi": 36, "box": [600, 300, 900, 450]}],
        "model_labelled": True,
    }
    (tmp_path / "truth.jsonl").write_text(json.dumps(row))
    with read(tmp_path / "truth.jsonl") as (sample,):
        (tooth,) = sample.objects
    assert (tooth.label, tooth.box, tooth.states) == ("36", (0.5, 0.5, 0.75, 0.75), ("caries",))
    assert sample.numbered
    assert {name for name in sample.known if not name.isdigit()} == {"caries", "bone_loss_severe"}
    assert sample.model_labelled == {"caries", "bone_loss_severe"}


def test_a_truth_without_teeth_gets_those_that_the_weights_find_and_teaches_no_numbers(tmp_path):
    write_picture(tmp_path / "a.png", synthetic())
    (tmp_path / "truth.csv").write_text("file,location,field,value,split\na,36,caries,,Test")
    with read(tmp_path / "truth.csv") as (sample,):
        assert [tooth.label for tooth in sample.teeth if tooth.states] == ["36"]
    assert (len(sample.teeth), sample.known, sample.split) == (30, {"caries"}, "test")
