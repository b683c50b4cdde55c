"""All that the experts saw in one radiograph, and all that grounding needs to know: a job's evidence.json."""

from collections.abc import Collection, Iterable
from typing import Any, Self

from pydantic import Field, model_validator

from opgnode_models import Detection, ExpertName
from opgnode_models.geometry.exposed_field import ExposedField
from opgnode_reporting.frame import Frame
from opgnode_reporting.reasons import Reason
from opgnode_reporting.records import Record
from opgnode_reporting.report import Algorithm, ModelRecord, Sides, Source
from opgnode_reporting.tooth import Side
from opgnode_reporting.upgrade import upgraded_evidence
from opgnode_reporting.view import Box, Outline, Point


class Watched(Record):
    """What a model saw that takes no part in the reading."""

    model: ModelRecord
    detections: tuple[Detection, ...]


class Evidence(Record):
    """The result of detection, and the only input of grounding."""

    source: Source
    algorithm: Algorithm
    models: tuple[ModelRecord, ...]
    detections: tuple[Detection, ...]
    """In pixels of the standard view, or of what `frame` cuts out of that, with heights stretched to square pixels."""
    frame: Frame | None = None
    labels: frozenset[str]
    """The classes that the experts have."""
    switched_off: frozenset[ExpertName] = frozenset()
    limits: tuple[Reason, ...] = ()
    millimetres: bool = False
    age_years: float | None = None
    pixel_measures: dict[str, float] = Field(default_factory=dict)
    """Of exposure, contrast, sharpness and noise. Empty in evidence from 0.1."""
    warnings: tuple[Reason, ...] = ()
    withheld: bool = False
    sides: Sides | None = None
    cut_side: Side | None = None
    """The patient's side, if much more of it than of the other lies outside the image or was not exposed."""
    exposed_field: ExposedField = ExposedField()
    watched: dict[str, Watched] = Field(default_factory=dict)
    """By the model's name. Grounding never looks here."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        is_from_earlier_release = isinstance(stored, dict) and "algorithm" in stored and "models" not in stored
        return upgraded_evidence(stored) if is_from_earlier_release else stored

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height of the image that the detections are in."""
        width, height = self.frame.size_px if self.frame else self.source.view.standard_size_px
        return width, round(height * self.source.view.height_scale)

    def in_shares(self, box_px: Box) -> Box:
        """Convert a box from the detections' pixels to shares of the image's width and height."""
        width, height = self.size_px
        x0, y0, x1, y1 = box_px
        return x0 / width, y0 / height, x1 / width, y1 / height

    def to_source(self, points: Iterable[Point]) -> Outline:
        """Convert points from the detections' pixels to the source's."""
        view = self.source.view
        unstretched = [(x, y / view.height_scale) for x, y in points]
        return view.to_source(self.frame.to_picture(unstretched) if self.frame else unstretched)

    @property
    def experts(self) -> list[ExpertName]:
        """The experts that ran."""
        return [expert for expert in ExpertName if expert not in self.switched_off]

    def of_experts(self, experts: Collection[ExpertName]) -> Self:
        """Return the evidence as it would be if only these experts had run."""
        detections = tuple(detection for detection in self.detections if detection.expert in experts)
        switched_off = self.switched_off | (set(ExpertName) - set(experts))
        return self.model_copy(update={"detections": detections, "switched_off": switched_off})
