"""Run a detector that `transformers` saved. This module can be imported without that library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from opgnode_models.errors import MissingExtra, WeightsError
from opgnode_models.networks.devices import checked_device, running_on
from opgnode_models.packs.objects import Picture, Prediction
from opgnode_models.weights import read_json

CONFIG_FILE = "config.json"
TENSORS_FILE = "model.safetensors"


class _Config(BaseModel):
    auto_map: dict[str, Any] = {}
    """Python files in the folder that the library would run."""


class TransformersPredictor:
    """A folder from `save_pretrained`, with its image processor, as a Predictor of boxes.

    Nothing is downloaded, and none of the folder's code or pickles is run. Raises WeightsError or MissingExtra.
    """

    has_outlines = False
    size_px = None

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        if read_json(_Config, folder / CONFIG_FILE).auto_map:
            raise WeightsError(f"{folder}: it holds code of its own (auto_map in {CONFIG_FILE}), which is never run")
        if not (folder / TENSORS_FILE).exists():
            raise WeightsError(f"{folder}: it has no {TENSORS_FILE}; save it again with save_pretrained")
        self._processor, network = _load(folder)
        self._device = checked_device(device)
        with running_on(self._device):
            self._network = network.eval().to(self._device)
        self.class_names: list[str] = [name for _, name in sorted(network.config.id2label.items())]

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`. Raises DeviceError."""
        return [self._predict(picture, floor) for picture in pictures]

    def _predict(self, picture: Picture, floor: float) -> list[Prediction]:
        import torch

        inputs = self._processor(images=np.dstack([picture] * 3), return_tensors="pt")
        with running_on(self._device), torch.inference_mode():
            outputs = self._network(**inputs.to(self._device))
            (found,) = self._processor.post_process_object_detection(outputs, threshold=floor)
        rows = zip(found["labels"].tolist(), found["scores"].tolist(), found["boxes"].tolist(), strict=True)
        return [Prediction(self.class_names[index], score, tuple(box)) for index, score, box in rows]


def _load(folder: Path) -> tuple[Any, Any]:
    """Return a folder's image processor and its network."""
    try:
        import transformers
    except ImportError as error:
        raise MissingExtra("a transformers detector", "rfdetr") from error
    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    safely = {"local_files_only": True, "trust_remote_code": False}
    try:
        processor = library.AutoImageProcessor.from_pretrained(folder, **safely)
        network, loading = library.AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, **safely
        )
    except Exception as error:  # the library raises a dozen kinds
        cause = str(error).partition("\n")[0]
        raise WeightsError(f"{folder}: not an object detector with its image processor ({cause})") from error
    if loading["missing_keys"]:  # the library would fill them with random numbers
        raise WeightsError(f"{folder}: {TENSORS_FILE} lacks {min(loading['missing_keys'])}; save the whole detector")
    return processor, network
