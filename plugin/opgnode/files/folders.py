"""Which folder gets an image's results. A folder is reused only for the same image, and no other file is touched."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from opgnode.pipeline.results import REPORT_FILE, RESULT_FILES
from opgnode_reporting import Report
from opgnode_reporting.report import Source

SOURCE_FILE = "source.dcm"
"""A picture, wrapped as the DICOM image that its results refer to."""


class FolderNames:
    """Names the result folders of one run: `STEM`, or else `STEM-2`, `STEM-3` and so on.

    Names are compared without regard to case, as some file systems do.
    """

    def __init__(self, out: Path, files: Iterable[Path]) -> None:
        self._out = out
        self._stems = {stem_of(file).casefold() for file in files}
        self._used: set[str] = set()

    def candidates(self, file: Path) -> Iterator[Path]:
        """The folders that a file may get, best first. A numbered name is never another file's own stem."""
        stem = stem_of(file)
        if stem.casefold() not in self._used:
            yield self._out / stem
        for name in (f"{stem}-{number}" for number in count(2)):
            if name.casefold() not in self._used and name.casefold() not in self._stems:
                yield self._out / name

    def use(self, folder: Path) -> None:
        """Keep the run's later files out of this folder."""
        self._used.add(folder.name.casefold())


def stem_of(file: Path) -> str:
    """A file's name without its suffix. A file that is named by its UID has no suffix."""
    if file.suffix[1:].isdigit() or not file.stem.strip("."):
        return file.name
    return file.stem


def is_result(file: Path, out: Path) -> bool:
    """Whether a run with this `--out` wrote the file."""
    if file.name not in (*RESULT_FILES, SOURCE_FILE):
        return False
    return file.resolve().parent.parent == out.resolve() and (file.parent / REPORT_FILE).exists()


def place_results(draft: Path, folder: Path, source: Source) -> bool:
    """Move finished results from `draft` to `folder`. False if that holds anything but this same image's results.

    A new folder appears whole or not at all, even where two runs want the same name.
    """
    if not folder.exists():
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
        else:
            return True
    if not (_is_vacant(folder) or _holds_results_of(folder, source)):
        return False
    for name in RESULT_FILES:  # an earlier reading's PDF must not stand beside this one's report
        if not (draft / name).exists():
            (folder / name).unlink(missing_ok=True)
    for file in sorted(draft.iterdir(), key=lambda file: file.name != REPORT_FILE):  # it says whose the folder is
        file.replace(folder / file.name)
    return True


def _is_vacant(folder: Path) -> bool:
    """Return whether a folder is empty but for the hidden files that file managers leave."""
    return folder.is_dir() and all(file.name.startswith(".") for file in folder.iterdir())


def _holds_results_of(folder: Path, source: Source) -> bool:
    """Return whether a folder has this image's results. Some units give two images one UID, so pixels count too."""
    try:
        held = Report.model_validate_json((folder / REPORT_FILE).read_bytes()).source
    except (OSError, ValidationError):
        return False
    return held.sop_instance_uid == source.sop_instance_uid and held.sha256 == source.sha256
