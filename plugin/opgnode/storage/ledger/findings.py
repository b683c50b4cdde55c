"""Keep the index of findings in step with each job's latest report. `lifecycle` empties it for a withdrawn job."""

from typing import Any

from sqlalchemy import delete, insert
from sqlalchemy.orm import Session

from opgnode.storage.ledger.schema import IndexedFinding, Job
from opgnode_reporting import Report


def index(session: Session, job: Job, taken_on: str, report: Report) -> None:
    """Have a locked job found by the findings of this report, and by no others."""
    session.execute(delete(IndexedFinding).filter_by(job_id=job.id))
    if rows := rows_of(report, job_id=job.id, site=job.site, taken_on=taken_on):
        session.execute(insert(IndexedFinding), rows)


def rows_of(report: Report, *, job_id: int, site: str, taken_on: str) -> list[dict[str, Any]]:
    """Return a row for each place of each finding."""
    of_study = {"job_id": job_id, "site": site, "taken_on": taken_on}
    of_report = {"revision": report.revision, "signed": report.review is not None, "trusted": report.is_trusted}
    rows = []
    for number, finding in enumerate(report.findings):
        stated = {name: getattr(finding, name) for name in ("kind", "location", "field", "value", "possible")}
        stated |= {"number": number, "finding_id": finding.id, "span": " ".join(finding.span)}
        for place in {finding.location, *finding.span}:
            rows.append(of_study | of_report | stated | {"place": place, "is_location": place == finding.location})
    return rows
