"""Whose a picture is, going by its sidecar or its name, and how that gets into the DICOM image that is made of it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import PersonName

from opgnode import causes
from opgnode.config.file_names import fields_in
from opgnode.errors import UnreadableImage
from opgnode.intake.sidecars import read_sidecar
from opgnode.pipeline.image.formats import convert_to_dicom
from opgnode.storage import images
from opgnode.storage.ledger.schema import Job
from opgnode.storage.node import Node
from opgnode_reporting.dicom.character_sets import UTF8
from opgnode_reporting.reasons import Cause, Reason

_YEAR_FIRST = re.compile(r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d))(?:[T ]\d.*)?")
_LATER_IN_UTC = re.compile(r".*[T ](?!00:00)\d\d:\d\d[\d:.]*(Z|[+-]00:?00)")
_FIRST_YEAR = 1850
"""An earlier one, such as 0001, is how a program writes that it has no date."""
_SEXES = {"MALE": "M", "FEMALE": "F", "W": "F", "OTHER": "O", "UNKNOWN": "", "U": ""}


def _past_date(text: Any) -> date | None:
    """Parse a date that begins with its year, and may have a time. 03/04/1981 is refused, since it is two days."""
    if not text:
        return None
    match = _YEAR_FIRST.fullmatch(str(text).strip())
    if match is None:
        raise ValueError("expected a date that begins with its year")
    year, month, day = map(int, filter(None, match.groups()))
    if year < _FIRST_YEAR:
        return None
    if date(year, month, day) > datetime.now(UTC).date() + timedelta(days=1):
        raise ValueError("the date is in the future")
    return date(year, month, day)


def _birth_date(text: Any) -> date | None:
    """Parse a birth date. One that a program has turned into UTC is refused, since it may be the day before."""
    if _LATER_IN_UTC.fullmatch(str(text)):
        raise ValueError("expected a date without a time in UTC")
    return _past_date(text)


def _sex(text: Any) -> str:
    word = str(text).strip().upper()
    return _SEXES.get(word, word)


def _not_rounded(patient_id: str) -> str:
    if re.fullmatch(r"[\d.]+[eE]\+\d+", patient_id):
        raise ValueError("a spreadsheet has rounded this ID")
    return patient_id


_Text = Annotated[str, Field(pattern=r"^[^\\\x00-\x1f]{0,64}$")]
_NamePart = Annotated[_Text, Field(pattern=r"^[^\\\x00-\x1f^=]{0,64}$")]


class StatedPatient(BaseModel):
    """A patient and a study, as a file's name, a sidecar or a person gives them."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    id: Annotated[_Text, Field(min_length=1), AfterValidator(_not_rounded)]
    family: _NamePart = ""
    given: _NamePart = ""
    born: Annotated[date | None, BeforeValidator(_birth_date)] = None
    sex: Annotated[Literal["M", "F", "O", ""], BeforeValidator(_sex)] = ""
    accession: Annotated[_Text, Field(max_length=16)] = ""
    taken: Annotated[date | None, BeforeValidator(_past_date)] = None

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


@dataclass(frozen=True)
class Statement:
    """What a picture's name and its sidecar say of it."""

    header: dict[str, str]
    """DICOM attributes. With a problem, they are the sound ones, by which the patient's search finds its job."""
    problem: Reason | None = None
    by_sidecar_alone: bool = False
    """Only the sidecar names the patient, so nothing but their times ties the two files together."""


def statement_of(name: PurePath, pattern: str | None, sidecar: Path | None) -> Statement:
    """Return what is stated of the picture with this path below the watched folder. Raises OSError."""
    named = _checked(fields_in(name, pattern), causes.BAD_FILE_NAME) if pattern else Statement({})
    if named.problem or sidecar is None:
        return named
    try:
        fields = read_sidecar(sidecar)
    except UnreadableImage as error:
        return Statement(named.header, error.reason, by_sidecar_alone=not named.header)
    stated = _checked({"id": named.header.get("PatientID")} | fields, causes.BAD_SIDECAR)
    if named.header and stated.header and named.header["PatientID"] != stated.header["PatientID"]:
        return Statement(named.header, causes.SIDECAR_DISAGREES())
    return Statement(named.header | stated.header, stated.problem, by_sidecar_alone=not named.header)


def _checked(fields: Mapping[str, Any], cause: Cause) -> Statement:
    """Return the attributes of these fields. If any is bad, the problem has that cause."""
    try:
        return Statement(StatedPatient.model_validate(fields).attributes() if fields else {})
    except ValidationError as error:
        bad = {problem["loc"][0] for problem in error.errors()}
        sound = {name: value for name, value in fields.items() if name not in bad}
        header = {} if "id" in bad else StatedPatient.model_validate(sound).attributes()
        return Statement(header, cause(fields=bad_fields(error)))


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


def store_as_source(node: Node, job: Job, image: Dataset) -> None:
    """Make an image the source of a locked job."""
    images.replace_source(node, job, images.encoded(image))
    job.sop_instance_uid = image.SOPInstanceUID
    job.study_instance_uid = image.StudyInstanceUID
