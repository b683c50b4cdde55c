"""Give a new weights folder its graphs, also in int8, which a CPU runs about twice as fast."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
from numpy.typing import NDArray

from opgnode_models.detection import Grey
from opgnode_models.inference.passes import PreparedImage, infer
from opgnode_models.networks.graphs import load_graph, without_annotations
from opgnode_models.networks.onnx_runtime import LOG_ERRORS_ONLY, PIXELS_INPUT, library
from opgnode_models.networks.runtimes import load_networks
from opgnode_models.networks.tensors import Forward, read_tensors
from opgnode_models.weights import NetworkName, Weights

_Batches = list[NDArray[np.float32]]

_KEPT_IN_FP32 = {"classes.weight", "maps.weight", "verdicts.weight", "attention.weight", "lesions.weight"}
"""The last layers, so that logits and boxes are not rounded. The attention layers stay in fp32 too."""


def write_graphs(weights: Weights, images: Iterable[Grey]) -> None:
    """Write each network's graph and its int8 form, whose ranges are taken from `images`. Raises WeightsError.

    The bundled graphs are copied: an export would take many seconds, and give the same.
    """
    inputs = _record_inputs(weights, images)
    for name, tensors in read_tensors(weights).items():
        graph = weights.graph(name)
        shutil.copyfile(graph, weights.tensors.with_name(graph.name))
        onnx.save(_quantise(load_graph(graph, tensors), inputs[name]), weights.int8_graph(name))


def _record_inputs(weights: Weights, images: Iterable[Grey]) -> dict[NetworkName, _Batches]:
    """Return what each network is given for these images. Without teeth, a part of an image stands in."""
    networks = load_networks(weights, precision="fp32")
    whole_inputs: _Batches = []
    close_up_inputs: _Batches = []
    close_up = _recording(networks.close_up, close_up_inputs) if networks.close_up else None
    recorded = replace(networks, whole=_recording(networks.whole, whole_inputs), close_up=close_up)
    for image in images:
        infer(recorded, [PreparedImage(image)])
    width_px, height_px = weights.classes.input.close_up_px
    stand_ins = [pixels[..., -height_px:, :width_px].copy() for pixels in whole_inputs]
    return {"whole": whole_inputs, "close_up": close_up_inputs or stand_ins}


def _recording(forward: Forward, inputs: _Batches) -> Forward:
    def record(pixels: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        inputs.append(pixels)
        return forward(pixels)

    return record


def _quantise(model: onnx.ModelProto, inputs: _Batches) -> onnx.ModelProto:
    """Quantise a graph. Weights get seven bits: with eight, a CPU without VNNI overflows."""
    library().set_default_logger_severity(LOG_ERRORS_ONLY)
    from onnxruntime import quantization  # only once `library` has switched its telemetry off

    batches = ({PIXELS_INPUT: pixels} for pixels in inputs)
    kept = [node.name for node in model.graph.node if _KEPT_IN_FP32.intersection(node.input)]
    with TemporaryDirectory() as scratch:
        filled, folded, quantised = (Path(scratch, f"{name}.onnx") for name in ("filled", "folded", "int8"))
        onnx.save(model, filled)
        quantization.quant_pre_process(filled, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            quantised,
            SimpleNamespace(get_next=lambda: next(batches, None)),
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=kept,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return without_annotations(onnx.load(quantised))
