"""Tooth numbers by their order along an arch: room for one more, and the number of a tooth that was missed."""

import math
from collections.abc import Collection, Iterable
from itertools import pairwise
from statistics import median

from opgnode_reporting import SeenTooth, Tooth
from opgnode_reporting.tooth import LOWER, LOWER_PRIMARY, UPPER, UPPER_PRIMARY, Side
from opgnode_reporting.view import Box, Outline, View, bounds, centre, corners

_OTHER_JAW_FROM_HEIGHTS = 0.65
"""How far a tooth's centre lies beyond that of the nearest tooth, towards the bite, if it is in the other jaw."""


def arch_of(tooth: Tooth) -> tuple[Tooth, ...]:
    """Return the numbers of a tooth's jaw and dentition, from the patient's right to the patient's left."""
    if tooth.primary:
        return UPPER_PRIMARY if tooth.maxillary else LOWER_PRIMARY
    return UPPER if tooth.maxillary else LOWER


def shifted(first: Tooth, towards: Side, taken: Collection[str]) -> dict[Tooth, Tooth]:
    """Return the next number for a tooth, and for each that it pushes on. Empty if no number is free on that side."""
    arch = arch_of(first) if towards == "left" else arch_of(first)[::-1]
    numbers = {}
    row = arch[arch.index(first) :]
    for number, following in pairwise(row):
        numbers[number] = following
        if following not in taken:
            return numbers
    return {}


def standard_box(outline: Outline, view: View) -> Box:
    """Return the box of an outline of the source, in the standard view."""
    return bounds(view.to_standard(corners(bounds(outline))))


def is_in_maxilla(box: Box, boxes: dict[Tooth, Box]) -> bool:
    """Return whether a box lies in the upper jaw, going by the nearest of the teeth's. All are in the standard view."""
    nearest = min(boxes, key=lambda tooth: math.dist(centre(boxes[tooth]), centre(box)))
    _, top, _, bottom = boxes[nearest]
    below = (centre(box)[1] - centre(boxes[nearest])[1]) / (bottom - top)
    return below < _OTHER_JAW_FROM_HEIGHTS if nearest.maxillary else below < -_OTHER_JAW_FROM_HEIGHTS


def number_for(outline: Outline, teeth: Iterable[SeenTooth], view: View) -> tuple[Tooth, dict[Tooth, Tooth]] | None:
    """Return the permanent number that fits an outline's place, and the teeth that must move up to free it.

    None if there is no tooth to go by, or its arch is full.
    """
    boxes = {tooth.fdi: standard_box(tooth.outline, view) for tooth in teeth if not tooth.fdi.primary}
    if not boxes:
        return None
    box = standard_box(outline, view)
    arch = UPPER if is_in_maxilla(box, boxes) else LOWER
    x = centre(box)[0]
    xs = {tooth: centre(boxes[tooth])[0] for tooth in boxes}
    before = [tooth for tooth in arch if xs.get(tooth, math.inf) <= x]
    start = before[-1].column + 1 if before else 0
    after = [tooth for tooth in arch[start:] if tooth in xs]
    free = arch[start : after[0].column if after else None]
    if free:
        nearest = min([*before, *after] or xs, key=lambda tooth: abs(xs[tooth] - x))
        own_width = box[2] - box[0]
        step_px = (own_width + median(right - left for left, _, right, _ in boxes.values())) / 2
        column = nearest.column + (x - xs[nearest]) / step_px
        return min(free, key=lambda tooth: abs(tooth.column - column)), {}
    pushes = [(tooth, shifted(tooth, "right", xs)) for tooth in before[-1:]]
    pushes += [(tooth, shifted(tooth, "left", xs)) for tooth in after[:1]]
    return min((push for push in pushes if push[1]), key=lambda push: _disturbance(push[1]), default=None)


def _disturbance(numbers: dict[Tooth, Tooth]) -> tuple[bool, int]:
    """Rank a shift: one that takes a tooth across the midline is the least likely, and then a long one."""
    return any(old.side != new.side for old, new in numbers.items()), len(numbers)
