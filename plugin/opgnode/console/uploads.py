"""Take a radiograph from the reader's own disk."""

import tempfile
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from opgnode.access import audit
from opgnode.config.settings import DEFAULT_SITE
from opgnode.console.login import CurrentNode, Reader, Wake
from opgnode.console.page_language import PageWording
from opgnode.console.studies import decoding_slots
from opgnode.console.worklist import WorklistEntry, worklist_entry
from opgnode.faults import translated_errors
from opgnode.intake.origin import Origin
from opgnode.intake.submit import Intake
from opgnode.pipeline.image.formats import needs_conversion
from opgnode.storage.ledger.schema import Job
from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import NotPanoramic
from opgnode_dicom.files import read_dicom

router = APIRouter(tags=["jobs"])

_FILE_BODY = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/uploads", status_code=201, openapi_extra={"requestBody": _FILE_BODY})
async def upload(
    user: Reader, request: Request, node: CurrentNode, wake: Wake, wording: PageWording, site: str = ""
) -> WorklistEntry:
    """Take a file of any format that `read` takes. Its results stay in the console, and it is never purged.

    The header `X-File-Name` may give its name, percent-encoded. `site` is by default the reader's first.
    """
    if site and site not in (user.sites or node.settings.all_sites):
        raise HTTPException(HTTPStatus.FORBIDDEN, wording.say("only a reader of this site may do this"))
    intake = Intake(node, wake)
    file_name = unquote(request.headers.get("X-File-Name", ""))
    origin = Origin.of_upload(site or (user.sites[0] if user.sites else DEFAULT_SITE), file_name)
    try:
        with tempfile.TemporaryDirectory(dir=node.settings.data_dir, prefix=".upload") as scratch:
            path = Path(scratch, "upload")
            with path.open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            job = await run_in_threadpool(_submit, intake, path, node.settings.limits, origin)
    except OSError as error:
        raise HTTPException(507, wording.say("it cannot be stored: {reason}", reason=error.strerror)) from error
    await run_in_threadpool(audit.note, node.ledger, user, "uploaded", job.id)
    return await run_in_threadpool(worklist_entry, node, job.id, wording)


def _submit(intake: Intake, path: Path, limits: Limits, origin: Origin) -> Job:
    """Make a job of a file, without decoding it. Raises ImageError for a damaged file, or one that is no image."""
    with decoding_slots, translated_errors():
        if not needs_conversion(path):
            with suppress(NotPanoramic):  # which a reader may still have read
                admit(read_dicom(path, limits), limits)
        return intake.submit(path.read_bytes(), origin)
