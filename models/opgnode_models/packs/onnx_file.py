"""A user's ONNX file that takes one picture, on a CPU and without torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from opgnode_models.errors import WeightsError
from opgnode_models.networks.onnx_runtime import open_session

Floats = NDArray[np.float32]
Shape = Sequence[int | None]
"""None stands for a size that the graph leaves open."""

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_CHANNEL_COUNTS = (1, 3, None)
_INPUT_AXES = 4


class OnnxFile:
    """A loaded graph, with what it declares of itself. Raises WeightsError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._session = open_session(path)
        except WeightsError as error:
            cause = str(error.__cause__).strip().replace(f"Load model from {path} failed:", "")
            raise WeightsError(f"{path}: damaged, or no ONNX model; copy or export it again ({cause})") from error
        inputs = self._session.get_inputs()
        shape = _declared(inputs[0].shape) if len(inputs) == 1 else ()
        if len(shape) != _INPUT_AXES or shape[1] not in _CHANNEL_COUNTS or inputs[0].type not in _INPUT_TYPES:
            taken = " and ".join(f"{shape_text(_declared(one.shape))} as {one.type}" for one in inputs) or "nothing"
            raise WeightsError(f"{path}: it takes {taken}, and not one picture of 1x3xHEIGHTxWIDTH floats")
        self._input = inputs[0]
        batch_size, channels, rows, columns = shape
        self._batch_size = batch_size or 1
        self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.outputs: dict[str, Shape] = {one.name: _declared(one.shape) for one in self._session.get_outputs()}
        self.channels = channels or 3
        self.size_px = (columns, rows) if columns and rows else None
        """The width and height that it takes, unless it takes any."""

    def run(self, pixels: Floats) -> list[Floats]:
        """Return the outputs for one picture, without their batch axis. Raises WeightsError.

        `pixels` is (row, column) for a picture whose channels are alike, or else (channel, row, column).
        """
        batch = np.broadcast_to(pixels, (self._batch_size, self.channels, *pixels.shape[-2:]))
        feed = {self._input.name: np.ascontiguousarray(batch, _INPUT_TYPES[self._input.type])}
        try:
            return [np.asarray(output[0], np.float32) for output in self._session.run(None, feed)]
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise WeightsError(f"{self.path}: it fails on a picture; export it again ({error})") from error


def shape_text(shape: Shape) -> str:
    """Word a shape, such as `1x7x?`."""
    return "x".join("?" if size is None else str(size) for size in shape)


def _declared(shape: Sequence[object]) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in shape)
