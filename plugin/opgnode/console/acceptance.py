"""A site's acceptance test, and the blind read of one of its studies."""

from datetime import date
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from pydantic import BaseModel, Field

from opgnode.access import audit
from opgnode.console.current_job import CurrentJob, Settler, Signer
from opgnode.console.display import display_report
from opgnode.console.login import Administrator, CurrentNode, CurrentUser, Wake
from opgnode.console.page_language import PageWording
from opgnode.console.studies import binary_response
from opgnode.console.worklist import WorklistEntry, worklist_entry
from opgnode.review.acceptance import blind, sampling
from opgnode.review.acceptance.cases import is_by_tooth
from opgnode.review.acceptance.figures import Acceptance, acceptance
from opgnode.review.acceptance.text import AcceptanceText, in_words
from opgnode.review.preview import site_of
from opgnode.storage.results import automatic_report
from opgnode_reporting.view import Point

router = APIRouter(tags=["acceptance"])


class AcceptancePage(BaseModel):
    """A test's figures, and the same in words."""

    figures: Acceptance
    text: AcceptanceText


class Sample(BaseModel):
    """How many of a site's studies to draw, and from which study date on."""

    site: str
    count: int = Field(ge=1, le=10_000)
    since: date | None = None


class BlindStudy(BaseModel):
    """All that a blind reader sees besides the pixels. Sizes and points are in the standard view."""

    job: WorklistEntry
    may_sign: bool
    may_settle: bool
    width: int
    height: int
    numbers: dict[str, Point]
    tooth_kinds: list[str]
    image_kinds: list[str]
    """These are marked once for the radiograph, at the place `image`."""


class BlindMarks(BaseModel):
    """Where the reader saw each kind. Under `tooth_numbers` stand the numbers that are on a wrong tooth."""

    revision: int
    marks: dict[str, set[str]]


def _test_of_site(site: str, user: CurrentUser, node: CurrentNode, since: date | None = None) -> Acceptance:
    if not (user.sees(site) and site in node.settings.all_sites):
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such site")
    return acceptance(node, site, since)


_Test = Annotated[Acceptance, Depends(_test_of_site)]


@router.get("/acceptance")
def acceptance_test(test: _Test, wording: PageWording) -> AcceptancePage:
    """Give a site's figures, from the blind reads of the day `since` and later."""
    return AcceptancePage(figures=test, text=in_words(test, wording))


@router.get("/acceptance.pdf", response_class=Response, responses=binary_response("application/pdf"))
def acceptance_test_as_pdf(test: _Test, node: CurrentNode) -> Response:
    """Give the same as a PDF to file."""
    from opgnode.review.acceptance.paper import acceptance_pdf  # slow to import

    return Response(acceptance_pdf(node, test), media_type="application/pdf")


@router.post("/acceptance/sample")
def draw_sample(sample: Sample, user: Administrator, node: CurrentNode) -> None:
    """Draw studies at random, to be read blind."""
    if not user.sees(sample.site):
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such site")
    sampling.draw_sample(node, user, sample.site, sample.count, sample.since)


@router.get("/jobs/{job_id}/blind-read")
def blind_study(user: CurrentUser, record: CurrentJob, node: CurrentNode, wording: PageWording) -> BlindStudy:
    """Open a study with its tooth numbers, and no finding."""
    job = record.job
    draft = automatic_report(node, record)
    display = display_report(draft.model_copy(update={"findings": ()}), site_of(node, job))
    kinds = blind.kinds_to_mark(node, record)
    audit.note(node.ledger, user, "viewed it blind", job.id)
    return BlindStudy(
        job=worklist_entry(node, job.id, wording),
        may_sign=user.signs(job.site),
        may_settle=user.settles(job.site),
        width=display.width,
        height=display.height,
        numbers=display.numbers,
        tooth_kinds=[kind.name for kind in kinds if is_by_tooth(kind)],
        image_kinds=[kind.name for kind in kinds if not is_by_tooth(kind)],
    )


@router.post("/jobs/{job_id}/blind-read")
def finish_blind_read(body: BlindMarks, user: Signer, record: CurrentJob, node: CurrentNode, wake: Wake) -> None:
    """Store the marks for good, and let the draft be seen. What is not marked counts as absent."""
    blind.finish(node, record, user, body.revision, body.marks)
    wake()


@router.post("/jobs/{job_id}/blind-read/skip")
def skip_blind_read(user: Settler, record: CurrentJob, node: CurrentNode, wake: Wake) -> None:
    """Take a study out of the test, and let its draft be seen."""
    blind.skip(node, record.job.id, user)
    wake()
