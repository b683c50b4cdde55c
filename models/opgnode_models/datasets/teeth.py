"""Sources draw a filling or a lesion by itself, and the network learns it as a state of a tooth."""

from collections.abc import Callable, Sequence

import numpy as np

from opgnode_models.datasets.samples import REGIONS, STATES, Annotation, Sample
from opgnode_models.detection import UNNUMBERED, Detection, Grey, is_number
from opgnode_models.geometry.boxes import box_iou

_SAME_OBJECT_IOU = 0.5
_STATES_WITHOUT_A_TOOTH = {"implant", "pontic", "root_remnant", "impacted"}
"""These are teeth of their own where no tooth was outlined."""
_REACH = 1.1
"""How far from a tooth's centre the centre of one of its findings may lie, in halves of its width and height."""
_PERIAPICAL_REACH = 1.5
_VERTICAL_WEIGHT = 0.25
"""Neighbours stand side by side, so the sideways offset says most about which tooth is meant."""
_MIN_HALF_SIZE = 1e-4


def with_states_on_teeth(
    sample: Sample, find_teeth: Callable[[], Sequence[Annotation]], *, keep_strays: bool = False
) -> Sample:
    """Turn each drawn filling, crown or lesion into a state of its tooth. Regions also stay as they were drawn.

    `find_teeth` is asked only where the source outlines no teeth. A state that lies on no tooth is dropped, or with
    `keep_strays` becomes an unnumbered tooth.
    """
    sample = _without_periapical_grades(sample)
    teeth = [annotation for annotation in sample.objects if _is_tooth(annotation)]
    if not sample.numbered and not teeth:
        teeth = list(find_teeth())
    implied_states = {_state_of(label) for label in sample.known} - sample.known
    for annotation in sample.objects:
        state = _state_of(annotation.label)
        if annotation.label not in STATES and state not in implied_states:
            continue
        states = (state, "bone_loss") if state == "bone_loss_severe" else (state,)
        index = index_of_tooth(annotation, teeth)
        if annotation.label in annotation.possible:
            if index is not None:
                teeth[index] = teeth[index].model_copy(update={"possible": (*teeth[index].possible, *states)})
        elif index is not None:
            teeth[index] = teeth[index].model_copy(update={"states": (*teeth[index].states, *states)})
        elif keep_strays or state in _STATES_WITHOUT_A_TOOTH:
            teeth.append(annotation.model_copy(update={"label": UNNUMBERED, "states": states}))
    regions = [annotation for annotation in sample.objects if annotation.label in REGIONS]
    return sample.model_copy(update={"objects": (*teeth, *regions), "known": sample.known | implied_states})


def as_annotations(detections: Sequence[Detection], image: Grey) -> list[Annotation]:
    """Turn the detections that reach their threshold, in pixels of `image`, into annotations."""
    size_px = image.shape[::-1]
    return [
        Annotation.from_pixels(detection.label, detection.box_px, [np.ravel(detection.mask_px).tolist()], size_px)
        for detection in detections
        if not detection.weak
    ]


def index_of_tooth(annotation: Annotation, teeth: Sequence[Annotation]) -> int | None:
    """Return the index of the tooth that a finding belongs to, or None.

    That is the tooth that it covers, else the nearest that holds its centre. A periapical lesion may lie just outside.
    """
    if not teeth:
        return None
    tooth_boxes = np.array([tooth.box for tooth in teeth], np.float32)
    box = np.array([annotation.box], np.float32)
    ious = box_iou(box, tooth_boxes)[0]
    if ious.max() >= _SAME_OBJECT_IOU:
        return int(ious.argmax())
    centre = (box[:, :2] + box[:, 2:]) / 2
    tooth_centres = (tooth_boxes[:, :2] + tooth_boxes[:, 2:]) / 2
    half_sizes = (tooth_boxes[:, 2:] - tooth_boxes[:, :2]) / 2
    offsets = np.abs(centre - tooth_centres) / half_sizes.clip(_MIN_HALF_SIZE)
    reach = _PERIAPICAL_REACH if annotation.label.startswith("periapical") else _REACH
    within_reach = offsets.max(axis=1) <= reach
    if not within_reach.any():
        return None
    distances = offsets[:, 0] + offsets[:, 1] * _VERTICAL_WEIGHT
    return int(np.where(within_reach, distances, np.inf).argmin())


def _is_tooth(annotation: Annotation) -> bool:
    return is_number(annotation.label) or annotation.label == UNNUMBERED


def _state_of(label: str) -> str:
    """Return the state that a class gives its tooth: `caries` for `caries_lesion`."""
    return label.removesuffix("_lesion")


def _without_periapical_grades(sample: Sample) -> Sample:
    def ungraded(label: str) -> str:
        return "periapical_lesion" if label.startswith("pai_") else label

    objects = [annotation.model_copy(update={"label": ungraded(annotation.label)}) for annotation in sample.objects]
    return sample.model_copy(update={"objects": tuple(objects), "known": frozenset(map(ungraded, sample.known))})
