"""Answer questions about the report that the reader has: as signed, or with their unsigned edits."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opgnode.access import audit
from opgnode.access.audit import Principal
from opgnode.config.exposure import check_models
from opgnode.console.current_job import CurrentJob
from opgnode.console.login import CurrentNode, CurrentUser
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
from opgnode.storage.results import latest_report, read_radiograph
from opgnode_models import ExpertName
from opgnode_reporting import Report, prose
from opgnode_reporting.changes import with_comparison
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.wording import ENGLISH, Notation, Wording

router = APIRouter(tags=["jobs"])

_WITH_EDITS = "With your unsigned edits."


class QuestionRequest(BaseModel):
    """A question in plain English."""

    question: str
    notation: Notation = Field("fdi", description="Of bare numbers in the question, and of the answer's teeth.")
    edits: Edits | None = None


class AnswerResponse(BaseModel):
    """An answer, with notes on what it rests on and how far to trust it."""

    text: str
    notes: list[str]
    understood: str
    teeth: list[str]
    """Those that it names, in FDI."""


@router.post("/jobs/{job_id}/question")
def ask(body: QuestionRequest, user: CurrentUser, record: CurrentJob, node: CurrentNode) -> AnswerResponse:
    """Answer from the report where it can, and otherwise ask the lead model, if there is one."""
    question = Question.parse(body.question)
    report = _readers_report(node, record, user, body.edits).worded(Wording(notation=body.notation))
    audit.note(node.ledger, user, "asked a question", record.job.id, report.revision)
    answer = look_up(question, report) or _ask_model(node, record, question, report.worded(ENGLISH))
    notes = [_WITH_EDITS if body.edits else prose.status(report), *answer.notes]
    if not answer.understood and body.notation != ENGLISH.notation:
        notes.insert(0, ENGLISH.notation_note)
    understood = f"Understood as: {answer.understood}." if answer.understood else ""
    return AnswerResponse(
        text=answer.text, notes=notes, understood=understood, teeth=list(filter(is_tooth, answer.locations))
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


def _ask_model(node: Node, record: JobRecord, question: Question, report: Report) -> Answer:
    settings = node.settings.vlm
    if not settings.models:
        raise OperatorError(NOT_UNDERSTOOD)
    from opgnode.pipeline.vlm.ask import with_tools  # a node without a model never loads the OpenAI SDK
    from opgnode.pipeline.vlm.client import Budget, ModelError
    from opgnode.pipeline.vlm.second_opinion import models_of
    from opgnode.pipeline.vlm.toolbox import Toolbox

    check_models(node.settings)
    with decoding_slots:
        toolbox = Toolbox(read_radiograph(node, record), report, list(ExpertName))
    try:
        return with_tools(question, toolbox, report, models_of(settings)[0], Budget(1, settings.time_s))
    except ModelError as error:
        raise OperatorError(f"the model failed: {error}") from error
