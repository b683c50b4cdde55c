"""Where a location lies in an image, for findings that come without an outline of their own."""

from opgnode_reporting.report import Report
from opgnode_reporting.tooth import Tooth, is_tooth
from opgnode_reporting.view import Box, Outline, Point, bounds, corners, part_of

# All of these are shares of the standard view's width and height.
USUAL_REGIONS = {
    "sinus_right": (0.22, 0.1, 0.44, 0.42),
    "sinus_left": (0.56, 0.1, 0.78, 0.42),
    "tmj_right": (0.02, 0.05, 0.18, 0.35),
    "tmj_left": (0.82, 0.05, 0.98, 0.35),
    "soft_tissue_right": (0.02, 0.6, 0.16, 0.95),
    "soft_tissue_left": (0.84, 0.6, 0.98, 0.95),
    "maxilla": (0.22, 0.2, 0.78, 0.52),
    "mandible": (0.1, 0.55, 0.9, 0.95),
    "periodontium": (0.22, 0.35, 0.78, 0.78),
}
_ARCH_START = 0.24
_TOOTH_WIDTH = 0.0325
_UPPER_ROW = (0.37, 0.56)
_LOWER_ROW = (0.58, 0.76)


def place_of(report: Report, location: str) -> Outline:
    """Return what the report has outlined at a location, or else its usual place, in source pixels."""
    tooth = report.tooth(location)
    if tooth:
        return tooth.outline
    for finding in (*report.findings, *report.uncertain):
        if finding.location == location and finding.outline:
            return finding.outline
    sinus = _sinus_points(report, location)
    if sinus:
        return corners(bounds(sinus))
    view = report.source.view
    shares = _usual_place(Tooth(location)) if is_tooth(location) else USUAL_REGIONS[location]
    return view.to_source(corners(part_of(report.radiograph_box, shares)))


def usual_row(tooth: Tooth) -> tuple[float, float]:
    """Return where the teeth of this tooth's jaw usually begin and end, as shares of the standard view's height."""
    return _UPPER_ROW if tooth.maxillary else _LOWER_ROW


def _sinus_points(report: Report, location: str) -> list[Point]:
    points: list[Point] = []
    for structure in report.structures:
        if structure.name == "maxillary_sinus" and location == f"sinus_{structure.side}":
            points += structure.outline
    return points


def _usual_place(tooth: Tooth) -> Box:
    left = _ARCH_START + _TOOTH_WIDTH * tooth.column
    top, bottom = usual_row(tooth)
    return left, top, left + _TOOTH_WIDTH, bottom
