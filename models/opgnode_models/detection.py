"""The classes, their grouping into experts, and the one form in which every pack answers."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.float32]
"""A radiograph in the standard view (patient's right on the image's left), 0 to 1, bone bright."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as seen in the image."""

Contour = tuple[tuple[float, float], ...]
"""The (x, y) points of a closed outline."""

UNNUMBERED = "tooth"
"""The numbering expert's label for something tooth-shaped that no free FDI number fits."""


class ExpertName(StrEnum):
    """The seven experts of AgenTeeth, each a group of classes. `history` is earlier treatment, and `jaw` all else."""

    NUMBERING = "numbering"
    HISTORY = "history"
    IMPACTION = "impaction"
    CARIES = "caries"
    PERIAPICAL = "periapical"
    BONE_LOSS = "bone_loss"
    JAW = "jaw"


STRUCTURES = ("maxillary_sinus", "mandibular_canal")
"""Normal anatomy, which is outlined so that distances to it can be measured."""

LABELS = {
    ExpertName.HISTORY: ("filling", "crown", "pontic", "root_canal_filling", "post", "implant", "root_remnant"),
    ExpertName.IMPACTION: ("impacted",),
    ExpertName.CARIES: ("caries", "caries_lesion"),
    ExpertName.PERIAPICAL: ("periapical", "periapical_lesion"),
    ExpertName.BONE_LOSS: ("bone_loss", "bone_loss_severe"),
    ExpertName.JAW: STRUCTURES,
}
"""What each expert can answer. The numbering expert answers with FDI numbers."""

REGIONAL_LABELS = ("jaw_lucency", "jaw_opacity", "sinus_opacity", "appliance", "hardware")
"""Findings of a jaw or a sinus, and not of a tooth. `appliance` is orthodontic, and `hardware` is surgical."""

FURTHER_LABELS = {
    ExpertName.HISTORY: ("bridge", "restoration_outline"),
    ExpertName.PERIAPICAL: ("pai_3_lesion", "pai_4_lesion", "pai_5_lesion"),
    ExpertName.BONE_LOSS: ("bone_loss_mild",),
    ExpertName.JAW: REGIONAL_LABELS,
}
"""What an expert may answer besides, if its weights can. A bridge is drawn over all the teeth that it spans."""

STATE_OF_OUTLINE = {"caries_lesion": "caries", "periapical_lesion": "periapical", "restoration_outline": "filling"}
"""The classes that show where on a tooth one of its states lies."""
OUTLINE_OF_STATE = {state: outline for outline, state in STATE_OF_OUTLINE.items()}

PERMANENT = tuple(f"{quadrant}{position}" for quadrant in "1234" for position in range(1, 9))
PRIMARY = tuple(f"{quadrant}{position}" for quadrant in "5678" for position in range(1, 6))


def labels_of(expert: ExpertName) -> tuple[str, ...]:
    """Return the classes of an expert, whether the bundled weights have them or not."""
    if expert is ExpertName.NUMBERING:
        return PERMANENT + PRIMARY
    return LABELS[expert] + FURTHER_LABELS.get(expert, ())


EXPERT_OF_LABEL = {label: expert for expert in ExpertName for label in labels_of(expert)}
"""Every class that an expert lists, in the order in which detections are given."""


def expert_of(label: str, default: ExpertName = ExpertName.JAW) -> ExpertName:
    """Return the expert that lists a class, or `default` for a class that none lists."""
    return EXPERT_OF_LABEL.get(label, default)


def is_number(label: str) -> bool:
    """Return whether a class is an FDI tooth number."""
    return label in PERMANENT or label in PRIMARY


def corners(box: Box) -> Contour:
    """Return a box as a contour, clockwise from its top left corner."""
    left, top, right, bottom = box
    return (left, top), (right, top), (right, bottom), (left, bottom)


def least_confidence(threshold: float, floor: float | None) -> float:
    """Return the confidence down to which candidates are kept: `floor`, or else half their threshold."""
    return floor or threshold / 2


def plain_name(name: object) -> str:
    """Return a name in lower case with single underscores, so that "Root canal" and "root-canal" compare equal."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


SURE_PRECISION = 0.6
"""What is right less often than this is only possible. Where nothing was measured, the confidence stands in for it."""


@dataclass(frozen=True)
class Detection:
    """One candidate, in pixels of the image that the pack was given; (0, 0) is the first pixel's outer corner.

    The mask is kept as its outer contour, so memory does not grow with the image. Packs also return candidates
    down to half their threshold: those are never findings, but they make a "not seen" uncertain.
    """

    expert: ExpertName
    label: str
    confidence: float
    threshold: float
    box_px: Box
    mask_px: Contour
    sure_from: float | None = SURE_PRECISION
    """The confidence from which such detections have been right often enough to be stated. None if they never have."""
    other_number: str | None = None
    """Of a tooth: the number of a gap beside it, if the tooth may well be that one."""
    model: str = ""
    """The name of the site's own model that saw it. Empty for the standard packs."""

    @property
    def sure(self) -> bool:
        """Whether a report may state it as a fact, and not only as possible."""
        return self.sure_from is not None and self.confidence >= self.sure_from

    @property
    def weak(self) -> bool:
        """Whether it lies below its threshold, and so is no finding."""
        return self.confidence < self.threshold

    @property
    def outlined(self) -> bool:
        """Whether it has a true outline. A detector without masks gives its box's corners."""
        return self.mask_px != corners(self.box_px)
