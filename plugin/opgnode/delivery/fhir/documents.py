"""File a report as a DocumentReference, for an EHR that takes no transaction or no DiagnosticReport.

Such an EHR seldom lets a document be changed. So it gets no draft, and an amendment is a further document.
"""

from opgnode.delivery.fhir import causes
from opgnode.delivery.fhir.bundle import SealedBundle
from opgnode.delivery.fhir.filing import find_chart
from opgnode.delivery.fhir.server import FhirServer
from opgnode.delivery.protocol import NotNeeded, OutgoingFile
from opgnode_dicom.errors import Refused
from opgnode_reporting.fhir import ENTERED_IN_ERROR
from opgnode_reporting.fhir.transaction import Identifier, Json

_TYPE = "DocumentReference"
_SYSTEM = "urn:opgnode:document"
_IMAGING_NOTE = {"system": "http://loinc.org", "code": "18748-4", "display": "Diagnostic imaging study"}


def file_document(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Put a signed report's PDF on the chart that agrees, once. Raises IdentityInDoubt, NotNeeded or PeerError."""
    report = bundle.resource("DiagnosticReport")
    if report["status"] == "preliminary":
        raise NotNeeded(causes.ONLY_SIGNED())
    chart = find_chart(server, bundle.patient_identifier, file)
    key = bundle.identifier("DiagnosticReport").value
    identifier = Identifier(_SYSTEM, f"{key}.{file.revision_name}.{report['issued']}")
    earlier = _documents_of(server, chart, key)
    if any(identifier._asdict() in document["identifier"] for document in earlier):
        return
    latest = max(earlier, key=lambda document: document.get("date", ""), default=None)
    if latest and file.may_be_outdated and latest.get("date", "") > report["issued"]:
        raise NotNeeded(causes.HAS_LATER_REPORT())
    document = _document(report, identifier, chart)
    if latest:
        document["relatesTo"] = [{"code": "replaces", "target": {"reference": f"{_TYPE}/{latest['id']}"}}]
    server.write("POST", _TYPE, document)


def retract_documents(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Mark each of a report's documents as entered in error. Raises IdentityInDoubt, NotNeeded or PeerError."""
    if not file.was_signed:
        raise NotNeeded(causes.NEVER_FILED())
    chart = find_chart(server, bundle.patient_identifier, file)
    documents = _documents_of(server, chart, bundle.identifier("DiagnosticReport").value)
    if not documents or not server.offers(_TYPE, "update"):
        raise Refused(causes.CANNOT_WITHDRAW)
    for document in documents:
        server.write("PUT", f"{_TYPE}/{document['id']}", document | {"status": ENTERED_IN_ERROR})


def _documents_of(server: FhirServer, chart: str, key: str) -> list[Json]:
    """Return a report's documents on a chart. Large EHRs search documents only by their patient."""
    found = server.search(_TYPE, f"patient={chart}&type={_IMAGING_NOTE['code']}") or []
    return [
        document
        for document in found
        if any(
            one.get("system") == _SYSTEM and one.get("value", "").startswith(key)
            for one in document.get("identifier", [])
        )
    ]


def _document(report: Json, identifier: Identifier, chart: str) -> Json:
    context = {"related": report["basedOn"]} if "basedOn" in report else {}
    if "effectiveDateTime" in report:
        context["period"] = {"start": report["effectiveDateTime"]}
    document = {
        "resourceType": _TYPE,
        "identifier": [identifier._asdict()],
        "status": "current",
        "docStatus": report["status"],
        "type": {"coding": [_IMAGING_NOTE]},
        "subject": {"reference": chart},
        "date": report["issued"],
        "author": [*report["resultsInterpreter"], *report["performer"]],
        "authenticator": report["resultsInterpreter"][0],
        "description": report["presentedForm"][0]["title"],
        "content": [{"attachment": attachment} for attachment in reversed(report["presentedForm"])],
    }
    return document | {"context": context} if context else document
