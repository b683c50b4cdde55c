"""The hierarchical read (OPGAgent 2.2): the whole image, then quadrants, then single teeth.

Code makes the first two passes, so that no planner can skip a quadrant. The planner then chooses closer looks in a tool
loop, and code spends what is left of the budget on the teeth that are still in doubt.
"""

from collections.abc import Sequence
from functools import partial

from opgnode.pipeline.questions.telling import describe_tooth
from opgnode.pipeline.vlm import prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError, OutOfBudget, ToolCall, function_tool
from opgnode.pipeline.vlm.log import SINGLE_TOOTH_TOOLS
from opgnode.pipeline.vlm.panel import Panel
from opgnode.pipeline.vlm.toolbox import Toolbox, findings_in_words
from opgnode_reporting import Tooth, causes
from opgnode_reporting.kinds import JAWS, JOINTS, SINUSES, Priority
from opgnode_reporting.reasons import Reason
from opgnode_reporting.tooth import QUADRANTS, is_tooth
from opgnode_reporting.vocabulary import MISSING

_PLANNER_TURNS = 4
_CALLS_PER_TURN = 8
_QUADRANT_CONTEXT = 0.12
_LATERAL_INCISOR = 2
_TOOTH = {"type": "string", "description": "An FDI number, such as 36"}
_QUADRANT = {"type": "integer", "enum": list(QUADRANTS)}
_TOOLS = [
    function_tool("read_tooth", "Show every model a close view of one tooth.", tooth=_TOOTH),
    function_tool("compare_sides", "Show every model a tooth beside its mirrored counterpart.", tooth=_TOOTH),
    function_tool("look_again", "Show every model the whole jaw of a quadrant.", quadrant=_QUADRANT),
    function_tool("look_up", "What the detectors found on one tooth.", tooth=_TOOTH),
    function_tool("distance", "From a tooth to the sinus or the mandibular canal.", tooth=_TOOTH),
    function_tool("finish", "Nothing more is worth a look."),
]


