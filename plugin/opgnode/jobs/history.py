"""What a patient's previous radiograph showed."""

from datetime import date, datetime, time, tzinfo

from opgnode.patients.identity import studies_of_same_patient
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Job, Study
from opgnode.storage.node import Node
from opgnode.storage.results import ReportGone, latest_report
from opgnode_reporting import Report
from opgnode_reporting.changes import compare
from opgnode_reporting.report import Comparison


def previous(node: Node, job: Job, study: Study) -> JobRecord | None:
    """Return the patient's latest earlier study that has findings. An upload or a retake does not count."""
    for other in reversed(studies_of_same_patient(node, job, study)):
        if other.withheld or not _is_surely_before(other, study, node.site_of(job).time_zone):
            continue
        record = job_record(node.ledger, other.job_id)
        if record.job.study_instance_uid != job.study_instance_uid:
            return record
    return None


def comparison(node: Node, job: Job, study: Study, report: Report) -> Comparison | None:
    """Return what has changed since the patient's previous study. None if there is nothing to compare."""
    earlier = previous(node, job, study) if report.is_trusted else None
    if earlier is None or earlier.study is None:
        return None
    try:
        earlier_report = latest_report(node, earlier)
    except ReportGone:  # an old folder that was removed by hand must not stop today's image
        return None
    if not earlier_report.is_trusted:
        return None
    return compare(earlier_report, date.fromisoformat(earlier.study.taken_on), report)


def _is_surely_before(one: Study, other: Study, time_zone: tzinfo | None) -> bool:
    """Return whether the headers put one study before another. The order of their arrival says nothing.

    An image without a date may be of any age, and one without a time, which is stored as midnight, of any hour.
    """
    if not (one.taken_on and other.taken_on):
        return False
    has_time = datetime.fromtimestamp(one.taken_at, time_zone).time() != time.min
    return one.taken_on < other.taken_on or (one.taken_at < other.taken_at and has_time)
