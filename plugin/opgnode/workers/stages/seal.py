"""The third stage: write every result of a revision once."""

from typing import NamedTuple

from pydicom import Dataset

from opgnode import causes
from opgnode.jobs import routing, units
from opgnode.jobs.deliveries import queue_revision
from opgnode.jobs.rendering import draft_shows_pixels, result_inputs, write_partial_drafts
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.review.acceptance.sampling import draw_routine
from opgnode.storage import images
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Revision
from opgnode.storage.results import EVIDENCE_FILE, find_radiograph, load_report
from opgnode.storage.spool import remove
from opgnode.workers.stages.attempt import Attempt
from opgnode_reporting.dicom.header import clean_header


class _Opened(NamedTuple):
    """What sealing needs of a job's image."""

    header: Dataset
    radiograph: Radiograph | None
    unit: str | None = None
    """The X-ray unit's name, for a draft."""


def seal(attempt: Attempt) -> None:
    """Take a job from REPORTED to SEALED, and queue its results. An upload goes nowhere, and is DELIVERED at once."""
    node = attempt.node
    record = job_record(node.ledger, attempt.job.id)
    report = load_report(node.output_of(attempt.job))
    header, radiograph, unit = _open_signed(attempt, record) if record.signatures else _open_draft(attempt)
    if not report.review:
        attempt.carry_over(EVIDENCE_FILE)
    inputs = result_inputs(node, record, report, header, radiograph)
    attempt.pipeline.write(attempt.folder, inputs)
    if not report.review:
        write_partial_drafts(node, attempt.job, attempt.folder, inputs)

    notes = list(report.warning_reasons)
    if radiograph is None and record.signatures:
        notes.append(causes.NO_OVERLAY())
    if not (attempt.job.uploaded or routing.destinations_for(node, attempt.job)):
        notes.insert(0, causes.NO_DESTINATION())
    elif attempt.job.from_history and not report.review:
        notes.insert(0, causes.FROM_HISTORY())
    with attempt.committing(JobEvent.SEAL, *notes) as (session, job):
        session.add(Revision(job_id=job.id, number=job.revision, output=job.output, sealed_at=node.ledger.now()))
        if not record.revisions:
            draw_routine(node, session, job, report)
        queue_revision(node, session, job, header, inputs.report)
        if unit is not None and not record.revisions:
            units.note_reading(node, session, job, unit, report)
        if report.review:
            units.note_signature(node, session, record, report)
    _remove_earlier_attempts(attempt)


def _open_draft(attempt: Attempt) -> _Opened:
    """Open the source. It is decoded for this stage only if a result is to show it."""
    node = attempt.node
    job = attempt.job
    if attempt.is_decoded or draft_shows_pixels(node, job):
        radiograph, unit = attempt.decode()
        return _Opened(radiograph.header, radiograph, unit)
    source = images.read_source(node, job)
    return _Opened(images.kept_header(node, job) or clean_header(source), None, units.unit_of(job, source))


def _open_signed(attempt: Attempt, record: JobRecord) -> _Opened:
    """Decode the source, or after a purge the rendition if there is one."""
    node = attempt.node
    has_source = images.stored_image(node, attempt.job) is images.StoredImage.SOURCE
    radiograph = attempt.open_source() if has_source else find_radiograph(node, record)
    return _Opened(radiograph.header if radiograph else images.stored_header(node, record), radiograph)


def _remove_earlier_attempts(attempt: Attempt) -> None:
    for folder in attempt.folder.parent.glob(f"r{attempt.job.revision}-*"):
        if folder.stem != attempt.folder.name:  # a partial draft has a suffix
            remove(folder)
