"""The networks as they are before the first step: from a weights folder's tensors, or from ImageNet."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from opgnode_models.errors import DataError
from opgnode_models.networks.modules import CloseUpNetwork, WholeImageNetwork
from opgnode_models.networks.tensors import split_tensors
from opgnode_models.weights import Classes

Tensors = dict[str, Tensor]
"""By their keys in a weights file."""

# States and maps are rare, so new heads begin by giving them a low probability.
_INITIAL_STATE_LOGIT = -3
_INITIAL_MAP_LOGIT = -4


def tensors_from_imagenet(file: Path, classes: Classes) -> Tensors:
    """Return a new whole-image network around a ResNet-18, as timm and torchvision lay it out. Raises DataError."""
    torch.manual_seed(0)
    network = _new_whole_image(classes)
    try:
        resnet = {key: tensor for key, tensor in load_file(file).items() if not key.startswith("fc.")}
        resnet["conv1.weight"] = resnet["conv1.weight"].sum(1, keepdim=True)  # from three colours to grey
        network.encoder.load_state_dict(resnet)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise DataError(f"{file}: neither a weights folder nor a ResNet-18 as .safetensors") from error
    network.classes.get_parameter("bias").data[len(classes.teeth) :] = _INITIAL_STATE_LOGIT
    network.maps.get_parameter("bias").data[: len(classes.maps)] = _INITIAL_MAP_LOGIT
    return dict(network.state_dict())


def whole_image_from(tensors: Tensors, classes: Classes) -> WholeImageNetwork:
    """Return the whole-image network that the tensors hold."""
    network = _new_whole_image(classes)
    whole_image, _ = split_tensors(tensors)
    network.load_state_dict(whole_image)
    return network


def close_up_from(tensors: Tensors, classes: Classes) -> CloseUpNetwork:
    """Return the close-up network that the tensors hold, or else a new one with the whole-image network's encoder."""
    torch.manual_seed(0)
    network = CloseUpNetwork(states=len(classes.states))
    whole_image, close_up = split_tensors(tensors)
    if close_up:
        network.load_state_dict(close_up)
    else:
        # The close-up's encoder lacks the last stage, whose tensors are left over.
        encoder = {key: tensor for key, tensor in whole_image.items() if key.startswith("encoder.")}
        network.load_state_dict(encoder, strict=False)
    return network


def _new_whole_image(classes: Classes) -> WholeImageNetwork:
    return WholeImageNetwork(classes=len(classes.teeth) + len(classes.states), maps=len(classes.maps))
