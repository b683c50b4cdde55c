"""The geometry of a reader's edits to outlines."""

import numpy as np
import shapely
import shapely.ops

from opgnode_reporting.view import Outline, Point

_SAME_AREA_SHARE = 0.7


def is_simple(outline: Outline) -> bool:
    """Return whether an outline never crosses itself."""
    return bool(shapely.Polygon(outline).is_valid)


def shape_of(outline: Outline) -> shapely.Polygon:
    """Return the largest area that an outline encloses. It is empty if there is none."""
    parts = shapely.get_parts(shapely.make_valid(shapely.Polygon(outline), method="structure", keep_collapsed=False))
    return max(parts, key=lambda part: part.area, default=shapely.Polygon())


def outline_of(shape: shapely.Polygon) -> Outline:
    """Return a shape's border, to a tenth of a pixel."""
    return tuple((round(x, 1), round(y, 1)) for x, y in shape.exterior.coords[:-1])


def share_inside(outline: Outline, other: Outline) -> float:
    """Return how much of an outline's area lies in another, from 0 to 1."""
    shape = shape_of(outline)
    return float(shape.intersection(shape_of(other)).area / shape.area) if shape.area else 0.0


def is_same_area(first: Outline, second: Outline) -> bool:
    """Return whether each of two outlines lies mostly in the other."""
    return min(share_inside(first, second), share_inside(second, first)) > _SAME_AREA_SHARE


def joined(first: Outline, second: Outline) -> Outline:
    """Return one outline around two. It bridges any space between them."""
    union = shape_of(first).union(shape_of(second))
    return outline_of(union if isinstance(union, shapely.Polygon) else union.convex_hull)


def cut(outline: Outline, line: tuple[Point, Point]) -> list[Outline]:
    """Return the two largest pieces into which the straight line through two points cuts an outline, or just one."""
    shape = shape_of(outline)
    start, end = np.array(line)
    reach = (shape.length + shape.distance(shapely.Point(start))) * (end - start) / np.linalg.norm(end - start)
    pieces = shapely.ops.split(shape, shapely.LineString([start - reach, start + reach])).geoms
    return [outline_of(piece) for piece in sorted(pieces, key=lambda piece: -piece.area)[:2]]
