"""Read a file, and write its results into a folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset

from opgnode.config.destinations import DicomObject, Pacs, of_kind
from opgnode.errors import OperatorError
from opgnode.files.folders import SOURCE_FILE, place_results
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
class FileReader:
    """Reads images, all in the same way, and writes their results. Its methods raise OpgnodeError or OSError."""

    pipeline: Pipeline
    force: bool = False
    also: Sequence[DicomObject] = ()
    """The objects to write besides those that the settings ask for."""
    steps: Sequence[OrientationStep] = ()
    """How each image is first flipped and turned."""

    def read_into(self, source: Path | Dataset, folder: Path) -> Report:
        """Read one image into a folder that is vacant or holds its earlier results."""
        reading, picture = self._read(source)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            draft = self._write(reading, picture, Path(scratch))
            if not place_results(draft, folder, reading.report.source):
                raise OperatorError(f"{folder} holds another image's results, or other files; choose another folder")
        return reading.report

    def read_under(self, image: Input, scratch: Path) -> Path:
        """Read one image into a new folder under `scratch`, and return that."""
        with image.as_file(self.pipeline.settings.limits) as file:
            reading, picture = self._read(file)
        return self._write(reading, picture, scratch)

    def _read(self, source: Path | Dataset) -> tuple[Reading, Dataset | None]:
        """Return a reading, and the DICOM image that was made for it if the source is a picture."""
        if isinstance(source, Path) and source.is_dir():
            raise OperatorError("the folder holds no images")
        picture = convert_to_dicom(source, self.pipeline.settings.limits) if isinstance(source, Path) else None
        return self.pipeline.read(picture or source, force=self.force, steps=self.steps), picture

    def _write(self, reading: Reading, picture: Dataset | None, scratch: Path) -> Path:
        """Write the results. Where the settings have a PACS, the objects are those that the first one would get."""
        settings = self.pipeline.settings
        pacs = next(iter(of_kind(Pacs, settings.destinations)), None)
        wanted = [*kinds_in_profile(pacs.objects, pacs.profile), *self.also] if pacs else self.also
        patient = patient_key(reading.radiograph.header, settings, _SENDER)
        inputs = reading.result_inputs(patient, wanted, deflate_seg=bool(pacs and pacs.compress))
        folder = Path(tempfile.mkdtemp(dir=scratch))
        self.pipeline.write(folder, replace(inputs, for_pacs=pacs is not None, letterhead=letterhead_of(settings)))
        if picture:
            picture.save_as(folder / SOURCE_FILE, enforce_file_format=True)
        return folder
