"""Answer questions about the report that the reader has: as signed, or with their unsigned edits."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.config.exposure import check_models
from opgnode.console.current_job import CurrentJob
from opgnode.console.login import CurrentNode, CurrentUser
from opgnode.console.page_language import PageWording
from opgnode.console.studies import decoding_slots
from opgnode.errors import OperatorError
from opgnode.jobs import history
from opgnode.pipeline.questions.answer import NOT_UNDERSTOOD, Answer, look_up
from opgnode.pipeline.questions.question import Question
from opgnode.review.edits import Edits
from opgnode.review.preview import preview
from opgnode.review.signing import check_revision
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.node import Node
from opgnode.storage.results import ReportGone, latest_report, read_radiograph
from opgnode_models import ExpertName
from opgnode_reporting import Report, prose
from opgnode_reporting.changes import with_comparison
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.wording import ENGLISH, Notation, Wording

router = APIRouter(tags=["jobs"])


class QuestionRequest(BaseModel):
    """A question in any language that has a catalogue. The header `X-Page-Language` gives the answer's."""

    question: str
    notation: Notation = Field("fdi", description="Of bare numbers in the question, and of the answer's teeth.")
    edits: Edits | None = None


class AnswerResponse(BaseModel):
    """An answer, with notes on what it rests on and how far to trust it."""

    text: str
    notes: list[str]
    understood: str
    teeth: list[str]
    """Those that it is about, in FDI."""
    verdict: Literal["yes", "no"] | None
    partial: bool
    """The question was only partly understood, and the text has the facts on what it names."""


@router.post("/jobs/{job_id}/question")
def ask(
    body: QuestionRequest, user: CurrentUser, record: CurrentJob, node: CurrentNode, page: PageWording
) -> AnswerResponse:
    """Answer from the report where it can, and otherwise ask the lead model, if there is one."""
    question = Question.parse(body.question)
    wording = Wording(page.language, body.notation)
    report = _readers_report(node, record, user, body.edits).worded(wording)
    audit.note(node.ledger, user, "asked a question", record.job.id, report.revision)
    earlier = _earlier_report(node, record, report)
    answer = look_up(question, report, earlier)
    if node.settings.vlm.models and (answer is None or answer.partial):
        answer = _ask_model(node, record, question, report, earlier, answer)
    if answer is None:
        raise OperatorError(wording.say(NOT_UNDERSTOOD))
    status = wording.say("With your unsigned edits.") if body.edits else prose.status(report)
    return AnswerResponse(
        text=answer.text,
        notes=[status, *answer.notes],
        understood=answer.understood_as(wording),
        teeth=list(filter(is_tooth, answer.locations)),
        verdict=answer.verdict,
        partial=answer.partial,
    )


def _readers_report(node: Node, record: JobRecord, user: Principal, edits: Edits | None) -> Report:
    """Return the report with the reader's edits. Findings that they have not marked stay as doubtful as they were."""
    latest = latest_report(node, record)
    if edits:
        check_revision(record, latest, edits)
        signed = preview(node, record, latest, user, edits)
        text = {key: getattr(signed.report, key) for key in ("sections", "called_normal", "comparison")}
        return signed.report if latest.review else signed.edited.result().model_copy(update=text)
    if latest.review or record.study is None:
        return latest
    return with_comparison(latest, history.comparison(node, record.job, record.study, latest))


def _earlier_report(node: Node, record: JobRecord, report: Report) -> Report | None:
    """Return the report that this one was compared with, unless it is gone or no longer the patient's previous one."""
    previous = history.previous(node, record.job, record.study) if record.study and report.comparison else None
    try:
        earlier = latest_report(node, previous) if previous else None
    except ReportGone:
        return None
    compared = report.comparison.sop_instance_uid if report.comparison else None
    return earlier if earlier and earlier.is_trusted and earlier.source.sop_instance_uid == compared else None


def _ask_model(
    node: Node, record: JobRecord, question: Question, report: Report, earlier: Report | None, partial: Answer | None
) -> Answer:
    """Ask the lead model. If it fails, the partial answer stands."""
    from opgnode.pipeline.vlm import ask  # a node without a model never loads the OpenAI SDK
    from opgnode.pipeline.vlm.client import Budget, ModelError
    from opgnode.pipeline.vlm.second_opinion import models_of
    from opgnode.pipeline.vlm.toolbox import Toolbox

    check_models(node.settings)
    model = models_of(node.settings.vlm)[0]
    budget = Budget(ask.CALLS_TO_ANSWER, node.settings.vlm.time_s)
    if answer := ask.interpreted(question, report, model, budget, earlier):
        return answer
    with decoding_slots:
        toolbox = Toolbox(read_radiograph(node, record), report.worded(ENGLISH), list(ExpertName))
    try:
        return ask.with_tools(question, toolbox, report, model, budget)
    except ModelError as error:
        if partial is None:
            raise OperatorError(f"the model failed: {error}") from error
        return partial.without_model(error, report.wording)
