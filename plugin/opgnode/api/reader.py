"""Read radiographs from a program."""

from collections.abc import Sequence
from copy import deepcopy
from os import PathLike
from pathlib import Path

from pydicom import Dataset

from opgnode import causes
from opgnode.api.examination import Examination
from opgnode.api.own_models import AnyModel, AnyPath, as_settings
from opgnode.config.destinations import DicomObject
from opgnode.config.loading import load_settings
from opgnode.errors import OperatorError, UnreadableImage
from opgnode.files.reading import FileReader
from opgnode.pipeline.results import OPTIONAL_KINDS
from opgnode.pipeline.run import Pipeline
from opgnode_reporting import Report


class Reader:
    """Loads the networks once, for any number of radiographs.

    `config` is a settings file, `weights` a weights folder, `models` what `--model` takes, and `device` is `cpu`,
    `cuda` or `cuda:N`. `OPGNODE_*` variables count as they do on the command line. Raises OperatorError.
    """

    def __init__(
        self,
        *,
        config: AnyPath | None = None,
        weights: AnyPath | None = None,
        models: Sequence[AnyModel] = (),
        device: str | None = None,
    ) -> None:
        tables, opened = as_settings(models)
        settings = load_settings(_path(config), weights=_path(weights), models=tables or None, device=device)
        self._pipeline = Pipeline(settings, opened=opened)
        self._pipeline.warm_up()

    def read(
        self,
        image: AnyPath | Dataset,
        *,
        out: AnyPath | None = None,
        also: Sequence[DicomObject] = (),
        force: bool = False,
    ) -> Report:
        """Read a file or a pydicom data set, and return its report. Geometry is in the image's own pixels.

        With `out`, the result objects are written into that folder, and `also` adds `gsps` or `pdf` to them. With
        `force`, even what seems to be no sound panoramic is read. Raises OpgnodeError, or OSError for a file.
        """
        if not set(also) <= set(OPTIONAL_KINDS):
            raise OperatorError(f"`also` is a list that may hold {' and '.join(OPTIONAL_KINDS)}")
        if also and out is None:
            raise OperatorError("`also` needs `out`, the folder to write to")
        source = _source_of(image)
        if out is None:
            return self._pipeline.read(source, force=force).report
        return FileReader(self._pipeline, force=force, also=also).read_into(source, Path(out).resolve())

    def examine(self, image: AnyPath | Dataset, *, force: bool = False) -> Examination:
        """Read as `read` does, and keep the image and the evidence, for tables, the overlay and questions."""
        return Examination(self._pipeline, self._pipeline.read(_source_of(image), force=force))


def read(
    image: AnyPath | Dataset,
    *,
    out: AnyPath | None = None,
    also: Sequence[DicomObject] = (),
    force: bool = False,
    config: AnyPath | None = None,
    weights: AnyPath | None = None,
    models: Sequence[AnyModel] = (),
    device: str | None = None,
) -> Report:
    """Read one radiograph, as `Reader(...).read(...)` does. Each call loads the networks anew."""
    reader = Reader(config=config, weights=weights, models=models, device=device)
    return reader.read(image, out=out, also=also, force=force)


def examine(
    image: AnyPath | Dataset,
    *,
    force: bool = False,
    config: AnyPath | None = None,
    weights: AnyPath | None = None,
    models: Sequence[AnyModel] = (),
    device: str | None = None,
) -> Examination:
    """Examine one radiograph, as `Reader(...).examine(...)` does. Each call loads the networks anew."""
    return Reader(config=config, weights=weights, models=models, device=device).examine(image, force=force)


def _source_of(image: AnyPath | Dataset) -> Path | Dataset:
    if not isinstance(image, str | PathLike | Dataset):
        raise OperatorError("`image` is a path or a pydicom Dataset; save an array or a picture as a PNG first")
    return _copy_of(image) if isinstance(image, Dataset) else Path(image)


def _copy_of(dataset: Dataset) -> Dataset:
    """Copy the caller's data set, since decoding mends and drops elements. Raises UnreadableImage."""
    if not getattr(dataset, "file_meta", Dataset()).get("TransferSyntaxUID"):
        raise UnreadableImage(causes.NO_TRANSFER_SYNTAX())
    return deepcopy(dataset)


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
