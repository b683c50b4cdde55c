"""The rows of OPGAgent's table 3: one radiograph, read with ever more of the agent's components."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from opgnode.errors import OperatorError, TransientError
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.run import Pipeline
from opgnode.pipeline.vlm import prompts
from opgnode.pipeline.vlm.client import Budget, Model
from opgnode.pipeline.vlm.consensus import decide
from opgnode.pipeline.vlm.hierarchy import HierarchicalRead
from opgnode.pipeline.vlm.log import CastVote, ReadLog
from opgnode.pipeline.vlm.panel import Panel
from opgnode.pipeline.vlm.toolbox import Pictures, Toolbox
from opgnode.pipeline.vlm.votes import Subject, confirmed_term, subject_of
from opgnode_models import ExpertName
from opgnode_reporting import Report
from opgnode_reporting.kinds import Triple
from opgnode_reporting.report import Step

PLANNER = "planner"
"""The lead model alone. All that it reports stands."""
ZOO = "zoo"
"""Every model sees the whole image, and what they agree on stands."""
SPATIAL = "spatial"
"""The hierarchical read, on the numbering expert's map."""
DETECTION = "detection"
"""The hierarchical read with all experts, which are one source among the others."""
NO_MODEL = "no-model"
"""The experts alone. The paper has no such row; it shows what the language models add."""
PAPERS_ROWS = (PLANNER, ZOO, SPATIAL, DETECTION)
ROWS = (*PAPERS_ROWS, NO_MODEL)


def chosen_rows(wanted: Sequence[str], models: Sequence[Model]) -> list[str]:
    """Return the rows to run, in the table's order, and by default all. Raises OperatorError."""
    if not set(wanted) <= set(ROWS):
        raise OperatorError(f"the rows are {', '.join(ROWS)}")
    rows = [row for row in ROWS if row in wanted or not wanted]
    if not models and rows != [NO_MODEL]:
        raise OperatorError("the paper's rows need language models; give --vlm-url and --vlm-model, or --config")
    return rows


@dataclass(frozen=True)
class RowReading:
    """What one row found in one radiograph."""

    triples: frozenset[Triple]
    looks: tuple[Step, ...] = ()
    """Each time that a model was shown a picture, whether its reply could be used or not."""


class Rows:
    """Reads one radiograph under each row. Raises ImageError."""

    def __init__(self, pipeline: Pipeline, models: Sequence[Model], file: Path) -> None:
        self._pipeline = pipeline
        self._models = models
        self._radiograph = pipeline.open(file, force=True)

    def read(self, row: str) -> RowReading:
        """Read the radiograph as that row does. Raises ImageError, or TransientError if a server or the time fails."""
        if row == NO_MODEL:
            return RowReading(_triples_of(_grounded(self._evidence)))
        vlm = self._pipeline.settings.vlm
        budget = Budget(vlm.max_calls, vlm.time_s)
        if row == PLANNER:
            log = self._read_whole(self._models[:1], budget)
            triples = frozenset((vote.location, vote.term.field, vote.term.value) for vote in log.votes)
        elif row == ZOO:
            log = self._read_whole(self._models, budget)
            triples = _agreed(log.votes)
        else:
            experts = [ExpertName.NUMBERING] if row == SPATIAL else list(ExpertName)
            log, triples = self._read_in_levels(self._evidence.of_experts(experts), budget)
        if budget.time_left_s <= 0:
            raise TransientError("the time ran out; raise vlm.time_s")
        return RowReading(triples, tuple(log.looks))

    @cached_property
    def _evidence(self) -> Evidence:
        return self._pipeline.detect(self._radiograph, force=True)

    def _read_whole(self, models: Sequence[Model], budget: Budget) -> ReadLog:
        panel = Panel(models, budget)
        panel.show("read_whole", "", prompts.WHOLE, Pictures(self._radiograph).whole, lambda location: location)
        return panel.log

    def _read_in_levels(self, evidence: Evidence, budget: Budget) -> tuple[ReadLog, frozenset[Triple]]:
        report = _grounded(evidence)
        read = HierarchicalRead(Toolbox(self._radiograph, report, evidence.experts), self._models, budget)
        read.run()
        if not read.log.models_that_answered("read_whole"):  # a node would fall back on the detectors
            return read.log, frozenset()
        return read.log, _triples_of(decide(report, read.log, "consensus"))


def _grounded(evidence: Evidence) -> Report:
    return ground(evidence, datetime.now(UTC))


def _triples_of(report: Report) -> frozenset[Triple]:
    return frozenset(finding.triple for finding in report.findings)


def _agreed(votes: Sequence[CastVote]) -> frozenset[Triple]:
    """Return what the votes confirm. With no map of the teeth, they must agree on the tooth."""
    votes_on: dict[Subject, list[CastVote]] = defaultdict(list)
    for vote in votes:
        votes_on[subject_of(vote.location, vote.term)].append(vote)
    terms = {subject: confirmed_term(None, alike) for subject, alike in votes_on.items()}
    return frozenset((location, term.field, term.value) for (location, _), term in terms.items() if term)
