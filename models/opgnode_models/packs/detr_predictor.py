"""Run an RF-DETR network on pictures. Importing this module imports torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from opgnode_models.networks.devices import running_on
from opgnode_models.packs.detr_outputs import IMAGENET_MEANS, IMAGENET_SPREADS, predictions_of
from opgnode_models.packs.objects import Picture, Prediction
from opgnode_models.packs.onnx_file import Floats


def normalise(grey: Tensor) -> Tensor:
    """Turn a batch with one channel, 0 to 1, into the three channels that the backbone expects."""
    channels = [(grey - mean) / spread for mean, spread in zip(IMAGENET_MEANS, IMAGENET_SPREADS, strict=True)]
    return torch.cat(channels, 1)


class DetrPredictor:
    """The network inside an `rfdetr` wrapper, as a Predictor.

    Masks become outlines at the head's own resolution, where the library would enlarge each to the image's size.
    """

    def __init__(self, wrapper: Any, device: str, first_class_index: int = 0) -> None:
        self.class_names: list[str] = wrapper.class_names
        self._class_outputs = slice(first_class_index, first_class_index + len(self.class_names))
        self._device = device
        self.has_outlines: bool = wrapper.model_config.segmentation_head
        self.size_px: tuple[int, int] = (wrapper.model_config.resolution,) * 2
        self._most_predictions = wrapper.model_config.num_select
        with running_on(device):
            self._network = wrapper.model.model.eval().to(device)

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`. Raises DeviceError."""
        on_gpu = self._device != "cpu"
        pixels = torch.stack([self._square(picture) for picture in pictures])
        batch_size = len(pixels) if on_gpu else 1  # on a CPU a batch only costs memory
        predictions = []
        with running_on(self._device):
            for batch in pixels.split(batch_size):
                with torch.autocast("cuda", torch.float16, enabled=on_gpu):
                    outputs = self._network(normalise(batch.to(self._device)))
                predictions += [self._predictions(outputs, index, floor) for index in range(len(batch))]
        return predictions

    def _square(self, picture: Picture) -> Tensor:
        resized = cv2.resize(picture / np.float32(255), self.size_px)
        return torch.from_numpy(resized)[None]

    def _predictions(self, outputs: Mapping[str, Tensor], index: int, floor: float) -> list[Prediction]:
        """Return the predictions for one picture of the batch, best first."""
        logits = _to_array(outputs["pred_logits"][index, :, self._class_outputs])
        boxes = _to_array(outputs["pred_boxes"][index])
        mask_of = (lambda query: _to_array(outputs["pred_masks"][index, query])) if self.has_outlines else None
        return predictions_of(logits, boxes, mask_of, self.class_names, floor, self._most_predictions)


def _to_array(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()
