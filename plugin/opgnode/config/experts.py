"""The settings of the detectors."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from opgnode.config.connections import Remote
from opgnode.config.section import Section
from opgnode.config.values import Secret, Url
from opgnode_reporting.site_kinds import KindWords, Place, SiteKind, add_site_kind

Use = Literal["replace", "join", "watch"]
_Classes = dict[str, Annotated[str, BeforeValidator(str)]]
"""Our class for each of a model's. An empty one leaves it out."""
_LONGEST_STEM = 28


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
    classes: _Classes = Field(default_factory=dict)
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


class ModelSettings(Section):
    """A site's own model."""

    path: Path
    use: Use = "replace"
    calibration_file: Path | None = None
    classes: _Classes = Field(default_factory=dict)
    threshold: float | None = Field(None, gt=0, le=1)
    first_class_index: int | None = Field(None, ge=0, le=1000)

    def is_at(self, path: Path) -> bool:
        """Return whether this is the model's file or folder."""
        return self.path.resolve() == path.expanduser().resolve()


class KindSettings(Section):
    """A kind of finding that a site adds, for a model or a reader to report."""

    words: KindWords | None = None
    place: Place = "tooth"


def added_to_vocabulary(kinds: dict[str, KindSettings]) -> dict[str, KindSettings]:
    """Add a site's kinds to this process, so that every process that has the settings knows them. Raises ValueError."""
    for name, kind in kinds.items():
        words = kind.words or name.replace("_", " ").capitalize()
        add_site_kind(SiteKind(name=name, words=words, place=kind.place))
    return kinds


def without_repeats(models: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
    """Leave out a table that only names an earlier table's file again, as `--model` may."""
    kept: dict[str, ModelSettings] = {}
    for name, model in models.items():
        is_bare = model == ModelSettings(path=model.path)
        if not (is_bare and any(earlier.is_at(model.path) for earlier in kept.values())):
            kept[name] = model
    return kept


def put_to_use(models: dict[str, ModelSettings], paths: Sequence[Path]) -> dict[str, ModelSettings]:
    """Return the models, of which the watched ones at these paths replace the standard packs."""
    watched = [name for name, model in models.items() if model.use == "watch" and any(map(model.is_at, paths))]
    return models | {name: models[name].model_copy(update={"use": "replace"}) for name in watched}


def model_tables(paths: Iterable[Path]) -> dict[str, dict[str, Path]]:
    """Return the `models` settings for these paths."""
    tables: dict[str, dict[str, Path]] = {}
    for path in dict.fromkeys(paths):
        tables[free_name(path, tables)] = {"path": path}
    return tables


def free_name(path: Path, taken: Container[str]) -> str:
    """Name a model after its file. A namesake gets a number."""
    stem = re.sub("[^a-z0-9_]+", "-", path.absolute().stem.lower()).strip("-_")[:_LONGEST_STEM] or "model"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
