"""Run a network with torch, in half precision on a GPU. Importing this module imports torch and MONAI."""

import numpy as np
import torch
from numpy.typing import NDArray

from opgnode_models.networks.devices import running_on
from opgnode_models.networks.modules import new_network
from opgnode_models.networks.tensors import Forward, Tensors
from opgnode_models.weights import INPUT_SIZE_PX, Classes, NetworkName


def load_network(classes: Classes, device: str, name: NetworkName, tensors: Tensors) -> Forward:
    """Load one network on a device. Raises DeviceError, or ValueError for tensors that do not fit it."""
    network = new_network(name, classes)
    try:
        network.load_state_dict({key: torch.from_numpy(tensor) for key, tensor in tensors.items()})
    except RuntimeError as error:
        raise ValueError("the tensors do not fit the network") from error
    with running_on(device):
        network.eval().to(device).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def forward(pixels: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        with running_on(device), torch.autocast("cuda", torch.float16, enabled=device != "cpu"):
            outputs = network(torch.from_numpy(pixels).to(device, memory_format=torch.channels_last))
            return [output.cpu().numpy() for output in outputs]

    if device != "cpu":
        width_px, height_px = INPUT_SIZE_PX if name == "whole" else classes.input.close_up_px
        forward(np.zeros((2, 1, height_px, width_px), np.float32))  # a card's first pass loads its libraries
    return forward
