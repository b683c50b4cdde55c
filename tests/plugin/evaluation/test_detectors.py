import json

import pytest

from opgnode_models.inference.passes import PreparedImage
from tests.support.images import synthetic
from tests.support.labels import coco, write_picture
from tests.support.programs import in_process

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def box_of_36(detector):
    detections = detector.detect_pixels(PreparedImage(synthetic(640) / 255))
    return next(detection.box_px for detection in detections if detection.label == "36")


def label_the_synthetic_panoramic(folder, objects):
    write_picture(coco(folder, objects, seeds=[1]) / "1.png", synthetic(640))


def test_a_drawn_crown_goes_to_its_tooth_and_the_test_split_is_scored(tmp_path, box_of_36):
    left, top, right, _ = box_of_36
    objects = [("Krone", (left + 4, top + 2, right - 4, top + 14)), ("Krone", (5, 5, 20, 20))]
    label_the_synthetic_panoramic(tmp_path / "set" / "test", objects)
    coco(tmp_path / "set" / "train", objects, seeds=[2])
    out = tmp_path / "out"
    done = in_process("eval", "detectors", tmp_path / "set", "--map", "krone=crown", "--out", out)
    assert done.returncode == 0, done.stderr
    results = json.loads((out / "results.json").read_text())
    (crowns,) = results["classes"]
    assert results["images"] == 1
    assert crowns["name"] == "crown"
    assert crowns["precision"]["value"] == 1
    assert crowns["recall"]["value"] == 0.5
    assert (out / "curves.png").exists()


def test_an_outlined_class_gets_surface_metrics_in_the_table_and_the_files(tmp_path, box_of_36):
    label_the_synthetic_panoramic(tmp_path / "set", [("36", box_of_36)])
    out = tmp_path / "out"
    done = in_process("eval", "detectors", tmp_path / "set", "--out", out)
    assert done.returncode == 0, done.stderr
    _, tooth = json.loads((out / "results.json").read_text())["classes"]
    # The label is the diamond in the tooth's box, which is about 5% of the image wide.
    assert 0.3 < tooth["hd95_percent_of_width"]["value"] < 5
    assert 0 < tooth["surface_dice"]["value"] < 1
    assert "36,1,hd95_percent_of_width," in (out / "results.csv").read_text()
    assert "HD95, % of width" in done.stdout


def test_a_split_that_the_labels_lack_is_refused(tmp_path):
    labels = coco(tmp_path / "set", [("crown", (5, 5, 20, 20))], seeds=[1])
    done = in_process("eval", "detectors", labels, "--split", "test", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "no split named test" in done.stderr
