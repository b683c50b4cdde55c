"""Run the network once for a radiograph, however many experts ask."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from opgnode_models import closeup
from opgnode_models.detection import Grey
from opgnode_models.instances import Instance, find_instances
from opgnode_models.network import CloseUpNetwork, DenseNetwork
from opgnode_models.weights import CLOSE_UP_PREFIX, Weights, WeightsError, contralateral

INPUT_SIZE_PX = (896, 448)


@dataclass
class Reading:
    instances: list[Instance]
    maps: dict[str, NDArray[np.float32]]
    """Probabilities at a quarter of the input size."""
    looks: NDArray[np.float32] | None = None

    @property
    def teeth(self) -> list[Instance]:
        return [instance for instance in self.instances if instance.states is not None]


def standardise(image: Grey) -> Grey:
    """Zero mean and unit spread over the middle, which leaves out borders and burned-in text."""
    rows, columns = image.shape
    middle = image[rows // 4 : rows * 7 // 8, columns // 5 : columns * 4 // 5]
    return np.asarray((image - middle.mean()) / (middle.std() + 1e-3), np.float32)


def checked_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise WeightsError(f"the weights cannot be loaded on {device}: torch sees no such GPU")
    return device


class SharedPass:
    """The loaded network and its latest reading. Not for use from several threads."""

    def __init__(self, weights: Weights, device: str = "cpu") -> None:
        self._device = device = checked_device(device)
        self.classes = classes = weights.classes
        count = len(classes.teeth) + len(classes.states)
        self._network = DenseNetwork(classes=count, maps=len(classes.maps))
        try:
            tensors = load_file(weights.tensors)
            close = {k.removeprefix(CLOSE_UP_PREFIX): tensors.pop(k) for k in list(tensors) if CLOSE_UP_PREFIX in k}
            self._network.load_state_dict(tensors)
            self._close_up = CloseUpNetwork(states=len(classes.states)) if close else None
            if self._close_up:
                self._close_up.load_state_dict(close)
                self._close_up.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        except (SafetensorError, RuntimeError) as error:
            raise WeightsError(f"{weights.tensors}: not weights of the network that classes.json describes") from error
        self._network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mirror_classes = [classes.teeth.index(contralateral(tooth)) for tooth in classes.teeth]
        self._mirror_classes += range(len(classes.teeth), count)
        self._latest: tuple[Grey, Reading] | None = None

    def read(self, image: Grey) -> Reading:
        # Compared pixel for pixel: a caller that reuses its buffer must never get the last patient's teeth.
        if self._latest is None or not np.array_equal(self._latest[0], image):
            self._latest = image.copy(), self._infer(image)
        return self._latest[1]

    @torch.inference_mode()
    def looks(self, image: Grey) -> NDArray[np.float32]:
        """For each tooth and state, the whole image's probability and the close-up's (0.5 without one)."""
        reading = self.read(image)
        if reading.looks is None:
            teeth = reading.teeth
            first = np.array([tooth.states for tooth in teeth], np.float32).reshape(
                len(teeth), len(self.classes.states)
            )
            second = np.full_like(first, 0.5)
            if self._close_up and teeth:
                crops = closeup.cut(image, [closeup.window(tooth.box.tolist(), tooth.number) for tooth in teeth])
                x = torch.from_numpy(crops)[:, None].to(self._device, memory_format=torch.channels_last)
                second = self._close_up(x)[0].sigmoid().cpu().numpy()
            reading.looks = np.stack([first, second], -1)
        return reading.looks

    @torch.inference_mode()
    def _infer(self, image: Grey) -> Reading:
        """Average the image's outputs with its mirror image's, sides swapped back."""
        small = np.asarray(cv2.resize(image, INPUT_SIZE_PX, interpolation=cv2.INTER_AREA), np.float32)
        x = torch.from_numpy(standardise(small))[None, None]
        pair = torch.cat([x, x.flip(-1)]).to(self._device, memory_format=torch.channels_last)
        logits, dense = (output.cpu() for output in self._network(pair))
        map_count = len(self.classes.maps)
        mirrored = dense[1].flip(-1)
        mirrored[map_count] *= -1  # the horizontal offset to the tooth's centre
        dense = (dense[0] + mirrored) / 2
        logits = (logits[0] + logits[1, self._mirror_classes].flip(-1)) / 2
        logits = torch.nn.functional.interpolate(logits[None], dense.shape[-2:], mode="bilinear")[0]
        maps = dense[:map_count].sigmoid().numpy()
        instances = find_instances(maps[0], dense[map_count:].numpy(), logits.numpy(), self.classes)
        return Reading(instances, dict(zip(self.classes.maps, maps, strict=True)))
