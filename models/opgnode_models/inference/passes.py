"""Run the networks on radiographs. The result is one immutable value for each, from which the experts answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple

import cv2
import numpy as np

from opgnode_models.detection import Box, Contour, Grey, corners
from opgnode_models.geometry.contours import trace_outline
from opgnode_models.inference.close_up import close_up_window, cut_close_ups
from opgnode_models.inference.instances import Floats, Instance, find_instances
from opgnode_models.networks.activations import sigmoid
from opgnode_models.networks.runtimes import Networks
from opgnode_models.networks.sizes import INPUT_SIZE_PX
from opgnode_models.weights import NO_OPINION, Classes, contralateral

_LEAST_SPREAD = 1e-3
"""Keeps a blank image from dividing by zero."""
_BLUR_KERNEL_CELLS = (3, 3)
_BLUR_SIGMA_CELLS = 0.7
_OUTLINE_LEVEL = 0.48
"""Where the blurred mask of a tooth is traced."""


class StateProbability(NamedTuple):
    """How likely each network finds one state of one tooth, before calibration."""

    whole: float
    close_up: float
    """NO_OPINION where the weights have no close-up network."""


@dataclass(frozen=True)
class Tooth:
    """A tooth, implant or pontic as the networks saw it, or a fragment of one."""

    box: Box
    """In fractions of the image's width and height. It may reach past the edges."""
    box_px: Box
    outline_px: Contour
    support: float
    """The share of the box's cells that voted for it."""
    number: str | None
    number_probability: float
    states: Mapping[str, StateProbability]
    """By label. Empty for a fragment, and where the states were not asked for."""
    other_number: str | None = None
    """That of a gap beside it, if the tooth may well be that one."""


@dataclass(frozen=True, eq=False)
class Inference:
    """What the networks saw in one image."""

    shape_px: tuple[int, ...]
    """The image's rows and columns."""
    teeth: tuple[Tooth, ...]
    fragments: tuple[Tooth, ...]
    """Tooth-shaped things with too little support to be teeth."""
    maps: Mapping[str, Floats]
    """By label, probabilities on a grid that covers the image at a quarter of the input size. Read-only."""
    image_id: str = ""
    """A name that the caller may give the image, so as never to pair this with another patient's."""


def infer(networks: Networks, images: Sequence[Grey], *, with_states: bool = True) -> list[Inference]:
    """Run the networks on a batch of images in the standard view. Raises DeviceError.

    Without the teeth's states, the close-up network is not run.
    """
    if not images:
        return []
    images = [_in_eight_bits(image) for image in images]
    outputs = _run_whole_network(networks, images)
    instances = [find_instances(one.maps[0], one.box_offsets, one.logits, networks.classes) for one in outputs]
    inferences = [
        _describe(image.shape, found, output.maps, networks.classes)
        for image, found, output in zip(images, instances, outputs, strict=True)
    ]
    if not with_states:
        return inferences
    close_up_states = _run_close_up_network(networks, images, inferences)
    return [
        _with_states(inference, found, close_ups, networks.classes)
        for inference, found, close_ups in zip(inferences, instances, close_up_states, strict=True)
    ]


