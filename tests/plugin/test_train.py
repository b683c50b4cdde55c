"""`opgnode train` for a few steps, and what it wrote as a site would use it."""

import argparse
import json
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from opgnode.config.experts import ExpertSettings, ModelSettings
from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from opgnode_models import ExpertName, WeightsError, open_weights
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs import detr
from opgnode_models.packs.detr import load_predictor
from opgnode_models.packs.formats import open_model
from opgnode_models.weights import file_sha256
from tests.support.images import dicom, save, synthetic
from tests.support.labels import coco, picture, small_backbone, yolo
from tests.support.programs import in_process

LESIONS = [("Caries", (150, 100, 190, 140)), ("Caries", (400, 180, 430, 215))]


@pytest.fixture
def small_steps(monkeypatch):
    """Few images and teeth a step. tests/models/training shows that the networks learn."""
    monkeypatch.setattr("opgnode_models.training.whole_image_data._BATCH_SIZE", 1)
    monkeypatch.setattr("opgnode_models.training.close_up_data._TRUSTED_IMAGES_PER_BATCH", 1)
    monkeypatch.setattr("opgnode_models.training.close_up_data._OTHER_IMAGES_PER_BATCH", 1)


@pytest.mark.parametrize(
    ("absent", "flags", "extra"),
    [("monai", [], "train"), ("rfdetr", ["--expert", "caries"], "rfdetr"), ("monai", ["--expert", "caries"], "rfdetr")],
)
def test_without_its_extra_training_says_how_to_install_it_before_any_work(tmp_path, monkeypatch, absent, flags, extra):
    monkeypatch.setitem(sys.modules, absent, None)
    done = in_process("train", tmp_path / "no such labels", "--out", tmp_path / "out", *flags)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "pip install" in line
    assert f"[{extra}]" in line
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("small_steps")
def test_the_bundled_kind_learns_on_from_a_teacher_and_a_source_with_few_classes(tmp_path):
    import torch

    source = yolo(tmp_path / "clinic", [("Amalgam", (200, 140, 215, 150)), ("caries_lesion", (200, 140, 215, 150))])
    out = tmp_path / "out"
    flags = ["--map", "amalgam=filling", "--steps", 1, "--close-up-steps", 1, "--name", "north-1"]
    flags += ["--teacher", small_backbone(tmp_path), "--teacher-steps", 1]
    done = in_process("train", source, "--out", out, *flags)
    assert done.returncode == 0, done.stderr
    assert "crown teacher 1 1/1" in done.stderr
    assert "close-up 1/1" in done.stderr
    digest = open_weights(out).sha256[:12]
    assert {path.name for path in out.iterdir()} == {
        "weights.safetensors",
        f"whole.int8-{digest}.onnx",
        f"close_up.int8-{digest}.onnx",
        "whole.onnx",
        "close_up.onnx",
        "classes.json",
        "card.json",
        "MODEL_CARD.md",
        "monai_bundle",
        "seen_images.txt",
    }

    weights = open_weights(out)
    bundled = open_weights()
    assert weights.card.name == "north-1"
    assert weights.card.terms == bundled.card.terms
    assert any("not measured" in limit and "periapical" in limit for limit in weights.card.limits)
    model_card = (out / "MODEL_CARD.md").read_text()
    assert "| clinic | 1 | 1 | caries lesion, filling |" in model_card
    assert "taught by backbone" in model_card
    labels = {detection.label for detection in load_detector(out).detect_pixels(PreparedImage(synthetic() / 255))}
    assert {"36", "crown", "maxillary_sinus"} <= labels

    trained_head = load_file(weights.tensors)["classes.weight"]
    exported = torch.load(out / "monai_bundle" / "models" / "model.pt")
    assert np.array_equal(exported["classes.weight"], trained_head)
    assert not np.array_equal(trained_head, load_file(bundled.tensors)["classes.weight"])


@pytest.mark.slow
def test_a_teacher_that_timm_does_not_know_is_refused_before_any_training(tmp_path):
    source = yolo(tmp_path / "clinic", [("caries_lesion", (200, 140, 215, 150))])
    done = in_process("train", source, "--out", tmp_path / "out", "--teacher", "no_such_network")
    assert done.returncode == 2
    assert "no_such_network" in done.stderr
    assert "preparing" not in done.stderr


def train_caries_expert(tmp_path, kind):
    """Return the starting checkpoint and the folder of the expert that was trained from it."""
    start = write_small_checkpoint(tmp_path / "start.pth", kind)
    flags = ["--expert", "caries", "--map", "caries=caries_lesion", "--steps", 1, "--start", start]
    done = in_process("train", coco(tmp_path / "set", LESIONS), "--out", tmp_path / "out", *flags)
    assert done.returncode == 0, done.stderr
    return start, tmp_path / "out"


