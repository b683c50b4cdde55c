"""Record what each X-ray unit sends and what readers make of it, and raise and close its alerts."""

import logging
from contextlib import suppress
from typing import Literal

from pydicom import Dataset
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.errors import NotFound
from opgnode.jobs import drift
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import Job, Reading, Study, UnitAlert
from opgnode.storage.node import Node
from opgnode.storage.results import ReportGone, automatic_report
from opgnode_reporting import Report
from opgnode_reporting.dicom.header import text_of
from opgnode_reporting.reasons import Cause

Outcome = Literal["repaired", "usual"]
"""Why an alert is closed: the unit is as it was before, or is to stay as it is now."""

_log = logging.getLogger(__name__)
_MAX_NAME_CHARS = 64
_NO_ALERT = Cause("unit.no_alert", "this unit has no alert")


def unit_of(job: Job, source: Dataset) -> str:
    """Name the unit that took an image: by the header, since a PACS forwards many, or else by the sender."""
    station = text_of(source, "StationName") or text_of(source, "ManufacturerModelName")
    name = "".join(filter(str.isprintable, f"{station} {text_of(source, 'DeviceSerialNumber')}"))
    return name[:_MAX_NAME_CHARS].strip() or job.calling_ae_title


def note_reading(node: Node, session: Session, job: Job, unit: str, report: Report) -> None:
    """Record a locked job's first reading, which shows the image as it came, and raise the alerts that follow."""
    if job.uploaded:
        return
    is_old = job.background or job.from_history
    at = min(session.get_one(Study, job.id).taken_at, job.received_at) if is_old else job.received_at
    session.add(Reading(job_id=job.id, unit=unit, at=at, measures=drift.measures_of(report)))
    if not is_old:
        _raise_alerts(node, session, job, unit)


def note_signature(node: Node, session: Session, record: JobRecord, signed: Report) -> None:
    """Record how far a job's first signed report agrees with its draft, and how long it took."""
    job = record.job
    reading = session.get(Reading, job.id)
    if reading is None or reading.agreed is not None:
        return
    if not (job.background or job.from_history):
        reading.signed_after_s = max(signed.created.timestamp() - job.received_at, 0)
    with suppress(ReportGone):
        before = {finding.triple for finding in automatic_report(node, record).findings}
        after = {finding.triple for finding in signed.findings}
        reading.agreed = len(before & after)
        reading.disagreed = len(before ^ after)


def close_alerts(node: Node, user: Principal, site: str, unit: str, outcome: Outcome) -> None:
    """Close a unit's alerts, and keep the images of the state that has ended out of its usual range."""
    with node.ledger.write() as session:
        alerts = delete(UnitAlert).filter_by(site=site, unit=unit).returning(UnitAlert.since)
        since = min(session.scalars(alerts), default=None) if user.sees(site) else None
        if since is None:
            raise NotFound(_NO_ALERT())
        readings = update(Reading).where(Reading.unit == unit, Reading.job_id.in_(select(Job.id).filter_by(site=site)))
        has_ended = Reading.at >= since if outcome == "repaired" else Reading.at < since
        session.execute(readings.where(has_ended).values(is_usual=False))
        session.add(audit.event(node.ledger, user, f"closed the alert of the unit {unit} at {site} as {outcome}"))


def _raise_alerts(node: Node, session: Session, job: Job, unit: str) -> None:
    """Store each new departure. It stays until a person closes it, since a lasting fault would become the usual."""
    latest = select(Reading.at, Reading.measures).join(Job).where(Job.site == job.site, Reading.unit == unit)
    latest = latest.where(Reading.is_usual).order_by(Reading.at.desc(), Reading.job_id.desc())
    readings = session.execute(latest.limit(drift.MOST_USUAL_IMAGES + drift.RECENT_IMAGES)).all()[::-1]
    for departure in drift.departures([reading.measures for reading in readings]):
        key = {"site": job.site, "unit": unit, "measure": departure.measure}
        if session.get(UnitAlert, key) is None:
            found = {"is_above": departure.is_above, "low": float(departure.low), "high": float(departure.high)}
            since = readings[departure.first_outside].at
            session.execute(node.ledger.insert_new(UnitAlert, **key, **found, since=since))
            _log.warning("a unit has left its usual range", extra={"job": job.id, "detail": departure.measure})
