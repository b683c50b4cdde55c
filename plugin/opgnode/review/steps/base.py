"""What all steps share: their settings, their IDs and their checks."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from opgnode.errors import OperatorError
from opgnode.review import refusals
from opgnode.review.shapes import is_simple, outline_of, shape_of
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting.view import Outline, Point

Id = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,32}$")]
DrawnOutline = Annotated[Outline, Field(min_length=3, max_length=1000)]

_LEAST_AREA_PX = 1


class BaseStep(BaseModel):
    """One edit. It refuses unknown keys, and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def require_new(new_id: str, copy: WorkingCopy) -> None:
    """Raise OperatorError if a tooth or a finding has this ID."""
    if new_id in copy.findings.keys() | copy.teeth.keys() | copy.removed_teeth.keys():
        raise OperatorError(f"the ID {new_id} is taken")


def require_inside(points: Iterable[Point], copy: WorkingCopy) -> None:
    """Raise OperatorError unless every point lies in the image."""
    view = copy.report.source.view
    if not all(0 <= x <= view.columns and 0 <= y <= view.rows for x, y in points):
        raise OperatorError(refusals.OUTSIDE_IMAGE())


def checked_outline(drawn: Outline, copy: WorkingCopy) -> Outline:
    """Return an outline without the loops that a hand leaves. Raises OperatorError unless it encloses something."""
    require_inside(drawn, copy)
    shape = shape_of(drawn)
    if shape.area < _LEAST_AREA_PX:
        raise OperatorError(refusals.EMPTY_OUTLINE())
    return drawn if is_simple(drawn) else outline_of(shape)
