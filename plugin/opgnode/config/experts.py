"""The settings of the detectors."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from opgnode.config.connections import Remote
from opgnode.config.section import Section
from opgnode.config.values import Secret, Url


class Endpoint(Remote):
    """A hosted detector."""

    url: Url
    api_key: Secret | None = None


class ExpertSettings(Section):
    """Switches off, tunes or replaces one expert."""

    enabled: bool = True
    threshold: float | None = Field(None, gt=0, le=1)
    checkpoint: Path | None = None
    first_class_index: int | None = Field(None, ge=0, le=1000)
    endpoint: Endpoint | None = None
    classes: dict[str, Annotated[str, BeforeValidator(str)]] = Field(default_factory=dict)
    tiled: bool | None = None
    preprocess: bool | None = None

    @model_validator(mode="after")
    def _one_replacement(self) -> Self:
        if self.checkpoint and self.endpoint:
            raise ValueError("give only one of checkpoint and endpoint")
        if not self.replaced and (self.classes or self.tiled is not None or self.preprocess is not None):
            raise ValueError("classes, tiled and preprocess need a checkpoint or an endpoint")
        return self

    @property
    def replaced(self) -> bool:
        """Whether a site's own model stands in for the bundled expert."""
        return bool(self.checkpoint or self.endpoint)
