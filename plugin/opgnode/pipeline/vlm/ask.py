"""Answer one question about one radiograph (AgenTeeth 4): one call chooses the experts, and a fresh one answers."""

from collections.abc import Callable

from opgnode.errors import OperatorError
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.questions.answer import Answer, look_up
from opgnode.pipeline.questions.choices import choose
from opgnode.pipeline.questions.lookup import describe_tooth
from opgnode.pipeline.questions.question import Question
from opgnode.pipeline.questions.words import teeth_in
from opgnode.pipeline.vlm import guard, prompts
from opgnode.pipeline.vlm.client import Budget, CaptionedImage, Model, ModelError, Reply, function_tool
from opgnode.pipeline.vlm.toolbox import Pictures, Toolbox, findings_in_words
from opgnode_models import ExpertName
from opgnode_reporting import Report, Tooth, drafting, prose
from opgnode_reporting.view import Box, View, bounds, corners

_EXPERT_TOOLS = [
    *(function_tool(expert, description) for expert, description in prompts.EXPERTS.items()),
    function_tool("everything", "All detectors."),
]
_DISPATCH_TOKENS = 256


def choose_experts(question: Question, model: Model, budget: Budget) -> set[ExpertName]:
    """Let a model choose experts from the question alone. Numbering is always among them.

    All are chosen for a whole report, and whenever the model is unsure or fails.
    """
    everything = set(ExpertName)
    if question.kind == "report":
        return everything
    prompt = prompts.DISPATCH.format(question=question)
    try:
        reply = model.chat(budget, prompt, tools=_EXPERT_TOOLS, max_tokens=_DISPATCH_TOKENS)
    except ModelError:
        return everything
    called = {call.name for call in reply.tool_calls}
    if reply.truncated or not called or not called <= everything:
        return everything
    return {ExpertName.NUMBERING, *map(ExpertName, called)}


def with_tools(question: Question, toolbox: Toolbox, full_report: Report, model: Model, budget: Budget) -> Answer:
    """Let a model answer from the chosen experts' findings, and check it against the full report.

    Raises ModelError, or OperatorError if the question names a box outside the image.
    """
    teeth = [tooth for tooth in question.teeth if tooth in toolbox.tooth_boxes]
    region = _named_region(question, toolbox.view, toolbox.teeth_box)
    if region is None and teeth:
        region = toolbox.box_around(teeth)
    images = [*_plain_images(toolbox, region), ("The detectors' marks", toolbox.overlay())]
    if len(teeth) == 1 and teeth[0].contralateral in toolbox.tooth_boxes:
        caption = f"Tooth {teeth[0]}, then tooth {teeth[0].contralateral} mirrored"
        images.append((caption, toolbox.pair(teeth[0])))
    evidence = _evidence_in_words(question, toolbox, teeth, region)
    reply = model.chat(budget, prompts.synthesis(evidence, str(question), question.kind), images)
    return _checked_answer(question, reply, full_report, tuple(toolbox.experts))


def without_tools(question: Question, radiograph: Radiograph, model: Model, budget: Budget) -> Answer:
    """Ask in the same words and with the same crop, but with nothing from a detector. Raises as `with_tools` does."""
    pictures = Pictures(radiograph)
    region = _named_region(question, pictures.view, pictures.jaw_box)
    reply = model.chat(budget, prompts.synthesis("", str(question), question.kind), _plain_images(pictures, region))
    notes = ("No detector ran, so nothing in this answer was checked.",)
    return Answer(reply.text, reply.text, question.choice_in(reply.text), notes)


def _named_region(question: Question, view: View, box_of_quadrant: Callable[[int], Box]) -> Box | None:
    """Return the box or the quadrant that a question names, in pixels of the standard view."""
    if question.box:
        x0, y0, x1, y1 = question.box
        if x0 >= view.columns or y0 >= view.rows:
            raise OperatorError(f"the box in the question lies outside the image, which is {view.columns}x{view.rows}")
        clipped = (x0, y0, min(x1, view.columns), min(y1, view.rows))
        return bounds(view.to_standard(corners(clipped)))
    return box_of_quadrant(question.quadrant) if question.quadrant else None


def _plain_images(pictures: Pictures, region: Box | None) -> list[CaptionedImage]:
    images = [("The radiograph", pictures.whole)]
    if region:
        images.append(("The region in question", pictures.crop(region)))
    return images


def _evidence_in_words(question: Question, toolbox: Toolbox, teeth: list[Tooth], region: Box | None) -> str:
    report = toolbox.report
    mentioned = teeth_in(" ; ".join([*question.teeth, *question.options.values()]))
    lines = [findings_in_words(report), *drafting.changes(report)]
    lines += [describe_tooth(report, tooth) for tooth in mentioned]
    if ExpertName.JAW in toolbox.experts:
        lines += [toolbox.distance(tooth) for tooth in teeth]
    if region:
        lines += dict.fromkeys(toolbox.detections_in(region))
    fitting = choose(question, report) if question.options else None
    if fitting:
        lines.append(prompts.FITTING.format(option=question.options[fitting]))
    caveats = [prompts.CAVEATS[expert] for expert in toolbox.experts if expert in prompts.CAVEATS]
    return prompts.EVIDENCE.format(caveats=" ".join([*caveats, *report.limits]), findings="\n".join(lines))


def _checked_answer(question: Question, reply: Reply, report: Report, experts: tuple[str, ...]) -> Answer:
    """Build the answer from a model's reply. Where the findings settle the question, their answer comes first."""
    notes = list(report.warnings)
    if reply.truncated:
        notes.append("The answer was cut short.")
    notes += prose.limits(report)
    choice = question.choice_in(reply.text)
    settled = look_up(question, report)
    if question.options and settled:
        return Answer(settled.text, settled.text, settled.choice, tuple(notes), experts)
    if choice:
        text = f"({choice}) {question.options[choice]}"
        return Answer(f"{text} [not checked]", text, choice, tuple(notes), experts)
    vetted = guard.vet(reply.text, report)
    if vetted.dropped:
        notes.insert(0, f"{vetted.dropped} of the model's sentences did not fit the findings, and are left out.")
    own = [settled.text] if settled else []
    if not own and not vetted.text:
        own = prose.summary(report)
    text = "\n".join(filter(None, [*own, vetted.marked]))
    unmarked = "\n".join(filter(None, [*own, vetted.text]))
    locations = settled.locations if settled else tuple(teeth_in(vetted.text))
    return Answer(text, unmarked, None, tuple(notes), experts, settled.understood if settled else "", locations)