def standardise(image: Grey) -> Grey:
    """Give an image zero mean and unit spread over its middle, which leaves out borders and burned-in text."""
    rows, columns = image.shape
    middle = image[rows // 4 : rows * 7 // 8, columns // 5 : columns * 4 // 5]
    return np.asarray((image - middle.mean()) / (middle.std() + _LEAST_SPREAD), np.float32)


def _in_eight_bits(image: Grey) -> Grey:
    """The networks learnt on 256 greys. With more, int8 would round two exports of one picture differently."""
    return np.asarray(cv2.convertScaleAbs(image, alpha=255) / np.float32(255), np.float32)


@dataclass(frozen=True, eq=False)
class _DenseOutput:
    """The whole-image network's output for one image. Each is (channel, row, column), on the same grid."""

    maps: Floats
    box_offsets: Floats
    logits: Floats
    """Of the tooth numbers, followed by the states."""


def _run_whole_network(networks: Networks, images: Sequence[Grey]) -> list[_DenseOutput]:
    """Each image is read twice, as it is and mirrored."""
    batch = []
    for image in images:
        resized = cv2.resize(image, INPUT_SIZE_PX, interpolation=cv2.INTER_AREA)
        pixels = standardise(np.asarray(resized))
        batch += [pixels, pixels[:, ::-1]]
    logits, dense = networks.whole(np.stack(batch)[:, None])
    pairs = [slice(first, first + 2) for first in range(0, len(batch), 2)]
    return [_average_with_mirror(logits[pair], dense[pair], networks.classes) for pair in pairs]


def _average_with_mirror(logits: Floats, dense: Floats, classes: Classes) -> _DenseOutput:
    """Average an image's outputs with its mirror image's, whose sides are swapped back."""
    map_count = len(classes.maps)
    mirrored_dense = dense[1, ..., ::-1].copy()
    mirrored_dense[map_count] *= -1  # the horizontal offset to the tooth's centre
    mean_dense = (dense[0] + mirrored_dense) / 2

    mirrored_logits = logits[1, _mirrored_channels(classes), :, ::-1]
    mean_logits = (logits[0] + mirrored_logits) / 2
    _, rows, columns = mean_dense.shape
    return _DenseOutput(
        maps=sigmoid(mean_dense[:map_count]),
        box_offsets=mean_dense[map_count:],
        logits=np.stack([cv2.resize(plane, (columns, rows)) for plane in mean_logits]),
    )


def _mirrored_channels(classes: Classes) -> list[int]:
    """In a mirror image, 36 shows as 46, while a crown stays a crown."""
    numbers = [classes.teeth.index(contralateral(tooth)) for tooth in classes.teeth]
    states = [len(classes.teeth) + index for index in range(len(classes.states))]
    return numbers + states


def _describe(shape_px: tuple[int, ...], instances: Sequence[Instance], maps: Floats, classes: Classes) -> Inference:
    maps.flags.writeable = False
    return Inference(
        shape_px=shape_px,
        teeth=tuple(_tooth(instance, shape_px) for instance in instances if not instance.is_fragment),
        fragments=tuple(_tooth(instance, shape_px) for instance in instances if instance.is_fragment),
        maps=MappingProxyType(dict(zip(classes.maps, maps, strict=True))),
    )


def _tooth(instance: Instance, shape_px: tuple[int, ...]) -> Tooth:
    rows, columns = shape_px
    scaled = instance.box.astype(float).clip(0, 1) * (columns, rows, columns, rows)
    box_px = tuple(scaled.round(1).tolist())
    blurred = cv2.GaussianBlur(instance.cells.astype(np.float32), _BLUR_KERNEL_CELLS, _BLUR_SIGMA_CELLS)
    outline_px = trace_outline(np.asarray(blurred, np.float32), _OUTLINE_LEVEL, shape_px)
    return Tooth(
        box=tuple(instance.box.tolist()),
        box_px=box_px,
        outline_px=outline_px or corners(box_px),
        support=instance.support,
        number=instance.number,
        number_probability=instance.number_probability,
        states=MappingProxyType({}),
        other_number=instance.other_number,
    )


def _run_close_up_network(networks: Networks, images: Sequence[Grey], inferences: Sequence[Inference]) -> list[Floats]:
    """For each image, probabilities by tooth and state. The teeth of all the images go in one batch."""
    counts = [len(inference.teeth) for inference in inferences]
    if networks.close_up is None or not any(counts):
        return [np.full((count, len(networks.classes.states)), NO_OPINION, np.float32) for count in counts]
    crops = []
    for image, inference in zip(images, inferences, strict=True):
        windows = [close_up_window(tooth.box, tooth.number) for tooth in inference.teeth]
        if windows:
            crops.append(cut_close_ups(image, windows))
    logits = networks.close_up(np.concatenate(crops)[:, None])[0]
    return np.split(sigmoid(logits), np.cumsum(counts)[:-1])


def _with_states(inference: Inference, instances: Sequence[Instance], close_ups: Floats, classes: Classes) -> Inference:
    wholes = [instance.states for instance in instances if instance.states is not None]
    teeth = []
    for tooth, whole, close_up in zip(inference.teeth, wholes, close_ups, strict=True):
        probabilities = map(StateProbability, whole.tolist(), close_up.tolist())
        states = dict(zip(classes.states, probabilities, strict=True))
        teeth.append(replace(tooth, states=MappingProxyType(states)))
    return replace(inference, teeth=tuple(teeth))
