"""File a report as a DocumentReference, for an EHR that takes no transaction or no DiagnosticReport.

Such an EHR seldom lets a document be changed. So it gets no draft, and an amendment is a further document.
A document has what US Core requires, within what Oracle Health allows: one attachment, a time in every date, and no
author who is only a name.
"""

import base64
from datetime import UTC, date, datetime, time
from http import HTTPStatus

from opgnode.delivery.fhir import causes
from opgnode.delivery.fhir.bundle import SealedBundle
from opgnode.delivery.fhir.filing import find_chart, refuse_if_outdated
from opgnode.delivery.fhir.server import FhirServer
from opgnode.delivery.protocol import NotNeeded, OutgoingFile
from opgnode.http_client import HttpRefused
from opgnode_dicom.errors import Refused
from opgnode_reporting.fhir import ENTERED_IN_ERROR
from opgnode_reporting.fhir.transaction import Identifier, Json
from opgnode_reporting.prose import WITHDRAWN

_TYPE = "DocumentReference"
_SYSTEM = "urn:opgnode:document"
_IMAGING_NOTE = {"system": "http://loinc.org", "code": "18748-4", "display": "Diagnostic imaging study"}
_CLINICAL_NOTE = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
    "display": "Clinical Note",
}
_KEY_CHARS_IN_TITLE = 8
_WITHDRAWAL_NOTICE = {
    "contentType": "text/html;charset=utf-8",
    "data": base64.b64encode(f"<html><body><p>{WITHDRAWN}</p></body></html>".encode()).decode(),
}
"""Oracle Health wants an attachment's data in every update, and lists no plain text for one."""


def file_document(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Put a signed report on the chart that agrees, once. Raises IdentityInDoubt, NotNeeded or PeerError."""
    report = bundle.resource("DiagnosticReport")
    if report["status"] == "preliminary":
        raise NotNeeded(causes.ONLY_SIGNED())
    chart = find_chart(server, bundle.patient_identifier, file)
    key = bundle.identifier("DiagnosticReport").value
    document = _document(report, key, file.revision_name, chart)
    earlier = _documents_of(server, chart, key) or []
    latest = max(earlier, key=_signed_at, default=None)
    if latest:
        refuse_if_outdated(file, latest.get("status"), _signed_at(latest).isoformat(), report["issued"])
        document["relatesTo"] = [{"code": "replaces", "target": {"reference": f"{_TYPE}/{latest['id']}"}}]
    if any(_is_same(document, other) for other in earlier):
        return
    try:
        server.create(document)
    except HttpRefused as refusal:
        if refusal.status == HTTPStatus.NOT_FOUND:
            raise Refused(causes.TAKES_NO_DOCUMENTS, status=refusal.status, peer_words=refusal.peer_words) from refusal
        raise


def retract_documents(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Mark each of a report's documents as entered in error. Raises NotNeeded or PeerError.

    It looks on every chart with the patient's ID, since the name there may have been corrected since.
    """
    if not file.was_signed:
        raise NotNeeded(causes.NEVER_FILED())
    key = bundle.identifier("DiagnosticReport").value
    patients = server.search("Patient", bundle.patient_identifier.value_search) or []
    found = [_documents_of(server, f"Patient/{patient['id']}", key) for patient in patients]
    documents = [document for on_chart in found for document in on_chart or []]
    if not (documents or file.was_delivered or None in found):
        raise NotNeeded(causes.NEVER_FILED())
    if not documents or not server.offers(_TYPE, "update"):
        raise Refused(causes.CANNOT_WITHDRAW)
    for document in documents:
        if document.get("status") != ENTERED_IN_ERROR:
            server.update(_retracted(document))


def _document(report: Json, key: str, revision_name: str, chart: str) -> Json:
    """Return a DocumentReference with the report's PDF, or else with its text."""
    form = report["presentedForm"][-1]
    attachment = {
        "contentType": form["contentType"].replace(" ", ""),
        "data": form["data"],
        "title": f"{form['title']} {_mark(key)} {revision_name} {report['issued']}",
        "creation": report["issued"],
    }
    context: Json = {"period": _period(report)}
    if "basedOn" in report:
        context["related"] = report["basedOn"]
    return {
        "resourceType": _TYPE,
        "identifier": [Identifier(_SYSTEM, f"{key}.{revision_name}.{report['issued']}")._asdict()],
        "status": "current",
        "docStatus": report["status"],
        "type": {"coding": [_IMAGING_NOTE]},
        "category": [{"coding": [_CLINICAL_NOTE]}],
        "subject": {"reference": chart},
        "date": report["issued"],
        "description": form["title"],
        "content": [{"attachment": attachment}],
        "context": context,
    }


def _period(report: Json) -> Json:
    """Return the time within which the image was taken: the moment, the whole day, or any time up to the signature."""
    exposed = report.get("effectiveDateTime")
    if exposed is None:
        return {"end": report["issued"]}
    if "T" in exposed:
        return {"start": exposed, "end": exposed}
    issued = datetime.fromisoformat(report["issued"])
    start = datetime.combine(date.fromisoformat(exposed), time.min, issued.tzinfo)
    end = start.replace(hour=23, minute=59, second=59)
    return {"start": start.isoformat(), "end": (issued if start < issued < end else end).isoformat()}


def _retracted(document: Json) -> Json:
    """Return a document as entered in error. It holds no findings, since they may be another patient's."""
    kept = {name: value for name, value in _attachment(document).items() if name in ("title", "creation")}
    return document | {"status": ENTERED_IN_ERROR, "content": [{"attachment": kept | _WITHDRAWAL_NOTICE}]}


def _documents_of(server: FhirServer, chart: str, key: str) -> list[Json] | None:
    """Return a report's documents on a chart, or None if there is no search. Large EHRs search only by the patient."""
    query = f"patient={chart.removeprefix('Patient/')}&type={_IMAGING_NOTE['system']}|{_IMAGING_NOTE['code']}"
    found = server.search(_TYPE, query)
    if found is None:
        return None
    return [document for document in found if _identifier(document).startswith(key) or _mark(key) in _title(document)]


def _mark(key: str) -> str:
    """Return the part of a title by which a report's documents are known in an EHR that drops identifiers."""
    return f"[{key[:_KEY_CHARS_IN_TITLE]}]"


def _is_same(ours: Json, filed: Json) -> bool:
    return _identifier(ours) == _identifier(filed) or _title(ours) == _title(filed)


def _identifier(document: Json) -> str:
    values = {one.get("system"): one.get("value", "") for one in document.get("identifier", [])}
    return str(values.get(_SYSTEM, ""))


def _title(document: Json) -> str:
    return str(_attachment(document).get("title", ""))


def _signed_at(document: Json) -> datetime:
    """Return the time of a document's signature. Its `date` may be when the EHR stored it."""
    moment = _attachment(document).get("creation") or document.get("date") or "1970-01-01T00:00:00Z"
    return datetime.fromisoformat(moment).astimezone(UTC)


def _attachment(document: Json) -> Json:
    attachment: Json = (document.get("content") or [{}])[0].get("attachment", {})
    return attachment
