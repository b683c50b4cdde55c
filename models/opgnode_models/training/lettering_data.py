"""Training crops for the lettering network: patches of real radiographs, with text and markers drawn onto them."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from opgnode_models.packs.lettering import CELL_PX

GLYPHS = (("R", False), ("L", False), ("R", True), ("L", True))
"""Each letter, and whether it is reversed. They follow the text among the classes of the pack's card."""
CROP_PX = 128
IGNORED = -1
"""The target of a cell that says nothing either way."""

_CELLS = CROP_PX // CELL_PX
_DRAWN_PX = 40
"""The font size in which everything is drawn, before it is scaled."""
_OWN_LETTERING = ((0, 0.82, 0.08, 1), (0.92, 0.82, 1, 1), (0, 0, 0.1, 0.03))
"""Where the radiographs may have lettering of their own, as shares of their size. No patch is cut there."""
_ALPHABETS = (
    string.ascii_uppercase,
    string.ascii_uppercase + "RL" * 5,
    string.ascii_lowercase,
    string.ascii_letters,
    string.digits + ".-/:",
    "".join(map(chr, range(0x410, 0x450))),  # Cyrillic
    "".join(map(chr, range(0x627, 0x63B))),  # Arabic
    "".join(map(chr, range(0x4E00, 0x5E00))),  # Chinese
)
_ALPHABET_WEIGHTS = (4, 3, 2, 3, 3, 1, 1, 1)
_NO_MARKERS = "ABCDEFGHIKMNOPQSTUVWXYZ0123456789PBKEIT17"
"""J is left out: in some fonts it is a reversed L."""
_BRACKETS = ("{}",) * 12 + ("({})", "[{}]", "{}.")


class _Stamp(NamedTuple):
    """Something to draw: its grey levels, their opacity, and the box of its lettering in its own pixels."""

    levels: Image.Image
    opacity: Image.Image
    box_px: tuple[float, float, float, float]


