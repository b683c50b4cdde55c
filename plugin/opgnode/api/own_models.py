"""A program's own models and kinds of finding."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from opgnode.config.experts import free_name
from opgnode.config.loading import load_settings
from opgnode.errors import OperatorError
from opgnode_models.packs.formats import LoadedDetector, card_for
from opgnode_models.packs.function import Finder, FunctionPredictor
from opgnode_reporting.site_kinds import Place

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class Model:
    """A model's file or folder, or a function that finds objects in an 8-bit grey picture.

    `classes` maps the model's names to ours. A function must name all of its classes, and may give a plain list.
    """

    source: AnyPath | Finder
    classes: Mapping[str, str] | Sequence[str] = ()
    _: KW_ONLY
    use: Literal["replace", "join"] | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.use not in (None, "replace", "join"):
            raise OperatorError('`use` is "replace" or "join"; only a node can watch a model')
        if callable(self.source) and (not self.classes or isinstance(self.classes, str)):
            raise OperatorError('a function needs a list of its classes, as in Model(function, classes=["filling"])')
        if not callable(self.source) and self.classes and not isinstance(self.classes, Mapping):
            raise OperatorError('a file has its own class names, so `classes` maps them, as in {"Krone": "crown"}')


AnyModel = Model | AnyPath


def add_kind(name: str, *, words: str | None = None, place: Place = "tooth") -> None:
    """Add a kind of finding to this process, as the setting `kinds` does. Raises OperatorError."""
    load_settings(kinds={name: {"words": words, "place": place}})


def as_settings(models: Sequence[AnyModel]) -> tuple[dict[str, dict[str, Any]], dict[str, LoadedDetector]]:
    """Return the `models` settings for these, and those that are functions as loaded detectors by their path."""
    if not isinstance(models, list | tuple) or not all(isinstance(one, Model | str | PathLike) for one in models):
        raise OperatorError("`models` is a list of paths and of opgnode.Model")
    tables: dict[str, dict[str, Any]] = {}
    opened = {}
    for given in models:
        model = given if isinstance(given, Model) else Model(given)
        source = model.source
        path = Path(getattr(source, "__name__", type(source).__name__) if callable(source) else source)
        name = free_name(path, tables)
        table: dict[str, Any] = {"path": path, "use": model.use, "threshold": model.threshold}
        if isinstance(model.classes, Mapping):
            table["classes"] = {str(theirs): ours for theirs, ours in model.classes.items()}
        if callable(source):
            table["path"] = Path.cwd() / name  # it only stands for the function, and no two may have the same
            predictor = FunctionPredictor(path.name, source, list(map(str, model.classes)))
            loaded = LoadedDetector(format="function", predict=predictor, sha256="", card=card_for(path))
            opened[str(table["path"])] = loaded
        tables[name] = {key: value for key, value in table.items() if value is not None}
    return tables, opened
