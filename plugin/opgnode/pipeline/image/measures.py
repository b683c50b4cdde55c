"""Measure a radiograph's exposure, contrast, sharpness and noise, where its jaws are."""

import cv2
import numpy as np

from opgnode_models import Grey

_WIDTH_PX = 1200
"""Every image is measured at this size, so that figures from different units compare."""
_DARK = 0.08
_BRIGHT = 0.92
_STRONG_EDGES_PERCENTILE = 98
_NOISE_KERNEL = np.array([[1, -2, 1], [-2, 4, -2], [1, -2, 1]], np.float32) / 6
_DIGITS = 3


def measure_pixels(film: Grey) -> dict[str, float]:
    """Return the measures that docs/reports.md defines, of an image in the standard view."""
    rows = max(round(_WIDTH_PX * film.shape[0] / film.shape[1]), 8)
    small = np.asarray(cv2.resize(film, (_WIDTH_PX, min(rows, _WIDTH_PX)), interpolation=cv2.INTER_AREA), np.float32)
    jaws = small[len(small) // 4 : len(small) * 7 // 8, _WIDTH_PX // 5 : _WIDTH_PX * 4 // 5]
    low, high = np.percentile(jaws, (10, 90))
    contrast = max(high - low, 1e-3)
    measures = {
        "dark_share": (jaws < _DARK).mean(),
        "bright_share": (jaws > _BRIGHT).mean(),
        "contrast": contrast,
        "sharpness": _edge_strength(jaws, 1) / max(_edge_strength(jaws, 4), 1e-6),
        "noise": np.median(np.abs(cv2.filter2D(jaws, -1, _NOISE_KERNEL))) / contrast,
    }
    return {name: round(float(value), _DIGITS) for name, value in measures.items()}


def _edge_strength(image: Grey, sigma_px: float) -> float:
    """Return the strongest gradients after smoothing, which weakens a sharp edge more than a blurred one."""
    smooth = cv2.GaussianBlur(image, (0, 0), sigma_px)
    gradient = np.hypot(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
    return float(np.percentile(gradient, _STRONG_EDGES_PERCENTILE))
