"""A drawn panoramic. It belongs to nobody, and is enough like a real one for the network to read.

Coordinates are in image widths from the midline (positive on the patient's left) and in image heights from the top.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from opgnode_dicom.pictures import wrap_pixels
from opgnode_reporting.tooth import LOWER, UPPER, Tooth

Points = Sequence[tuple[float, float]] | NDArray[np.float64]

WIDTH_PX = 2000
HEIGHT_PX = 1000
TREATED = {"36": "crown and root filling", "16": "filling", "47": "filling", "25": "filling"}
ABSENT = ("46", "28")

_CROWN_WIDTHS = {
    "upper": (0.033, 0.027, 0.029, 0.027, 0.027, 0.045, 0.043, 0.04),
    "lower": (0.020, 0.022, 0.025, 0.028, 0.030, 0.051, 0.049, 0.046),
}
_LENGTHS = {
    "upper": (0.205, 0.19, 0.22, 0.19, 0.185, 0.18, 0.17, 0.15),
    "lower": (0.16, 0.17, 0.2, 0.19, 0.195, 0.19, 0.18, 0.155),
}
_ONE_ROOT = ((0.74, 0.42), (0.64, 0.65), (0.4, 0.9), (0, 1))
_TWO_ROOTS = ((0.78, 0.42), (0.78, 0.65), (0.66, 0.9), (0.45, 1), (0.28, 0.85), (0.17, 0.63), (0, 0.55))
_DENTINE = ((0, 0.15), (0.55, 0.14), (0.7, 0.28), (0.66, 0.43), (0, 0.46))
_FILLING = ((-0.5, 0.03), (0.1, 0.04), (0.8, 0.05), (0.8, 0.19), (0.2, 0.18), (-0.4, 0.15))
"""These four are in a tooth's own frame."""

_MANDIBLE = (
    (-0.02, 0.9), (0.1, 0.895), (0.22, 0.845), (0.33, 0.77), (0.395, 0.68), (0.41, 0.5), (0.425, 0.33), (0.445, 0.19),
    (0.43, 0.14), (0.402, 0.16), (0.385, 0.26), (0.355, 0.29), (0.325, 0.21), (0.31, 0.26), (0.312, 0.42),
    (0.29, 0.54), (0.2, 0.61), (0.1, 0.65), (-0.02, 0.655), (-0.03, 0.78),
)  # fmt: skip
_MAXILLA = (
    (-0.02, 0.5),
    (0.12, 0.495),
    (0.22, 0.465),
    (0.275, 0.43),
    (0.275, 0.3),
    (0.25, 0.13),
    (0.1, 0.08),
    (-0.02, 0.1),
)
_SINUS = (
    (0.085, 0.27),
    (0.11, 0.345),
    (0.16, 0.38),
    (0.215, 0.365),
    (0.255, 0.31),
    (0.255, 0.19),
    (0.19, 0.15),
    (0.11, 0.17),
)
_ORBIT = ((0.1, 0.04), (0.14, 0.115), (0.21, 0.11), (0.24, 0.03), (0.17, -0.04))
_NOSE = ((0.008, 0.12), (0.008, 0.28), (0.035, 0.305), (0.066, 0.27), (0.062, 0.14), (0.035, 0.07))
_CANAL = ((0.365, 0.41), (0.345, 0.54), (0.305, 0.66), (0.24, 0.755), (0.17, 0.805), (0.115, 0.805))
_PALATE = ((0, 0.325), (0.08, 0.315), (0.18, 0.29), (0.28, 0.28))
_ZYGOMA = ((0.205, 0.17), (0.2, 0.26), (0.225, 0.29), (0.3, 0.22), (0.37, 0.17), (0.42, 0.115), (0.47, 0.15))
_AIRWAY = ((0.29, 0.3), (0.36, 0.36), (0.41, 0.52), (0.425, 0.78), (0.445, 0.6), (0.42, 0.36), (0.36, 0.27))
_SPINE = ((0.465, 0.33), (0.46, 0.7), (0.45, 1.05), (0.55, 1.05), (0.55, 0.3))


def synthetic_study() -> Dataset:
    """Return the drawing as a DICOM image, under a patient's name that says what it is."""
    dataset = wrap_pixels(draw_panoramic())
    dataset.PatientName = "SYNTHETIC^NOT A PATIENT"
    dataset.PatientID = "SYNTHETIC"
    dataset.Modality = "PX"
    return dataset


