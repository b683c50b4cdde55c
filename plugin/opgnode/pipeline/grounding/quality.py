"""Judge an image's quality: by its pixels, by what is cut off, and by the head's position as the teeth show it."""

import math
from statistics import mean
from typing import NamedTuple

import numpy as np

from opgnode.pipeline.grounding.draft import DraftReport
from opgnode_reporting.quality import FaultCode, ImageFault, Quality
from opgnode_reporting.tooth import THIRD_MOLAR
from opgnode_reporting.vocabulary import IMPACTED

_LEAST_TEETH_PER_SIDE = 5
_FIRST_MOLAR = 6
_LEAST_PAIRS = 2


class _Limit(NamedTuple):
    """Where a measure becomes a fault, and where a severe one. The two also give the direction."""

    code: FaultCode
    measure: str
    fault: float
    severe: float


_LIMITS = (
    _Limit("too_dark", "brightness", 0.26, 0.16),
    _Limit("too_dark", "dark_share", 0.2, 0.4),
    _Limit("too_bright", "bright_share", 0.1, 0.25),
    _Limit("low_contrast", "contrast", 0.26, 0.16),
    _Limit("blurred", "sharpness", 1.4, 1.25),
    _Limit("noisy", "noise", 0.015, 0.04),
    _Limit("jewellery", "metal", 0.21, 1),
    _Limit("chin_up", "smile", -0.1, -0.25),
    _Limit("chin_down", "smile", 0.27, 0.37),
    _Limit("rotated", "asymmetry", 0.16, 0.25),
    _Limit("tilted", "tilt_degrees", 4.5, 7.5),
)
"""Of 115 training and validation radiographs, at most three lie beyond each first figure."""


def judge_quality(draft: DraftReport) -> Quality | None:
    """Return an image's measures and faults. None if it is withheld, or its pixels were not measured."""
    evidence = draft.evidence
    if evidence.withheld or not evidence.pixel_measures:
        return None
    position = {} if evidence.exposed_field.is_partial else _occlusal_plane(draft) | _asymmetry(draft)
    measures = evidence.pixel_measures | position
    is_severe: dict[FaultCode, bool] = {}
    for limit in _LIMITS:
        beyond = (measures.get(limit.measure, limit.fault) - limit.fault) / (limit.severe - limit.fault)
        if beyond > 0:
            is_severe[limit.code] = is_severe.get(limit.code) or beyond >= 1
    if evidence.cut_side or evidence.exposed_field.is_partial or draft.cut_off:
        is_severe["cut_off"] = evidence.cut_side is not None
    faults = tuple(ImageFault(code=code, severe=severe) for code, severe in is_severe.items())
    return Quality(measures=measures, faults=faults, consider_retake=any(is_severe.values()))


def _occlusal_plane(draft: DraftReport) -> dict[str, float]:
    """Fit a parabola through the biting edges. It smiles with the chin down, and is flat or frowns with it up."""
    edges: dict[str, list[tuple[float, float]]] = {"left": [], "right": []}
    has_molar = set()
    for tooth, seen in draft.teeth.items():
        if tooth.position == THIRD_MOLAR or (tooth, IMPACTED) in draft.findings:
            continue
        _, top, _, bottom = seen.detection.box_px
        edges[tooth.side].append((seen.centre.x, bottom if tooth.maxillary else top))
        if tooth.position >= _FIRST_MOLAR:
            has_molar.add(tooth.side)
    if draft.developing or len(has_molar) < len(edges) or min(map(len, edges.values())) < _LEAST_TEETH_PER_SIDE:
        return {}
    xs, ys = np.array(edges["left"] + edges["right"]).T
    half_width_px = np.ptp(xs) / 2
    curvature, slope, _ = np.polyfit((xs - xs.min()) / half_width_px - 1, ys / half_width_px, 2)
    return {"smile": round(-float(curvature), 3), "tilt_degrees": round(abs(math.degrees(math.atan(slope))), 1)}


def _asymmetry(draft: DraftReport) -> dict[str, float]:
    """Compare how far the back teeth of each side lie from the midline. A rotated head magnifies one side."""
    incisors = [seen.centre.x for tooth, seen in draft.teeth.items() if tooth.position == 1]
    if len(incisors) < len(("11", "21", "31", "41")):
        return {}
    midline_px = mean(incisors)
    differences = []
    for tooth, seen in draft.teeth.items():
        other = draft.teeth.get(tooth.contralateral)
        if other and tooth.side == "left" and _FIRST_MOLAR - 1 <= tooth.position < THIRD_MOLAR:
            left_px = abs(seen.centre.x - midline_px)
            right_px = abs(other.centre.x - midline_px)
            differences.append(2 * (left_px - right_px) / max(left_px + right_px, 1))
    return {"asymmetry": round(abs(float(np.median(differences))), 3)} if len(differences) >= _LEAST_PAIRS else {}
