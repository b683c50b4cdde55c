"""Read files and folders without a node."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from opgnode.errors import UsageError
from opgnode.grounding import ground
from opgnode.orchestrator.panel import consult
from opgnode.reading.detect import Detector
from opgnode.reading.identity import patient_key
from opgnode.reading.radiograph import Radiograph, radiograph_of
from opgnode.reading.seal import OPTIONAL_KINDS, write_results
from opgnode.settings import PLAIN, Settings
from opgnode_dicom.files import read_dicom
from opgnode_dicom.pictures import read_picture
from opgnode_reporting import Report

_NOT_IMAGES = {"dicomdir", "thumbs.db", "desktop.ini"}
_NOT_IMAGE_SUFFIXES = {".txt", ".json", ".jsonl", ".csv", ".xml", ".md", ".toml", ".ini", ".log", ".html", ".inf"}
_RESULTS = {"report.json", "sr.dcm", "seg.dcm", "overlay.dcm", "overlay.png", "fhir.json", "source.dcm"}
_RESULTS |= {f"{kind}.dcm" for kind in OPTIONAL_KINDS}


@dataclass(frozen=True)
class Task:
    file: Path
    out: Path


def plan(paths: Iterable[Path], out: Path) -> list[Task]:
    """Each file gets a folder named for its stem. Where stems clash, later files get `-2`, `-3` and so on."""
    files = {file.resolve(): file for path in paths for file in _files(path, out.resolve())}
    stems = [stem_of(file) for file in files.values()]
    wanted, taken, tasks = Counter(stem.casefold() for stem in stems), set(), []
    for file, stem in zip(files.values(), stems, strict=True):
        name, n = stem, 1
        while name.casefold() in taken or (n > 1 and wanted[name.casefold()]):
            name, n = f"{stem}-{n + 1}", n + 1
        taken.add(name.casefold())
        tasks.append(Task(file, out / name))
    return tasks


def read_file(
    task: Task, detector: Detector, settings: Settings, *, force: bool = False, also: Iterable[str] = ()
) -> Report:
    """A folder of results appears whole or not at all. Raises DicomError, UsageError or OSError."""
    if task.file.is_dir():
        raise UsageError("the folder holds no images")
    if task.out.exists() and (task.file.resolve().parent == task.out.resolve() or not _holds_only_results(task.out)):
        raise UsageError(f"{task.out} holds other files than results; choose another --out")
    picture = read_picture(task.file, settings.limits)
    radiograph = radiograph_of(picture or read_dicom(task.file, settings.limits), settings.limits, force=force)
    report = report_on(radiograph, detector, settings, force=force)
    with tempfile.TemporaryDirectory(dir=task.out.parent, prefix=".") as scratch:
        draft = Path(scratch, "results")
        draft.mkdir()
        wanted = settings.pacs or PLAIN
        wanted = wanted.model_copy(update={"objects": (*wanted.objects, *also)})
        patient, deflate = patient_key(radiograph.header, settings, "file"), settings.pacs and settings.pacs.compress
        write_results(draft, report, radiograph, patient, wanted, deflate_seg=bool(deflate))
        if picture:
            picture.save_as(draft / "source.dcm", enforce_file_format=True)
        shutil.rmtree(task.out, ignore_errors=True)
        draft.rename(task.out)
    return report


def report_on(radiograph: Radiograph, detector: Detector, settings: Settings, *, force: bool = False) -> Report:
    evidence = detector.detect(radiograph, force=force)
    report = ground(evidence, datetime.now(settings.time_zone).replace(microsecond=0))
    return consult(report, radiograph, evidence, settings.vlm)


def _files(path: Path, out: Path) -> Iterator[Path]:
    """A path that gives nothing is passed on, so that it gets its line of error."""
    inside = sorted(path.rglob("*")) if path.is_dir() else []
    found = [file for file in inside if _may_be_image(file, path) and not _is_result(file, out)]
    yield from found or [path]


def _may_be_image(file: Path, root: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(root).parts)
    return file.is_file() and not (
        hidden or file.name.lower() in _NOT_IMAGES or file.suffix.lower() in _NOT_IMAGE_SUFFIXES
    )


def _is_result(file: Path, out: Path) -> bool:
    return file.name in _RESULTS and file.resolve().parent.parent == out and (file.parent / "report.json").exists()


def _holds_only_results(folder: Path) -> bool:
    names = {file.name for file in folder.iterdir() if not file.name.startswith(".")}
    return not names or ("report.json" in names and names <= _RESULTS)


def stem_of(file: Path) -> str:
    """A file that is named by its UID has no suffix."""
    return file.name if file.suffix[1:].isdigit() or not file.stem.strip(".") else file.stem