def draw_panoramic(*, absent: Collection[str] = ABSENT, treated: Mapping[str, str] = TREATED) -> NDArray[np.uint8]:
    """Draw `HEIGHT_PX` rows of `WIDTH_PX` pixels in the standard view. Teeth are named by their FDI numbers."""
    canvas = _Canvas()
    random = np.random.default_rng(0)
    _draw_skull(canvas)
    canvas.pixels *= 1 + 0.07 * _noise(random, 3) + 0.04 * _noise(random, 18)
    for tooth in UPPER + LOWER:
        if tooth not in absent:
            _draw_tooth(canvas, tooth, treated.get(tooth, ""))
    grainy = canvas.pixels + 0.012 * _noise(random, 0.8)
    pixels = np.asarray(grainy.clip(0, 1) * 255, np.uint8)
    origin_px = (30, HEIGHT_PX - 24)
    cv2.putText(pixels, "SYNTHETIC - NOT A PATIENT", origin_px, cv2.FONT_HERSHEY_SIMPLEX, 1, (255,), 2, cv2.LINE_AA)
    return pixels


class _Canvas:
    def __init__(self) -> None:
        self.pixels = np.full((HEIGHT_PX, WIDTH_PX), 0.17, np.float32)

    def paint(
        self,
        points_px: Points,
        level: float,
        *,
        blur_px: float,
        opacity: float = 1,
        line_px: int = 0,
        closed: bool = True,
    ) -> None:
        """Paint a smooth shape through the points in a grey `level`, or with `line_px` a line along them."""
        curve = _smooth_curve(np.array(points_px), closed=closed).round().astype(np.int32)
        margin_px = int(3 * blur_px) + line_px + 2
        left, top = (curve.min(0) - margin_px).clip(0)
        right, bottom = curve.max(0) + margin_px
        patch = self.pixels[top:bottom, left:right]
        mask = np.zeros_like(patch)
        curve_in_patch = (curve - (left, top)).astype(np.int32)
        if line_px:
            cv2.polylines(mask, [curve_in_patch], closed, (opacity,), line_px)
        else:
            cv2.fillPoly(mask, [curve_in_patch], (opacity,))
        patch += (level - patch) * cv2.GaussianBlur(mask, (0, 0), blur_px)


def _noise(random: np.random.Generator, grain_px: float) -> NDArray[np.float32]:
    field = cv2.GaussianBlur(random.standard_normal((HEIGHT_PX, WIDTH_PX), np.float32), (0, 0), grain_px)
    return np.asarray(field / field.std(), np.float32)


def _draw_skull(canvas: _Canvas) -> None:
    def both_sides(points: Points, level: float, **brush: Any) -> None:
        for side in (1, -1):
            canvas.paint((np.array(points) * (side, 1) + (0.5, 0)) * (WIDTH_PX, HEIGHT_PX), level, **brush)

    both_sides(((0.1, 0), (0.1, 0.7), (0.36, 0.7), (0.52, 0.5), (0.52, 0)), 0.3, blur_px=40)
    both_sides(_SPINE, 0.48, blur_px=14)
    both_sides(_MAXILLA, 0.46, blur_px=9)
    both_sides(_MANDIBLE, 0.46, blur_px=3)
    both_sides(np.array(_MANDIBLE[:8]) - (0.003, 0.012), 0.62, blur_px=5, opacity=0.8, line_px=22, closed=False)
    for cavity in (_SINUS, _ORBIT, _NOSE):
        both_sides(cavity, 0.2, blur_px=6, opacity=0.9)
        both_sides(cavity, 0.62, blur_px=2.5, opacity=0.7, line_px=5)
    both_sides(((0.025, 0.2), (0.028, 0.26), (0.052, 0.25), (0.05, 0.19)), 0.4, blur_px=6)
    both_sides(_AIRWAY, 0.15, blur_px=9, opacity=0.4)
    both_sides(_ZYGOMA, 0.62, blur_px=8, opacity=0.6, line_px=18, closed=False)
    both_sides(_PALATE, 0.72, blur_px=5, opacity=0.7, line_px=11, closed=False)
    both_sides(_CANAL, 0.57, blur_px=2.5, opacity=0.8, line_px=36, closed=False)
    both_sides(_CANAL, 0.35, blur_px=3, line_px=26, closed=False)


