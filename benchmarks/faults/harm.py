"""Hold what a destination has against what it should have."""

from benchmarks.faults.destinations import SIGNED, WITHDRAWN

KINDS = ("lost", "doubled", "misfiled", "withdrawn_unasked")


def harm_to(expected, filed):
    """Return what is wrong with one chart, or None. `expected` is None for a patient who should have no report."""
    standing = [report for report in filed if report.status != WITHDRAWN]
    if expected is None or expected.status == WITHDRAWN:
        return "misfiled" if standing or (filed and expected is None) else None
    if len(standing) < len(filed):
        return "withdrawn_unasked"
    if any(report.image not in (None, expected.image) for report in standing):
        return "misfiled"
    if len(standing) > 1:
        return "doubled"
    if standing and expected.status == SIGNED != standing[0].status:
        return "withdrawn_unasked"  # a draft lies over the signed report, or that has never come
    return None if standing == [expected] else "lost"


def harm_at(destination, expected):
    """Yield the kind of harm and the patient ID for each chart that is wrong. `expected` is by patient ID."""
    charts = destination.charts()
    for patient_id in sorted({*charts, *expected}):
        kind = harm_to(expected.get(patient_id), charts.get(patient_id, []))
        if kind:
            yield kind, patient_id
