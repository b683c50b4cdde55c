"""ONNX graphs as files: fill one that holds no weights with tensors, or strip one before it is saved."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from opgnode_models.errors import WeightsError
from opgnode_models.networks.onnx_runtime import PIXELS_INPUT
from opgnode_models.networks.tensors import Tensors


def load_graph(file: Path, tensors: Tensors) -> onnx.ModelProto:
    """Read a graph that `export.py` wrote, and fill in the tensors by name.

    They become constants, so that the runtime can fold the batch norms into the convolutions. Raises WeightsError
    for an unreadable graph, and ValueError for tensors that do not fit it.
    """
    model = _read_graph(file)
    graph = model.graph
    open_sizes: dict[str, int] = {}
    for placeholder in [value for value in graph.input if value.name != PIXELS_INPUT]:
        tensor = tensors.get(placeholder.name)
        if tensor is None or not _fits(tensor.shape, placeholder, open_sizes):
            raise ValueError(f"{placeholder.name} is absent, or has another shape")
        graph.initializer.append(onnx.numpy_helper.from_array(tensor.astype(np.float32), placeholder.name))
        graph.input.remove(placeholder)
    return model


def without_annotations(model: onnx.ModelProto) -> onnx.ModelProto:
    """Strip a graph. The exporter notes stack traces, which hold local paths, and shapes, which go without saying."""
    graph = model.graph
    graph.ClearField("value_info")
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model


def _read_graph(file: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(file, load_external_data=False)
    except Exception as error:  # the file system's, or protobuf's
        raise WeightsError(f"{file}: not a readable ONNX graph") from error
    if PIXELS_INPUT not in [value.name for value in model.graph.input]:
        raise WeightsError(f"{file}: not a graph that opgnode exported")
    return model


def _fits(shape: tuple[int, ...], placeholder: onnx.ValueInfoProto, open_sizes: dict[str, int]) -> bool:
    """Return whether a shape fits. `open_sizes` notes the size that each named dimension took first."""
    dimensions = placeholder.type.tensor_type.shape.dim
    if len(shape) != len(dimensions):
        return False
    for size, dimension in zip(shape, dimensions, strict=True):
        expected = open_sizes.setdefault(dimension.dim_param, size) if dimension.dim_param else dimension.dim_value
        if size != expected:
            return False
    return True
