"""Run an RF-DETR network on pictures. Importing this module imports torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from opgnode_models.detection import Contour, corners
from opgnode_models.geometry.boxes import centred_box
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.networks.devices import running_on
from opgnode_models.packs.objects import Picture, Prediction

_IMAGENET_MEANS = (0.485, 0.456, 0.406)
_IMAGENET_SPREADS = (0.229, 0.224, 0.225)
_TRACING_SIDE_PX = 10_000
"""Outlines are traced to a tenth of a pixel, so they are traced at this size and then scaled."""


def normalise(grey: Tensor) -> Tensor:
    """Turn a batch with one channel, 0 to 1, into the three channels that the backbone expects."""
    channels = [(grey - mean) / spread for mean, spread in zip(_IMAGENET_MEANS, _IMAGENET_SPREADS, strict=True)]
    return torch.cat(channels, 1)


class DetrPredictor:
    """The network inside an `rfdetr` wrapper, as a Predictor.

    Masks become outlines at the head's own resolution, where the library would enlarge each to the image's size.
    """

    def __init__(self, wrapper: Any, device: str, first_class_index: int = 0) -> None:
        self.class_names: list[str] = wrapper.class_names
        self._class_outputs = slice(first_class_index, first_class_index + len(self.class_names))
        self._device = device
        self._side_px = wrapper.model_config.resolution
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
        resized = cv2.resize(picture / np.float32(255), (self._side_px, self._side_px))
        return torch.from_numpy(resized)[None]

    def _predictions(self, outputs: Mapping[str, Tensor], index: int, floor: float) -> list[Prediction]:
        """Return the predictions for one picture of the batch, best first."""
        scores = outputs["pred_logits"][index, :, self._class_outputs].float().sigmoid()
        count = min(self._most_predictions, int((scores >= floor).sum()))
        best_scores, positions = scores.flatten().topk(count)
        predictions = []
        for score, position in zip(best_scores.tolist(), positions.tolist(), strict=True):
            query, class_index = divmod(position, scores.shape[1])
            box = centred_box(*outputs["pred_boxes"][index, query].tolist())
            outline: Contour = ()
            if "pred_masks" in outputs:
                outline = _outline(outputs["pred_masks"][index, query]) or corners(box)
            predictions.append(Prediction(self.class_names[class_index], score, box, outline))
        return predictions


def _outline(mask_logits: Tensor) -> Contour:
    """Trace a mask, in fractions of the picture."""
    outline_px = trace_outline(mask_logits.float().cpu().numpy(), 0, (_TRACING_SIDE_PX, _TRACING_SIDE_PX))
    return tuple((x / _TRACING_SIDE_PX, y / _TRACING_SIDE_PX) for x, y in outline_px)
