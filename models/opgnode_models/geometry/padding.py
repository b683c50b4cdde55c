"""Widen an image that is cut off at one side, so that its midline is in the middle again.

The network takes a tooth's place in the picture as a hint of its number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from opgnode_models.detection import Detection, Grey


@dataclass(frozen=True)
class Padding:
    """What an image in the standard view lacks at the patient's `side`, in pixels."""

    side: Literal["left", "right"]
    width_px: int

    def add_to(self, image: Grey) -> Grey:
        """Return the image, widened with its own median grey."""
        widths_px = (self.width_px, 0) if self.side == "right" else (0, self.width_px)
        return np.pad(image, ((0, 0), widths_px), constant_values=np.median(image))

    def take_from(self, detections: Sequence[Detection], image: Grey) -> list[Detection]:
        """Bring detections from the widened image's pixels to those of `image`. Those in the padding are dropped."""
        offset_px = self.width_px if self.side == "right" else 0
        _, columns = image.shape

        def moved(x: float) -> float:
            return min(max(x - offset_px, 0), columns)

        kept = []
        for detection in detections:
            x0, y0, x1, y1 = detection.box_px
            if 0 < (x0 + x1) / 2 - offset_px < columns:
                mask_px = tuple((moved(x), y) for x, y in detection.mask_px)
                kept.append(replace(detection, box_px=(moved(x0), y0, moved(x1), y1), mask_px=mask_px))
        return kept
