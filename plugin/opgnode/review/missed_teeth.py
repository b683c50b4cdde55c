"""The outline of a tooth that the network saw, and that did not get into the report."""

import shapely

from opgnode.pipeline.evidence import Evidence
from opgnode.review.shapes import is_same_area, shape_of
from opgnode_models import ExpertName
from opgnode_reporting import Report
from opgnode_reporting.view import Outline, Point


def missed_tooth_at(point: Point, evidence: Evidence, report: Report) -> Outline | None:
    """Return the likeliest outline around a point that is none of the report's teeth. All are in source pixels."""
    seen = [detection for detection in evidence.detections if detection.expert is ExpertName.NUMBERING]
    for detection in sorted(seen, key=lambda detection: -detection.confidence):
        outline = evidence.to_source(detection.mask_px)
        is_there = shapely.contains_xy(shape_of(outline), *point)
        if is_there and not any(is_same_area(outline, tooth.outline) for tooth in report.teeth):
            return outline
    return None
