"""Each format of model, from its file to predictions."""

import json
import pickle
import zipfile

import numpy as np
import onnx
import pytest
import shapely
from onnx import helper, numpy_helper

from opgnode_models import WeightsError
from opgnode_models.packs.formats import open_model
from tests.support.onnx_models import GRID, letterboxed, write_graph, write_yolo, yolo_metadata

NAMES = ["Caries", "Crown"]  # with two classes, a column of an anchor is as long as a suppressed row
BOX = (300, 120, 420, 300)
PICTURE = np.zeros((600, 1200), np.uint8)
SCALE = (1200, 600, 1200, 600)


def predictions(file, picture=PICTURE, floor=0.25):
    (found,) = open_model(file).predict([picture], floor)
    return found


@pytest.mark.parametrize(
    "export",
    [
        {},
        {"suppressed": True},
        {"suppressed": True, "args": {"nms": False}, "end2end": True},
        {"graph": {"shape": (4, 1, 640, 640), "dtype": onnx.TensorProto.FLOAT16}},
    ],
)
def test_a_yolos_boxes_come_back_to_the_picture(tmp_path, export):
    objects = [("Crown", 0.8, letterboxed(BOX)), ("Caries", 0.2, letterboxed(BOX))]
    (found,) = predictions(write_yolo(tmp_path / "a.onnx", NAMES, objects, **export))
    assert (found.class_name, found.confidence, found.outline) == ("Crown", pytest.approx(0.8), ())
    assert np.multiply(found.box, SCALE) == pytest.approx(BOX, abs=0.01)


def test_only_boxes_of_one_class_suppress_each_other(tmp_path):
    box = letterboxed(BOX)
    objects = [("Crown", 0.6, box + 1), ("Crown", 0.9, box), ("Caries", 0.7, box), ("Crown", 0.5, box + 30)]
    found = predictions(write_yolo(tmp_path / "a.onnx", NAMES, objects))
    assert [round(one.confidence, 2) for one in found] == [0.9, 0.7, 0.5]


def test_a_graph_of_any_size_gets_the_least_border(tmp_path):
    objects = [("Crown", 0.8, np.multiply(BOX, 640 / 1200))]
    (found,) = predictions(write_yolo(tmp_path / "a.onnx", NAMES, objects, graph={"shape": ("b", 3, "h", "w")}))
    assert np.multiply(found.box, SCALE) == pytest.approx(BOX, abs=0.01)


def test_a_yolo_is_given_greys_from_0_to_1_within_a_grey_border(tmp_path):
    def constant(name, value):
        return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))

    nodes = [
        constant("row", np.array([[[0, 160, 640, 480, 0, 0]]], np.float32)),
        constant("at_confidence", np.array([[[0, 0, 0, 0, 1, 0]]], np.float32)),
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "at_confidence"], ["confidence"]),
        helper.make_node("Add", ["row", "confidence"], ["output0"]),
    ]
    file = write_graph(tmp_path / "a.onnx", {"output0": (1, 1, 6)}, yolo_metadata(NAMES, end2end=True), nodes=nodes)
    (found,) = predictions(file, PICTURE + 200)
    assert found.confidence == pytest.approx((200 + 114) / 2 / 255, abs=0.002)


@pytest.mark.parametrize("suppressed", [False, True])
def test_a_mask_is_traced_within_its_box_and_an_empty_one_is_no_object(tmp_path, suppressed):
    ys, xs = (np.mgrid[:GRID, :GRID] + 0.5) * 7.5
    disc = 50 - np.hypot(xs - 410, ys - 300 - 200)  # around (410, 200) of the picture
    objects = [("Caries", 0.8, letterboxed(BOX)), ("Caries", 0.7, letterboxed((700, 100, 800, 200)))]
    (found,) = predictions(write_yolo(tmp_path / "a.onnx", NAMES, objects, mask=disc, suppressed=suppressed))
    traced = shapely.Polygon(np.multiply(found.outline, (1200, 600)))
    expected = shapely.Point(410, 200).buffer(50) & shapely.box(*BOX)
    assert traced.hausdorff_distance(expected) < 1.6


def test_a_mask_in_two_pieces_keeps_both_and_nothing_between(tmp_path):
    ys, xs = (np.mgrid[:GRID, :GRID] + 0.5) * 7.5
    discs = 30 - np.minimum(np.hypot(xs - 360, ys - 300 - 160), np.hypot(xs - 360, ys - 300 - 260))
    (found,) = predictions(write_yolo(tmp_path / "a.onnx", NAMES, [("Caries", 0.8, letterboxed(BOX))], mask=discs))
    traced = shapely.make_valid(shapely.Polygon(np.multiply(found.outline, (1200, 600))))
    assert traced.area == pytest.approx(2 * np.pi * 30**2, rel=0.06)


