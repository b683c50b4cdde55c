"""An answer to a question, and the one that a report gives by itself."""

from dataclasses import dataclass

from opgnode.pipeline.questions import lookup
from opgnode.pipeline.questions.choices import choose
from opgnode.pipeline.questions.question import Question
from opgnode.pipeline.questions.understanding import Form, understand
from opgnode_reporting import Report, prose
from opgnode_reporting.sections import plain_text

NOT_UNDERSTOOD = (
    "the question was not understood, and no vision-language model is set to answer it. Try: Which teeth have caries? "
    "Is 38 impacted? What is on the upper left first molar? How many teeth are missing, except wisdom teeth? "
    "What changed since the previous radiograph?"
)


@dataclass(frozen=True)
class Answer:
    """What `ask` prints. The fields are the keys of `ask --json`."""

    text: str
    """With the guard's marks, such as `[not checked]`."""
    unmarked: str
    choice: str | None = None
    notes: tuple[str, ...] = ()
    experts: tuple[str, ...] = ()
    understood: str = ""
    """How the question was understood, if the report answered it."""
    locations: tuple[str, ...] = ()
    """The teeth, in FDI, and the regions that it names."""


def look_up(question: Question, report: Report) -> Answer | None:
    """Answer from the report alone. None if it takes a language model."""
    if report.withheld:
        return withheld_answer(report)
    notes = (*report.warnings, *prose.limits(report))
    if question.options:
        choice = choose(question, report)
        text = f"({choice}) {question.options[choice]}" if choice else ""
        return Answer(text, text, choice, notes) if choice else None
    request = understand(question.stem, report.notation)
    if question.kind == "report" and (request is None or request.form is Form.SUMMARY):
        return Answer(plain_text(report), plain_text(report), understood="the whole report")
    if request is None:
        return None
    result = lookup.answer(request, report)
    return Answer(result.text, result.text, None, notes, understood=str(request), locations=result.locations)


def withheld_answer(report: Report) -> Answer:
    """Answer any question about a withheld reading with the reason why it was withheld."""
    text = " ".join(report.warnings)
    return Answer(text, text)
