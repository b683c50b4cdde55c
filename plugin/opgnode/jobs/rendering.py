"""Gather what the results of a job's revision are made from."""

from collections.abc import Iterable
from pathlib import Path

from pydicom import Dataset

from opgnode.jobs import routing
from opgnode.patients.identity import claimed_key
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.results import ResultInputs, letterhead_of
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.node import Node
from opgnode.storage.results import load_report, sealed_outputs
from opgnode_reporting import Finding, Report
from opgnode_reporting.vocabulary import Triple


def result_inputs(
    node: Node, record: JobRecord, report: Report, header: Dataset, radiograph: Radiograph | None
) -> ResultInputs:
    """Return the inputs for one revision. They name the patient that the job claims; the gate holds a doubted one."""
    job = record.job
    site = node.site_of(job)
    earlier_outputs = sealed_outputs(node, record, before=report.revision)
    return ResultInputs(
        report=report.model_copy(update={"created": report.created.astimezone(site.time_zone)}),
        header=header,
        radiograph=radiograph,
        patient=claimed_key(node, job, header),
        wanted=routing.wanted_objects(node, job),
        deflate_seg=True,
        for_pacs=True,
        letterhead=letterhead_of(site),
        earlier_outputs=earlier_outputs,
        retracted=retracted_findings(report, earlier_outputs),
    )


def filed_findings(outputs: Iterable[Path]) -> list[Finding]:
    """Return the findings that any of the reports in `outputs` put on a chart as an Observation."""
    filed: dict[Triple, Finding] = {}
    for output in outputs:
        filed |= {finding.triple: finding for finding in load_report(output).findings if not finding.possible}
    return list(filed.values())


def retracted_findings(report: Report, earlier_outputs: Iterable[Path]) -> list[Finding]:
    """Return the findings that the reports in `earlier_outputs` filed, and this one does not."""
    still_filed = {finding.triple for finding in report.findings if not finding.possible}
    return [finding for finding in filed_findings(earlier_outputs) if finding.triple not in still_filed]
