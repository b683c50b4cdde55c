"""Where on its tooth a carious lesion lies and how deep."""

import math

import shapely

from opgnode.pipeline.grounding.draft import Candidate, DraftReport
from opgnode_reporting.report import Depth, Surface
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import IMPACTED

CROWN_SHARE = 0.4
"""Of a tooth's length, from its biting edge."""
_ROOT_FROM_SHARE = 0.55
_PROXIMAL_OFFSET = 0.2
"""A proximal lesion's centre lies at least this share of the tooth's width from its middle."""
_SUPERFICIAL_SHARE = 0.15
_DEEP_SHARE = 0.45
"""The root of a lesion's area, in tooth widths. Between the two, no depth is told."""
_CANINE = 3


def add_surfaces(draft: DraftReport) -> None:
    """Say which surfaces each carious lesion is on, and its depth. A mere likeliest place tells neither."""
    for (location, term), finding in draft.findings.items():
        lesions = [
            lesion for lesion in finding.lesions if lesion.detection.confidence >= lesion.detection.threshold / 2
        ]
        if not term.has_surfaces or not lesions or (location, IMPACTED) in draft.findings:
            continue
        tooth = Tooth(location)
        seen = draft.teeth[tooth]
        if seen.detection.outlined:
            surfaces = (_surface(tooth, seen, lesion) for lesion in lesions)
            finding.surfaces = tuple(dict.fromkeys(surface for surface in surfaces if surface))
            finding.depth = None if term.grade else _depth(seen, lesions)


def _surface(tooth: Tooth, seen: Candidate, lesion: Candidate) -> Surface | None:
    x0, top, x1, bottom = seen.detection.box_px
    y = lesion.centre.y
    from_edge = (bottom - y if tooth.maxillary else y - top) / (bottom - top)
    if from_edge > _ROOT_FROM_SHARE:
        return "root"
    across = seen.shape.intersection(shapely.LineString([(x0 - 1, y), (x1 + 1, y)]))
    if not across.length:
        return None
    left, _, right, _ = across.bounds
    offset = (lesion.centre.x - (left + right) / 2) / (right - left)
    towards_midline = offset if tooth.side == "right" else -offset
    if abs(offset) >= _PROXIMAL_OFFSET:
        return "mesial" if towards_midline > 0 else "distal"
    return "occlusal" if tooth.position > _CANINE and from_edge < CROWN_SHARE * 2 / 3 else None


def _depth(seen: Candidate, lesions: list[Candidate]) -> Depth | None:
    width_px = 2 * shapely.maximum_inscribed_circle(seen.shape.convex_hull).length
    size_px = math.sqrt(max(lesion.shape.area for lesion in lesions))
    if size_px > _DEEP_SHARE * width_px:
        return "deep"
    return "superficial" if size_px < _SUPERFICIAL_SHARE * width_px else None
