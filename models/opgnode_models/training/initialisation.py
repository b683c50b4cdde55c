"""The networks as they are before the first step: from a weights folder's tensors, or from ImageNet."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from opgnode_models.errors import DataError
from opgnode_models.networks.modules import new_network
from opgnode_models.networks.tensors import split_tensors
from opgnode_models.weights import Classes, NetworkName

Tensors = dict[str, Tensor]
"""By their keys in a weights file."""

# States and maps are rare, so new heads begin by giving them a low probability.
_INITIAL_STATE_LOGIT = -3
_INITIAL_MAP_LOGIT = -4


def tensors_from_imagenet(file: Path, classes: Classes) -> Tensors:
    """Return a new whole-image network around a ResNet-18, as timm and torchvision lay it out. Raises DataError."""
    torch.manual_seed(0)
    network = new_network("whole", classes)
    try:
        resnet = {key: tensor for key, tensor in load_file(file).items() if not key.startswith("fc.")}
        resnet["conv1.weight"] = resnet["conv1.weight"].sum(1, keepdim=True)  # from three colours to grey
        network.get_submodule("encoder").load_state_dict(resnet)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise DataError(f"{file}: neither a weights folder nor a ResNet-18 as .safetensors") from error
    network.get_parameter("classes.bias").data[len(classes.teeth) :] = _INITIAL_STATE_LOGIT
    network.get_parameter("maps.bias").data[: len(classes.maps)] = _INITIAL_MAP_LOGIT
    return dict(network.state_dict())


def network_from(tensors: Tensors, name: NetworkName, classes: Classes) -> nn.Module:
    """Return the network that the tensors hold, or else a new one with the whole-image network's encoder."""
    torch.manual_seed(0)
    network = new_network(name, classes)
    stored = split_tensors(tensors)
    if name in stored:
        network.load_state_dict(stored[name])
    else:
        # The close-up's encoder lacks the last stage, whose tensors are left over.
        encoder = {key: tensor for key, tensor in tensors.items() if key.startswith("encoder.")}
        network.load_state_dict(encoder, strict=False)
    return network
