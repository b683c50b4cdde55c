"""Whose a picture is, going by its sidecar or its name, and how that gets into the DICOM image that is made of it."""

import json
import unicodedata
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import PersonName

from opgnode import causes
from opgnode.config.file_names import compile_pattern
from opgnode.errors import UnreadableImage
from opgnode.pipeline.image.formats import convert_to_dicom
from opgnode.storage import images
from opgnode.storage.ledger.schema import Job
from opgnode.storage.node import Node
from opgnode_reporting.dicom.character_sets import UTF8

_MAX_SIDECAR_BYTES = 64 * 1024


def _iso_date(text: Any) -> date | None:
    """Parse a date in ISO order. No other is taken, since 03/04/1981 is two different days."""
    return date.fromisoformat(str(text)) if text else None


_Text = Annotated[str, Field(pattern=r"^[^\\\x00-\x1f]{0,64}$")]
_NamePart = Annotated[_Text, Field(pattern=r"^[^\\\x00-\x1f^=]{0,64}$")]
_Date = Annotated[date | None, BeforeValidator(_iso_date)]


class StatedPatient(BaseModel):
    """A patient and a study, as a file's name, a sidecar or a person gives them."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    id: Annotated[_Text, Field(min_length=1)]
    family: _NamePart = ""
    given: _NamePart = ""
    born: _Date = None
    sex: Annotated[Literal["M", "F", "O", ""], BeforeValidator(lambda text: str(text).upper())] = ""
    accession: Annotated[_Text, Field(max_length=16)] = ""
    taken: _Date = None

    def attributes(self) -> dict[str, str]:
        """Return what it states, by DICOM keyword."""
        attributes = {
            "PatientID": self.id,
            "PatientName": str(PersonName.from_named_components(self.family, self.given, encodings=["utf_8"])),
            "PatientBirthDate": f"{self.born:%Y%m%d}" if self.born else "",
            "PatientSex": self.sex,
            "AccessionNumber": self.accession,
            "StudyDate": f"{self.taken:%Y%m%d}" if self.taken else "",
        }
        return {keyword: unicodedata.normalize("NFC", text) for keyword, text in attributes.items() if text}


def sidecar_of(picture: Path) -> Path | None:
    """`scan.jpg.json` or `scan.json`, if there is one."""
    candidates = (picture.with_name(f"{picture.name}.json"), picture.with_suffix(".json"))
    return next((file for file in candidates if file.is_file()), None)


def stated_header(picture: Path, pattern: str | None) -> dict[str, str]:
    """Return the DICOM attributes of a picture. Empty if nothing states any. Raises UnreadableImage or OSError."""
    named = _from_name(picture, pattern)
    sidecar = sidecar_of(picture)
    if sidecar is None:
        return named
    stated = _from_sidecar(sidecar)
    if named and named["PatientID"] != stated["PatientID"]:
        raise UnreadableImage(causes.SIDECAR_DISAGREES())
    return named | stated


def _from_name(picture: Path, pattern: str | None) -> dict[str, str]:
    match = compile_pattern(pattern).fullmatch(picture.stem) if pattern else None
    try:
        return StatedPatient.model_validate(match.groupdict()).attributes() if match else {}
    except ValidationError as error:
        raise UnreadableImage(causes.BAD_FILE_NAME(fields=bad_fields(error))) from None


def _from_sidecar(sidecar: Path) -> dict[str, str]:
    with sidecar.open("rb") as file:
        content = file.read(_MAX_SIDECAR_BYTES)
    try:
        return StatedPatient.model_validate(json.loads(content)).attributes()
    except ValidationError as error:
        raise UnreadableImage(causes.BAD_SIDECAR(fields=bad_fields(error))) from None
    except (ValueError, RecursionError):
        raise UnreadableImage(causes.SIDECAR_NOT_JSON()) from None


def bad_fields(error: ValidationError) -> str:
    """Name the fields that are wrong. An unknown key is not repeated, since it could be anything."""
    names = [str(problem["loc"][0]) if problem["loc"] else "" for problem in error.errors()]
    return ", ".join(dict.fromkeys(name if name in StatedPatient.model_fields else "key" for name in names))


def dataset_of(attributes: Mapping[str, str]) -> Dataset:
    """Return a data set with just these attributes."""
    dataset = Dataset()
    dataset.SpecificCharacterSet = UTF8
    for keyword, text in attributes.items():
        dataset.add_new(keyword, dictionary_VR(keyword), text)
    return dataset


def converted_source(node: Node, job: Job) -> Dataset | None:
    """Make the DICOM image of a source that is still a picture or a zip. It is decoded, so only a worker may ask."""
    image = convert_to_dicom(images.checked_source(node, job), node.settings.limits)
    if image is not None and job.stated_header and not image.get("PatientID"):
        image.update(dataset_of(job.stated_header))
    return image


def write_assigned_patient(node: Node, job: Job) -> None:
    """Put the ID that a person gave a locked job's picture into the DICOM image that we made of it."""
    image = images.read_source(node, job)
    image.update(
        dataset_of({"PatientID": job.assigned_patient_id or "", "IssuerOfPatientID": job.assigned_issuer or ""})
    )
    store_as_source(node, job, image)


def store_as_source(node: Node, job: Job, image: Dataset) -> None:
    """Make an image the source of a locked job."""
    images.replace_source(node, job, images.encoded(image))
    job.sop_instance_uid = image.SOPInstanceUID
    job.study_instance_uid = image.StudyInstanceUID
