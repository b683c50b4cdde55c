"""The panels above and below the radiograph. Each is as wide as the overlay, and as tall as its content."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from opgnode_reporting import prose
from opgnode_reporting.chart import NOT_ASSESSED, UNCERTAIN, Cell, Symbol, chart_rows
from opgnode_reporting.fonts import REGULAR_FONT
from opgnode_reporting.kinds import Colour
from opgnode_reporting.overlay.style import (
    ALARM,
    AMBER,
    BACKGROUND,
    FAINT,
    MARGIN_PX,
    STRUCTURE,
    TEXT,
    TILE,
    WIDTH_PX,
    draw_symbol,
    font,
    font_for,
    stacked,
    wrap,
)
from opgnode_reporting.report import REVIEWED, UNREVIEWED, Report, SectionId
from opgnode_reporting.sections import TITLES, footer, sections, unassessed_sections
from opgnode_reporting.tooth import COLUMNS
from opgnode_reporting.vocabulary import MISSING
from opgnode_reporting.wording import ENGLISH, Wording

_TEXT_WIDTH_PX = WIDTH_PX - 2 * MARGIN_PX
_PADDING_PX = 24

_TITLE_HEIGHT_PX = 72
_TITLE_Y = 37
_WARNING_FONT_PX = 30
_WARNING_PITCH_PX = 40
_FIRST_WARNING_Y = 104

_MIDLINE_GAP_PX = 16
_CELL_PITCH_PX = (_TEXT_WIDTH_PX - _MIDLINE_GAP_PX) / COLUMNS
_CELL_INSET_PX = 3
_CELL_HEIGHT_PX = 77
_ARCH_PITCH_PX = 84
_FIRST_ARCH_Y = 22
_MAX_SYMBOL_PITCH_PX = 27

_LEGEND_COLUMNS = 3
_LEGEND_COLUMN_PX = _TEXT_WIDTH_PX / _LEGEND_COLUMNS
_LEGEND_TEXT_WIDTH_PX = _LEGEND_COLUMN_PX - 70
_LEGEND_FONT_PX = 25
_LEGEND_PITCH_PX = 36

_SMALL_FONT_PX = 21
_SMALL_PITCH_PX = 31
_FIRST_LINE_Y = 30


class _LegendEntry(NamedTuple):
    symbol: Symbol
    lines: list[str]


def heading(warnings: Iterable[str] = (), *, reviewed: bool = False, wording: Wording = ENGLISH) -> Image.Image:
    """Draw the title, whether the report is reviewed, and any warnings on red."""
    warning_font = font_for(wording, _WARNING_FONT_PX)
    label = wording.say("Warning").upper()
    lines = [line for warning in warnings for line in wrap(f"{label}: {warning}", warning_font, _TEXT_WIDTH_PX)]
    warnings_height_px = _PADDING_PX + _WARNING_PITCH_PX * len(lines) if lines else 0
    panel, draw = _new_panel(_TITLE_HEIGHT_PX + warnings_height_px)
    draw.text((MARGIN_PX, _TITLE_Y), wording.say("Panoramic radiograph"), TEXT, font_for(wording, 34), anchor="lm")
    status = wording.say(REVIEWED if reviewed else UNREVIEWED)
    draw.text((WIDTH_PX - MARGIN_PX, _TITLE_Y), status, TEXT if reviewed else AMBER, font_for(wording, 26), anchor="rm")
    draw.rectangle((0, _TITLE_HEIGHT_PX, WIDTH_PX, panel.height), fill=ALARM)
    for index, line in enumerate(lines):
        draw.text((MARGIN_PX, _FIRST_WARNING_Y + _WARNING_PITCH_PX * index), line, TEXT, warning_font, anchor="lm")
    return panel


def chart(report: Report) -> Image.Image:
    """Draw the tooth chart, with the patient's right on the left. A withheld report has none."""
    arches = [] if report.withheld else chart_rows(report)
    panel, draw = _new_panel(_PADDING_PX + _ARCH_PITCH_PX * len(arches))
    if arches:
        middle_y = _FIRST_ARCH_Y - _CELL_INSET_PX + _ARCH_PITCH_PX * len(arches) / 2
        draw.text((MARGIN_PX / 2, middle_y), "R", FAINT, font(26), anchor="mm")
        draw.text((WIDTH_PX - MARGIN_PX / 2, middle_y), "L", FAINT, font(26), anchor="mm")
    for index, arch in enumerate(arches):
        for cell in arch:
            _draw_cell(draw, cell, top=_FIRST_ARCH_Y + _ARCH_PITCH_PX * index)
    return panel


def legend(report: Report) -> Image.Image:
    """Draw each symbol with its meaning and its teeth, in three columns."""
    columns = _split_into_columns(_legend_entries(report))
    most_lines = max(map(_line_count, columns))
    panel, draw = _new_panel(_FIRST_LINE_Y + _LEGEND_PITCH_PX * most_lines if most_lines else 1)
    for index, column in enumerate(columns):
        left = MARGIN_PX + index * _LEGEND_COLUMN_PX
        y = _FIRST_LINE_Y
        for symbol, lines in column:
            draw_symbol(draw, (left + 16, y), symbol, size_px=24 if symbol.letter else 12)
            for line in lines:
                draw.text((left + 42, y), line, TEXT, font_for(report.wording, _LEGEND_FONT_PX), anchor="lm")
                y += _LEGEND_PITCH_PX
    return panel


