"""Outlines and numbers on the radiograph itself. Lines are thin and unfilled, so the anatomy stays readable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from opgnode_reporting.chart import Cell, chart_rows
from opgnode_reporting.kinds import PERIODONTIUM, Priority
from opgnode_reporting.overlay.canvas import Canvas, Points
from opgnode_reporting.overlay.style import AMBER, BACKGROUND, FAINT, STRUCTURE, TEXT, WIDTH_PX, draw_symbol, font
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.view import Outline, Point
from opgnode_reporting.vocabulary import MISSING

# A badge holds a tooth's number. Its symbols are stacked beyond it, away from the tooth.
_BADGE_WIDTH_PX = 40
_BADGE_HEIGHT_PX = 30
_BADGE_PITCH_PX = _BADGE_WIDTH_PX + 3
_ROOT_TO_BADGE_PX = 36
_BADGE_TO_EDGE_PX = 20
_BADGE_TO_SYMBOL_PX = 29
_SYMBOL_PX = 22
_SYMBOL_PITCH_PX = _SYMBOL_PX + 2

_SIDE_LETTER_INSET_PX = 45


class _PlacedTooth(NamedTuple):
    cell: Cell
    points: Points

    @property
    def centre(self) -> Points:
        return np.asarray((self.points.min(axis=0) + self.points.max(axis=0)) / 2)


def marked_radiograph(report: Report, source_pixels: NDArray[np.float32]) -> Image.Image:
    """Draw the radiograph in the standard view, with its outlines, tooth numbers and side letters.

    `source_pixels` are 0 to 1, bone bright, on the source's grid.
    """
    canvas = Canvas(report, source_pixels)
    _draw_outlines(canvas, report)
    picture = Image.fromarray(canvas.pixels)
    draw = ImageDraw.Draw(picture)
    outlines = _tooth_outlines(report)
    for arch in chart_rows(report):
        teeth = [_PlacedTooth(cell, canvas.to_canvas(outlines[cell.tooth])) for cell in arch if cell.tooth in outlines]
        findings = [finding for cell in arch for finding in report.findings_at(cell.tooth)]
        lesions = [canvas.to_canvas(lesion) for finding in findings for lesion in finding.lesions]
        _number_arch(draw, teeth, lesions, picture.height)
    for item in report.unbound:
        x, y = canvas.to_canvas(item.outline).mean(axis=0)
        _draw_letter(draw, "?", (x, y), size_px=26)
    for number, measurement in enumerate(report.measurements, 1):
        points = canvas.to_canvas(measurement.points)
        draw.line(points.ravel().tolist(), AMBER, width=2)
        x, y = points[0]
        _draw_letter(draw, f"M{number}", (x, y - 14), size_px=20)
    _draw_letter(draw, "R", (_SIDE_LETTER_INSET_PX, picture.height / 2), size_px=46)
    _draw_letter(draw, "L", (WIDTH_PX - _SIDE_LETTER_INSET_PX, picture.height / 2), size_px=46)
    return picture


def _draw_outlines(canvas: Canvas, report: Report) -> None:
    """Draw the outlines, with what matters most on top. A lesion is outlined in place of its tooth."""
    for structure in report.structures:
        canvas.draw_outline(structure.outline, STRUCTURE, opacity=0.35)
    for tooth in report.teeth:
        canvas.draw_outline(tooth.outline, TEXT, opacity=0.25)
    for finding in sorted(report.findings, key=lambda finding: -finding.term.priority):
        for lesion in finding.lesions:
            canvas.draw_outline(lesion, finding.term.colour, width_px=2)
        if finding.outline and not finding.lesions and _is_outlined(finding):
            canvas.draw_outline(finding.outline, finding.term.colour, opacity=0.9, width_px=2)
    for item in report.unbound:
        canvas.draw_outline(item.outline, TEXT, width_px=2)


def _is_outlined(finding: Finding) -> bool:
    """Return whether a finding without a lesion is drawn along its outline, and not only shown by its symbol."""
    term = finding.term
    if term.priority is Priority.TREATMENT or term is MISSING or term.derived:
        return False
    return term.section != PERIODONTIUM and finding.location != PERIODONTIUM  # that is not in the tooth


def _tooth_outlines(report: Report) -> dict[str, Outline]:
    """Return each seen tooth's outline, and the estimated place of each missing one."""
    findings = (*report.findings, *report.uncertain)
    outlines = {one.location: one.outline for one in findings if one.field == "status" and one.outline}
    return outlines | {tooth.fdi: tooth.outline for tooth in report.teeth}


