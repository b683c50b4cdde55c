"""Every step of a hierarchical read, and every vote: OPGAgent's memory. Both go into the report's audit trail."""

from dataclasses import dataclass, field

from opgnode_reporting.causes import NO_AGREEMENT
from opgnode_reporting.kinds import Triple
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import VOTE_PREFIX, Step
from opgnode_reporting.vocabulary import TERMS, Term

SINGLE_TOOTH_TOOLS = ("read_tooth", "compare_sides")
_PICTURE_TOOLS = ("read_whole", "read_quadrant", "look_again", *SINGLE_TOOTH_TOOLS)


@dataclass(eq=False)
class CastVote:
    """One finding that a model reported. The consensus may still move it, and gives it its reason."""

    id: str
    step: Step
    term: Term
    named_location: str
    """Where the model said that it is."""
    location: str
    """Where the detector's map puts it."""
    reason: Reason = field(default_factory=NO_AGREEMENT)

    @property
    def on_single_tooth(self) -> bool:
        """Whether it was cast on a picture of one tooth, so that its tooth is not in dispute."""
        return self.step.tool in SINGLE_TOOTH_TOOLS


@dataclass
class ReadLog:
    """The steps and the votes so far, in order."""

    steps: list[Step] = field(default_factory=list)
    votes: list[CastVote] = field(default_factory=list)

    @property
    def looks(self) -> list[Step]:
        """The steps in which a model was shown a picture."""
        return [step for step in self.steps if step.tool in _PICTURE_TOOLS]

    def add_step(self, tool: str, target: str, source: str, outcome: Reason, *, failed: bool = False) -> Step:
        """Record a step under the next ID. `outcome` must be our own words, never a model's."""
        step_id = f"s{len(self.steps) + 1}"
        step = Step(id=step_id, tool=tool, target=target, source=source, why=outcome, failed=failed)
        self.steps.append(step)
        return step

    def add_vote(self, step: Step, reported: Triple, location: str) -> None:
        """Record a triple that a model reported in a step, and the location that it is taken to mean."""
        named_location, field, value = reported
        vote_id = f"{VOTE_PREFIX}{len(self.votes) + 1}"
        self.votes.append(CastVote(vote_id, step, TERMS[field, value], named_location, location))

    def has_step(self, tool: str, target: str) -> bool:
        """Return whether this tool has been tried on this target."""
        return any(step.tool == tool and step.target == target for step in self.steps)

    def models_that_answered(self, *tools: str, target: str | None = None) -> set[str]:
        """Name the models that gave a usable answer to one of these tools, for one target or for any."""
        answered = [step for step in self.steps if step.tool in tools and not step.failed]
        return {step.source for step in answered if target is None or step.target == target}

    def in_words(self) -> str:
        """List the steps for the planner. It is vocabulary only, so no reply can carry an instruction into it."""
        lines = []
        for step in self.steps:
            action = f"{step.tool} {step.target}".strip()
            votes = [f"{vote.location} {vote.term.field} {vote.term.value}" for vote in self.votes if vote.step is step]
            lines.append(f"{action} ({step.source}): {', '.join(votes) or step.outcome}")
        return "\n".join(lines)
