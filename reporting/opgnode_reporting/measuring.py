"""The value of a reader's measurement. Millimetres are given only where the source states its pixel size."""

import math

import numpy as np

from opgnode_reporting.report import Measurement, Quantity, Report
from opgnode_reporting.vocabulary import Term, terms_of
from opgnode_reporting.wording import to_translate

_NAMES = {"length": to_translate("Length"), "angle": to_translate("Angle"), "bone_level": to_translate("Bone loss")}
_UNITS = {
    "mm": to_translate("{number:.1f} mm"),
    "px": to_translate("{number:.0f} pixels"),
    "deg": to_translate("{number:.0f}°"),
    "%": to_translate("{number:.0f}% of the root's length"),
}
MILD_BONE_LOSS, _MODERATE_BONE_LOSS, _SEVERE_BONE_LOSS = terms_of("bone_loss")
_MODERATE_FROM_PERCENT = 15
_MODERATE_TO_PERCENT = 33
"""The limits of radiographic bone loss in stage II of periodontitis."""


def value_of(measurement: Measurement, report: Report) -> Quantity:
    """Measure between the points, allowing for pixels that are not square."""
    spacing = None if report.frame else report.source.spacing
    scale = spacing.to_mm((1, 1)) if spacing else (1, report.source.view.pixel_aspect)
    first, second, *others = np.multiply(measurement.points, scale)
    if measurement.kind == "length":
        return Quantity(name="length", value=round(math.dist(first, second), 1), unit="mm" if spacing else "px")
    (third,) = others
    if measurement.kind == "angle":
        cosine = np.dot(first - second, third - second) / (math.dist(first, second) * math.dist(third, second))
        return Quantity(name="angle", value=round(math.degrees(math.acos(np.clip(cosine, -1, 1)))), unit="deg")
    along_root = np.dot(second - first, third - first) / math.dist(first, third) ** 2
    return Quantity(name="bone_level", value=round(100 * float(np.clip(along_root, 0, 1))), unit="%")


def measured_bone_loss(report: Report, tooth: str) -> Term | None:
    """Return the grade of a tooth's lowest bone level, or None if none is measured.

    Mild means mild at most, since a healthy crest also lies a little below the enamel.
    """
    levels = [one for one in report.measurements if one.kind == "bone_level" and one.tooth == tooth]
    if not levels:
        return None
    percent = max(value_of(level, report).value for level in levels)
    if percent < _MODERATE_FROM_PERCENT:
        return MILD_BONE_LOSS
    return _MODERATE_BONE_LOSS if percent <= _MODERATE_TO_PERCENT else _SEVERE_BONE_LOSS


def value_in_words(measurement: Measurement, report: Report) -> str:
    """Return such as "12.3 mm"."""
    quantity = value_of(measurement, report)
    return report.wording.say(_UNITS[quantity.unit], number=quantity.value)


def describe_measurement(measurement: Measurement, report: Report) -> str:
    """Return such as "Length (36): 12.3 mm"."""
    wording = report.wording
    where = f" ({wording.tooth(measurement.tooth)})" if measurement.tooth else ""
    return f"{wording.say(_NAMES[measurement.kind])}{where}: {value_in_words(measurement, report)}"


def measurement_lines(report: Report) -> list[str]:
    """Return a numbered line for each measurement, and the caveat that goes with them all."""
    lines = [f"M{number}. {describe_measurement(one, report)}." for number, one in enumerate(report.measurements, 1)]
    caveat = report.wording.say("A panoramic image magnifies unevenly, so lengths and angles are estimates.")
    return [*lines, caveat] if lines else []