def test_an_rf_detr_export_names_its_classes_by_their_outputs(tmp_path):
    mask = np.full((1, 2, 20, 20), -5.0)
    mask[0, 1, 8:12, 3:7] = 5
    boxes = np.array([[[0.7, 0.7, 0.1, 0.1], [0.25, 0.5, 0.2, 0.2]]])
    outputs = {"dets": boxes, "labels": np.array([[[-9, -9, -9], [-9, 2, -9]]]), "masks": mask}
    (found,) = predictions(write_graph(tmp_path / "a.onnx", outputs, {}, (1, 3, 96, 96)))
    assert (found.class_name, found.confidence) == ("output_1", pytest.approx(0.8808, abs=1e-4))
    assert found.box == pytest.approx((0.15, 0.4, 0.35, 0.6))
    assert shapely.Polygon(found.outline).bounds == pytest.approx(found.box, abs=0.005)


@pytest.mark.parametrize(
    ("outputs", "metadata", "cause"),
    [
        (np.zeros((1, 9, 300)), {}, "it gives 1x9x300, where a YOLO with 2 classes gives boxes as 1x6xN"),
        (np.zeros((1, 2)), {}, "it gives 1x2,"),
        (np.zeros((1, 2)), {"task": "classify"}, "its task is classify"),
        (np.zeros((1, 7, 300)), {"task": "obb"}, "its task is obb"),
        (np.zeros((1, 300, 6)), {"head": "RTDETRDecoder"}, "it is an RT-DETR"),
        (np.zeros((1, 300, 6)), {"task": ""}, "the old YOLOv5"),
        (np.zeros((1, 6, 300)), {"names": "print('code')"}, "`names` in its metadata is damaged"),
        (np.zeros((1, 6, 300)), {"names": {0: "a", 2: "b"}}, "skips a class"),
        (np.full((1, 6, 300), np.nan), {}, "values that are no boxes"),
        (np.full((1, 6, 300), 7.0), {}, "values that are no boxes"),
        (np.full((1, 300, 6), 0.5), {}, "values that are no boxes"),
    ],
)
def test_a_graph_that_is_no_detector_gets_its_cause(tmp_path, outputs, metadata, cause):
    file = write_graph(tmp_path / "a.onnx", {"output0": outputs}, yolo_metadata(NAMES) | metadata)
    with pytest.raises(WeightsError, match=cause):
        predictions(file)


def test_a_file_that_cannot_be_used_gets_its_cause(tmp_path):
    def refusal(content=None, path=tmp_path / "model"):
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(WeightsError) as raised:
            open_model(path)
        return str(raised.value)

    assert "No such file" in refusal()
    assert "this folder has no" in refusal(path=tmp_path)
    assert "damaged, or no ONNX model" in refusal(write_yolo(tmp_path / "a.onnx", NAMES).read_bytes()[:500])
    assert "damaged, or no ONNX model" in refusal(b"")
    assert "git lfs pull" in refusal(b"version https://git-lfs.github.com/spec/v1\n")
    assert "no class names" in refusal(path=write_graph(tmp_path / "a.onnx", {"y": np.zeros((1, 6, 9))}, {}))
    channels_last = write_yolo(tmp_path / "a.onnx", NAMES, graph={"shape": (1, 640, 640, 3)})
    assert "it takes 1x640x640x3" in refusal(path=channels_last)

    with zipfile.ZipFile(tmp_path / "best.pt", "w") as archive:
        archive.writestr("best/data.pkl", pickle.dumps("ultralytics.nn.tasks"))
    assert "hold code, which is never run; give the file that `yolo export" in refusal(path=tmp_path / "best.pt")
    assert "cut short" in refusal((tmp_path / "best.pt").read_bytes()[:60])

    (tmp_path / "config.json").write_text(json.dumps({"auto_map": {"AutoModel": "own.Model"}}))
    assert "holds code of its own" in refusal(path=tmp_path)
    (tmp_path / "config.json").write_text("{}")
    assert "has no model.safetensors" in refusal(path=tmp_path)


@pytest.mark.slow
def test_a_transformers_detector_finds_what_the_library_finds(tmp_path):
    import torch
    import transformers
    from safetensors.torch import load_file, save_file

    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.YolosConfig(**shape, num_detection_tokens=4, id2label=dict(enumerate(NAMES)))
    torch.manual_seed(0)
    network = transformers.YolosForObjectDetection(config).eval()
    processor = transformers.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    picture = np.random.default_rng(0).integers(0, 255, PICTURE.shape, np.uint8)
    outputs = network(**processor(images=np.dstack([picture] * 3), return_tensors="pt"))
    (theirs,) = processor.post_process_object_detection(outputs, threshold=0.1, target_sizes=[picture.shape])

    ours = predictions(tmp_path, picture, 0.1)
    assert len(ours) == 4
    assert [one.class_name for one in ours] == [NAMES[index] for index in theirs["labels"]]
    assert [one.confidence for one in ours] == pytest.approx(theirs["scores"].tolist())
    assert np.multiply([one.box for one in ours], SCALE) == pytest.approx(theirs["boxes"].detach().numpy(), abs=0.01)

    tensors = load_file(tmp_path / "model.safetensors")
    headless = {key: tensor.clone() for key, tensor in tensors.items() if "bbox_predictor" not in key}
    (tmp_path / "model.safetensors").unlink()
    save_file(headless, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(WeightsError, match="lacks bbox_predictor"):
        open_model(tmp_path)
