"""Outlines and numbers on the radiograph itself. Lines are thin and fills faint, so the anatomy stays readable."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.optimize import isotonic_regression

from opgnode_reporting.chart import Cell, chart_rows
from opgnode_reporting.overlay.style import FAINT, INK, PAPER, STRUCTURE, WIDTH_PX, font
from opgnode_reporting.report import Report
from opgnode_reporting.view import Outline, View
from opgnode_reporting.vocabulary import Colour

Points = NDArray[np.float64]

_MAX_HEIGHT_PX = 1400
_BADGE_PX, _DOT_PX = 40, 22


def marked_radiograph(report: Report, source_pixels: NDArray[np.float32]) -> Image.Image:
    canvas = _Canvas(report.source.view, source_pixels)
    cells = {cell.tooth: cell for row in chart_rows(report) for cell in row}
    for structure in report.structures:
        canvas.shape(structure.outline, STRUCTURE, line=0.55)
    for tooth in sorted(report.teeth, key=lambda tooth: bool(cells[tooth.fdi].marks)):
        if marks := cells[tooth.fdi].marks:
            canvas.shape(tooth.outline, marks[0].colour, line=0.95, fill=0.1, width_px=2)
        else:
            canvas.shape(tooth.outline, INK, line=0.4)
    for finding in report.findings:
        for lesion in finding.lesions:
            canvas.shape(lesion, finding.term.colour, line=1, fill=0.18, width_px=2)
    for item in report.unbound:
        canvas.shape(item.outline, INK, line=1, width_px=2)

    picture = Image.fromarray(canvas.pixels)
    pen = ImageDraw.Draw(picture)
    places = {f.location: f.outline for f in (*report.findings, *report.uncertain) if f.field == "status"}
    places |= {tooth.fdi: tooth.outline for tooth in report.teeth}
    for row in chart_rows(report):
        numbered = [(cell, canvas.place(places[cell.tooth])) for cell in row if cell.tooth in places]
        lesions = [canvas.place(lesion) for cell in row for f in report.findings_at(cell.tooth) for lesion in f.lesions]
        _number_arch(pen, numbered, lesions, picture.height)
    for item in report.unbound:
        _letter(pen, "?", tuple(canvas.place(item.outline).mean(0)), 26)
    _letter(pen, "R", (45, picture.height / 2), 46)
    _letter(pen, "L", (WIDTH_PX - 45, picture.height / 2), 46)
    return picture


class _Canvas:
    def __init__(self, view: View, source_pixels: NDArray[np.float32]) -> None:
        width, height = view.standard_size_px
        self.view, self.scale = view, min(WIDTH_PX / width, _MAX_HEIGHT_PX / height)
        size = max(round(width * self.scale), 1), max(round(height * self.scale), 1)
        method = cv2.INTER_AREA if self.scale < 1 else cv2.INTER_CUBIC
        grey = cv2.resize(
            view.standard_image(cv2.convertScaleAbs(source_pixels, alpha=255)), size, interpolation=method
        )
        self.left = (WIDTH_PX - size[0]) // 2
        self.pixels = np.zeros((size[1], WIDTH_PX, 3), np.uint8)
        self.pixels[:, self.left : self.left + size[0]] = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

    def place(self, outline: Outline) -> Points:
        return np.asarray(np.array(self.view.to_standard(outline)) * self.scale + (self.left, 0), np.float64)

    def shape(self, outline: Outline, colour: Colour, *, line: float, fill: float = 0, width_px: int = 1) -> None:
        """`line` and `fill` are opacities."""
        points = self.place(outline)
        (x0, y0), (x1, y1) = (points.min(0) - 4).clip(0).astype(int), (points.max(0) + 5).astype(int)
        patch = self.pixels[y0:y1, x0:x1]
        polygon = [np.round((points - (x0, y0) - 0.5) * 16).astype(np.int32)]
        opacity = np.zeros(patch.shape[:2], np.uint8)
        cv2.fillPoly(opacity, polygon, round(fill * 255), shift=4)
        cv2.polylines(opacity, polygon, True, round(line * 255), width_px, cv2.LINE_AA, shift=4)
        drawn = opacity > 0
        alpha = opacity[drawn, None] / np.float32(255)
        patch[drawn] = patch[drawn] * (1 - alpha) + alpha * colour


def _number_arch(
    pen: ImageDraw.ImageDraw, teeth: Sequence[tuple[Cell, Points]], lesions: Sequence[Points], height_px: int
) -> None:
    """A badge beyond each root and lesion, moved sideways just enough to part them. Primary teeth wear theirs."""
    if not teeth:
        return
    teeth = sorted(teeth, key=lambda item: item[1][:, 0].mean())
    centres = np.array([(points.min(0) + points.max(0)) / 2 for _, points in teeth])
    spread = np.arange(len(teeth)) * (_BADGE_PX + 3)
    xs = isotonic_regression(centres[:, 0] - spread).x + spread
    for (cell, points), x, (_, middle) in zip(teeth, xs, centres, strict=True):
        away = -1 if cell.tooth.maxillary else 1
        marks = [("?", FAINT)] if cell.uncertain else [(term.symbol, term.colour) for term in cell.marks]
        beneath = [lesion[np.abs(lesion[:, 0] - x) < _BADGE_PX] for lesion in lesions]
        reach = np.concatenate([points, *beneath])[:, 1]
        y = middle if cell.tooth.primary else (reach.min() if cell.tooth.maxillary else reach.max()) + away * 36
        stack_px = len(marks) * (_DOT_PX + 2)
        y = float(np.clip(y, 20 + stack_px * (away < 0), height_px - 20 - stack_px * (away > 0)))
        box = x - _BADGE_PX / 2, y - 15, x + _BADGE_PX / 2, y + 15
        pen.rounded_rectangle(box, 8, PAPER, None if cell.seen else FAINT)
        pen.text((x, y), cell.tooth, INK if cell.seen else FAINT, font(22), "mm")
        for k, (symbol, colour) in enumerate(marks):
            dot(pen, (x, y + away * (29 + k * (_DOT_PX + 2))), symbol, colour, _DOT_PX)


def dot(pen: ImageDraw.ImageDraw, centre: tuple[float, float], symbol: str, colour: Colour, size_px: int) -> None:
    x, y, half = round(centre[0]), round(centre[1]), size_px // 2
    pen.rounded_rectangle((x - half, y - half, x + half, y + half), size_px // 4, colour)
    pen.text((x + 0.5, y + 0.5), symbol, PAPER, font(round(size_px * 0.75)), "mm", stroke_width=0.4)


def _letter(pen: ImageDraw.ImageDraw, letter: str, centre: tuple[float, float], size_px: int) -> None:
    pen.text(centre, letter, INK, font(size_px), "mm", stroke_width=3, stroke_fill=PAPER)
