"""Which surfaces of its tooth a carious lesion or a filling is on, and how deep a lesion is."""

import math
from typing import Any

import shapely
from shapely.affinity import translate

from opgnode.pipeline.grounding.draft import Candidate, DraftReport
from opgnode_reporting.report import Depth, Surface
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import IMPACTED

CROWN_SHARE = 0.4
"""Of a tooth's length, from its biting edge."""
_OCCLUSAL_SHARE = 0.27
_ROOT_FROM_SHARE = 0.55
_PROXIMAL_SHARE = 0.25
"""Of a tooth's width."""
_LEAST_SHARE_ON_SURFACE = 0.2
"""Of an outline's area."""
_SUPERFICIAL_SHARE = 0.15
_DEEP_SHARE = 0.45
"""The root of a lesion's area, in tooth widths. Between the two, no depth is told."""
_CANINE = 3


def add_surfaces(draft: DraftReport) -> None:
    """Say which surfaces each outlined lesion or filling is on, and a lesion's depth. A faint outline tells neither."""
    for (location, term), finding in draft.findings.items():
        pieces = [piece for piece in finding.lesions if piece.detection.confidence >= piece.detection.threshold / 2]
        if not term.has_surfaces or not pieces or (location, IMPACTED) in draft.findings:
            continue
        tooth = Tooth(location)
        seen = draft.teeth[tooth]
        if seen.detection.outlined:
            zones = _zones(tooth, seen).items()
            finding.surfaces = tuple(name for name, zone in zones if any(_lies_on(one, zone) for one in pieces))
            finding.depth = _depth(seen, pieces) if term.has_lesions and not term.grade else None


def along_tooth(tooth: Tooth, seen: Candidate, start: float, end: float) -> Any:
    """Return the band across a tooth between two shares of its length, where 0 is its biting edge and 1 its apex."""
    left, top, right, bottom = seen.shape.bounds
    edge, apex = (bottom, top) if tooth.maxillary else (top, bottom)
    return shapely.box(left, edge + start * (apex - edge), right, edge + end * (apex - edge))


def _zones(tooth: Tooth, seen: Candidate) -> dict[Surface, Any]:
    """Divide a tooth into the areas that its surfaces show as. A front tooth has no occlusal one."""
    whole = seen.shape.convex_hull
    root = whole.intersection(along_tooth(tooth, seen, _ROOT_FROM_SHARE, 1))
    towards_midline_px = _PROXIMAL_SHARE * _width_px(seen) * (1 if tooth.side == "right" else -1)
    mesial = whole - translate(whole, -towards_midline_px) - root
    distal = whole - translate(whole, towards_midline_px) - root
    biting = along_tooth(tooth, seen, 0, _OCCLUSAL_SHARE) if tooth.position > _CANINE else shapely.Polygon()
    return {"mesial": mesial, "occlusal": whole.intersection(biting) - mesial - distal, "distal": distal, "root": root}


def _lies_on(piece: Candidate, zone: Any) -> bool:
    return bool(zone.intersection(piece.shape).area > _LEAST_SHARE_ON_SURFACE * piece.shape.area)


def _width_px(seen: Candidate) -> float:
    return float(2 * shapely.maximum_inscribed_circle(seen.shape.convex_hull).length)


def _depth(seen: Candidate, lesions: list[Candidate]) -> Depth | None:
    size_px = math.sqrt(max(lesion.shape.area for lesion in lesions))
    if size_px > _DEEP_SHARE * _width_px(seen):
        return "deep"
    return "superficial" if size_px < _SUPERFICIAL_SHARE * _width_px(seen) else None
