"""Read a weights file, and sort its tensors by network."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from opgnode_models.errors import WeightsError
from opgnode_models.weights import BOX_CHANNELS, CLOSE_UP_PREFIX, Weights

Tensors = Mapping[str, NDArray[Any]]
"""One network's tensors, by their keys in its `state_dict`."""

Forward = Callable[[NDArray[np.float32]], list[NDArray[np.float32]]]
"""A loaded network: from a batch of pictures, as (picture, 1, row, column), to its outputs."""

_Tensor = TypeVar("_Tensor")


def split_tensors(stored: Mapping[str, _Tensor]) -> tuple[dict[str, _Tensor], dict[str, _Tensor]]:
    """Sort a weights file's tensors into the whole-image network's and the close-up network's, which may be none."""
    close_up_keys = [key for key in stored if key.startswith(CLOSE_UP_PREFIX)]
    whole = {key: tensor for key, tensor in stored.items() if key not in close_up_keys}
    return whole, {key.removeprefix(CLOSE_UP_PREFIX): stored[key] for key in close_up_keys}


def read_tensors(weights: Weights) -> tuple[Tensors, Tensors]:
    """Read both networks' tensors, and check that they have the outputs in classes.json. Raises WeightsError."""
    try:
        whole, close_up = split_tensors(load_file(weights.tensors))
    except (SafetensorError, TypeError) as error:  # the latter for a type that numpy lacks
        raise wrong_tensors(weights) from error
    classes = weights.classes
    biases_and_counts = [
        (whole.get("classes.bias"), len(classes.teeth) + len(classes.states)),
        (whole.get("maps.bias"), len(classes.maps) + BOX_CHANNELS),
    ]
    if close_up:
        biases_and_counts.append((close_up.get("verdicts.bias"), len(classes.states)))
    if any(bias is None or bias.shape != (count,) for bias, count in biases_and_counts):
        raise wrong_tensors(weights)
    return whole, close_up


def wrong_tensors(weights: Weights) -> WeightsError:
    """Return the error for a weights file that is damaged, or belongs to other networks."""
    return WeightsError(f"{weights.tensors}: not weights of the network that classes.json describes")
