"""A job's row among the studies: whose it says it is, from intake on, and what its latest report found."""

import json

from pydicom import Dataset
from sqlalchemy.orm import Session

from opgnode.patients.identifiers import patient_hash
from opgnode.storage.ledger import search
from opgnode.storage.ledger.schema import Job, Study
from opgnode.storage.node import Node
from opgnode_reporting import Report, rules
from opgnode_reporting.dicom.header import exposure_time, iso_date, readable_name, text_of
from opgnode_reporting.fhir import PatientKey

_MAX_TEXT_CHARS = 200


def study_of(
    node: Node, job: Job, header: Dataset, key: PatientKey | None = None, report: Report | None = None
) -> Study:
    """Return the row for a cleaned header. An image without a date is given none."""
    exposed = exposure_time(header, node.site_of(job).time_zone)
    findings = report.findings if report else ()
    urgent = [finding.triple for finding in rules.urgent_findings(report)] if report else []
    return Study(
        job_id=job.id,
        patient_key=patient_hash(key),
        patient_name=_storable(readable_name(header)),
        patient_id=_storable(job.assigned_patient_id or text_of(header, "PatientID")),
        issuer=_storable(
            job.assigned_issuer or "" if job.assigned_patient_id else text_of(header, "IssuerOfPatientID")
        ),
        born=iso_date(header.PatientBirthDate),
        sex=header.PatientSex,
        taken_at=exposed.timestamp() if exposed else job.received_at,
        taken_on=exposed.date().isoformat() if exposed else "",
        accession=_storable(text_of(header, "AccessionNumber")),
        withheld=bool(report and report.withheld),
        findings=len(findings),
        urgent=json.dumps(urgent),
    )


def save_study(session: Session, study: Study, header: Dataset, file_name: str) -> None:
    """Store the row, and have it found by the name in each of its scripts, its numbers and its file's name."""
    session.merge(study)
    texts = [text_of(header, keyword) for keyword in ("PatientName", "PatientID", "AccessionNumber")]
    search.index(session, study.job_id, "\n".join(map(_storable, [*texts, study.patient_id, file_name])))


def _storable(text: str) -> str:
    """PostgreSQL refuses a NUL."""
    return text.replace("\0", "")[:_MAX_TEXT_CHARS]
