"""Split by radiograph, before any tile or crop is cut, and keep copies of one radiograph on one side."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from opgnode_models.datasets.samples import Sample, Split, load_grey
from opgnode_models.errors import DataError

_VALIDATION_SHARE = 0.15
_HELD_OUT_FROM: dict[Split, tuple[Split, ...]] = {"train": ("val", "test"), "val": ("test",)}
_SAME_RADIOGRAPH_CORRELATION = 0.9
"""Of fine detail. Re-saved, rescaled and re-toned copies lie above it, and other patients far below."""
_THUMBNAIL_SIZE_PX = (128, 64)
_THUMBNAIL_CENTRE = np.s_[16:56, 24:104]
_COARSE_SIGMA_PX = 2


def split(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample], int]:
    """Return the training samples, the validation samples, and how many were dropped as copies of a held-out one.

    A test split is only looked at to find its copies. Raises DataError.
    """
    assigned = _assign_splits(samples)
    leaks = _find_leaks(samples, assigned)
    kept: dict[Split, list[Sample]] = defaultdict(list)
    for sample, name, is_leak in zip(samples, assigned, leaks, strict=True):
        if not is_leak:
            kept[name].append(sample)
    if not kept["train"] or not kept["val"]:
        raise DataError("there are too few different radiographs for both a training and a validation split")
    return kept["train"], kept["val"], int(leaks.sum())


def fingerprint(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Reduce a radiograph to its fine detail, scaled so that the dot product of two is their correlation.

    All panoramics look alike from afar, so the coarse picture is taken away, and so are the unit's borders.
    """
    thumbnail = cv2.resize(image, _THUMBNAIL_SIZE_PX, interpolation=cv2.INTER_AREA).astype(np.float32)
    coarse = cv2.GaussianBlur(thumbnail, (0, 0), _COARSE_SIGMA_PX)
    detail = np.asarray(thumbnail - coarse, np.float32)[_THUMBNAIL_CENTRE]
    length = max(float(np.linalg.norm(detail)), 1e-6)
    return np.asarray(detail / length, np.float32)


def _find_leaks(samples: Sequence[Sample], assigned: Sequence[Split]) -> NDArray[np.bool_]:
    """Mark each sample that shares its group with one that is held out from it, or is a copy of one, even mirrored."""
    groups = np.array([_group_of(sample) for sample in samples])
    fingerprints = np.stack([fingerprint(load_grey(sample.file)) for sample in samples])
    straight = fingerprints.reshape(len(samples), -1)
    mirrored = fingerprints[..., ::-1].reshape(len(samples), -1)
    leaks = np.zeros(len(samples), bool)
    for name, held_out_names in _HELD_OUT_FROM.items():
        own = np.isin(assigned, [name])
        held_out = np.isin(assigned, held_out_names)
        references = straight[held_out].T
        correlations = np.maximum(straight[own] @ references, mirrored[own] @ references)
        is_copy = correlations.max(axis=1, initial=0) >= _SAME_RADIOGRAPH_CORRELATION
        leaks[own] = is_copy | np.isin(groups[own], groups[held_out])
    return leaks


def _assign_splits(samples: Sequence[Sample]) -> list[Split]:
    validation_groups = _choose_validation_groups(samples)
    assigned: list[Split] = []
    for sample in samples:
        if sample.split != "test" and _group_of(sample) in validation_groups:
            assigned.append("val")
        else:
            assigned.append(sample.split or "train")
    return assigned


def _choose_validation_groups(samples: Sequence[Sample]) -> set[str]:
    """Choose some groups, always the same, of each source that has no validation split."""
    sources_with_validation = {sample.source for sample in samples if sample.split == "val"}
    groups_by_source = defaultdict(set)
    for sample in samples:
        if sample.source not in sources_with_validation and sample.split != "test":
            groups_by_source[sample.source].add(_group_of(sample))
    chosen = set()
    for groups in groups_by_source.values():
        shuffled = sorted(groups, key=lambda group: hashlib.sha256(group.encode()).digest())
        count = max(round(len(groups) * _VALIDATION_SHARE), 1)
        chosen.update(shuffled[:count])
    return chosen


def _group_of(sample: Sample) -> str:
    return sample.group or sample.id