def _number_arch(
    draw: ImageDraw.ImageDraw, teeth: Sequence[_PlacedTooth], lesions: Sequence[Points], height_px: int
) -> None:
    """Draw a badge for each tooth of one arch, moved sideways just enough to part it from its neighbours."""
    if not teeth:
        return
    teeth = sorted(teeth, key=lambda tooth: tooth.points[:, 0].mean())
    wanted_xs = np.array([tooth.centre[0] for tooth in teeth])
    # Less these offsets, badges are a pitch apart as soon as they are in order.
    offsets = np.arange(len(teeth)) * _BADGE_PITCH_PX
    pushed_right = np.maximum.accumulate(wanted_xs - offsets)
    pushed_left = np.minimum.accumulate((wanted_xs - offsets)[::-1])[::-1]
    xs = (pushed_right + pushed_left) / 2 + offsets
    for tooth, x in zip(teeth, xs, strict=True):
        y = _keep_inside(_badge_y(tooth, x, lesions), tooth.cell, height_px)
        _draw_badge(draw, tooth.cell, x, y)


def _badge_y(tooth: _PlacedTooth, x: float, lesions: Sequence[Points]) -> float:
    """Return a badge's height: beyond the root and any lesion there, or on the tooth if that is primary."""
    if tooth.cell.tooth.primary:
        return float(tooth.centre[1])
    in_the_way = [lesion[np.abs(lesion[:, 0] - x) < _BADGE_WIDTH_PX] for lesion in lesions]
    ys = np.concatenate([tooth.points, *in_the_way])[:, 1]
    if tooth.cell.tooth.maxillary:
        return float(ys.min() - _ROOT_TO_BADGE_PX)
    return float(ys.max() + _ROOT_TO_BADGE_PX)


def _keep_inside(badge_y: float, cell: Cell, height_px: int) -> float:
    """Move a badge so that it and its symbols are inside the picture."""
    stack_px = len(cell.symbols) * _SYMBOL_PITCH_PX
    above_px, below_px = (stack_px, 0) if cell.tooth.maxillary else (0, stack_px)
    return min(max(badge_y, _BADGE_TO_EDGE_PX + above_px), height_px - _BADGE_TO_EDGE_PX - below_px)


def _draw_badge(draw: ImageDraw.ImageDraw, cell: Cell, x: float, y: float) -> None:
    box = (x - _BADGE_WIDTH_PX / 2, y - _BADGE_HEIGHT_PX / 2, x + _BADGE_WIDTH_PX / 2, y + _BADGE_HEIGHT_PX / 2)
    draw.rounded_rectangle(box, radius=8, fill=BACKGROUND, outline=None if cell.seen else FAINT)
    number_font = font(22 if len(cell.number) <= 2 else 18)
    draw.text((x, y), cell.number, TEXT if cell.seen else FAINT, number_font, anchor="mm")
    outwards = -1 if cell.tooth.maxillary else 1
    for index, symbol in enumerate(cell.symbols):
        distance_px = _BADGE_TO_SYMBOL_PX + index * _SYMBOL_PITCH_PX
        draw_symbol(draw, (x, y + outwards * distance_px), symbol, _SYMBOL_PX)


def _draw_letter(draw: ImageDraw.ImageDraw, letter: str, centre: Point, *, size_px: int) -> None:
    draw.text(centre, letter, TEXT, font(size_px), anchor="mm", stroke_width=3, stroke_fill=BACKGROUND)
