"""Lay out a label for each location, above or below the teeth, so that none covers another.

Everything is in source pixels, since a viewer shows the source as it is stored. Viewers choose the font themselves.
The room left here suffices for 14 px where the image is 1000 px wide on screen.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np

from opgnode_reporting import prose
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.view import Box, Outline, Point, bounds, centre
from opgnode_reporting.wording import Wording

TEXT_OFFSET = 0.02
"""In image widths: OHIF writes some 25 screen pixels right of a text's anchor, and as far below it."""

# These three are in image widths too.
_CHARACTER_WIDTH = 0.0068
_LINE_HEIGHT = 0.02
_DETOUR_TO_AVOID_TEETH = 0.25

_MAX_LABEL_CHARS = 60
"""A label is also a code's meaning."""
_ADDED_CHARACTERS = 12
"""OHIF writes a number after each line."""
_TOUCHING_PX = 0.01
"""Boxes that share no more than this only touch."""


@dataclass(frozen=True)
class LabelLine:
    """The text for one finding, and where it goes."""

    finding: Finding
    text: str
    box: Box


@dataclass(frozen=True)
class Label:
    """The findings at one location, with their outlines."""

    lines: tuple[LabelLine, ...]
    outlines: tuple[Outline, ...]
    leader: tuple[Point, Point]
    """A line from the text to a corner of the first outline."""


def arrange_labels(report: Report) -> list[Label]:
    """Return a label for each location that has an outlined finding, from the image's right to its left."""
    by_location = defaultdict(list)
    for finding in chain.from_iterable(report.findings_by_term().values()):
        if finding.outlines:
            by_location[finding.location].append(finding)
    targets = {
        location: bounds((report.tooth(location) or findings[0]).outline) for location, findings in by_location.items()
    }
    layout = _Layout(report)
    right_to_left = sorted(targets, key=lambda location: centre(targets[location])[0], reverse=True)
    return [layout.add_label(by_location[location], targets[location]) for location in right_to_left]


class _Layout:
    """The labels that are placed so far, on one image."""

    def __init__(self, report: Report) -> None:
        view = report.source.view
        self._wording = report.wording
        self._columns = view.columns
        self._rows = view.rows
        self._line_height_px = _LINE_HEIGHT * view.columns
        tooth_ys = [y for tooth in report.teeth for _, y in tooth.outline]
        self._teeth_top = min(tooth_ys, default=view.rows / 2)
        self._teeth_bottom = max(tooth_ys, default=view.rows / 2)
        self._taken: list[Box] = []

    def add_label(self, findings: list[Finding], target: Box) -> Label:
        """Place the label for one location's findings. `target` is that location's box."""
        texts = [label_text(finding, self._wording) for finding in findings]
        characters = max(map(len, texts)) + _ADDED_CHARACTERS
        width = min(characters * _CHARACTER_WIDTH, 1 - TEXT_OFFSET) * self._columns
        height = len(texts) * self._line_height_px
        box = self._free_box(self._wanted_corner(target, width, height), width, height)
        self._taken.append(box)
        lines = tuple(
            LabelLine(finding, texts[index], self._line_box(box, index)) for index, finding in enumerate(findings)
        )
        outlines = tuple(dict.fromkeys(outline for finding in findings for outline in finding.outlines))
        return Label(lines, outlines, self._leader(box, target, outlines[0]))

    def _wanted_corner(self, target: Box, width: float, height: float) -> Point:
        """Return the top left corner of a label that is centred on its target, just above or below the teeth."""
        x0, y0, x1, y1 = target
        left = (x0 + x1 - width) / 2
        gap_px = self._line_height_px / 2
        is_in_upper_half = y0 + y1 < self._teeth_top + self._teeth_bottom
        if is_in_upper_half:
            return left, self._teeth_top - height - gap_px
        return left, self._teeth_bottom + gap_px

    def _free_box(self, wanted: Point, width: float, height: float) -> Box:
        """Return the nearest box that is clear of other labels and, if there is room, of the teeth's rows."""
        candidates = self._candidate_boxes(wanted, width, height)
        boxes = np.array(candidates)
        taken = np.reshape(self._taken, (-1, 4))
        shared_px = np.minimum(boxes[:, None, 2:], taken[:, 2:]) - np.maximum(boxes[:, None, :2], taken[:, :2])
        labels_covered = (shared_px > _TOUCHING_PX).all(axis=2).sum(axis=1)

        rows_on_teeth = np.minimum(boxes[:, 3], self._teeth_bottom) - np.maximum(boxes[:, 1], self._teeth_top)
        penalty_px = np.where(rows_on_teeth > _TOUCHING_PX, _DETOUR_TO_AVOID_TEETH * self._columns, 0)
        detour_px = np.hypot(boxes[:, 0] - wanted[0], boxes[:, 1] - wanted[1]) + penalty_px

        best_first = np.lexsort((detour_px, labels_covered))  # by the last key first
        return candidates[int(best_first[0])]

    def _candidate_boxes(self, wanted: Point, width: float, height: float) -> list[Box]:
        """Return the wanted place and those along the edges of other labels, each moved inside the image."""
        lefts = {wanted[0]}
        tops = {wanted[1]}
        for x0, y0, x1, y1 in self._taken:
            lefts |= {x0 - width, x1}
            tops |= {y0 - height, y1}
        margin_px = TEXT_OFFSET * self._columns
        lefts = {max(min(left, self._columns - width), margin_px) for left in lefts}
        tops = {max(min(top, self._rows - height), margin_px) for top in tops}
        return sorted((left, top, left + width, top + height) for left in lefts for top in tops)

    def _line_box(self, label_box: Box, index: int) -> Box:
        left, top, right, _ = label_box
        line_top = top + index * self._line_height_px
        line_bottom = top + (index + 1) * self._line_height_px
        return left, line_top, right, min(line_bottom, self._rows)

    def _leader(self, label_box: Box, target: Box, outline: Outline) -> tuple[Point, Point]:
        """Start on the label's edge that faces the target, away from its ends, and go to the nearest corner."""
        left, top, right, bottom = label_box
        _, target_top, _, _ = target
        x = min(max(centre(target)[0], left + self._line_height_px), right - 3 * self._line_height_px)
        y = bottom if top < target_top else top
        return (x, y), min(outline, key=lambda corner: math.dist(corner, (x, y)))


def label_text(finding: Finding, wording: Wording) -> str:
    """Return a finding in a few words, such as "36 root filling", with a question mark if it is only possible."""
    words = wording.within(wording.say(finding.term.short_words or finding.term.words))
    text = f"{prose.places([finding], wording)} {words}"[:_MAX_LABEL_CHARS]
    return f"{text.removesuffix('?')}?" if finding.possible else text
