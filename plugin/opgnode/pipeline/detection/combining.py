"""How a site's own model goes together with the standard packs: in their place, or beside them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from opgnode.pipeline.evidence import Evidence
from opgnode_models import Detection, ExpertName
from opgnode_models.detection import STRUCTURES, UNNUMBERED, is_number
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting.vocabulary import TERM_OF_LABEL

SAME_TOOTH_IOU = 0.5


def replaced_labels(labels: Collection[str]) -> set[str]:
    """Return the classes that a model with these takes over. A disease's lesions, teeth and grades go together."""
    terms = [TERM_OF_LABEL[label] for label in labels if label in TERM_OF_LABEL]
    diseases = [term.kind for term in terms if term.has_lesions]
    return {*labels, *(label for label, term in TERM_OF_LABEL.items() if term.kind in diseases)}


def outlines_anatomy(labels: Collection[str]) -> bool:
    """Return whether a model with these classes gives outlines between which distances are measured."""
    return any(is_number(label) or label in STRUCTURES for label in labels)


def within(labels: Collection[str], detections: Sequence[Detection]) -> list[Detection]:
    """Return the detections that a pack may give when it is used for these classes.

    A tooth whose number is another pack's to give stays without one, so that its findings slide onto no neighbour.
    """
    numbers_teeth = any(map(is_number, labels))
    kept = []
    for detection in detections:
        if detection.label in labels:
            kept.append(detection)
        elif detection.expert is ExpertName.NUMBERING and numbers_teeth:
            kept.append(replace(detection, label=UNNUMBERED, other_number=None))
    return kept


def merged(earlier: Sequence[Detection], later: Sequence[Detection]) -> list[Detection]:
    """Return two packs' detections. Of a tooth that both have, only the later pack's is kept."""
    numbered = [one.box_px for one in later if is_number(one.label) and not one.weak]
    overlaps = box_iou([one.box_px for one in earlier], numbered).max(axis=1, initial=0)
    kept = [
        one
        for one, overlap in zip(earlier, overlaps, strict=True)
        if one.expert is not ExpertName.NUMBERING or overlap < SAME_TOOTH_IOU
    ]
    return [*kept, *later]


def with_watched(evidence: Evidence, name: str, *, replacing: bool = True) -> Evidence:
    """Return the evidence as it would be if a watched model had replaced the standard packs, or had joined them."""
    watched = evidence.watched[name]
    labels = watched.model.classes
    taken = replaced_labels(labels) if replacing else set()
    standard = within(evidence.labels - taken, [one for one in evidence.detections if not one.model])
    of_other_models = [one for one in evidence.detections if one.model]
    changes = {
        "detections": tuple(merged([*standard, *of_other_models], watched.detections)),
        "labels": (evidence.labels - taken) | set(labels),
        "models": (*evidence.models, watched.model),
        "millimetres": evidence.millimetres and not outlines_anatomy(labels),
        "watched": {},
    }
    return evidence.model_copy(update=changes)