class Crops:
    """An endless, seeded supply of crops with their targets."""

    def __init__(self, radiographs: Sequence[NDArray[np.uint8]], fonts: Sequence[Path], seed: int = 0) -> None:
        self._radiographs = radiographs
        self._random = Random(seed)
        self._noise = np.random.default_rng(seed)
        self._fonts = {alphabet: [font for font in fonts if _has(font, alphabet[-1])] for alphabet in _ALPHABETS}

    def draw(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return a crop from 0 to 1, and for each channel and cell 1, 0 or `IGNORED`."""
        picture = self._background()
        targets = np.zeros((1 + len(GLYPHS), _CELLS, _CELLS), np.float32)
        if self._random.random() < 0.25:
            self._add_frames(picture)
        adders = (self._add_marker, self._add_other_letter, self._add_lines, None)
        (add,) = self._random.choices(adders, (4, 1.5, 3, 2.5))
        if add:
            add(picture, targets)
        return self._degraded(picture), targets

    def _background(self) -> Image.Image:
        random = self._random
        radiograph = random.choice(self._radiographs)
        rows, columns = radiograph.shape
        width = CROP_PX / random.choice((640, 1280, 1280, 2560)) * random.uniform(0.8, 1.25)
        height = 2 * width
        while True:
            x = min(max(random.uniform(-0.1, 1.1 - width), 0), 1 - width)
            y = min(max(random.uniform(-0.1, 1.1 - height), 0), 1 - height)
            if not any(x < x1 and x + width > x0 and y < y1 and y + height > y0 for x0, y0, x1, y1 in _OWN_LETTERING):
                break
        patch = radiograph[int(y * rows) : int((y + height) * rows), int(x * columns) : int((x + width) * columns)]
        grey = cv2.resize(patch, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA) / 255
        grey = grey ** random.uniform(0.5, 2) * random.uniform(0.6, 1.4)
        picture = Image.fromarray((grey.clip(0, 1) * 255).astype(np.uint8))
        return ImageOps.mirror(picture) if random.random() < 0.5 else picture

    def _add_frames(self, picture: Image.Image) -> None:
        """Draw a frame, a plate, a corner mark or a ruler, which are neither text nor markers."""
        random = self._random
        draw = ImageDraw.Draw(picture)
        level = random.choice((0, 255, random.randrange(256)))
        x, y = random.randrange(CROP_PX), random.randrange(CROP_PX)
        across, down = random.choice((-1, 1)), random.choice((-1, 1))
        line_px = random.randint(1, 4)
        kind = random.randrange(4)
        if kind == 0:
            far_x, far_y = x + across * random.randint(8, 200), y + down * random.randint(8, 200)
            draw.rectangle((min(x, far_x), min(y, far_y), max(x, far_x), max(y, far_y)), level)
        elif kind == 1:
            arms_px = random.choice(((200, 200), (200, random.randint(4, 30)), (random.randint(4, 30), 200)))
            draw.line([(x + across * arms_px[0], y), (x, y), (x, y + down * arms_px[1])], level, line_px)
        elif kind == 2:
            draw.line([(x, 0), (x, CROP_PX)], level, line_px)
            for tick_y in range(y % 8, CROP_PX, random.randint(4, 40)):
                draw.line([(x, tick_y), (x + across * 8, tick_y)], level, 1)
        else:
            radius_px = random.randint(4, 40)
            draw.ellipse((x - radius_px, y - radius_px, x + radius_px, y + radius_px), outline=level, width=line_px)

    def _add_marker(self, picture: Image.Image, targets: NDArray[np.float32]) -> None:
        random = self._random
        channel = random.randrange(len(GLYPHS))
        letter, is_reversed = GLYPHS[channel]
        height_px = self._log_uniform(7, 64)
        x, y = self._place(height_px)
        if random.random() < 0.2:  # a maker's name or the exposure, nearby
            self._add_line(picture, targets, x, y + random.choice((-1.4, 1.4)) * height_px, height_px * 0.5)
        text = random.choice(_BRACKETS).format(letter)
        stamp = self._stamp(text, _ALPHABETS[0], picture.getpixel((x, y)), lone=True)
        flip = Image.Transpose.FLIP_LEFT_RIGHT if is_reversed else None
        box_px = self._paste(picture, stamp, x, y, height_px, flip)
        _mark(targets[0], box_px)
        _fill(targets[1 + channel], box_px, IGNORED, border_px=CELL_PX)
        _fill(targets[1 + channel], (x, y, x, y), 1, border_px=max(height_px / 6, 2))

    def _add_other_letter(self, picture: Image.Image, targets: NDArray[np.float32]) -> None:
        random = self._random
        height_px = self._log_uniform(7, 64)
        x, y = self._place(height_px)
        letter = random.choice(_NO_MARKERS + "RL" * 4)
        flips = (Image.Transpose.FLIP_TOP_BOTTOM, Image.Transpose.ROTATE_180)
        flip = random.choice(flips if letter in "RL" else (None, Image.Transpose.FLIP_LEFT_RIGHT))
        stamp = self._stamp(letter, _ALPHABETS[0], picture.getpixel((x, y)), lone=True)
        _mark(targets[0], self._paste(picture, stamp, x, y, height_px, flip))

    def _add_lines(self, picture: Image.Image, targets: NDArray[np.float32]) -> None:
        height_px = self._log_uniform(5, 30)
        x, y = self._place(0)
        for line in range(self._random.choice((1, 1, 2, 3))):
            self._add_line(picture, targets, x, y + line * height_px * 1.6, height_px)

    def _add_line(
        self, picture: Image.Image, targets: NDArray[np.float32], x: float, y: float, height_px: float
    ) -> None:
        random = self._random
        (alphabet,) = random.choices(_ALPHABETS, _ALPHABET_WEIGHTS)
        lengths = [random.randint(2, 8), *random.choices(range(1, 8), k=random.randrange(3))]
        words = ["".join(random.choices(alphabet, k=length)) for length in random.sample(lengths, len(lengths))]
        text = random.choice((" ", " ", ", ", "^", ": ")).join(words)
        ground = picture.getpixel((int(x), min(max(int(y), 0), CROP_PX - 1)))
        flip = random.choice(list(Image.Transpose)) if random.random() < 0.2 else None
        if random.random() < 0.25:
            flip = Image.Transpose.FLIP_LEFT_RIGHT
        stamp = self._stamp(text, alphabet, ground, lone=False)
        _mark(targets[0], self._paste(picture, stamp, x, y, height_px, flip))

    def _stamp(self, text: str, alphabet: str, ground: object, *, lone: bool) -> _Stamp:
        """Draw text that stands out from the grey level `ground`: plain, outlined, hollow, ringed or on a plate."""
        random = self._random
        font = _font(random.choice(self._fonts[alphabet]))
        left, top, right, bottom = font.getbbox(text)
        pad = _DRAWN_PX // 2
        size = (int(right - left) + 2 * pad, int(bottom - top) + 2 * pad)
        box = (pad, pad, size[0] - pad, size[1] - pad)
        canvas = Image.new("LA", size)
        draw = ImageDraw.Draw(canvas)
        style = random.choice(("plain",) * 5 + ("outlined", "outlined", "hollow", "plate", "plate", "ring"))
        assert isinstance(ground, int)
        behind = random.choice((0, 255, random.randrange(256))) if style in ("plate", "outlined") else ground
        ink = self._contrasting(behind)
        reach = random.uniform(3, pad - 1)
        around = (box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach)
        shape = draw.rectangle
        if lone and random.random() < 0.5:
            shape = draw.ellipse
            around = (1, 1, size[0] - 2, size[1] - 2)
        if style == "plate":
            shape(around, (behind, 255))
        elif style == "ring":
            shape(around, outline=(ink, 255), width=random.randint(1, 4))
        origin = (pad - left, pad - top)
        if style == "outlined":
            draw.text(origin, text, (ink, 255), font, stroke_width=random.randint(1, 4), stroke_fill=(behind, 255))
        elif style == "hollow":
            draw.text(origin, text, (ink, 0), font, stroke_width=random.randint(2, 3), stroke_fill=(ink, 255))
        else:
            draw.text(origin, text, (ink, 255), font, stroke_width=random.choice((0, 0, 1)))
        levels, opacity = canvas.split()
        if style in ("plain", "hollow", "ring"):
            levels = Image.new("L", size, ink)
        if lone and random.random() < 0.3:  # a lead marker has soft edges
            opacity = opacity.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.8)))
        return _Stamp(levels, opacity, box)

    def _contrasting(self, ground: int) -> int:
        random = self._random
        if ground < 205 and random.random() < 0.5:
            return 255
        return random.choice([level for level in range(256) if abs(level - ground) >= 45])

    def _paste(
        self, picture: Image.Image, stamp: _Stamp, x: float, y: float, height_px: float, flip: Image.Transpose | None
    ) -> tuple[float, float, float, float]:
        """Centre a stamp on (x, y), with lettering `height_px` high, and return that lettering's box."""
        left, top, right, bottom = stamp.box_px
        scale_y = height_px / max(bottom - top, _DRAWN_PX / 2)
        scale_x = scale_y * self._log_uniform(0.65, 1.6)
        size = (max(round(stamp.levels.width * scale_x), 1), max(round(stamp.levels.height * scale_y), 1))
        levels = stamp.levels.resize(size, Image.Resampling.BILINEAR)
        opacity = stamp.opacity.resize(size, Image.Resampling.BILINEAR)
        half_width, half_height = (right - left) * scale_x / 2, (bottom - top) * scale_y / 2
        if flip is not None:
            levels = levels.transpose(flip)
            opacity = opacity.transpose(flip)
        if levels.size != size:
            half_width, half_height = half_height, half_width
        picture.paste(levels, (round(x - levels.width / 2), round(y - levels.height / 2)), opacity)
        return x - half_width, y - half_height, x + half_width, y + half_height

    def _degraded(self, picture: Image.Image) -> NDArray[np.float32]:
        grey = np.asarray(picture, np.float32) / 255
        if self._random.random() < 0.3:
            grey = np.asarray(cv2.GaussianBlur(grey, (0, 0), self._random.uniform(0.4, 1)), np.float32)
        noise = self._noise.standard_normal(grey.shape, np.float32) * self._random.choice((0, 0, 0.01, 0.025))
        return np.asarray((grey + noise).clip(0, 1), np.float32)

    def _place(self, height_px: float) -> tuple[int, int]:
        """Return a centre at which a letter of that height stays inside, though it may touch the edge."""
        margin_px = int(height_px / 2)
        x, y = (min(max(self._random.randint(-8, CROP_PX + 8), margin_px), CROP_PX - 1 - margin_px) for _ in "xy")
        return x, y

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._random.random())


def _mark(text_targets: NDArray[np.float32], box_px: tuple[float, float, float, float]) -> None:
    """Mark the cells that a box of text touches as text, and those beside them as ignored."""
    beside = np.zeros_like(text_targets)
    _fill(beside, box_px, 1, border_px=CELL_PX)
    text_targets[(beside == 1) & (text_targets == 0)] = IGNORED
    _fill(text_targets, box_px, 1, border_px=-1)


def _fill(cells: NDArray[np.float32], box_px: tuple[float, float, float, float], value: int, border_px: float) -> None:
    x0, y0, x1, y1 = box_px
    left, top = (max(int((edge - border_px) // CELL_PX), 0) for edge in (x0, y0))
    right, bottom = (max(int((edge + border_px) // CELL_PX) + 1, 0) for edge in (x1, y1))
    cells[top:bottom, left:right] = value


@cache
def _font(file: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, _DRAWN_PX, layout_engine=ImageFont.Layout.BASIC)


def _has(file: Path, character: str) -> bool:
    """Return whether a font has a character. It draws one that it lacks as it draws an unassigned one."""
    font = _font(file)
    return bytes(font.getmask(character)) != bytes(font.getmask("\U0010fffe"))
