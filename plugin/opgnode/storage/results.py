"""Read back what a job's stages left in the spool."""

import math
from pathlib import Path

from pydantic import ValidationError

from opgnode import causes
from opgnode.errors import Conflict
from opgnode.pipeline.detection.combining import with_watched
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.results import REPORT_FILE
from opgnode.storage import images
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.node import Node
from opgnode_reporting import Report

EVIDENCE_FILE = "evidence.json"


class ReportGone(Conflict):
    """The ledger knows a report that the spool no longer has."""


def load_report(output: Path) -> Report:
    """Return the report in a folder of results."""
    return Report.model_validate_json((output / REPORT_FILE).read_bytes())


def sealed_outputs(node: Node, record: JobRecord, *, before: float = math.inf) -> list[Path]:
    """Return the folder of each sealed revision, or of those before a given one, oldest first."""
    folder = node.spool.folder(record.job.folder)
    return [folder / revision.output for revision in record.revisions if revision.number < before]


def latest_report(node: Node, record: JobRecord) -> Report:
    """Return the job's newest report. A signature counts before it is sealed. Raises Conflict if there is none."""
    if not record.revisions:
        raise Conflict(causes.NO_REPORT(job=record.job.id))
    output = record.signatures[-1].output if record.signatures else record.revisions[-1].output
    return stored_report(node, record, output)


def report_of_revision(node: Node, record: JobRecord, number: int) -> Report:
    """Return the report of a sealed revision. Raises ReportGone."""
    outputs = {revision.number: revision.output for revision in record.revisions}
    return stored_report(node, record, outputs.get(number, ""))


def automatic_report(node: Node, record: JobRecord) -> Report:
    """Return the newest reading that nobody edited, of a job that has a report. Raises ReportGone."""
    return stored_report(node, record, _automatic_output(record))


def watched_reports(node: Node, record: JobRecord) -> dict[str, Report]:
    """Return, by each watched model's name, the automatic report as it would have been with that model in use.

    The last of such a report's `models` is the watched one. Empty if none ran, or if the evidence is lost.
    """
    evidence = stored_evidence(node, record)
    if evidence is None:
        return {}
    return {name: ground(with_watched(evidence, name), node.local_time(record.job)) for name in evidence.watched}


def stored_evidence(node: Node, record: JobRecord) -> Evidence | None:
    """Return the evidence of the automatic report, or None if it is lost."""
    file = node.spool.folder(record.job.folder) / _automatic_output(record) / EVIDENCE_FILE
    try:
        return Evidence.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _automatic_output(record: JobRecord) -> str:
    signed = {signature.revision for signature in record.signatures}
    automatic = [revision for revision in record.revisions if revision.number not in signed]
    return automatic[-1].output


def find_radiograph(node: Node, record: JobRecord) -> Radiograph | None:
    """Return the job's source, or after a purge its rendition. None if no pixels are left.

    A job without a report gives None too, since no worker has yet decoded its image unharmed.
    """
    if not record.revisions:
        return None
    stored = images.stored_image(node, record.job)
    if stored is images.StoredImage.SOURCE:
        return images.open_source(node, record.job)
    if stored is images.StoredImage.RENDITION:
        return images.open_rendition(node, record.job, latest_report(node, record).source)
    return None


def read_radiograph(node: Node, record: JobRecord) -> Radiograph:
    """Return the same as `find_radiograph`, but raise Conflict where that gives None."""
    radiograph = find_radiograph(node, record)
    if radiograph is None:
        raise Conflict(causes.NO_IMAGE(job=record.job.id))
    return radiograph


def stored_report(node: Node, record: JobRecord, output: str) -> Report:
    """Return the report in one of a job's folders of results. Raises ReportGone."""
    try:
        return load_report(node.spool.folder(record.job.folder) / output)
    except (FileNotFoundError, ValidationError) as error:
        raise ReportGone(causes.REPORT_GONE(job=record.job.id)) from error
