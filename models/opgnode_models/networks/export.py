"""Export the networks as ONNX graphs, with which a CPU runs them without torch.

A graph holds no weights. Each tensor is an input that is named by its key in the weights file, and the number of
classes and a close-up's size are left open, so one graph serves all weights of the same architecture. After a change
to `modules.py`, regenerate the bundled graphs with the command below, which needs onnxscript. A test fails until then.

    python -m opgnode_models.networks.export

The bundled graphs also serve older folders of format 1, which carry none. So a change of architecture needs a new
format, and today's graphs must then be kept for those folders.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from opgnode_models.networks.graphs import without_annotations
from opgnode_models.networks.modules import CloseUpNetwork, WholeImageNetwork
from opgnode_models.networks.onnx_runtime import PIXELS_INPUT
from opgnode_models.weights import BUNDLED, CLOSE_UP_STRIDE, INPUT_SIZE_PX, NetworkInputs

_OPSET = 18
_EXAMPLE_SIZE = 3
"""Of every dimension that is left open. The exporter would fix a size of 0 or 1."""

_OpenSizes = Mapping[str, Mapping[int, Dim]]
"""The dimensions that are left open: of the pixels, and of the tensors of a network's attribute."""


def export_graphs(folder: Path) -> None:
    """Export both torch modules into a folder."""
    batch = Dim("batch")
    whole = WholeImageNetwork(classes=_EXAMPLE_SIZE, maps=_EXAMPLE_SIZE)
    open_sizes: _OpenSizes = {
        PIXELS_INPUT: {0: batch},
        "classes": {0: Dim("classes")},
        "maps": {0: Dim("maps_and_box")},
    }
    graph = _export(whole, INPUT_SIZE_PX, open_sizes, ["class_logits", "map_logits_and_boxes"])
    onnx.save(graph, folder / "whole.onnx")

    size_px = NetworkInputs().close_up_px
    close_up = CloseUpNetwork(states=_EXAMPLE_SIZE, maps=_EXAMPLE_SIZE, size_px=size_px)
    states = Dim("states")
    coarse_rows = Dim("coarse_rows")
    coarse_columns = Dim("coarse_columns")
    open_sizes = {
        PIXELS_INPUT: {0: batch, 2: 2 * CLOSE_UP_STRIDE * coarse_rows, 3: 2 * CLOSE_UP_STRIDE * coarse_columns},
        "verdicts": {0: states},
        "attention": {0: states},
        "place": {0: states, 1: 2 * coarse_rows, 2: 2 * coarse_columns},
        "lesions": {0: Dim("maps")},
    }
    onnx.save(_export(close_up, size_px, open_sizes, ["state_logits", "map_logits"]), folder / "close_up.onnx")


class _WithTensorsAsInputs(nn.Module):
    """Runs a network with the tensors that it is given, in the order of `keys`."""

    def __init__(self, network: nn.Module, keys: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self._keys = keys

    def forward(self, pixels: Tensor, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(torch.func.functional_call(self.network, dict(zip(self._keys, tensors, strict=True)), pixels))


def _export(
    network: nn.Module, size_px: tuple[int, int], open_sizes: _OpenSizes, outputs: Sequence[str]
) -> onnx.ModelProto:
    """Export a network with its tensors as inputs."""
    tensors = {key: tensor for key, tensor in network.state_dict().items() if tensor.is_floating_point()}
    width_px, height_px = size_px
    pixels = torch.zeros(_EXAMPLE_SIZE, 1, height_px, width_px)
    program = torch.onnx.export(
        _WithTensorsAsInputs(network, list(tensors)).eval(),
        (pixels, list(tensors.values())),
        input_names=[PIXELS_INPUT, *tensors],
        output_names=outputs,
        dynamic_shapes=(open_sizes[PIXELS_INPUT], [open_sizes.get(key.partition(".")[0]) for key in tensors]),
        opset_version=_OPSET,
        verbose=False,
    )
    assert program
    return without_annotations(program.model_proto)


if __name__ == "__main__":
    export_graphs(BUNDLED)