def small_print(report: Report) -> Image.Image:
    """Draw what the picture cannot show: the signer, the impression, changes, doubts, limits and the provenance."""
    rule, draw = _new_panel(_PADDING_PX // 2)
    draw.line((MARGIN_PX, 2, WIDTH_PX - MARGIN_PX, 2), fill=TILE, width=2)
    paragraphs = [(colour, " ".join(lines)) for colour, lines in _small_print_paragraphs(report) if lines]
    return stacked([rule, *(_paragraph(text, colour) for colour, text in paragraphs), _new_panel(_PADDING_PX)[0]])


def _paragraph(text: str, colour: Colour) -> Image.Image:
    """Draw a paragraph of small print. Only text beyond ASCII goes to the typesetter, which is slow to load."""
    if not text.isascii():
        from opgnode_reporting.typesetting import text_picture

        return text_picture(text, _SMALL_FONT_PX, _TEXT_WIDTH_PX, colour, BACKGROUND)
    small_font = ImageFont.truetype(REGULAR_FONT, _SMALL_FONT_PX)
    lines = wrap(text, small_font, _TEXT_WIDTH_PX)
    panel, draw = _new_panel(_SMALL_PITCH_PX * len(lines))
    for index, line in enumerate(lines):
        draw.text((MARGIN_PX, _SMALL_PITCH_PX * (index + 0.5)), line, colour, small_font, anchor="lm")
    return panel


def _new_panel(height_px: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    panel = Image.new("RGB", (WIDTH_PX, height_px), BACKGROUND)
    return panel, ImageDraw.Draw(panel)


def _draw_cell(draw: ImageDraw.ImageDraw, cell: Cell, *, top: int) -> None:
    """Draw one tooth of the chart: a tile, its number, and its symbols in a centred row."""
    left = MARGIN_PX + cell.tooth.column * _CELL_PITCH_PX
    if cell.tooth.side == "left":
        left += _MIDLINE_GAP_PX
    centre_x = left + _CELL_PITCH_PX / 2
    tile = (left + _CELL_INSET_PX, top, left + _CELL_PITCH_PX - _CELL_INSET_PX, top + _CELL_HEIGHT_PX)
    draw.rounded_rectangle(tile, radius=10, fill=TILE if cell.seen else None, outline=TILE, width=2)
    draw.text((centre_x, top + 22), cell.number, TEXT if cell.seen else FAINT, font(26), anchor="mm")

    symbols = cell.symbols
    room_px = _CELL_PITCH_PX - 4 * _CELL_INSET_PX
    pitch_px = min(_MAX_SYMBOL_PITCH_PX, room_px / max(len(symbols), 1))
    middle_index = (len(symbols) - 1) / 2
    for index, symbol in enumerate(symbols):
        x = centre_x + (index - middle_index) * pitch_px
        draw_symbol(draw, (x, top + 56), symbol, size_px=round(pitch_px - 3))


def _legend_entries(report: Report) -> list[_LegendEntry]:
    wording = report.wording
    meanings = []
    for term, words, findings in prose.grouped_findings(report):
        places = prose.places(findings, wording)
        text = " ".join(prose.missing_teeth(report)) if term is MISSING else f"{words}: {places}"
        meanings.append((Symbol(term.symbol, term.colour), text.removesuffix(".")))
    if report.uncertain or report.unbound:
        meanings.append((UNCERTAIN, wording.say("Uncertain")))
    if any(NOT_ASSESSED in cell.symbols for row in chart_rows(report) for cell in row):
        meanings.append((NOT_ASSESSED, wording.say("Not assessed")))
    if report.structures:
        meanings.append((Symbol("", STRUCTURE), wording.say("Sinus and canal")))
    legend_font = font_for(wording, _LEGEND_FONT_PX)
    return [_LegendEntry(symbol, wrap(text, legend_font, _LEGEND_TEXT_WIDTH_PX)) for symbol, text in meanings]


def _split_into_columns(entries: list[_LegendEntry]) -> list[list[_LegendEntry]]:
    """Fill columns of about equal height, in order, and never split an entry."""
    lines_per_column = math.ceil(_line_count(entries) / _LEGEND_COLUMNS)
    columns: list[list[_LegendEntry]] = [[]]
    for entry in entries:
        if _line_count(columns[-1]) >= lines_per_column and len(columns) < _LEGEND_COLUMNS:
            columns.append([])
        columns[-1].append(entry)
    return columns


def _line_count(entries: list[_LegendEntry]) -> int:
    return sum(len(entry.lines) for entry in entries)


def _small_print_paragraphs(report: Report) -> list[tuple[Colour, list[str]]]:
    """Return each paragraph's colour and sentences. An empty paragraph takes no room."""
    by_id = {section.id: [f"{section.title}.", *section.lines] for section in sections(report)}
    faults = bool(report.quality and report.quality.faults)
    unassessed = [report.wording.say(TITLES[section]) for section in unassessed_sections(report)]
    return [
        (TEXT, [prose.status(report)] if report.review else []),
        (AMBER, by_id.get(SectionId.QUALITY, []) if faults else []),
        (TEXT, by_id[SectionId.IMPRESSION]),
        (TEXT, by_id.get(SectionId.COMMENT, [])),
        (TEXT, by_id.get(SectionId.CHANGES, []) if report.comparison else []),
        (TEXT, by_id.get(SectionId.MEASUREMENTS, [])),
        (TEXT, by_id.get(SectionId.UNCERTAIN, [])),
        (AMBER, prose.limits(report)),
        (FAINT, [f"{report.wording.say('Not assessed')}: {', '.join(unassessed)}."] if unassessed else []),
        (FAINT, by_id.get(SectionId.NOT_ASSESSED, [])),
        (FAINT, by_id.get(SectionId.MODEL_NOTES, [])),
        (FAINT, [footer(report)]),
    ]
