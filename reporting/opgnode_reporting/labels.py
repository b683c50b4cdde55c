"""A block of text for each location, stacked above and below the teeth so that none covers another.

Viewers choose the font themselves. The room left here suffices for 14 px where the image is 1000 px wide on screen.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opgnode_reporting import prose
from opgnode_reporting.places import place_of
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.view import Box, Outline, Point, bounds

TEXT_OFFSET = 0.02
"""In image widths: OHIF writes some 25 screen pixels right of a text's anchor, and as far below it."""
_CHARACTER, _LINE = 0.0068, 0.02
"""In image widths."""
_ADDED_CHARACTERS = 12
"""OHIF writes a number after each line."""
_TOUCHING_PX = 0.01
_SHORT = {
    "root_canal_filling": "root filling",
    "bridge": "retainer",
    "mandibular_canal": "near canal?",
    "maxillary_sinus": "near sinus?",
}


@dataclass(frozen=True)
class Line:
    finding: Finding
    text: str
    box: Box


@dataclass(frozen=True)
class Label:
    """In source pixels, since a viewer shows the source as it is stored."""

    lines: tuple[Line, ...]
    outlines: tuple[Outline, ...]
    leader: tuple[Point, Point]
    """From the text to a corner of the first outline."""


def arrange_labels(report: Report) -> Iterator[Label]:
    view = report.source.view
    places = {f.location: bounds(place_of(report, f.location)) for f in report.findings}
    _, top, _, bottom = bounds([p for tooth in report.teeth for p in tooth.outline] or [(0, view.rows / 2)])
    pitch, taken = _LINE * view.columns, list[Box]()
    room = TEXT_OFFSET * view.columns, TEXT_OFFSET * view.columns, view.columns, view.rows
    for location, (x0, y0, x1, y1) in sorted(places.items(), key=lambda item: -item[1][0] - item[1][2]):
        findings = report.findings_at(location)
        texts = [f"{prose.short_name(location)} {_words(finding)}" for finding in findings]
        width = min((max(map(len, texts)) + _ADDED_CHARACTERS) * _CHARACTER, 1 - TEXT_OFFSET) * view.columns
        above, size = y0 + y1 < top + bottom, (width, len(texts) * pitch)
        wanted = (x0 + x1 - width) / 2, top - size[1] - pitch / 2 if above else bottom + pitch / 2
        left, y, right, end = box = _free_place(wanted, size, room, (top, bottom), taken)
        taken.append(box)
        lines = (
            Line(finding, text, (left, y + k * pitch, right, min(y + (k + 1) * pitch, view.rows)))
            for k, (finding, text) in enumerate(zip(findings, texts, strict=True))
        )
        outlines = tuple(dict.fromkeys(o for finding in findings for o in finding.lesions or [finding.outline]))
        start = min(max((x0 + x1) / 2, left + pitch), right - 3 * pitch), end if y < y0 else y
        yield Label(tuple(lines), outlines, (start, min(outlines[0], key=lambda point: math.dist(point, start))))


def _free_place(wanted: Point, size: Point, image: Box, teeth: Point, taken: list[Box]) -> Box:
    """The nearest place that is clear of other labels and, if there is room, of the rows that the teeth are in."""
    width, height = size
    xs = {wanted[0], *(x for box in taken for x in (box[0] - width, box[2]))}
    ys = {wanted[1], *(y for box in taken for y in (box[1] - height, box[3]))}
    boxes = sorted(
        (x, y, x + width, y + height)
        for x in {max(min(x, image[2] - width), image[0]) for x in xs}
        for y in {max(min(y, image[3] - height), image[1]) for y in ys}
    )

    places, others = np.array(boxes), np.reshape(taken, (-1, 4))
    shared = np.minimum(places[:, None, 2:], others[:, 2:]) - np.maximum(places[:, None, :2], others[:, :2])
    on_teeth = np.minimum(places[:, 3], teeth[1]) - np.maximum(places[:, 1], teeth[0]) > _TOUCHING_PX
    detour = np.hypot(*(places[:, :2] - wanted).T) + on_teeth * image[2] / 4
    return boxes[int(np.lexsort((detour, (shared > _TOUCHING_PX).all(2).sum(1)))[0])]


def _words(finding: Finding) -> str:
    return _SHORT.get(finding.value, finding.term.words.lower().replace("pai", "PAI"))
