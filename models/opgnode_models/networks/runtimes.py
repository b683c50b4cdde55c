"""Load the two networks into what runs them: ONNX Runtime on a CPU, and torch on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from opgnode_models.networks.devices import checked_device
from opgnode_models.networks.onnx_runtime import start_session
from opgnode_models.networks.tensors import Forward, Tensors, read_tensors, wrong_tensors
from opgnode_models.weights import Classes, Precision, Weights


@dataclass(frozen=True, eq=False)
class Networks:
    """The loaded networks. They keep nothing from one image to the next."""

    classes: Classes
    device: str
    whole: Forward
    close_up: Forward | None


NetworksOf = Callable[[Weights], Networks]
"""Gives the networks of a weights folder, wherever they run."""


def load_networks(weights: Weights, device: str = "cpu", precision: Precision = "int8") -> Networks:
    """Load weights on a device, which may be `auto`. Raises WeightsError, DeviceError or MissingExtra.

    `precision` is for a CPU. Weights that were never quantised run in fp32.
    """
    device = checked_device(device)
    if device == "cpu" and precision == "int8" and weights.int8_graph(weights.whole_graph).exists():
        return _load_in_int8(weights)
    try:
        return _load_in_fp32(weights) if device == "cpu" else load_in_torch(weights, device)
    except ValueError as error:
        raise wrong_tensors(weights) from error


def load_in_torch(weights: Weights, device: str) -> Networks:
    """Load weights into the torch modules. On a CPU, that serves only to compare the runtimes."""
    from opgnode_models.networks.torch_runtime import load_close_up_network, load_whole_network

    whole_tensors, close_up_tensors = read_tensors(weights)
    whole = load_whole_network(whole_tensors, device)
    close_up = load_close_up_network(close_up_tensors, device) if close_up_tensors else None
    return Networks(weights.classes, device, whole, close_up)


def _load_in_fp32(weights: Weights) -> Networks:
    from opgnode_models.networks.graphs import load_graph  # onnx is slow to import, and int8 does without it

    def start(graph: Path, tensors: Tensors) -> Forward:
        return start_session(load_graph(graph, tensors).SerializeToString())

    whole_tensors, close_up_tensors = read_tensors(weights)
    whole = start(weights.whole_graph, whole_tensors)
    close_up = start(weights.close_up_graph, close_up_tensors) if close_up_tensors else None
    return Networks(weights.classes, "cpu", whole, close_up)


def _load_in_int8(weights: Weights) -> Networks:
    _, close_up_tensors = read_tensors(weights)
    whole = start_session(weights.int8_graph(weights.whole_graph))
    close_up = start_session(weights.int8_graph(weights.close_up_graph)) if close_up_tensors else None
    return Networks(weights.classes, "cpu", whole, close_up)
