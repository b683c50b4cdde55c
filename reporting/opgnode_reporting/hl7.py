"""The report as an HL7 v2.5.1 ORU^R01 message, in UTF-8."""

import base64
import secrets
from collections.abc import Iterator, Mapping

from pydicom import Dataset
from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import PRIVATE_SCHEME, site_code
from opgnode_reporting.dicom.character_sets import is_legible
from opgnode_reporting.dicom.header import birth_date, exposure_time, has_time_of_day, name_parts, text_of
from opgnode_reporting.dicom.qualifiers import UNITS, own_code, qualifiers
from opgnode_reporting.fhir import PatientKey
from opgnode_reporting.fhir.transaction import report_key
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.sections import plain_text
from opgnode_reporting.wording import Wording

_Fields = Mapping[int, str]
"""A segment's fields by their numbers, escaped already."""

_HEAD = "MSH|^~\\&"
_ESCAPES = str.maketrans({"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\"})
_CONTROL_CHARACTERS = dict.fromkeys([*range(0x20), 0x7F], " ")
_TIMESTAMP = "%Y%m%d%H%M%S%z"
_PROCEDURE = "24828-6^Panoramic radiograph^LN"
_REPORT = "18748-4^Diagnostic imaging study^LN"
_FINDING_SITE = "363698007^Finding site^SCT"
_CONTROL_ID_BYTES = 10


def build_message(report: Report, header: Dataset, patient: PatientKey | None, pdf: bytes) -> str:
    """Return a preliminary, final or corrected result: the text, each sure finding, and the PDF."""
    status = "P" if report.review is None else "C" if report.review.amends else "F"
    lines = "~".join(map(_escape, plain_text(report).splitlines()))
    observations = [{2: "TX", 3: _REPORT, 4: "1", 5: lines}]
    for finding in report.findings:
        if not finding.possible:
            observations += _coded(finding, report.wording)
    observations.append({2: "ED", 3: _REPORT, 4: "2", 5: f"^application^pdf^Base64^{base64.b64encode(pdf).decode()}"})
    results = [_segment("OBX", {1: str(number), 11: status} | fields) for number, fields in enumerate(observations, 1)]
    return "\r".join([*_opening(report, header, patient, status), *results, ""])


def build_cancellation(report: Report, header: Dataset, patient: PatientKey | None) -> str:
    """Return a message that cancels the result. It holds no finding, since they may be another patient's."""
    notice = _segment("OBX", {1: "1", 2: "TX", 3: _REPORT, 4: "1", 5: prose.WITHDRAWN, 11: "W"})
    return "\r".join([*_opening(report, header, patient, "X"), notice, ""])


def addressed(message: str, application: str, facility: str) -> str:
    """Return a message with its receiver's names in MSH-5 and MSH-6."""
    *before, _, _, after = message.split("|", 6)
    return "|".join([*before, _escape(application), _escape(facility), after])


def _opening(report: Report, header: Dataset, patient: PatientKey | None, status: str) -> Iterator[str]:
    """Yield MSH, PID, ORC and OBR. The filler's number never changes, so a later message replaces an earlier one."""
    created = report.created.strftime(_TIMESTAMP)
    organisation = _escape(report.review.organisation) if report.review else ""
    control_id = secrets.token_hex(_CONTROL_ID_BYTES)
    head = {3: "OPGNODE", 4: organisation, 7: created, 9: "ORU^R01^ORU_R01", 10: control_id, 11: "P", 12: "2.5.1"}
    yield _segment(_HEAD, head | {18: "UNICODE UTF-8"}, first=3)
    identifier = _components(patient.value, "", "", patient.issuer, "MR") if patient else ""
    yield _segment("PID", {1: "1", 3: identifier, 5: _name(header), 7: birth_date(header), 8: header.PatientSex})
    accession = _escape(text_of(header, "AccessionNumber"))
    filler = f"{report_key(header)}^OPGNODE"
    yield _segment("ORC", {1: "RE", 2: accession, 3: filler})
    signer = f"&{_escape(report.review.name)}" if report.review else ""
    request = {1: "1", 2: accession, 3: filler, 4: _PROCEDURE, 7: _exposed(report, header), 18: accession}
    yield _segment("OBR", request | {22: created, 24: "RAD", 25: status, 32: signer})


def _coded(finding: Finding, wording: Wording) -> list[dict[int, str]]:
    """Return the OBX fields for a finding, its sites, its qualifiers and its measurements. The sub-ID is its ID."""
    value = _concept(finding.term.code, prose.describe(finding, wording), finding.term.private_code.value)
    observations = [{2: "CWE", 3: _code(own_code(finding.field)), 5: value}]
    for location in finding.locations:
        site = _concept(site_code(location), wording.long_name(location), location)
        observations.append({2: "CWE", 3: _FINDING_SITE, 5: site})
    for name, qualifier in qualifiers(finding):
        observations.append({2: "CWE", 3: _code(name), 5: _code(qualifier)})
    for measured in finding.measurements:
        number = f"{measured.value:g}"
        observations.append({2: "NM", 3: _code(own_code(measured.name)), 5: number, 6: _code(UNITS[measured.unit])})
    return [fields | {4: _escape(finding.id)} for fields in observations]


def _code(code: Code) -> str:
    return _components(code.value, code.meaning, code.scheme_designator)


def _concept(code: Code, words: str, exact_code: str) -> str:
    """Return a coded value, with our own exact code as its alternate."""
    return _components(code.value, words, code.scheme_designator, exact_code, "", PRIVATE_SCHEME)


def _name(header: Dataset) -> str:
    name = _components(*name_parts(header)) if is_legible(header, "PatientName") else ""
    return name or "^^^^^^U"  # the field is required, and U says that the name is unspecified


def _exposed(report: Report, header: Dataset) -> str:
    moment = exposure_time(header, report.created.tzinfo)
    return moment.strftime(_TIMESTAMP if has_time_of_day(header) else "%Y%m%d") if moment else ""


def _segment(name: str, fields: _Fields, first: int = 1) -> str:
    values = [fields.get(number, "") for number in range(first, max(fields) + 1)]
    return "|".join([name, *values]).rstrip("|")


def _components(*texts: str) -> str:
    return "^".join(map(_escape, texts)).rstrip("^")


def _escape(text: str) -> str:
    return text.translate(_ESCAPES | _CONTROL_CHARACTERS)
