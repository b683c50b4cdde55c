"""Put a report's FHIR resources together as one transaction.

The report and its observations are conditional updates, so a later revision replaces them. The patient, study and
device are conditional creates, so what the EHR already holds about them is never overwritten.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydicom import Dataset

from opgnode_reporting.fhir import resources
from opgnode_reporting.fhir.transaction import Identifier, Json, Transaction, report_key
from opgnode_reporting.report import Finding, Report

ENTERED_IN_ERROR = "entered-in-error"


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
    earlier: Iterable[Report] = (),
    pdf: bytes | None = None,
) -> str:
    """Return the transaction Bundle as JSON text. Without `patient`, its subject is an unidentified patient.

    Each Observation of the `earlier` revisions is replaced, or else retracted.
    """
    builder = _BundleBuilder(report, header, patient)
    status = "final" if report.review else "preliminary"
    current = _observed(report)
    results = [builder.add_observation(key, finding, status) for key, finding in current.items()]
    retracted = {key: finding for key, finding in _observed(*earlier).items() if key not in current}
    body = resources.diagnostic_report(report, header, pdf) | {
        "imagingStudy": [builder.study],
        "result": results or None,
    }
    return builder.finish(body, "amended" if report.review and report.review.amends else status, retracted)


def build_retraction(report: Report, header: Dataset, patient: PatientKey | None, filed: Iterable[Report]) -> str:
    """Return a transaction that marks the report, and its `filed` revisions' Observations, as entered in error."""
    builder = _BundleBuilder(report, header, patient)
    return builder.finish(resources.retracted_report(), ENTERED_IN_ERROR, _observed(*filed))


def _observed(*reports: Report) -> dict[str, Finding]:
    """Return the findings that get an Observation, by the key that it is filed under. Possible ones get none.

    The key is the triple, and a further finding with the same triple adds its ID. EHRs store it, so it must not change.
    """
    observed: dict[str, Finding] = {}
    for report in reports:
        own: dict[str, Finding] = {}
        for finding in report.findings:
            triple = ".".join(finding.triple)
            if not finding.possible:
                own[f"{triple}.{finding.id}" if triple in own else triple] = finding
        observed |= own
    return observed


class _BundleBuilder:
    """Builds one transaction. It begins with the patient, the study and the device, to which the rest refers."""

    def __init__(self, report: Report, header: Dataset, patient: PatientKey | None) -> None:
        self._report = report
        self._header = header
        self._key = report_key(header)
        self._transaction = Transaction(self._key)
        self._subject = self._add_patient(patient)
        self.study = self._add_study()
        self._device = self._add_device()
        exposed = resources.exposure_date_time(header, report.created.tzinfo)
        self._subject_and_times = {"subject": self._subject, "effectiveDateTime": exposed, "issued": report.created}

    def add_observation(self, key: str, finding: Finding, status: str) -> Json:
        body = resources.observation(finding, self._report.wording) | self._subject_and_times
        identifier = Identifier("urn:opgnode:finding", f"{self._key}.{key}")
        lasting_id = Identifier("urn:opgnode:finding-id", f"{self._key}.{finding.id}")
        body["identifier"] = [identifier._asdict(), lasting_id._asdict()]
        body["status"] = status
        body["derivedFrom"] = [self.study]
        if not finding.by_reviewer:
            body["device"] = self._device
        if self._report.review:
            body["performer"] = [{"display": self._report.review.name}]
        return self._transaction.create_or_replace("Observation", identifier, body)

    def finish(self, content: Json, status: str, retracted: dict[str, Finding]) -> str:
        """Add the retracted Observations and then the report, and return the Bundle as JSON text."""
        for key, finding in retracted.items():
            self.add_observation(key, finding, ENTERED_IN_ERROR)
        body = content | self._subject_and_times | {"status": status}
        self._transaction.create_or_replace("DiagnosticReport", Identifier("urn:opgnode:report", self._key), body)
        return self._transaction.to_json()

    def _add_patient(self, patient: PatientKey | None) -> Json:
        if patient is None:
            return {"display": "Unidentified patient"}
        identifier = Identifier(patient.system, patient.value)
        if not patient.create:
            return {"reference": f"Patient?{identifier.search}"}
        return self._transaction.create_if_absent("Patient", identifier, resources.patient(self._header))

    def _add_study(self) -> Json:
        body = resources.imaging_study(self._header, self._report.created.tzinfo)
        body["subject"] = self._subject
        identifier = Identifier("urn:dicom:uid", f"urn:oid:{self._header.StudyInstanceUID}")
        return self._transaction.create_if_absent("ImagingStudy", identifier, body)

    def _add_device(self) -> Json:
        body = resources.device(self._report)
        digest = hashlib.sha256(json.dumps(body).encode()).hexdigest()
        identifier = Identifier("urn:opgnode:device", f"{self._report.algorithm.version}-{digest[:16]}")
        return self._transaction.create_if_absent("Device", identifier, body)
