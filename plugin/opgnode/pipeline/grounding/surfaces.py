"""Which surfaces of its tooth a carious lesion or a filling is on, and how deep a lesion is."""

import math
from functools import lru_cache
from typing import Any, get_args

import shapely
from shapely.affinity import translate

from opgnode.pipeline.grounding.axis import upright
from opgnode.pipeline.grounding.draft import DraftReport
from opgnode_reporting.report import Depth, Surface
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import FILLING, IMPACTED, ROOT_REMNANT

CROWN_SHARE = 0.4
"""Of a tooth's length, from its biting edge."""
_CUSPS_SHARE = 0.15
_OCCLUSAL_SHARE = 0.27
_ROOT_FROM_SHARE = 0.55
_WALL_SHARE = 0.1
_PROXIMAL_SHARE = 0.25
"""Both of a tooth's width."""
_LEAST_SHARE_ON_SURFACE = 0.2
"""Of an outline's area or, for a back tooth's filling, of the surface's."""
_SUPERFICIAL_SHARE = 0.15
_DEEP_SHARE = 0.45
"""The root of a lesion's area, in tooth widths. Between the two, no depth is told."""
_CANINE = 3
_WITHOUT_SURFACES = (IMPACTED, ROOT_REMNANT)
"""One may lie any way round, and the other has lost its crown."""


def add_surfaces(draft: DraftReport) -> None:
    """Say which surfaces each outlined lesion or filling is on, and a lesion's depth. A faint outline tells neither."""
    for (location, term), finding in draft.findings.items():
        clear = [piece for piece in finding.lesions if piece.detection.confidence >= piece.detection.threshold / 2]
        has_none = any((location, state) in draft.findings for state in _WITHOUT_SURFACES)
        if not term.has_surfaces or not clear or has_none:
            continue
        tooth = Tooth(location)
        seen = draft.teeth[tooth]
        if seen.detection.outlined:
            whole = upright(seen.shape.convex_hull, tooth, seen)
            pieces = [upright(piece.shape, tooth, seen) for piece in clear]
            finding.surfaces = _surfaces(tooth, whole, pieces, is_filling=term is FILLING)
            finding.depth = _depth(whole, pieces) if term.has_lesions and not term.grade else None


def along_tooth(tooth: Tooth, shape: Any, start: float, end: float) -> Any:
    """Return the band across a tooth between two shares of its length, where 0 is its biting edge and 1 its apex."""
    left, top, right, bottom = shape.bounds
    edge, apex = (bottom, top) if tooth.maxillary else (top, bottom)
    return shapely.box(left, edge + start * (apex - edge), right, edge + end * (apex - edge))


def _surfaces(tooth: Tooth, whole: Any, pieces: list[Any], *, is_filling: bool) -> tuple[Surface, ...]:
    """Return the surfaces that hold a part of an outline. All shapes are turned so that the tooth is upright."""
    zones = _zones(tooth, whole)
    is_on = {name: any(_lies_on(piece, zone) for piece in pieces) for name, zone in zones.items()}
    if is_filling and tooth.position > _CANINE:
        # An occlusal filling spans most of the crown's width, so it is proximal only where it replaces the wall.
        material = shapely.union_all(pieces)
        walls = _sides(tooth, whole, _WALL_SHARE, start=_CUSPS_SHARE)
        is_on |= {name: _lies_on(wall, material) for name, wall in walls.items()}
        is_on["occlusal"] |= _lies_on(zones["occlusal"], material)
    return tuple(name for name in get_args(Surface) if is_on[name])


def _zones(tooth: Tooth, whole: Any) -> dict[Surface, Any]:
    """Divide a tooth into the areas that its surfaces show as. A front tooth has no occlusal one."""
    sides = _sides(tooth, whole, _PROXIMAL_SHARE, start=0)
    biting = along_tooth(tooth, whole, 0, _OCCLUSAL_SHARE) if tooth.position > _CANINE else shapely.Polygon()
    occlusal = whole.intersection(biting) - sides["mesial"] - sides["distal"]
    return sides | {"occlusal": occlusal, "root": whole.intersection(along_tooth(tooth, whole, _ROOT_FROM_SHARE, 1))}


def _sides(tooth: Tooth, whole: Any, share_of_width: float, *, start: float) -> dict[Surface, Any]:
    """Return a strip along each side of a tooth, from a share of its length down to its root."""
    crown = whole.intersection(along_tooth(tooth, whole, start, _ROOT_FROM_SHARE))
    towards_midline_px = share_of_width * _width_px(whole) * (1 if tooth.side == "right" else -1)
    mesial = crown - translate(whole, -towards_midline_px)
    distal = crown - translate(whole, towards_midline_px)
    return {"mesial": mesial, "distal": distal}


def _lies_on(piece: Any, zone: Any) -> bool:
    return bool(zone.intersection(piece).area > _LEAST_SHARE_ON_SURFACE * piece.area)


@lru_cache(maxsize=1)
def _width_px(whole: Any) -> float:
    return float(2 * shapely.maximum_inscribed_circle(whole).length)


def _depth(whole: Any, lesions: list[Any]) -> Depth | None:
    size_px = math.sqrt(max(lesion.area for lesion in lesions))
    if size_px > _DEEP_SHARE * _width_px(whole):
        return "deep"
    return "superficial" if size_px < _SUPERFICIAL_SHARE * _width_px(whole) else None
