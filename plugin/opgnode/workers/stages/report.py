"""The second stage: turn the stored evidence into a report, and compare that with the patient's previous one."""

import logging

from opgnode.jobs import history, model_uses
from opgnode.patients.identity import identify
from opgnode.patients.studies import study_of
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.results import REPORT_FILE
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.results import EVIDENCE_FILE
from opgnode.workers.stages.attempt import Attempt
from opgnode_reporting.changes import with_comparison

_log = logging.getLogger(__name__)


def write_report(attempt: Attempt) -> None:
    """Take a job from DETECTED to REPORTED."""
    node = attempt.node
    job = attempt.job
    evidence = Evidence.model_validate_json((node.output_of(job) / EVIDENCE_FILE).read_bytes())
    created = node.local_time(job)
    report = attempt.pipeline.report(
        evidence, attempt.open_source, created=created, revision=job.revision, site=node.site_of(job)
    )
    for step in report.steps:
        if step.failed and step.tool != "word":
            _log.warning("model failed", extra={"job": job.id, "peer": step.source, "detail": step.outcome})
    header = attempt.open_for_draft().header
    with node.ledger.read() as session:
        identity = identify(node, session, job, header)
    study = study_of(node, job, header, identity.key)
    report = with_comparison(report, history.comparison(node, job, study, report))
    (attempt.folder / REPORT_FILE).write_text(report.model_dump_json(), "utf-8")
    attempt.carry_over(EVIDENCE_FILE)
    packs = [*report.models, *(watched.model for watched in evidence.watched.values())]
    models = [(pack.name, pack.sha256) for pack in packs]
    if report.steps:
        models += [(model.model, "") for model in node.settings.vlm.models.values()]
    with attempt.committing(JobEvent.REPORT) as (session, _):
        model_uses.note_uses(node, session, job, models)
