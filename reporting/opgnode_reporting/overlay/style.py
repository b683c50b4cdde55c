"""The overlay's measures, colours, lettering and symbols."""

from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from opgnode_reporting.chart import Symbol
from opgnode_reporting.fonts import REGULAR_FONT
from opgnode_reporting.kinds import Colour
from opgnode_reporting.view import Point
from opgnode_reporting.wording import Wording

WIDTH_PX = 2000
MARGIN_PX = 40

BACKGROUND: Colour = (17, 21, 28)
TILE: Colour = (38, 45, 57)
TEXT: Colour = (236, 239, 244)
FAINT: Colour = (160, 168, 180)
AMBER: Colour = (255, 196, 80)
ALARM: Colour = (165, 28, 28)
STRUCTURE: Colour = (125, 195, 185)


def draw_symbol(draw: ImageDraw.ImageDraw, centre: Point, symbol: Symbol, size_px: int) -> None:
    """Draw a symbol around the pixel that is nearest to `centre`."""
    x = round(centre[0])
    y = round(centre[1])
    half_px = size_px // 2
    square = (x - half_px, y - half_px, x + half_px, y + half_px)
    draw.rounded_rectangle(square, radius=size_px // 4, fill=symbol.colour)
    letter_font = font(round(size_px * 0.75))
    draw.text((x + 0.5, y + 0.5), symbol.letter, BACKGROUND, letter_font, anchor="mm", stroke_width=0.4)


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return Pillow's narrow font, which has only ASCII."""
    return ImageFont.load_default(size_px)


@cache
def font_for(wording: Wording, size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return a font that has a language's letters."""
    return font(size_px) if wording.language == "en" else ImageFont.truetype(REGULAR_FONT, round(size_px * 0.9))


def wrap(text: str, text_font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width_px: float) -> list[str]:
    """Break a text, at its spaces, into lines that fit `width_px`."""
    lines: list[str] = []
    for word in text.split():
        if lines and text_font.getlength(f"{lines[-1]} {word}") <= width_px:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def stacked(panels: Sequence[Image.Image]) -> Image.Image:
    """Put panels below each other, each in the middle of the overlay's width."""
    page = Image.new("RGB", (WIDTH_PX, sum(panel.height for panel in panels)), BACKGROUND)
    top = 0
    for panel in panels:
        page.paste(panel, ((WIDTH_PX - panel.width) // 2, top))
        top += panel.height
    return page