class ToothFrame:
    """A tooth's own coordinates: -1 to 1 across, and from 0 at the biting edge to 1 at the apex."""

    def __init__(self, tooth: Tooth) -> None:
        jaw = "upper" if tooth.maxillary else "lower"
        side = 1 if tooth.side == "left" else -1
        towards_apex = -1 if tooth.maxillary else 1
        width = _CROWN_WIDTHS[jaw][tooth.position - 1]
        length = _LENGTHS[jaw][tooth.position - 1]
        x = sum(_CROWN_WIDTHS[jaw][: tooth.position]) - width / 2
        y = 0.585 - 1.15 * x**2 + towards_apex * 0.008
        tilt = side * x * (0.35 if tooth.maxillary else -1.7)
        self._scale_px = (width * WIDTH_PX / 2, length * HEIGHT_PX * towards_apex)
        self._origin_px = ((0.5 + side * x) * WIDTH_PX, y * HEIGHT_PX)
        self._rotation = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])

    def to_pixels(self, points: Points) -> NDArray[np.float64]:
        """Convert points of this frame to pixels of the drawing."""
        return np.asarray(np.array(points) * self._scale_px @ self._rotation + self._origin_px, np.float64)

    def symmetric(self, half: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
        """Return a whole outline in pixels, from one half of it."""
        return self.to_pixels([*half, *((-x, y) for x, y in reversed(half) if x)])


def _draw_tooth(canvas: _Canvas, tooth: Tooth, treatment: str) -> None:
    frame = ToothFrame(tooth)
    is_molar = tooth.position > 5
    has_cusp = 3 <= tooth.position <= 5
    biting_edge = [(0, 0.04 if is_molar else 0), (0.6, 0.05 if has_cusp else 0.01), (0.97, 0.13), (0.93, 0.27)]
    outline = frame.symmetric([*biting_edge, *(_TWO_ROOTS if is_molar else _ONE_ROOT)])
    crown = frame.symmetric([*biting_edge, (0.7, 0.38), (0, 0.39)])
    canvas.paint(outline, 0.3, blur_px=2, opacity=0.45, line_px=6)
    canvas.paint(outline, 0.58, blur_px=2.5, opacity=0.85)
    canvas.paint(crown, 0.82, blur_px=2)
    canvas.paint(frame.symmetric(_DENTINE), 0.66, blur_px=4)
    _draw_pulp(canvas, frame, tooth, root_filled="root filling" in treatment)
    if "crown" in treatment:
        canvas.paint(crown, 1, blur_px=1.2)
    elif treatment == "filling":
        canvas.paint(frame.to_pixels(_FILLING), 1, blur_px=1.2)


def _draw_pulp(canvas: _Canvas, frame: ToothFrame, tooth: Tooth, *, root_filled: bool) -> None:
    is_molar = tooth.position > 5
    level = 0.97 if root_filled else 0.44
    blur_px = 1.0 if root_filled else 3.0
    canal_end = 0.8 if is_molar and tooth.maxillary else 0.94
    for x in (-0.48, 0.48) if is_molar else (0,):
        canal = frame.to_pixels([(x * 0.6, 0.33), (x, 0.62), (x * 0.9, canal_end)])
        canvas.paint(canal, level, blur_px=blur_px, line_px=6, closed=False)
    half_width = 0.25 if is_molar else 0
    chamber = frame.to_pixels([(-half_width, 0.33), (half_width, 0.34)])
    canvas.paint(chamber, level, blur_px=2.5, line_px=13, closed=False)


def _smooth_curve(points: NDArray[np.float64], *, closed: bool) -> NDArray[np.float64]:
    """Return 200 points of a cubic spline through these. A closed one is the middle lap of three."""
    count = len(points)
    knots = np.concatenate([points, points, points, points[:1]]) if closed else points
    along = np.concatenate([[0], np.linalg.norm(np.diff(knots, axis=0), axis=1).cumsum()])
    along /= along[-1]
    degree = min(3, len(knots) - 1)

    def basis(places: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack([np.vander(places, degree + 1), (places[:, None] - along[2:-2]).clip(0) ** 3])

    start, end = (along[count], along[2 * count]) if closed else (0, 1)
    return np.asarray(basis(np.linspace(start, end, 200)) @ np.linalg.solve(basis(along), knots), np.float64)
