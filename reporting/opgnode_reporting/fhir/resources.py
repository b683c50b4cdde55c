"""What each FHIR resource says. The bundle adds identifiers, statuses and the references between them."""

import base64
import re
from datetime import datetime, tzinfo
from html import escape

from pydicom import Dataset
from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import PRIVATE_SCHEME, site_code, site_laterality, site_name
from opgnode_reporting.dicom.character_sets import is_legible
from opgnode_reporting.dicom.header import birth_date, exposure_time, has_time_of_day, name_parts, text_of
from opgnode_reporting.dicom.qualifiers import UNITS, own_code, qualifiers
from opgnode_reporting.fhir.transaction import Json
from opgnode_reporting.report import Finding, Report, SectionId, Unit
from opgnode_reporting.sections import TITLE, footer, lines_of, plain_text, sections
from opgnode_reporting.tooth import Tooth, is_tooth
from opgnode_reporting.wording import Wording

_OUR_CODES = "urn:opgnode:codes"
_SYSTEM_OF_SCHEME = {"SCT": "http://snomed.info/sct", PRIVATE_SCHEME: _OUR_CODES}
_HL7 = "http://terminology.hl7.org/CodeSystem"
_DENTAL_CATEGORY = "http://hl7.org/fhir/us/dental-data-exchange/CodeSystem/dental-category"
_PANORAMIC_MODALITY = {
    "system": "http://dicom.nema.org/resources/ontology/DCM",
    "code": "PX",
    "display": "Panoramic X-Ray",
}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")
_IN_THE_CONCLUSION = (SectionId.WARNINGS, SectionId.IMPRESSION, SectionId.RECOMMENDATIONS, SectionId.COMMENT)
_GENDERS = {"M": "male", "F": "female", "O": "other"}
_FIRST_YEAR_OF_STANDARD_TIME = 1973
"""Before then, some zones were off by seconds too, which FHIR cannot write."""


def patient(header: Dataset) -> Json:
    """Return a Patient's name, gender and birth date, as far as the header has them."""
    born = birth_date(header)
    return {
        "name": _human_names(header),
        "gender": _GENDERS.get(header.PatientSex),
        "birthDate": datetime.fromisoformat(born).date() if born else None,
    }


def imaging_study(header: Dataset, zone: tzinfo | None) -> Json:
    """Return an ImagingStudy that lists the source image. Its time is taken to be in `zone`."""
    sop_class = {"system": "urn:ietf:rfc:3986", "code": f"urn:oid:{header.SOPClassUID}"}
    instance = {"uid": header.SOPInstanceUID, "sopClass": sop_class}
    return {
        "status": "available",
        "started": exposure_date_time(header, zone),
        "modality": [_PANORAMIC_MODALITY],
        "series": [{"uid": header.SeriesInstanceUID, "modality": _PANORAMIC_MODALITY, "instance": [instance]}],
    }


def device(report: Report) -> Json:
    """Return a Device that names the software and each model pack."""
    versions = [{"type": {"text": "software"}, "value": report.algorithm.version}]
    for model in report.models:
        digest = f" sha256:{model.sha256}" if model.sha256 else ""
        versions.append({"type": {"text": "weights"}, "value": model.name + digest})
    return {"deviceName": [{"name": report.algorithm.name, "type": "model-name"}], "version": versions}


def observation(finding: Finding, wording: Wording) -> Json:
    """Return an Observation whose code is the finding's field, and whose value is its term."""
    distinct_codes = dict.fromkeys([finding.term.code, finding.term.private_code])
    return {
        "category": [
            _concept(f"{_HL7}/observation-category", "imaging", "Imaging"),
            _concept(_DENTAL_CATEGORY, "dental", "Dental"),
        ],
        "code": _own_concept(own_code(finding.field)),
        "valueCodeableConcept": {
            "coding": [_coding(code) for code in distinct_codes],
            "text": prose.describe(finding, wording),
        },
        "bodySite": _body_site(finding.location, wording),
        "component": _components(finding, wording) or None,
    }


def _order(header: Dataset) -> list[Json] | None:
    """Return a reference to the order, by its accession number."""
    accession = _CONTROL_CHARACTERS.sub("", text_of(header, "AccessionNumber"))
    identifier = {"type": _concept(f"{_HL7}/v2-0203", "ACSN", "Accession ID"), "value": accession}
    return [{"type": "ServiceRequest", "identifier": identifier}] if accession else None


