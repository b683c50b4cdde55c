"""The first stage: decode a received image, and store the experts' evidence."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from opgnode.errors import UnsuitableImage
from opgnode.intake.stated_patient import converted_source, store_as_source
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.storage.ledger import jobs
from opgnode.storage.ledger.schema import State
from opgnode.storage.results import EVIDENCE_FILE
from opgnode.storage.spool import sha256_of
from opgnode.workers.stages.attempt import Attempt
from opgnode.workers.stages.exposures import skip_if_redundant, withdraw_raw_twins
from opgnode.workers.stages.rejections import honour_rejection_note
from opgnode.workers.stages.repeats import claim_uid, settle_repeat

if TYPE_CHECKING:
    from opgnode_models.inference.passes import PreparedImage


@dataclass(frozen=True)
class Prepared:
    """A decoded radiograph, and what the networks saw in it if they have run."""

    radiograph: Radiograph
    image: "PreparedImage | None" = None


def prepare_batch(attempts: Sequence[Attempt]) -> dict[int, Prepared]:
    """Decode a batch and run the networks on it once. The result is by job ID.

    Errors are left for each job's own attempt, so a job may be missing here or lack the networks' pass.
    """
    with ThreadPoolExecutor() as pool:
        decodings = {attempt.job.id: pool.submit(attempt.open_source) for attempt in attempts}
    radiographs = {job_id: decoding.result() for job_id, decoding in decodings.items() if not decoding.exception()}
    prepared = {job_id: Prepared(radiograph) for job_id, radiograph in radiographs.items()}
    if not radiographs:
        return prepared
    with suppress(Exception):
        images = attempts[0].pipeline.prepare(list(radiographs.values()))
        for job_id, image in zip(radiographs, images, strict=True):
            prepared[job_id] = Prepared(radiographs[job_id], image)
    return prepared


def detect(attempt: Attempt, prepared: Prepared | None = None) -> None:
    """Take a job from RECEIVED to DETECTED, unless it is a rejection note or another job has its image or its UID."""
    job = attempt.job
    if (job.uploaded or job.stated_header is not None) and _convert_picture(attempt):
        prepared = None  # it has the bare picture's header
    try:
        prepared = prepared or Prepared(attempt.open_source())
    except UnsuitableImage:
        if honour_rejection_note(attempt):
            return
        raise
    radiograph = prepared.radiograph
    if not job.uploaded and (settle_repeat(attempt, radiograph) or skip_if_redundant(attempt)):
        return
    evidence = attempt.pipeline.detect(radiograph, force=job.forced, prepared=prepared.image)
    # Only now, when it has proved to be a panoramic, may the image claim its UID. An upload never does.
    if not job.uploaded:
        if not claim_uid(attempt, radiograph) or skip_if_redundant(attempt):
            return
        withdraw_raw_twins(attempt)
    (attempt.folder / EVIDENCE_FILE).write_text(evidence.model_dump_json(), "utf-8")
    attempt.commit(State.DETECTED)


def _convert_picture(attempt: Attempt) -> bool:
    """A picture's results need a DICOM source. False if the job has one already."""
    node = attempt.node
    image = converted_source(node, attempt.job)
    if image is None:
        return False
    with node.ledger.write() as session:
        store_as_source(node, jobs.lock(session, attempt.job.id), image)
    attempt.job.sop_instance_uid = image.SOPInstanceUID
    attempt.job.study_instance_uid = image.StudyInstanceUID
    attempt.job.source_sha256 = sha256_of(node.spool.source(attempt.job.folder))
    return True
