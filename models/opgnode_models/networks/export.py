"""Export the networks as ONNX graphs, with which a CPU runs them without torch.

A graph holds no weights. Each tensor is an input that is named by its key in the weights file, and the number of
classes is left open, so one graph serves all weights of the same architecture. After a change to `modules.py`,
regenerate the bundled graphs with the command below, which needs onnxscript. A test fails until that is done.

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
from opgnode_models.weights import BUNDLED, CROP_SIZE_PX, INPUT_SIZE_PX

_OPSET = 18
_EXAMPLE_SIZE = 3
"""Of every dimension that is left open. The exporter would fix a size of 0 or 1."""


def export_graphs(folder: Path) -> None:
    """Export both torch modules into a folder. The close-up's second output only guides training, and is left out."""
    whole = WholeImageNetwork(classes=_EXAMPLE_SIZE, maps=_EXAMPLE_SIZE)
    heads = {"classes": Dim("classes"), "maps": Dim("maps_and_box")}
    onnx.save(_export(whole, INPUT_SIZE_PX, heads, ["class_logits", "map_logits_and_boxes"]), folder / "whole.onnx")

    close_up = CloseUpNetwork(states=_EXAMPLE_SIZE)
    heads = dict.fromkeys(["verdicts", "attention", "place"], Dim("states"))
    onnx.save(_export(close_up, CROP_SIZE_PX, heads, ["state_logits"]), folder / "close_up.onnx")


class _WithTensorsAsInputs(nn.Module):
    """Runs a network with the tensors that it is given, in the order of `keys`, and gives its first outputs."""

    def __init__(self, network: nn.Module, keys: Sequence[str], output_count: int) -> None:
        super().__init__()
        self.network = network
        self._keys = keys
        self._output_count = output_count

    def forward(self, pixels: Tensor, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        outputs = torch.func.functional_call(self.network, dict(zip(self._keys, tensors, strict=True)), pixels)
        return tuple(outputs[: self._output_count])


def _export(
    network: nn.Module, size_px: tuple[int, int], heads: Mapping[str, Dim], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Export a network with its tensors as inputs. `heads` names those that have one row for each class."""
    tensors = {key: tensor for key, tensor in network.state_dict().items() if tensor.is_floating_point()}
    open_dimensions = []
    for key in tensors:
        attribute = key.partition(".")[0]
        open_dimensions.append({0: heads[attribute]} if attribute in heads else None)
    width_px, height_px = size_px
    pixels = torch.zeros(_EXAMPLE_SIZE, 1, height_px, width_px)
    program = torch.onnx.export(
        _WithTensorsAsInputs(network, list(tensors), len(outputs)).eval(),
        (pixels, list(tensors.values())),
        input_names=[PIXELS_INPUT, *tensors],
        output_names=outputs,
        dynamic_shapes=({0: Dim("batch")}, open_dimensions),
        opset_version=_OPSET,
        verbose=False,
    )
    assert program
    return without_annotations(program.model_proto)


if __name__ == "__main__":
    export_graphs(BUNDLED)