def diagnostic_report(report: Report, header: Dataset, pdf: bytes | None) -> Json:
    """Return a DiagnosticReport with the report in words: as a narrative, a conclusion and attachments."""
    essentials = lines_of(report, *_IN_THE_CONCLUSION)
    conclusion = [*essentials, report.wording.notation_note, prose.status(report), *prose.limits(report)]
    attachment = {
        "contentType": "text/plain; charset=utf-8",
        "title": report.wording.say(TITLE),
        "data": base64.b64encode(plain_text(report).encode()),
    }
    paper = [attachment | {"contentType": "application/pdf", "data": base64.b64encode(pdf)}] if pdf else []
    return {
        "language": report.language,
        "text": {"status": "generated", "div": _narrative(report)},
        **_kind_of_report(),
        "conclusion": " ".join(conclusion),
        "presentedForm": [attachment, *paper],
        "basedOn": _order(header),
        "resultsInterpreter": [{"display": report.review.name}] if report.review else None,
        "performer": [{"display": report.review.organisation}] if report.review else None,
    }


def retracted_report() -> Json:
    """Return a DiagnosticReport that holds no findings, since they may be another patient's."""
    return {**_kind_of_report(), "conclusion": prose.WITHDRAWN}


def _kind_of_report() -> Json:
    return {
        "category": [_concept(f"{_HL7}/v2-0074", "RAD", "Radiology")],
        "code": _concept("http://loinc.org", "24828-6", "XR tomography Mandible Panoramic")
        | {"text": "Panoramic radiograph"},
    }


def exposure_date_time(header: Dataset, zone: tzinfo | None) -> str | None:
    """Return the study's time in `zone` as a FHIR dateTime, or only its day where the time cannot be given."""
    moment = exposure_time(header, zone)
    if moment is None:
        return None
    if has_time_of_day(header) and moment.year >= _FIRST_YEAR_OF_STANDARD_TIME:
        return moment.isoformat()
    return moment.date().isoformat()


def _human_names(header: Dataset) -> list[Json] | None:
    if not is_legible(header, "PatientName"):
        return None
    family, *given_and_middle = (_CONTROL_CHARACTERS.sub("", part).strip() for part in name_parts(header))
    given = [name for name in given_and_middle if name]
    if not family and not given:
        return None
    return [{"family": family or None, "given": given or None}]


def _concept(system: str, code: str, display: str) -> Json:
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def _coding(code: Code) -> Json:
    return {"system": _SYSTEM_OF_SCHEME[code.scheme_designator], "code": code.value, "display": code.meaning}


def _own_concept(code: Code) -> Json:
    return _concept(_OUR_CODES, code.value, code.meaning)


def _components(finding: Finding, wording: Wording) -> list[Json]:
    """Return a finding's confidence, measurements and qualifiers, and each tooth of its span."""
    components = [] if finding.by_reviewer else [_quantity("confidence", round(finding.confidence * 100), "%")]
    components += [_quantity(measured.name, measured.value, measured.unit) for measured in finding.measurements]
    for name, value in qualifiers(finding):
        components.append({"code": _own_concept(name), "valueCodeableConcept": _own_concept(value)})
    for tooth in finding.span:
        components.append({"code": _own_concept(own_code("span")), "valueCodeableConcept": _body_site(tooth, wording)})
    return components


def _quantity(name: str, value: float, unit: Unit) -> Json:
    quantity = {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": UNITS[unit].value}
    return {"code": _own_concept(own_code(name)), "valueQuantity": quantity}


def _body_site(location: str, wording: Wording) -> Json:
    codings = [_coding(site_code(location)) | {"display": site_name(location)}]
    if is_tooth(location) and not Tooth(location).primary:  # HL7's FDI code system has no primary teeth
        codings.append({"system": f"{_HL7}/ex-tooth", "code": location, "display": location})
    elif site_laterality(location):
        codings.append({"system": _OUR_CODES, "code": location, "display": site_name(location)})
    return {"coding": codings, "text": wording.long_name(location)}


def _narrative(report: Report) -> str:
    parts = [f"<p><b>{escape(prose.status(report))}</b></p>"]
    for section in sections(report):
        items = "".join(f"<li>{escape(line)}</li>" for line in section.lines)
        parts.append(f"<h3>{escape(section.title)}</h3><ul>{items}</ul>")
    parts.append(f"<p>{escape(footer(report))}</p>")
    return f'<div xmlns="http://www.w3.org/1999/xhtml">{"".join(parts)}</div>'