class HierarchicalRead:
    """One read of a radiograph by several models; the first plans. After `run`, `log` holds the steps and the votes."""

    def __init__(self, toolbox: Toolbox, models: Sequence[Model], budget: Budget) -> None:
        self._toolbox = toolbox
        self._planner = models[0]
        self._budget = budget
        self.panel = Panel(models, budget)
        self.log = self.panel.log

    def run(self) -> None:
        """Read until nothing is in doubt or the budget is spent. A model's failure is logged, and never raised."""
        try:
            self.panel.show("read_whole", "", prompts.WHOLE, self._toolbox.whole, lambda location: location)
            for quadrant in QUADRANTS:
                self._read_quadrant(quadrant)
            for quadrant in self._unexplained_quadrants():
                self._look_again(quadrant)
            self._follow_planner()
            for tooth in self._teeth_in_doubt():
                self._read_tooth(tooth)
        except OutOfBudget as error:
            self.log.add_step("stop", "", "budget", error.reason, failed=True)

    def _read_quadrant(self, quadrant: int) -> None:
        teeth = sorted(tooth.fdi for tooth in self._toolbox.report.teeth if tooth.fdi.quadrant == quadrant)
        listed = ", ".join(teeth) or "none"
        caption = prompts.QUADRANT.format(quadrant=quadrant, name=QUADRANTS[quadrant], teeth=listed)
        picture = self._toolbox.crop(self._toolbox.teeth_box(quadrant), _QUADRANT_CONTEXT)
        self.panel.show("read_quadrant", str(quadrant), caption, picture, partial(_in_quadrant, quadrant))

    def _look_again(self, quadrant: int) -> None:
        caption = prompts.SECOND_LOOK.format(name=QUADRANTS[quadrant])
        picture = self._toolbox.crop(self._toolbox.jaw_box(quadrant), context=0)
        self.panel.show("look_again", str(quadrant), caption, picture, partial(_in_quadrant, quadrant))

    def _read_tooth(self, tooth: Tooth) -> None:
        """Show the models one tooth. A model that names the contralateral one has only swapped the side."""
        caption = prompts.TOOTH.format(tooth=tooth, name=tooth.name)
        picture = self._toolbox.crop(self._toolbox.tooth_boxes[tooth])
        meanings: dict[str, str] = {tooth: tooth, tooth.contralateral: tooth}
        self.panel.show("read_tooth", tooth, caption, picture, meanings.get)

    def _compare_sides(self, tooth: Tooth) -> None:
        caption = prompts.PAIR.format(tooth=tooth, other=tooth.contralateral)
        meanings: dict[str, str] = {tooth: tooth}
        self.panel.show("compare_sides", tooth, caption, self._toolbox.pair(tooth), meanings.get)

    def _unexplained_quadrants(self) -> list[int]:
        """Return the quadrants in which a model flagged something where the detector has no tooth."""
        quadrants = []
        for vote in self.log.votes:
            is_gap = is_tooth(vote.location) and not self._toolbox.report.tooth(vote.location)
            is_unexplained = (is_gap and vote.term is not MISSING) or vote.location in JAWS
            if vote.step.tool == "read_quadrant" and is_unexplained:
                quadrants.append(int(vote.step.target))
        return list(dict.fromkeys(quadrants))

    def _teeth_in_doubt(self) -> list[Tooth]:
        """Return the teeth with disease by any source, or with a vote that the detectors lack, the gravest first."""
        detected = {(finding.location, finding.term) for finding in self._toolbox.report.findings}
        voted = {(vote.location, vote.term) for vote in self.log.votes}
        diseased = {(location, term) for location, term in detected if term.priority is Priority.ATTENTION}
        ranked = sorted((term.priority, location) for location, term in (voted - detected) | diseased)
        teeth = dict.fromkeys(Tooth(location) for _, location in ranked if location in self._toolbox.tooth_boxes)
        return [tooth for tooth in teeth if not self.log.models_that_answered(*SINGLE_TOOTH_TOOLS, target=tooth)]

    def _follow_planner(self) -> None:
        for _ in range(_PLANNER_TURNS):
            if self._planner not in self.panel.working_models:
                return
            calls = self._plan()
            outcome = causes.PLANNED(count=len(calls)) if calls else causes.NO_PLAN()
            self.log.add_step("plan", "", self._planner.name, outcome)
            for call in calls:
                self._carry_out(call)
            if not calls or any(call.name == "finish" for call in calls):
                return

    def _plan(self) -> list[ToolCall]:
        findings = findings_in_words(self._toolbox.report)
        prompt = prompts.PLAN.format(calls=self._budget.calls_left, findings=findings, steps=self.log.in_words())
        try:
            return self._planner.chat(self._budget, prompt, tools=_TOOLS).tool_calls[:_CALLS_PER_TURN]
        except ModelError:
            return []

    def _carry_out(self, call: ToolCall) -> None:
        known_teeth = self._toolbox.tooth_boxes
        named_tooth = str(call.arguments.get("tooth"))
        named_quadrant = str(call.arguments.get("quadrant"))
        tooth = Tooth(named_tooth) if named_tooth in known_teeth else None
        if call.name == "read_tooth" and tooth:
            self._read_tooth(tooth)
        elif call.name == "compare_sides" and tooth and tooth.contralateral in known_teeth:
            self._compare_sides(tooth)
        elif call.name == "look_up" and tooth:
            self.log.add_step(call.name, tooth, "toolbox", Reason.verbatim(describe_tooth(self._toolbox.report, tooth)))
        elif call.name == "distance" and tooth:
            self.log.add_step(call.name, tooth, "toolbox", Reason.verbatim(self._toolbox.distance(tooth)))
        elif call.name == "look_again" and named_quadrant in map(str, QUADRANTS):
            self._look_again(int(named_quadrant))
        elif call.name != "finish":
            self.log.add_step("plan", "", "toolbox", causes.CALL_IGNORED())


def _in_quadrant(quadrant: int, location: str) -> str | None:
    """Move a location to the side of the quadrant that was shown. None if it cannot be in that picture."""
    jaw, side = QUADRANTS[quadrant].split()
    if is_tooth(location):
        tooth = Tooth(location)
        if tooth.quadrant == quadrant:
            return tooth
        # The other side's incisors are in view too, so a model that names one may really mean it.
        is_swapped = tooth.contralateral.quadrant == quadrant and tooth.position > _LATERAL_INCISOR
        return tooth.contralateral if is_swapped else None
    if jaw == "lower":
        return location if location == "mandible" else None
    if location in SINUSES:
        return f"sinus_{side}"
    if location in JOINTS:
        return f"tmj_{side}"
    return location if location == "maxilla" else None