@pytest.mark.slow
def test_an_rfdetr_expert_is_trained_with_masks(tmp_path):
    _, out = train_caries_expert(tmp_path, "RFDETRSegNano")
    check_the_library_sees_what_we_do(out / "checkpoint.pth", has_masks=True)


@pytest.mark.slow
def test_an_rfdetr_expert_is_trained_and_read_with(tmp_path):
    start, out = train_caries_expert(tmp_path, "RFDETRNano")
    check_the_library_sees_what_we_do(out / "checkpoint.pth", has_masks=False)

    settings = tmp_path / "settings.toml"
    settings.write_text('[experts.caries]\ncheckpoint = "out"\nthreshold = 0.001')
    done = in_process("read", save(dicom(), tmp_path / "a.dcm"), "--out", tmp_path / "read", "-c", settings)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "read" / "a" / "report.json").read_text())
    audited = {(entry["label"], entry["threshold"]) for entry in report["audit"] if entry["expert"] == "caries"}
    assert audited == {("caries_lesion", 0.001)}
    assert report["algorithm"]["replaced"]["caries"] in " ".join(report["limits"])
    assert report["models"][-1]["sha256"] == file_sha256(out / "checkpoint.pth")

    as_model = load_detector(models={"own": ModelSettings(path=out, threshold=0.001)})
    detections = as_model.detect(open_radiograph(dicom(), Limits())).detections
    confidences = [entry["confidence"] for entry in report["audit"] if entry["expert"] == "caries"]
    assert [round(one.confidence, 3) for one in detections if one.model] == confidences

    with pytest.raises(WeightsError, match="trained as the caries expert"):
        load_detector(None, {ExpertName.JAW: ExpertSettings(checkpoint=out)})
    with pytest.raises(WeightsError, match="unknown classes: zahn"):
        load_detector(
            None, {ExpertName.CARIES: ExpertSettings(checkpoint=start, first_class_index=0, classes={"X": ""})}
        )


@pytest.mark.slow
@pytest.mark.parametrize(("label", "status"), [("jaw_lucency", 0), ("maxillary_sinus", 2)])
def test_a_jaw_expert_learns_from_boxes_unless_distances_need_outlines(tmp_path, label, status):
    start = write_small_checkpoint(tmp_path / "start.pth", "RFDETRNano")
    source = coco(tmp_path / "set", [(label, (150, 100, 190, 140))], outlines=False)
    done = in_process("train", source, "--out", tmp_path / "out", "--expert", "jaw", "--steps", 0, "--start", start)
    assert (done.returncode, "need outlines" in done.stderr) == (status, bool(status)), done.stderr


@pytest.mark.slow
def test_an_old_checkpoint_is_refused_until_its_first_class_is_named(tmp_path):
    import torch

    file = write_small_checkpoint(tmp_path / "old.pth", "RFDETRNano")
    checkpoint = torch.load(file, weights_only=False)
    checkpoint["model"]["class_embed.bias"][:2] = torch.tensor([-20.0, 20.0])
    torch.save(checkpoint, file)
    picture = np.zeros((64, 64), np.uint8)

    with pytest.raises(WeightsError, match="first_class_index"):
        load_predictor(file)

    shifted = load_predictor(file, first_class_index=1)
    assert shifted([picture], 0.99)[0][0].class_name == shifted.class_names[0]


def write_small_checkpoint(file, kind):
    import torch

    shape = {"resolution": 96, "dec_layers": 1, "num_queries": 8, "num_select": 8, "group_detr": 1}
    model = getattr(detr.library(), kind)(pretrain_weights=None, device="cpu", num_classes=3, **shape)
    arguments = argparse.Namespace(class_names=["Caries", "Zahn", "x"])
    tensors = model.model.model.state_dict()
    torch.save({"model": tensors, "model_name": kind, "model_config": shape, "args": arguments}, file)
    return file


def check_the_library_sees_what_we_do(checkpoint, *, has_masks):
    theirs = detr.load(checkpoint).predict(np.dstack([picture(5)] * 3), threshold=1e-4)
    theirs = theirs[theirs.class_id == 0]
    (ours,) = detr.load_predictor(checkpoint)([picture(5)], 1e-4)
    assert theirs.data["class_name"][0] == ours[0].class_name == "caries_lesion"
    assert ours[0].confidence == pytest.approx(theirs.confidence[0], abs=1e-4)
    assert np.clip(ours[0].box, 0, 1) * (640, 320, 640, 320) == pytest.approx(theirs.xyxy[0], abs=0.5)
    assert bool(ours[0].outline) == has_masks
    assert (theirs.mask is not None) == has_masks


@pytest.mark.slow
def test_a_checkpoint_that_holds_code_is_not_run(tmp_path):
    import torch

    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"args": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(WeightsError, match="without running code"):
        open_model(tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()
