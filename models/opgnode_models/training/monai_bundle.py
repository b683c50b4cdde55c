"""Export a weights folder as a MONAI bundle, for MONAI's own loader and workflows.

The bundle gives the networks' raw outputs. Its configuration names this package's networks and `load_input`, so the
package must be installed where the bundle is opened, and those names must stay.
"""

import json
import shutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import monai
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from opgnode_models.datasets.samples import load_grey
from opgnode_models.inference.passes import at_input_size, standardise
from opgnode_models.networks.modules import CloseUpNetwork, WholeImageNetwork
from opgnode_models.networks.tensors import split_tensors
from opgnode_models.training.model_card import MODEL_CARD_FILE
from opgnode_models.weights import CLOSE_UP_STRIDE, INPUT_SIZE_PX, Classes, Weights, open_weights

BUNDLE_FOLDER = "monai_bundle"

_BUNDLE_VERSION = "1.0.0"
_METADATA_SCHEMA = (
    "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"
)
_BOX_CHANNEL_NAMES = ("box centre x", "box centre y", "box width", "box height")


def write_monai_bundle(folder: Path) -> None:
    """Write the bundle of a weights folder, which has its MODEL_CARD.md, into that folder. Raises WeightsError."""
    weights = open_weights(folder)
    bundle = folder / BUNDLE_FOLDER
    for name in ("configs", "models", "docs"):
        (bundle / name).mkdir(parents=True, exist_ok=True)

    tensors = split_tensors(load_file(weights.tensors))
    torch.save(tensors["whole"], bundle / "models" / "model.pt")
    metadata = _metadata(weights)
    config = _inference_config(weights.classes)
    if "close_up" in tensors:
        states = weights.classes.states
        maps = weights.classes.close_up_maps
        size_px = weights.classes.input.close_up_px
        torch.save(tensors["close_up"], bundle / "models" / "close_up.pt")
        metadata["close_up_data_format"] = _data_format(size_px, pred=(states, None), maps=(maps, CLOSE_UP_STRIDE))
        arguments = {"states": len(states), "maps": len(maps), "size_px": size_px}
        config["close_up_def"] = {"_target_": _import_path(CloseUpNetwork), **arguments}

    _write_json(bundle / "configs" / "metadata.json", metadata)
    _write_json(bundle / "configs" / "inference.json", config)
    shutil.copyfile(folder / MODEL_CARD_FILE, bundle / "docs" / "README.md")
    terms = weights.card.terms or "No terms of use were given for these weights."
    (bundle / "LICENSE").write_text(terms + "\n", "utf-8")


def load_input(file: str | Path) -> Tensor:
    """Read a picture in the standard view as the whole-image network's input, (1, row, column). Raises DataError."""
    grey = np.divide(load_grey(Path(file)), 255, dtype=np.float32)
    return torch.from_numpy(standardise(at_input_size(grey)))[None]


def _inference_config(classes: Classes) -> dict[str, Any]:
    """Return a configuration whose `run` saves both outputs for each picture in `dataset_dir` as PICTURE.pt."""
    return {
        "imports": ["$import pathlib", "$import torch"],
        "bundle_root": ".",
        "dataset_dir": "images",
        "output_dir": "outputs",
        "device": "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')",
        "network_def": {
            "_target_": _import_path(WholeImageNetwork),
            "classes": len(classes.teeth) + len(classes.states),
            "maps": len(classes.maps),
        },
        "network": "$@network_def.to(@device).eval().requires_grad_(False)",
        "preprocessing": {"_target_": _import_path(load_input), "_mode_": "callable"},
        "inferer": {"_target_": "SimpleInferer"},
        "suffixes": [".png", ".jpg", ".jpeg", ".tif", ".tiff"],
        "datalist": "$sorted(f for f in pathlib.Path(@dataset_dir).iterdir() if f.suffix.lower() in @suffixes)",
        "predict": "$lambda file: @inferer(@preprocessing(file)[None].to(@device), @network)",
        "load_weights": "$@network.load_state_dict(torch.load(pathlib.Path(@bundle_root, 'models', 'model.pt')))",
        "run": [
            "@load_weights",
            "$pathlib.Path(@output_dir).mkdir(parents=True, exist_ok=True)",
            "$[torch.save(@predict(file), pathlib.Path(@output_dir, file.name + '.pt')) for file in @datalist]",
        ],
    }


def _metadata(weights: Weights) -> dict[str, Any]:
    card = weights.card
    classes = weights.classes
    outputs = {"pred": (classes.teeth + classes.states, 8), "maps": ([*classes.maps, *_BOX_CHANNEL_NAMES], 4)}
    return {
        "schema": _METADATA_SCHEMA,
        "version": _BUNDLE_VERSION,
        "changelog": {_BUNDLE_VERSION: "Written by opgnode train"},
        "monai_version": monai.__version__,
        "pytorch_version": torch.__version__.partition("+")[0],
        "numpy_version": np.__version__,
        "required_packages_version": {"opgnode": version("opgnode")},
        "name": card.name,
        "task": "Number the teeth in a dental panoramic radiograph, and find their states and the jaws' landmarks",
        "description": " ".join(["The raw outputs of opgnode's networks, before calibration.", *card.limits]),
        "authors": "Whoever ran opgnode train",
        "copyright": "See LICENSE",
        "intended_use": f"Not a certified medical device. {card.terms}".strip(),
        "network_data_format": _data_format(INPUT_SIZE_PX, **outputs),
    }


def _data_format(size_px: tuple[int, int], **outputs: tuple[Sequence[str], int | None]) -> dict[str, Any]:
    """Describe a network. Each output is given by its channels and its stride, which is None if it is no image."""
    image = _tensor_format(size_px, ["standardised grey"], 1) | {"format": "magnitude", "modality": "PX"}
    logits = {name: _tensor_format(size_px, *output) for name, output in outputs.items()}
    return {"inputs": {"image": image}, "outputs": logits}


def _tensor_format(size_px: tuple[int, int], channels: Sequence[str], stride: int | None) -> dict[str, Any]:
    width_px, height_px = size_px
    return {
        "type": "image" if stride else "tuples",
        "format": "raw",
        "num_channels": len(channels),
        "spatial_shape": [height_px // stride, width_px // stride] if stride else [],
        "dtype": "float32",
        "value_range": [],
        "is_patch_data": False,
        "channel_def": {str(index): name for index, name in enumerate(channels)},
    }


def _import_path(target: Any) -> str:
    return f"{target.__module__}.{target.__name__}"


def _write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
