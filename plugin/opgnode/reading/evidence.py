"""All that the experts saw in one radiograph, and all that grounding needs to know."""

from pydantic import BaseModel, ConfigDict

from opgnode_models import Detection, ExpertName
from opgnode_reporting.report import Algorithm, Source


class Evidence(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    source: Source
    algorithm: Algorithm
    detections: tuple[Detection, ...]
    """In pixels of the standard view."""
    labels: frozenset[str]
    """The classes that the experts have."""
    switched_off: frozenset[ExpertName] = frozenset()
    limits: tuple[str, ...] = ()
    millimetres: bool = False
    age_years: float | None = None
    warnings: tuple[str, ...] = ()
    withheld: bool = False
