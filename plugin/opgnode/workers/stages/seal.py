"""The third stage: write every result of a revision once."""

from opgnode import causes
from opgnode.jobs import routing, units
from opgnode.jobs.deliveries import queue_revision
from opgnode.jobs.rendering import result_inputs, write_partial_drafts
from opgnode.review.acceptance.sampling import draw_routine
from opgnode.storage import images
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Revision
from opgnode.storage.results import EVIDENCE_FILE, find_radiograph, load_report
from opgnode.storage.spool import remove
from opgnode.workers.stages.attempt import Attempt, OpenedSource


def seal(attempt: Attempt) -> None:
    """Take a job from REPORTED to SEALED, and queue its results. An upload goes nowhere, and is DELIVERED at once."""
    node = attempt.node
    record = job_record(node.ledger, attempt.job.id)
    report = load_report(node.output_of(attempt.job))
    header, radiograph, unit = _open_signed(attempt, record) if record.signatures else attempt.open_for_draft()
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


def _open_signed(attempt: Attempt, record: JobRecord) -> OpenedSource:
    """Decode the source, or after a purge the rendition if there is one."""
    node = attempt.node
    has_source = images.stored_image(node, attempt.job) is images.StoredImage.SOURCE
    radiograph = attempt.open_source() if has_source else find_radiograph(node, record)
    return OpenedSource(radiograph.header if radiograph else images.stored_header(node, record), radiograph)


def _remove_earlier_attempts(attempt: Attempt) -> None:
    for folder in attempt.folder.parent.glob(f"r{attempt.job.revision}-*"):
        if folder.stem != attempt.folder.name:  # a partial draft has a suffix
            remove(folder)
