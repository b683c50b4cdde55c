"""Each thing that a reader can do to a tooth, a finding or a measurement. A new one is one more class in `Step`.

A step names teeth and findings by ID. A location in it is a number as the steps before it have left them, and its
geometry is in source pixels. Each `apply` raises OperatorError if the step does not fit.
"""

from typing import Annotated

from pydantic import Field

from opgnode.review.steps.findings import Add, AddBridge, Change, Decide, Move
from opgnode.review.steps.measurements import Measure
from opgnode.review.steps.numbers import Renumber, Shift
from opgnode.review.steps.outlines import DrawBox, Reshape
from opgnode.review.steps.teeth import AddTooth, MergeTeeth, RemoveTooth, RestoreTooth, SplitTooth
from opgnode.review.working_copy import WorkingCopy

_OnFindings = Decide | Move | Add | Change | AddBridge
_OnTeeth = Renumber | Shift | AddTooth | RemoveTooth | RestoreTooth | MergeTeeth | SplitTooth
Step = Annotated[_OnFindings | _OnTeeth | DrawBox | Reshape | Measure, Field(discriminator="action")]


def take_step(copy: WorkingCopy, step: Step) -> None:
    """Apply a step, and then bring the gaps up to date. After an OperatorError the copy is of no further use."""
    step.apply(copy)
    copy.update_gaps()
