"""The settings of the vision-language models."""

from typing import Literal, Self

from pydantic import Field, model_validator

from opgnode.config.connections import Tls
from opgnode.config.section import Section
from opgnode.config.values import Name, Token, Url

_RESERVED_MODEL_NAMES = {"detectors", "toolbox", "budget"}
"""A report's steps and votes name these as their sources."""


class ModelSettings(Section):
    """A vision-language model at an OpenAI-compatible endpoint."""

    url: Url
    model: str = Field(min_length=1, max_length=200)
    api_key: Token | None = None
    tls: Tls | None = None
    timeout_s: float = Field(60, gt=0)
    max_tokens: int = Field(1500, ge=16)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    max_images: int = Field(4, ge=1, le=4)
    image_px: int = Field(1536, ge=224, le=2048)
    thinks: bool = False
    reasoning_with_tools: bool = True
    unsupported: tuple[Literal["max_tokens", "response_format", "temperature"], ...] = ()


class Vlm(Section):
    """The language models, and what they may spend on one image."""

    models: dict[Name, ModelSettings] = Field(default_factory=dict)
    lead: str | None = None
    policy: Literal["evidence", "consensus"] = "evidence"
    max_calls: int = Field(60, ge=3)
    time_s: float = Field(180, gt=0, le=3600)
    parallel_jobs: int = Field(2, ge=1, le=32)

    @model_validator(mode="after")
    def _independent(self) -> Self:
        if len({entry.model.casefold() for entry in self.models.values()}) < len(self.models):
            raise ValueError("one model is listed twice, and would vote twice")
        reserved = self.models.keys() & _RESERVED_MODEL_NAMES
        if reserved:
            raise ValueError(f"the name {min(reserved)} is taken")
        if self.lead and self.lead not in self.models:
            raise ValueError(f"the lead {self.lead} is not among the models")
        return self
