"""Read many files, each into a folder of its own. One that fails stops no other."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from opgnode.files.folders import FolderNames, place_results
from opgnode.files.inputs import Input
from opgnode.files.processes import in_processes
from opgnode.files.reading import FileReader
from opgnode.pipeline.results import REPORT_FILE
from opgnode_reporting import Report


@dataclass(frozen=True)
class FileRead:
    """A file whose results are in `folder`. That is `expected_folder`, unless something else was there already."""

    image: Input
    report: Report
    folder: Path
    expected_folder: Path


@dataclass(frozen=True)
class FileFailed:
    """A file that got no results. Whatever is in `expected_folder` is from an earlier run."""

    image: Input
    error: Exception
    expected_folder: Path


@contextmanager
def reading_all(
    reader: FileReader, images: Sequence[Input], out: Path, workers: int
) -> Iterator[Iterator[FileRead | FileFailed]]:
    """Yield the outcomes of reading each image into a folder under `out`, by so many processes.

    The outcomes come, and the folders are named, in the order of `images`.
    """
    names = FolderNames(out, [image.file for image in images])
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=out, prefix=".")))
        reads: Iterator[Callable[[], Path]]
        if workers > 1:
            reads = stack.enter_context(in_processes(reader, images, scratch, workers))
        else:
            reads = (partial(reader.read_under, image, scratch) for image in images)
        yield (_outcome(image, read, names) for image, read in zip(images, reads, strict=True))


def _outcome(image: Input, read: Callable[[], Path], names: FolderNames) -> FileRead | FileFailed:
    expected = next(names.candidates(image.file))
    try:
        draft = read()
        report = Report.model_validate_json((draft / REPORT_FILE).read_bytes())
        folder = next(one for one in names.candidates(image.file) if place_results(draft, one, report.source))
    except Exception as error:
        if not image.member:
            names.use(expected)
        return FileFailed(image, error, expected)
    names.use(folder)
    return FileRead(image, report, folder, expected)
