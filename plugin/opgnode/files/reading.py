"""Read files, and write each one's results into a folder."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset

from opgnode.config.destinations import DicomObject, Pacs, of_kind
from opgnode.errors import OperatorError
from opgnode.files.folders import SOURCE_FILE, FolderNames, place_results
from opgnode.files.inputs import Input
from opgnode.patients.identifiers import patient_key
from opgnode.pipeline.image.formats import convert_to_dicom
from opgnode.pipeline.results import kinds_in_profile, letterhead_of
from opgnode.pipeline.run import Pipeline, Reading
from opgnode_reporting import Report
from opgnode_reporting.view import OrientationStep

_SENDER = "file"
"""Stands for the calling AE title in the identifier of a patient whose ID has no issuer."""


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


@dataclass(frozen=True)
class FileReader:
    """Reads images, all in the same way, and writes their results."""

    pipeline: Pipeline
    force: bool = False
    also: Sequence[DicomObject] = ()
    """The objects to write besides those that the settings ask for."""
    steps: Sequence[OrientationStep] = ()
    """How each image is first flipped and turned."""

    def read_all(self, images: Sequence[Input], out: Path) -> Iterator[FileRead | FileFailed]:
        """Read each image into a folder of its own under `out`. One that fails stops no other."""
        names = FolderNames(out, [image.file for image in images])
        for image in images:
            expected = next(names.candidates(image.file))
            try:
                with image.as_file(self.pipeline.settings.limits) as file:
                    report, folder = self.read_into(file, names.candidates(image.file), out)
            except Exception as error:
                if not image.member:
                    names.use(expected)
                yield FileFailed(image, error, expected)
            else:
                names.use(folder)
                yield FileRead(image, report, folder, expected)

    def read_into(self, source: Path | Dataset, folders: Iterable[Path], parent: Path) -> tuple[Report, Path]:
        """Read one image into the first of `folders`, all under `parent`, that is vacant or holds its earlier results.

        Raises OpgnodeError or OSError.
        """
        if isinstance(source, Path) and source.is_dir():
            raise OperatorError("the folder holds no images")
        picture = convert_to_dicom(source, self.pipeline.settings.limits) if isinstance(source, Path) else None
        reading = self.pipeline.read(picture or source, force=self.force, steps=self.steps)
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
            draft = Path(scratch, "results")
            draft.mkdir(0o700)
            _write(self.pipeline, reading, draft, self.also)
            if picture:
                picture.save_as(draft / SOURCE_FILE, enforce_file_format=True)
            for folder in folders:
                if place_results(draft, folder, reading.radiograph):
                    return reading.report, folder
        raise OperatorError(f"{folder} holds another image's results, or other files; choose another folder")


def _write(pipeline: Pipeline, reading: Reading, folder: Path, also: Sequence[DicomObject]) -> None:
    """Write the results. Where the settings have a PACS, the objects are those that the first one would get."""
    pacs = next(iter(of_kind(Pacs, pipeline.settings.destinations)), None)
    wanted = [*kinds_in_profile(pacs.objects, pacs.profile), *also] if pacs else also
    patient = patient_key(reading.radiograph.header, pipeline.settings, _SENDER)
    inputs = reading.result_inputs(patient, wanted, deflate_seg=bool(pacs and pacs.compress))
    pipeline.write(folder, replace(inputs, for_pacs=pacs is not None, letterhead=letterhead_of(pipeline.settings)))
