"""Put a report's patient, order and results together as one message."""

from collections.abc import Iterator

from pydicom import Dataset

from opgnode_reporting.dicom.character_sets import is_legible
from opgnode_reporting.dicom.header import birth_date, exposure_time, has_time_of_day, name_parts, text_of
from opgnode_reporting.fhir import PatientKey
from opgnode_reporting.fhir.transaction import report_key
from opgnode_reporting.hl7.encoding import components, control_id, escape, segment, with_results
from opgnode_reporting.hl7.results import results_of, withdrawn_results
from opgnode_reporting.report import Report

_TIMESTAMP = "%Y%m%d%H%M%S%z"
_PROCEDURE = "24828-6^Panoramic radiograph^LN"
_HEAD = {2: "^~\\&", 3: "OPGNODE", 9: "ORU^R01^ORU_R01", 11: "P", 12: "2.5.1", 18: "UNICODE UTF-8"}


def build_message(report: Report, header: Dataset, patient: PatientKey | None, pdf: bytes) -> str:
    """Return a preliminary, final or corrected result: the text, each sure finding, and the PDF."""
    status = "P" if report.review is None else "C" if report.review.amends else "F"
    results = [fields | {11: status} for fields in results_of(report, pdf)]
    return with_results(_opening(report, header, patient, status), results)


def build_cancellation(report: Report, header: Dataset, patient: PatientKey | None) -> str:
    """Return a message that cancels the result. It holds no finding, since they may be another patient's."""
    results = [fields | {11: "W"} for fields in withdrawn_results()]
    return with_results(_opening(report, header, patient, "X"), results)


def _opening(report: Report, header: Dataset, patient: PatientKey | None, status: str) -> list[str]:
    """Return MSH, PID, ORC and OBR. A revision that is written again for the same patient keeps its control ID."""
    segments = list(_patient_and_order(report, header, patient, status))
    head = {
        7: report.created.strftime(_TIMESTAMP),
        10: control_id(report.revision, report.created.timestamp(), segments),
    }
    return [segment("MSH", _HEAD | head), *segments]


def _patient_and_order(report: Report, header: Dataset, patient: PatientKey | None, status: str) -> Iterator[str]:
    """Yield PID, ORC and OBR. The filler's number never changes, so a later message replaces an earlier one."""
    identifier = components(patient.value, "", "", patient.issuer, "MR") if patient else ""
    yield segment("PID", {1: "1", 3: identifier, 5: _name(header), 7: birth_date(header), 8: header.PatientSex})
    accession = escape(text_of(header, "AccessionNumber"))
    filler = f"{report_key(header)}^OPGNODE"
    yield segment("ORC", {1: "RE", 2: accession, 3: filler})
    signer = f"&{escape(report.review.name)}" if report.review else ""
    request = {1: "1", 2: accession, 3: filler, 4: _PROCEDURE, 7: _exposed(report, header), 18: accession}
    yield segment("OBR", request | {22: report.created.strftime(_TIMESTAMP), 24: "RAD", 25: status, 32: signer})


def _name(header: Dataset) -> str:
    name = components(*name_parts(header)) if is_legible(header, "PatientName") else ""
    return name or "^^^^^^U"  # the field is required, and U says that the name is unspecified


def _exposed(report: Report, header: Dataset) -> str:
    moment = exposure_time(header, report.created.tzinfo)
    return moment.strftime(_TIMESTAMP if has_time_of_day(header) else "%Y%m%d") if moment else ""
