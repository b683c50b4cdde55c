"""Tiny ONNX graphs with the shapes and the metadata of real exports. They give fixed outputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIDE = 640
GRID = 160


def write_graph(file, outputs, metadata, shape=(1, 3, SIDE, SIDE), nodes=(), dtype=onnx.TensorProto.FLOAT):
    """Write a graph whose `outputs`, by name, are constants. A shape in place of one is an output of `nodes`."""
    constants = {name: value.astype(np.float32) for name, value in outputs.items() if isinstance(value, np.ndarray)}
    nodes = [*nodes]
    for name, value in constants.items():
        nodes.append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value)))
    declared = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, getattr(value, "shape", value))
        for name, value in outputs.items()
    ]
    graph = helper.make_graph(nodes, "model", [helper.make_tensor_value_info("images", dtype, shape)], declared)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, file)
    return file


def yolo_metadata(names, task="detect", **more):
    """What Ultralytics' exporter writes."""
    return {"names": dict(enumerate(names)), "task": task, "stride": 32, "imgsz": [SIDE, SIDE], **more}


def letterboxed(box_px, width=1200):
    """Move a box in an image that is twice as wide as high to where it lies in a square input."""
    return np.multiply(box_px, SIDE / width) + np.multiply((0, 1, 0, 1), SIDE / 4)


def write_yolo(file, names, objects=(), *, suppressed=False, mask=None, graph=None, **metadata):
    """Write a YOLO that finds `objects`, each a class's name, a confidence and a box in pixels of its input.

    `mask` is a grid of logits, which every object gets. Without `suppressed`, it has a column for each of 300 anchors.
    """
    coefficients = [] if mask is None else [1] + [0] * 31
    rows = np.zeros((300, (6 if suppressed else 4 + len(names)) + len(coefficients)))
    for row, (name, confidence, (left, top, right, bottom)) in zip(rows, objects, strict=False):
        if suppressed:
            row[:] = [left, top, right, bottom, confidence, names.index(name), *coefficients]
        else:
            scores = [confidence * (other == name) for other in names]
            row[:] = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, *scores, *coefficients]
    outputs = {"output0": (rows if suppressed else rows.T)[None]}
    if mask is not None:
        outputs["output1"] = np.stack([mask, *np.ones((31, *mask.shape))])[None]
    stated = yolo_metadata(names, "detect" if mask is None else "segment", args={"nms": suppressed})
    return write_graph(file, outputs, stated | metadata, **graph or {})
