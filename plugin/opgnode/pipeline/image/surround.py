"""Find a radiograph inside a screenshot, a printed page or a photograph.

It is a four-sided figure with anatomy inside and an even surface all around. Where a dark radiograph lies on a dark
screen, no edge shows. There it is told by its grain, since a program draws areas of exactly one grey.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from opgnode import causes
from opgnode.errors import UnsuitableImage
from opgnode_models import Grey
from opgnode_reporting.frame import Frame
from opgnode_reporting.view import corners

Bytes = NDArray[np.uint8]
Quad = NDArray[np.float64]
"""Four rows of (x, y), clockwise from the top left."""

_LEAST_SHARE = 0.1
_MOST_SHARE = 0.9
"""Of the picture's area. Units leave narrow margins of their own, and the networks have learnt with those."""
_ASPECTS = (1.25, 4.0)
_RIVAL_AREA = 0.6
_WITH_MARGINS = 1.15
_BLACK = 12
_MOST_BLACK_MARGIN = 0.3
_SAME_CORNER = 0.02
_IN_A_CORNER = 0.02
_WIDEST_WINDOW = 1 / 3
"""These three are shares of the picture's sides."""
_MOST_BESIDE_WINDOWS = 0.2
"""The share of the canvas that lettering and a window of another shape may take."""

_SEARCH_SIZE_PX = 1000
_LEVELS = (16, 40, 70, 100, 140, 180, 210, 228, 243)
_BESIDE_EDGE_PX = 4
_LEAST_STEP = 10
_LEAST_STEPPED_SHARE = 0.5
"""The share of each side along which inside and outside differ by that step."""
_MOST_UNEVENNESS = 3
"""In grey levels, after uneven lighting is allowed for."""
_LEAST_SPREAD = 14
"""The standard deviation of a radiograph's grey values. Paper and a light box have less."""

_TEXT_HEIGHT = 0.02
"""Whatever is thinner than this share of the picture's longer side is lettering or a rule."""
_LEAST_GRAIN = 0.75
"""The share of a radiograph's pixels that differ from a neighbour."""


def find_frame(picture: Grey) -> Frame | None:
    """Return where the radiograph lies in a picture in the standard view, or None if it fills the picture.

    Raises UnsuitableImage if there are two.
    """
    grey = np.asarray(cv2.convertScaleAbs(picture, alpha=255), np.uint8)
    quads = _innermost(list(_by_edges(grey)) or list(_by_grain(grey)))
    if not quads or _is_units_margin(grey, quads[0]) or _is_collimated(grey, quads):
        return None
    if len(quads) > 1 and _area(quads[1]) > _RIVAL_AREA * _area(quads[0]):
        raise UnsuitableImage(causes.TWO_PICTURES())
    return Frame(corners=_made_exact(quads[0], grey).round(1).tolist())


def _made_exact(quad: Quad, grey: Bytes) -> Quad:
    """Return the figure to the pixel, if all that surrounds it is of exactly one grey, as padding is."""
    x, y, width, height = cv2.boundingRect((grey != grey[0, 0]).view(np.uint8))
    exact = np.array(corners((x, y, x + width, y + height)), float)
    return exact if np.abs(exact - quad).max() < _SAME_CORNER * max(grey.shape) else quad


def _innermost(quads: list[Quad]) -> list[Quad]:
    """Return the figures with no smaller one inside, largest first: a film may lie on a light box.

    One that is barely larger is the same radiograph, with its own margins.
    """
    families: list[list[Quad]] = []
    for quad in sorted(quads, key=_area):
        inside = [family for family in families if shapely.Polygon(quad).contains(shapely.Polygon(family[0]).centroid)]
        if not inside:
            families.append([quad])
        elif _area(quad) < _WITH_MARGINS * _area(inside[0][0]):
            inside[0].append(quad)
    return sorted((family[-1] for family in families), key=_area, reverse=True)


def _area(quad: Quad) -> float:
    return float(shapely.Polygon(quad).area)


def _has_panoramic_shape(quad: Quad, picture: Bytes) -> bool:
    top, right, bottom, left = np.linalg.norm(np.roll(quad, -1, axis=0) - quad, axis=1)
    narrowest, widest = _ASPECTS
    is_wide = narrowest < (top + bottom) / (left + right) < widest
    return bool(is_wide and _LEAST_SHARE < _area(quad) / picture.size < _MOST_SHARE)


def _is_units_margin(grey: Bytes, quad: Quad) -> bool:
    """Return whether all that lies outside is a little black, as where the beam did not reach."""
    outside = grey[~_mask_of(quad, grey)]
    return bool(outside.size < _MOST_BLACK_MARGIN * grey.size and (outside > _BLACK).mean() < 0.1)


