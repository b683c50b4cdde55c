"""Whether an X-ray unit's latest images lie outside its own usual range.

The rule goes by ranks, so its rate of false alarms does not depend on how a measure is distributed.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from opgnode_reporting import Report

Measure = Literal["withheld", "faults", "findings", "brightness", "contrast", "sharpness", "noise"]
MEASURES: tuple[Measure, ...] = get_args(Measure)

RECENT_IMAGES = 20
LEAST_USUAL_IMAGES = 50
MOST_USUAL_IMAGES = 500
_LEAST_OUTSIDE = 10
_SHARE_BEYOND_EACH_END = 0.05


class Departure(NamedTuple):
    """One measure that has left its usual range."""

    measure: Measure
    is_above: bool
    low: float
    high: float
    first_outside: int
    """The position of the first recent image that lies outside."""


def measures_of(report: Report) -> dict[str, float]:
    """Return what is watched of an automatic reading. A withheld one has only that measure."""
    if report.quality is None:
        return {"withheld": report.withheld}
    of_pixels = {str(name): value for name, value in report.quality.measures.items() if name in MEASURES}
    return {"withheld": False, "faults": bool(report.quality.faults), "findings": len(report.findings), **of_pixels}


def departures(images: Sequence[Mapping[str, float]]) -> Iterator[Departure]:
    """Yield each measure in which half the recent images lie on one side of the range of those before. Oldest first."""
    for measure in MEASURES:
        positions = [position for position, image in enumerate(images) if measure in image]
        usual = sorted(images[position][measure] for position in positions[:-RECENT_IMAGES][-MOST_USUAL_IMAGES:])
        if len(usual) < LEAST_USUAL_IMAGES:
            continue
        beyond = int(len(usual) * _SHARE_BEYOND_EACH_END)
        low, high = usual[beyond], usual[-1 - beyond]
        below = [position for position in positions[-RECENT_IMAGES:] if images[position][measure] < low]
        above = [position for position in positions[-RECENT_IMAGES:] if images[position][measure] > high]
        if len(below) >= _LEAST_OUTSIDE:
            yield Departure(measure, False, low, high, below[0])
        elif len(above) >= _LEAST_OUTSIDE:
            yield Departure(measure, True, low, high, above[0])
