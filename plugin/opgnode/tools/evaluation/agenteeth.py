"""A question answered as AgenTeeth publishes it (4.1 to 4.5): with the experts' evidence, or without any.

Unlike `ask`, nothing here points the model to an answer, and nothing checks what it says.
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.pipeline.questions.question import Question
from opgnode.pipeline.vlm import prompts
from opgnode.pipeline.vlm.ask import choose_experts, named_region, plain_images
from opgnode.pipeline.vlm.client import Budget, CaptionedImage, Model
from opgnode.pipeline.vlm.toolbox import Pictures, Toolbox
from opgnode_models import ExpertName
from opgnode_reporting import Report, caveats, prose

_FORMATS = {"choice": "lettered choice", "report": "benchmark report", "open": "open"}


def without_evidence(question: Question, radiograph: Radiograph, model: Model, budget: Budget) -> str:
    """Return the matched baseline's reply: the same words and the same crop, and nothing from a detector.

    Raises ModelError, or OperatorError if the question names a box outside the image.
    """
    pictures = Pictures(radiograph)
    region = named_region(question, pictures.view, pictures.jaw_box)
    return model.chat(budget, _prompt(question, ""), plain_images(pictures, region)).text


def with_evidence(
    question: Question, radiograph: Radiograph, evidence: Evidence, model: Model, budget: Budget, *, overlays: bool
) -> str:
    """Let a model choose experts, and return its reply to their evidence. Raises as `without_evidence`.

    Without `overlays`, the words are the same, and the radiograph is the only picture.
    """
    chosen = evidence.of_experts(choose_experts(question, model, budget))
    toolbox = Toolbox(radiograph, ground(chosen, datetime.now(UTC)), chosen.experts)
    region = named_region(question, toolbox.view, toolbox.jaw_box)
    lines = _packet(toolbox.report)
    if region:
        lines += dict.fromkeys(toolbox.detections_in(region))
    notes = [prompts.CAVEATS[expert] for expert in chosen.experts if expert in prompts.CAVEATS]
    words = prompts.EVIDENCE.format(caveats=" ".join(notes), findings="\n".join(lines))
    images = plain_images(toolbox, region if overlays else None)
    if overlays:
        images += _overlays(toolbox, most=model.settings.max_images - len(images))
    return model.chat(budget, _prompt(question, words), images).text


def _prompt(question: Question, evidence: str) -> str:
    options = [f"({letter}) {option}" for letter, option in question.options.items()]
    return prompts.synthesis(evidence, "\n".join([question.stem, *options]), _FORMATS[question.kind])


def _expert_behind(report: Report, evidence_ids: Sequence[str]) -> str:
    """Name the expert whose detection made a finding. A missing tooth rests on the numbering."""
    expert_of = {entry.id: entry.expert for entry in report.audit}
    return expert_of[evidence_ids[0]] if evidence_ids else ExpertName.NUMBERING


def _packet(report: Report) -> list[str]:
    """List the evidence tooth by tooth, with confidences and experts and without coordinates (4.3)."""
    numbered = ", ".join(sorted(tooth.fdi for tooth in report.teeth))
    lines = [prose.tooth_count(report), f"Numbered: {numbered or 'none'}."]
    for finding in sorted(report.findings, key=lambda finding: finding.triple):
        expert = _expert_behind(report, finding.evidence)
        lines.append(f"{finding.location}: {prose.describe(finding)} ({finding.confidence:.2f}) [{expert}]")
    for side, name in dict.fromkeys((one.side, one.name) for one in report.structures):
        lines.append(f"Structure: {side} {name.replace('_', ' ')} [{ExpertName.JAW}]")
    return lines + caveats.doubts(report)


def _overlays(toolbox: Toolbox, most: int) -> list[CaptionedImage]:
    """Draw one picture for each expert that saw something. Those that get none of their own share the last."""
    if most < 1:
        return []
    report = toolbox.report
    marks = [one.evidence for one in report.findings + report.unbound + report.structures]
    seeing = {_expert_behind(report, evidence_ids) for evidence_ids in marks} - {ExpertName.NUMBERING}
    experts = [expert for expert in ExpertName if expert in seeing] or [ExpertName.NUMBERING]
    groups = [*([expert] for expert in experts[: most - 1]), experts[most - 1 :]]
    return [
        (f"Marks of the detectors for {', '.join(group)}", toolbox.overlay(_part_of(report, group)))
        for group in groups
        if group
    ]


def _part_of(report: Report, experts: Collection[ExpertName]) -> Report:
    """Return a report with only these experts' marks, and the tooth numbers."""
    shown = {ExpertName.NUMBERING, *experts}
    update = {
        name: tuple(one for one in getattr(report, name) if _expert_behind(report, one.evidence) in shown)
        for name in ("findings", "unbound", "structures")
    }
    return report.model_copy(update=update)
