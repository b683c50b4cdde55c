"""Put a report's FHIR resources together as one transaction.

The report and its observations are conditional updates, so a later revision replaces them. The patient, study and
device are conditional creates, so what the EHR already holds about them is never overwritten.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydicom import Dataset

from opgnode_reporting.fhir import resources
from opgnode_reporting.fhir.transaction import Identifier, Json, Transaction, report_key
from opgnode_reporting.report import Finding, Report

ENTERED_IN_ERROR = "entered-in-error"

Filed = Mapping[str, Json]
"""What earlier revisions' Observations say, by the last part of their identifiers."""

_WHAT_AN_OBSERVATION_SAYS = ("category", "code", "valueCodeableConcept", "bodySite")


@dataclass(frozen=True)
class PatientKey:
    """The identifier that the EHR knows the patient by."""

    system: str
    value: str
    create: bool = True
    """Whether to add a patient that the EHR lacks. If not, the EHR refuses the transaction."""
    issuer: str = field(default="", compare=False)
    """The name that `system` stands for, if it has one."""


def build_bundle(
    report: Report,
    header: Dataset,
    patient: PatientKey | None,
    *,
    filed: Filed | None = None,
    pdf: bytes | None = None,
) -> str:
    """Return the transaction Bundle as JSON text. Without `patient`, its subject is an unidentified patient.

    A finding that is only possible gets no Observation. Each of those `filed` is replaced, or else retracted.
    """
    builder = _BundleBuilder(report, header, patient)
    status = "final" if report.review else "preliminary"
    unmatched = dict(filed or {})
    results = []
    for finding in report.findings:
        if not finding.possible:
            key = _observation_key(finding, unmatched)
            unmatched.pop(key, None)
            results.append(builder.add_finding(key, finding, status))
    builder.retract_observations(unmatched)
    is_amendment = report.review is not None and report.review.amends
    builder.add_diagnostic_report(results, "amended" if is_amendment else status, pdf)
    return builder.transaction.to_json()


def build_retraction(report: Report, header: Dataset, patient: PatientKey | None, filed: Filed) -> str:
    """Return a transaction that marks the report, and the Observations `filed`, as entered in error."""
    builder = _BundleBuilder(report, header, patient)
    builder.retract_observations(filed)
    builder.add_retracted_report()
    return builder.transaction.to_json()


def observations_in(bundle: str) -> Filed:
    """Return the Observations that a bundle files, and does not retract. Raises ValueError if it is no JSON."""
    filed = {}
    for entry in json.loads(bundle)["entry"]:
        resource = entry["resource"]
        if resource["resourceType"] == "Observation" and resource["status"] != ENTERED_IN_ERROR:
            _report_key, _, key = resource["identifier"][0]["value"].partition(".")
            filed[key] = {name: resource[name] for name in _WHAT_AN_OBSERVATION_SAYS}
    return filed


def _observation_key(finding: Finding, filed: Filed) -> str:
    """Return a finding's ID, unless an earlier release filed it under its triple. That Observation is then kept."""
    triple = ".".join(finding.triple)
    return triple if triple in filed and finding.id not in filed else finding.id


class _BundleBuilder:
    """Builds one transaction. It begins with the patient, the study and the device, to which the rest refers."""

    def __init__(self, report: Report, header: Dataset, patient: PatientKey | None) -> None:
        self._report = report
        self._header = header
        self._key = report_key(header)
        self.transaction = Transaction(self._key)
        self._subject = self._add_patient(patient)
        self._study = self._add_study()
        self._device = self._add_device()

    def add_finding(self, key: str, finding: Finding, status: str) -> Json:
        body = resources.observation(finding, self._report.wording)
        if not finding.by_reviewer:
            body["device"] = self._device
        return self._add_observation(key, body, status)

    def retract_observations(self, filed: Filed) -> None:
        for key, body in filed.items():
            self._add_observation(key, body, ENTERED_IN_ERROR)

    def add_diagnostic_report(self, results: list[Json], status: str, pdf: bytes | None) -> None:
        body = resources.diagnostic_report(self._report, pdf) | self._subject_and_times()
        body["status"] = status
        body["imagingStudy"] = [self._study]
        body["basedOn"] = resources.order(self._header)
        body["result"] = results or None
        if self._report.review:
            body["resultsInterpreter"] = [{"display": self._report.review.name}]
            body["performer"] = [{"display": self._report.review.organisation}]
        self.transaction.create_or_replace("DiagnosticReport", Identifier("urn:opgnode:report", self._key), body)

    def add_retracted_report(self) -> None:
        body = resources.retracted_report() | self._subject_and_times()
        body["status"] = ENTERED_IN_ERROR
        self.transaction.create_or_replace("DiagnosticReport", Identifier("urn:opgnode:report", self._key), body)

    def _add_observation(self, key: str, content: Json, status: str) -> Json:
        body = content | self._subject_and_times()
        body["status"] = status
        body["derivedFrom"] = [self._study]
        if self._report.review:
            body["performer"] = [{"display": self._report.review.name}]
        identifier = Identifier("urn:opgnode:finding", f"{self._key}.{key}")
        return self.transaction.create_or_replace("Observation", identifier, body)

    def _add_patient(self, patient: PatientKey | None) -> Json:
        if patient is None:
            return {"display": "Unidentified patient"}
        identifier = Identifier(patient.system, patient.value)
        if not patient.create:
            return {"reference": f"Patient?{identifier.search}"}
        return self.transaction.create_if_absent("Patient", identifier, resources.patient(self._header))

    def _add_study(self) -> Json:
        body = resources.imaging_study(self._header, self._report.created.tzinfo)
        body["subject"] = self._subject
        identifier = Identifier("urn:dicom:uid", f"urn:oid:{self._header.StudyInstanceUID}")
        return self.transaction.create_if_absent("ImagingStudy", identifier, body)

    def _add_device(self) -> Json:
        body = resources.device(self._report)
        digest = hashlib.sha256(json.dumps(body).encode()).hexdigest()
        identifier = Identifier("urn:opgnode:device", f"{self._report.algorithm.version}-{digest[:16]}")
        return self.transaction.create_if_absent("Device", identifier, body)

    def _subject_and_times(self) -> Json:
        created = self._report.created
        exposed = resources.exposure_date_time(self._header, created.tzinfo)
        return {"subject": self._subject, "effectiveDateTime": exposed, "issued": created}
