"""The step that measures. A bone level belongs to the tooth under it, and grades that tooth's bone loss."""

import math
from typing import Literal

import shapely

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.shapes import shape_of
from opgnode.review.steps.base import BaseStep, require_inside
from opgnode.review.steps.findings import Add, Change
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import SeenTooth, Tooth
from opgnode_reporting.ids import finding_id
from opgnode_reporting.measuring import MILD_BONE_LOSS, measured_bone_loss
from opgnode_reporting.report import Measurement

MAX_MEASUREMENTS = 50

_REACH_IN_ROOT_LENGTHS = 0.3


class Measure(BaseStep):
    """Add a measurement, or remove one."""

    action: Literal["measure", "remove_measurement"]
    measurement: Measurement

    def apply(self, copy: WorkingCopy) -> None:
        measurement = self.measurement
        require_inside(measurement.points, copy)
        if self.action == "measure" and measurement in copy.measurements:
            return
        same = [one for one in copy.measurements if (one.kind, one.points) == (measurement.kind, measurement.points)]
        copy.measurements = [one for one in copy.measurements if one not in same]
        if self.action == "measure":
            if measurement.kind == "bone_level":
                measurement = measurement.model_copy(update={"tooth": _tooth_under(measurement, copy).fdi})
            copy.measurements.append(measurement)
            same.append(measurement)
        if len(copy.measurements) > MAX_MEASUREMENTS:
            raise OperatorError(f"a report has up to {MAX_MEASUREMENTS} measurements")
        for one in same:
            if one.kind == "bone_level" and one.tooth:
                _grade_bone_loss(copy, one.tooth)


def _tooth_under(bone_level: Measurement, copy: WorkingCopy) -> SeenTooth:
    """Return the tooth that is nearest to the enamel's edge and the apex. Raises OperatorError if none is near."""
    enamel_edge, _, apex = bone_level.points

    def distance_px(tooth: SeenTooth) -> float:
        return float(shape_of(tooth.outline).distance(shapely.points([enamel_edge, apex])).mean())

    rooted = [tooth for tooth in copy.result().teeth if tooth.kind != "pontic"]
    nearest = min(rooted, key=distance_px, default=None)
    if nearest is None or distance_px(nearest) > _REACH_IN_ROOT_LENGTHS * math.dist(enamel_edge, apex):
        raise OperatorError(refusals.NO_TOOTH_UNDER())
    return nearest


def _grade_bone_loss(copy: WorkingCopy, number: Tooth) -> None:
    """Bring a tooth's bone loss in line with its bone levels. One that only they had stated goes with the last."""
    tooth = copy.tooth_at(number)
    if tooth is None:
        return
    field = MILD_BONE_LOSS.field
    own_id = finding_id((tooth.id, field, "measured"), added_in=copy.report.revision + 1)
    grade = measured_bone_loss(copy.result(), number)
    if own_id in copy.findings and grade in (None, MILD_BONE_LOSS):
        copy.decide(own_id, "reject")
    if grade is None:
        return
    stated = [one for one in copy.on_tooth(tooth) if one.finding.field == field]
    stated.sort(key=lambda one: not one.is_kept)
    if stated and (grade is not MILD_BONE_LOSS or stated[0].is_kept):
        Change(id=stated[0].finding.id, field=field, value=grade.value).apply(copy)
    elif grade is not MILD_BONE_LOSS:
        copy.findings.pop(own_id, None)  # the reader may have moved it to another tooth
        Add(id=own_id, location=number, field=field, value=grade.value).apply(copy)
