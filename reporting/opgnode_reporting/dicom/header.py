"""The source's patient and study, cleaned so that results can be built from them."""

import re
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime, tzinfo

from pydicom import Dataset
from pydicom.config import IGNORE
from pydicom.dataset import FileMetaDataset
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import PersonName

from opgnode_reporting.dicom.character_sets import UTF8, is_legible, keep_written_text

_UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
_TYPE_2_TEXT = ("PatientID", "PatientName", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_OPTIONAL_TEXT = ("IssuerOfPatientID", "StudyDescription")
_SEQUENCES = ("IssuerOfPatientIDQualifiersSequence", "OtherPatientIDsSequence", "IssuerOfAccessionNumberSequence")
_AGE_AND_TIMES = ("PatientBirthDate", "PatientAge", "StudyDate", "StudyTime", "TimezoneOffsetFromUTC")
PATIENT_AND_STUDY = (*_TYPE_2_TEXT, *_OPTIONAL_TEXT, *_SEQUENCES, *_AGE_AND_TIMES)
"""The attributes that every result copies from a cleaned header."""

_PLACEHOLDER_DATES = ("19000101", "19700101", "18991230", "18000101")
_DATE = re.compile(r"([12]\d{3})[-./]?(\d\d)[-./]?(\d\d)", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", re.ASCII)
_AGE = re.compile(r"(\d{1,3}) ?([DWMY]?)", re.ASCII)
_OFFSET_FROM_UTC = re.compile(r"[+-](0\d|1[0-4])[0-5]\d", re.ASCII)
_DAYS_PER_YEAR = 365.25
_UNITS_PER_YEAR = {"D": _DAYS_PER_YEAR, "W": _DAYS_PER_YEAR / 7, "M": 12, "Y": 1}
_EVENTS_OF_EXPOSURE = ("Acquisition", "Series", "PerformedProcedureStepStart", "Content")
"""Each has a date and a time. The first with a date stands in for an empty Study Date."""


@dataclass(frozen=True)
class Uids:
    """The Series and SOP Instance UID of one result."""

    series: str
    instance: str


def text_of(dataset: Dataset, keyword: str) -> str:
    """Return an attribute as it was written, even where a stray backslash made it several values. Empty if absent."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return str(value or "").strip()


def clean_header(source: Dataset) -> Dataset:
    """Copy the source's patient and study: decoded, complete and well formed. Identifiers are never altered.

    highdicom raises an error for an absent type 2 attribute, and for a malformed date, time or sex. These become empty.
    """
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    header.SpecificCharacterSet = UTF8
    keep_written_text(source, header)
    for keyword in (*_UIDS, *_TYPE_2_TEXT):
        setattr(header, keyword, text_of(source, keyword))
    for keyword in _OPTIONAL_TEXT:
        if source.get(keyword):
            setattr(header, keyword, text_of(source, keyword))
    for keyword in _SEQUENCES:
        if source.get(keyword):
            setattr(header, keyword, _decoded_items(source, keyword))
    sex = text_of(source, "PatientSex").upper()
    header.PatientSex = sex if sex in ("M", "F", "O") else ""
    header.PatientBirthDate = _clean_date(text_of(source, "PatientBirthDate"))
    header.StudyDate = _clean_date(text_of(source, "StudyDate"))
    header.StudyTime = _clean_time(text_of(source, "StudyTime"))
    header.Modality = text_of(source, "Modality") or "OT"
    _copy_age(source, header)
    _copy_acquisition(source, header)
    return header


def is_placeholder_date(date: str) -> bool:
    """Whether a birth date, with or without hyphens, is one that units write where nobody has typed one."""
    return date.replace("-", "") in _PLACEHOLDER_DATES


def birth_date(header: Dataset) -> str:
    """Return a cleaned header's birth date, unless it is a placeholder or the day of the exposure."""
    born = text_of(header, "PatientBirthDate")
    return "" if is_placeholder_date(born) or born == exposure_date(header) else born


def without_names(header: Dataset) -> Dataset:
    """Return a copy for highdicom, which fails on a malformed name. `complete_header` puts the names back."""
    copy = deepcopy(header)
    copy.PatientName = ""
    copy.ReferringPhysicianName = ""
    return copy


def iso_date(cleaned: str) -> str:
    """Turn YYYYMMDD into YYYY-MM-DD. An empty date stays empty."""
    if not cleaned:
        return ""
    return f"{cleaned[:4]}-{cleaned[4:6]}-{cleaned[6:]}"


def exposure_date(header: Dataset) -> str:
    """Return the day on which a cleaned header's image was taken, as YYYYMMDD. Empty if it is not known."""
    return text_of(header, f"{_exposure_event(header)}Date")


def has_time_of_day(header: Dataset) -> bool:
    """Whether a cleaned header gives the time of the exposure, and not only its day."""
    return bool(text_of(header, f"{_exposure_event(header)}Time"))


def exposure_time(header: Dataset, zone: tzinfo | None) -> datetime | None:
    """Return when the image was taken: in the header's zone, or else in `zone`. Midnight, if only the day is known."""
    date = exposure_date(header)
    if not date:
        return None
    hhmmss = text_of(header, f"{_exposure_event(header)}Time")[:6].ljust(6, "0")
    return datetime.fromisoformat(f"{date}T{hhmmss}").replace(tzinfo=stated_zone(header) or zone)


def stated_zone(header: Dataset) -> tzinfo | None:
    """Return the zone that a cleaned header's times are in, if it says."""
    offset = text_of(header, "TimezoneOffsetFromUTC")
    return datetime.strptime(offset, "%z").tzinfo if offset else None


def age_years(header: Dataset) -> float | None:
    """Return the patient's age at the exposure: from the birth date, or else from Patient's Age."""
    born = birth_date(header)
    taken = exposure_date(header)
    if born and taken:
        return (datetime.fromisoformat(taken) - datetime.fromisoformat(born)).days / _DAYS_PER_YEAR
    age = text_of(header, "PatientAge")
    return int(age[:-1]) / _UNITS_PER_YEAR[age[-1]] if age else None


def name_parts(header: Dataset) -> tuple[str, str, str]:
    """Return the patient's family, given and middle name, from the first of the name's scripts that is filled in."""
    scripts = PersonName(text_of(header, "PatientName"), validation_mode=IGNORE).components
    name = PersonName(next(filter(None, scripts), ""), validation_mode=IGNORE)
    return name.family_name.strip(), name.given_name.strip(), name.middle_name.strip()


def readable_name(header: Dataset) -> str:
    """Return the patient's name as in "Doe, Jane Ann". A character of an unknown set becomes a question mark."""
    family, given, middle = name_parts(header)
    name = ", ".join(filter(None, [family, f"{given} {middle}".strip()]))
    return name if is_legible(header, "PatientName") else name.encode("ascii", "replace").decode()


def _exposure_event(header: Dataset) -> str:
    return "Study" if _is_real_date(text_of(header, "StudyDate")) else "Acquisition"


def _is_real_date(date: str) -> bool:
    return bool(date) and not is_placeholder_date(date)


def _copy_age(source: Dataset, header: Dataset) -> None:
    age = _AGE.fullmatch(text_of(source, "PatientAge").upper())
    if age:
        header.PatientAge = f"{int(age[1]):03}{age[2] or 'Y'}"


def _copy_acquisition(source: Dataset, header: Dataset) -> None:
    """Copy the time zone, and as Acquisition Date and Time the best other hint of when the image was taken."""
    offset = text_of(source, "TimezoneOffsetFromUTC")
    if _OFFSET_FROM_UTC.fullmatch(offset):
        header.TimezoneOffsetFromUTC = offset
    combined = text_of(source, "AcquisitionDateTime")
    hints = [(combined[:8], combined[8:14])]
    hints += [(text_of(source, f"{event}Date"), text_of(source, f"{event}Time")) for event in _EVENTS_OF_EXPOSURE]
    for date, time in hints:
        if _is_real_date(_clean_date(date)):
            header.AcquisitionDate = _clean_date(date)
            header.AcquisitionTime = _clean_time(time)
            return


def _decoded_items(source: Dataset, keyword: str) -> list[Dataset]:
    """Copy a sequence's items, with their text decoded from the source's character set."""
    items = list(deepcopy(source[keyword].value))
    for item in items:
        item.decode()
    return items


def _clean_date(written: str) -> str:
    """Return YYYYMMDD, or nothing for a date that is not one."""
    match = _DATE.fullmatch(written)
    if not match:
        return ""
    try:
        return datetime.fromisoformat("".join(match.groups())).strftime("%Y%m%d")
    except ValueError:
        return ""


def _clean_time(written: str) -> str:
    digits = written.replace(":", "")
    return digits if _TIME.fullmatch(digits) else ""
