"""Gather what the results of a job's revision are made from."""

from pydicom import Dataset

from opgnode.jobs import routing
from opgnode.patients.identity import claimed_key
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.results import ResultInputs, letterhead_of
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.node import Node
from opgnode.storage.results import sealed_outputs
from opgnode_reporting import Report


def result_inputs(
    node: Node, record: JobRecord, report: Report, header: Dataset, radiograph: Radiograph | None
) -> ResultInputs:
    """Return the inputs for one revision. They name the patient that the job claims; the gate holds a doubted one."""
    job = record.job
    site = node.site_of(job)
    return ResultInputs(
        report=report.model_copy(update={"created": report.created.astimezone(site.time_zone)}),
        header=header,
        radiograph=radiograph,
        patient=claimed_key(node, job, header),
        wanted=routing.wanted_objects(node, job),
        deflate_seg=True,
        for_pacs=True,
        letterhead=letterhead_of(site),
        earlier_outputs=sealed_outputs(node, record, before=report.revision),
    )