def _is_collimated(grey: Bytes, quads: list[Quad]) -> bool:
    """Return whether the figures are what a programme exposed of a panoramic, on its blank canvas.

    A jaw, a side or a quadrant lies in a corner. A bitewing's window is too narrow to be a whole panoramic.
    """
    rows, columns = grey.shape
    narrowest, widest = _ASPECTS
    if not narrowest < columns / rows < widest:
        return False
    shares = quads[0] / (columns, rows)
    is_in_a_corner = (np.minimum(shares, 1 - shares).max(axis=1) < _IN_A_CORNER).any()
    is_narrow = np.ptp(shares[:, 0]) < _WIDEST_WINDOW
    if not (is_in_a_corner or is_narrow):
        return False
    outside = grey[~np.any([_mask_of(quad, grey) for quad in quads], axis=0)]
    is_blank = (np.abs(outside - np.median(outside)) > _BLACK).mean() < _MOST_BESIDE_WINDOWS
    return bool(is_blank and outside.size >= _MOST_BLACK_MARGIN * grey.size)


def _mask_of(quad: Quad, picture: Bytes) -> NDArray[np.bool_]:
    mask = np.zeros(picture.shape, np.uint8)
    cv2.fillConvexPoly(mask, quad.round().astype(np.int32), 1)
    return mask > 0


def _by_edges(grey: Bytes) -> Iterator[Quad]:
    scale = min(_SEARCH_SIZE_PX / max(grey.shape), 1)
    small = np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
    for level in _LEVELS:
        for part in (small < level, small >= level):
            for quad in _quads_around(part):
                if _has_panoramic_shape(quad, small) and _is_set_off(quad, small) and _has_anatomy(quad, small):
                    yield (quad + 0.5) / scale


def _quads_around(part: NDArray[np.bool_]) -> Iterator[Quad]:
    solid = cv2.morphologyEx(part.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        _, _, width, height = cv2.boundingRect(contour)
        hull = cv2.convexHull(contour) if width * height > _LEAST_SHARE * part.size else contour[:0]
        if len(hull) >= 4:
            points = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2).astype(np.float64)
            across, down = (points - points.mean(axis=0)).T
            yield points[np.argsort(np.arctan2(down, across))]


def _is_set_off(quad: Quad, small: Bytes) -> bool:
    """Return whether each side is an edge, with an even surface beyond it."""
    rows, columns = small.shape
    shares = np.linspace(0.02, 0.98, 80)
    for start, end in zip(quad, np.roll(quad, -1, axis=0), strict=True):
        along = end - start
        outwards = _BESIDE_EDGE_PX * np.array([along[1], -along[0]]) / max(float(np.linalg.norm(along)), 1)
        on_side = start + shares[:, None] * along
        points = np.rint([on_side + outwards, on_side - outwards]).astype(int)
        if (points < 0).any() or (points >= (columns, rows)).any():
            return False
        outside, inside = small[points[..., 1], points[..., 0]].astype(float)
        lighting = np.polyval(np.polyfit(shares, outside, 2), shares)
        is_even = np.median(np.abs(outside - lighting)) < _MOST_UNEVENNESS
        if not is_even or (np.abs(outside - inside) > _LEAST_STEP).mean() < _LEAST_STEPPED_SHARE:
            return False
    return True


def _has_anatomy(quad: Quad, small: Bytes) -> bool:
    """Return whether a figure is a radiograph, and not a viewer's pane with wide areas of one grey."""
    inside = _mask_of(quad, small)
    return bool(small[inside].std() > _LEAST_SPREAD and _grain(small)[inside].mean() > _LEAST_GRAIN)


def _grain(grey: Bytes) -> Bytes:
    kernel = np.ones((3, 3), np.uint8)
    differs = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, kernel) > 0
    return np.asarray(cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, kernel), np.uint8)


def _by_grain(grey: Bytes) -> Iterator[Quad]:
    grain = _grain(grey)
    if cv2.countNonZero(grain) > _MOST_SHARE * grey.size:
        return
    rows, columns = grey.shape
    side_px = round(_TEXT_HEIGHT * max(rows, columns)) | 1
    solid = cv2.morphologyEx(grain, cv2.MORPH_OPEN, np.ones((side_px, side_px), np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for x, y, width, height in map(cv2.boundingRect, contours):
        right = x + width
        bottom = y + height
        # The pixels next to a radiograph differ from a neighbour too, unless it reaches the picture's edge.
        box = (x + (x > 0), y + (y > 0), right - (right < columns), bottom - (bottom < rows))
        quad = np.array(corners(box), float)
        if _has_panoramic_shape(quad, grey) and grain[y:bottom, x:right].mean() > _LEAST_GRAIN:
            yield quad
