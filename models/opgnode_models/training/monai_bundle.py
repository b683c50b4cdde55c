"""Export a weights folder as a MONAI bundle, for MONAI's own loader and workflows.

The bundle gives the networks' raw outputs. Its configuration names this package's networks and `load_input`, so the
package must be installed where the bundle is opened, and those names must stay.
"""

import json
import shutil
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
from opgnode_models.networks.modules import LESION_MAPS, CloseUpNetwork, WholeImageNetwork
from opgnode_models.networks.tensors import split_tensors
from opgnode_models.training.model_card import MODEL_CARD_FILE
from opgnode_models.weights import CROP_SIZE_PX, INPUT_SIZE_PX, Classes, Weights, open_weights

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

    whole_image, close_up = split_tensors(load_file(weights.tensors))
    torch.save(whole_image, bundle / "models" / "model.pt")
    metadata = _metadata(weights)
    config = _inference_config(weights.classes)
    if close_up:
        torch.save(close_up, bundle / "models" / "close_up.pt")
        metadata["close_up_data_format"] = _close_up_format(weights.classes)
        config["close_up_def"] = {"_target_": _import_path(CloseUpNetwork), "states": len(weights.classes.states)}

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
        "network_data_format": _whole_image_format(weights.classes),
    }


def _whole_image_format(classes: Classes) -> dict[str, Any]:
    width_px, height_px = INPUT_SIZE_PX
    return {
        "inputs": {"image": _image_format(INPUT_SIZE_PX)},
        "outputs": {
            "pred": _logits_format([*classes.teeth, *classes.states], [height_px // 8, width_px // 8]),
            "maps": _logits_format([*classes.maps, *_BOX_CHANNEL_NAMES], [height_px // 4, width_px // 4]),
        },
    }


def _close_up_format(classes: Classes) -> dict[str, Any]:
    width_px, height_px = CROP_SIZE_PX
    return {
        "inputs": {"image": _image_format(CROP_SIZE_PX)},
        "outputs": {
            "pred": _logits_format(classes.states, []),
            "maps": _logits_format(list(LESION_MAPS), [height_px // 8, width_px // 8]),
        },
    }


def _image_format(size_px: tuple[int, int]) -> dict[str, Any]:
    width_px, height_px = size_px
    channels = _tensor_format(["standardised grey"], [height_px, width_px])
    return {"type": "image", "format": "magnitude", "modality": "PX", **channels}


def _logits_format(channels: list[str], spatial_shape: list[int]) -> dict[str, Any]:
    return {"type": "image" if spatial_shape else "tuples", "format": "raw", **_tensor_format(channels, spatial_shape)}


def _tensor_format(channels: list[str], spatial_shape: list[int]) -> dict[str, Any]:
    return {
        "num_channels": len(channels),
        "spatial_shape": spatial_shape,
        "dtype": "float32",
        "value_range": [],
        "is_patch_data": False,
        "channel_def": {str(index): name for index, name in enumerate(channels)},
    }


def _import_path(target: Any) -> str:
    return f"{target.__module__}.{target.__name__}"


def _write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
