"""Tell a model's format from what its file or folder holds, and load it."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from opgnode_models.errors import WeightsError
from opgnode_models.packs import agenteeth, detr, transformers_folder, yolo
from opgnode_models.packs.detr_outputs import EXPORTED_OUTPUTS, DetrExportPredictor
from opgnode_models.packs.objects import DEFAULT_THRESHOLD, Predictor
from opgnode_models.packs.onnx_file import OnnxFile
from opgnode_models.weights import (
    CHECKPOINT_FILE,
    TENSORS_FILE,
    Card,
    DetectorInput,
    Weights,
    file_sha256,
    open_checkpoint,
    open_weights,
)

_ZIP_START = b"PK\x03\x04"
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_GIT_LFS_START = b"version https://git-lfs"
_LONGEST_NAME = 40


class LocalPredictor(Predictor, Protocol):
    """A detector on this machine, which says what it takes and finds."""

    @property
    def class_names(self) -> Sequence[str]:
        """Its own names for its classes."""

    @property
    def has_outlines(self) -> bool:
        """Whether it gives masks, and not only boxes."""

    @property
    def size_px(self) -> tuple[int, int] | None:
        """The width and height of its network's input, if it states them."""


@dataclass(frozen=True, kw_only=True)
class LoadedDetector:
    """An object detector whose classes are not mapped to ours yet."""

    format: str
    predict: LocalPredictor
    sha256: str
    card: Card
    input: DetectorInput = field(default_factory=DetectorInput)
    threshold: float = DEFAULT_THRESHOLD
    """The one that its own library uses."""
    tuned_thresholds: Mapping[str, float] = field(default_factory=dict)
    """By label, if `opgnode train` wrote it. Its classes are then our labels already."""

    def threshold_of(self, label: str) -> float:
        """Return the confidence from which a class is a finding, unless a site sets another."""
        return self.tuned_thresholds.get(label, self.threshold)


def open_model(path: Path, device: str = "cpu", first_class_index: int | None = None) -> LoadedDetector | Weights:
    """Load an object detector of any format, or describe a weights folder. Raises WeightsError or MissingExtra."""
    if not path.is_dir():
        return _open_file(path, device, first_class_index)
    if (path / TENSORS_FILE).exists():
        return open_weights(path)
    if (path / CHECKPOINT_FILE).exists():
        return _open_checkpoint(path, device, first_class_index)
    if (path / transformers_folder.CONFIG_FILE).exists():
        predictor = transformers_folder.TransformersPredictor(path, device)
        sha256 = file_sha256(path / transformers_folder.TENSORS_FILE)
        return LoadedDetector(format="transformers detector", predict=predictor, sha256=sha256, card=card_for(path))
    wanted = f"{TENSORS_FILE}, {CHECKPOINT_FILE} or {transformers_folder.CONFIG_FILE}"
    raise WeightsError(f"{path}: this folder has no {wanted}; name the model's file itself")


def model_digests(path: Path) -> list[str]:
    """Return the SHA-256 of each file that a model may be read from, and load nothing. Raises WeightsError."""
    folder = path.parent if path.name == CHECKPOINT_FILE else path
    files = sorted(file for file in folder.iterdir() if file.is_file()) if folder.is_dir() else [path]
    return [file_sha256(file) for file in files]


def _open_file(file: Path, device: str, first_class_index: int | None) -> LoadedDetector:
    sha256 = file_sha256(file)
    with file.open("rb") as stream:
        start = stream.read(len(_GIT_LFS_START))
    if start == _GIT_LFS_START:
        raise WeightsError(f"{file}: this is only Git LFS's pointer to a model; fetch the model with `git lfs pull`")
    if start.startswith(_ZIP_START):
        _refuse_other_archives(file)
    if start.startswith((_ZIP_START, *_PICKLE_STARTS)):
        return _open_checkpoint(file, device, first_class_index)
    return _open_onnx(OnnxFile(file), sha256)


def _refuse_other_archives(file: Path) -> None:
    """Say what is wrong with a zip that is plainly no RF-DETR checkpoint. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(file) as archive:
            pickles = [archive.read(name) for name in archive.namelist() if name.endswith("data.pkl")]
    except zipfile.BadZipFile as error:
        raise WeightsError(f"{file}: damaged or cut short; copy it again") from error
    if not pickles:
        raise WeightsError(f"{file}: a zip, and no checkpoint; unpack it, and name the model in it")
    if any(b"ultralytics.nn" in pickle for pickle in pickles):
        raise WeightsError(
            f"{file}: Ultralytics' checkpoints hold code, which is never run; "
            f"give the file that `yolo export model={file.name} format=onnx` writes"
        )


def _open_onnx(file: OnnxFile, sha256: str) -> LoadedDetector:
    card = card_for(file.path, terms=file.metadata.get("license", ""))
    if list(file.outputs) in EXPORTED_OUTPUTS:
        return LoadedDetector(format="RF-DETR export", predict=DetrExportPredictor(file), sha256=sha256, card=card)
    if "names" not in file.metadata:
        raise WeightsError(
            f"{file.path}: its metadata has no class names, as Ultralytics' exports do, "
            "and its outputs are not an RF-DETR's dets and labels; export it with one of the two"
        )
    predictor = yolo.YoloPredictor(file)
    return LoadedDetector(format="YOLO export", predict=predictor, sha256=sha256, card=card, threshold=yolo.THRESHOLD)


def _open_checkpoint(path: Path, device: str, first_class_index: int | None) -> LoadedDetector:
    checkpoint = open_checkpoint(path)
    tuning = checkpoint.tuning
    return LoadedDetector(
        format="RF-DETR checkpoint",
        predict=detr.load_predictor(checkpoint.file, device, 0 if tuning else first_class_index),
        sha256=checkpoint.sha256,
        card=checkpoint.card if tuning else card_for(path),
        input=(tuning.input or agenteeth.INPUTS[tuning.expert]) if tuning else DetectorInput(),
        tuned_thresholds=tuning.thresholds if tuning else {},
    )


def card_for(path: Path, terms: str = "") -> Card:
    """Return a card for a model that has none. The report itself says that its accuracy is not known."""
    return Card(name=path.name[-_LONGEST_NAME:], terms=terms, limits=[])
