"""Several models that are shown the same pictures, and whose replies become votes (OPGAgent's expert zoo)."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from PIL.Image import Image

from opgnode.pipeline.vlm import parser, prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError
from opgnode.pipeline.vlm.log import ReadLog
from opgnode_reporting import causes
from opgnode_reporting.kinds import Triple

_FAILURES_IN_A_ROW = 2


class Panel:
    """The models that read one radiograph. `log` holds their steps and their votes."""

    def __init__(self, models: Sequence[Model], budget: Budget) -> None:
        self._budget = budget
        self._failures_in_a_row = dict.fromkeys(models, 0)
        self.log = ReadLog()

    @property
    def working_models(self) -> list[Model]:
        """The models that have not been dropped for failing."""
        return [model for model, failures in self._failures_in_a_row.items() if failures < _FAILURES_IN_A_ROW]

    def show(self, tool: str, target: str, caption: str, picture: Image, locate: Callable[[str], str | None]) -> None:
        """Show every working model a picture at once, unless they have seen it already. Raises OutOfBudget.

        `locate` turns a location that a model names into the one that it can mean in this picture, if any.
        """
        models = self.working_models
        if not models or self.log.has_step(tool, target):
            return
        self._budget.require(len(models))
        with ThreadPoolExecutor(len(models)) as pool:
            answers = {model: pool.submit(self._ask, model, caption, picture) for model in models}
        for model, answer in answers.items():
            try:
                triples, invalid = answer.result()
            except ModelError as error:
                self._failures_in_a_row[model] += 1
                self.log.add_step(tool, target, model.name, error.reason, failed=True)
                continue
            self._failures_in_a_row[model] = 0
            located = {triple: location for triple in triples if (location := locate(triple[0]))}
            outcome = causes.REPORTED(reported=len(located), rejected=invalid + len(triples) - len(located))
            step = self.log.add_step(tool, target, model.name, outcome)
            for triple, location in located.items():
                self.log.add_vote(step, triple, location)

    def _ask(self, model: Model, caption: str, picture: Image) -> tuple[list[Triple], int]:
        prompt = prompts.SCREENING.format(picture=caption, vocabulary=parser.vocabulary_in_words())
        schema = parser.findings_schema(model.settings.max_tokens)
        return parser.parse_findings(model.chat(self._budget, prompt, [("Radiograph", picture)], schema=schema))
