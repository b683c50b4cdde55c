"""Answer one benchmark question under one condition."""

import hashlib
import time
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError, naming
from opgnode.pipeline.cache import experts_fingerprint
from opgnode.pipeline.questions.answer import Answer
from opgnode.pipeline.run import Pipeline
from opgnode.pipeline.vlm.ask import CALLS_TO_ANSWER
from opgnode.pipeline.vlm.client import Budget, Model
from opgnode.tools.evaluation import agenteeth
from opgnode.tools.evaluation.questions import BenchmarkQuestion
from opgnode.tools.evaluation.run_log import Entry, RunLog, key_of
from opgnode.tools.evaluation.weaker_experts import WeakerExpert, weaker_expert
from opgnode.version import __version__

BASELINE = "baseline"
"""The language model alone: AgenTeeth's first ablation."""
EVIDENCE = "evidence"
"""AgenTeeth's own condition: the language model sees the experts' findings and overlays, and its answer stands."""
NO_OVERLAYS = "no-overlays"
"""The same without the overlays: AgenTeeth's third ablation."""
WITH_TOOLS = "tools"
"""The language model with the experts' findings, as `ask` shows its answer."""
NO_MODEL = "no-model"
"""The experts' findings alone."""
CONDITIONS = (BASELINE, EVIDENCE, NO_OVERLAYS, WITH_TOOLS, NO_MODEL)


class GivenAnswer(Entry):
    """One question, answered under one condition. The fields are the keys of a line of answers.jsonl."""

    index: str
    condition: str
    image: str = ""
    """A hash that is the same for all questions about one image."""
    reply: str
    choice: str | None
    tokens: int
    seconds: float


class Answerer:
    """Answers questions, with a language model if there is one. What the folder `out` holds is not asked again.

    Each of `weaker` is the text of a `--weaker`, and adds a condition. Raises OperatorError.
    """

    def __init__(self, settings: Settings, out: Path, model: Model | None, weaker: Sequence[str] = ()) -> None:
        if weaker and not model:
            raise OperatorError("--weaker needs a language model; give --vlm-url and --vlm-model")
        self._model = model
        in_fdi = settings.model_copy(update={"notation": "fdi", "language": "en"})  # whatever the site uses
        self._pipeline = Pipeline(in_fdi, cache_dir=out / "evidence")
        self._weaker: dict[str, WeakerExpert] = {}
        for text in weaker:
            with naming(f"--weaker {text}", OperatorError):
                self._weaker[f"weaker {text}"] = weaker_expert(text, in_fdi, out / "evidence")
        self._log = RunLog(out / "answers.jsonl", GivenAnswer)
        self._experts_fingerprint = experts_fingerprint(settings)
        # Questions about one image usually follow each other.
        self._open_image = lru_cache(maxsize=1)(partial(self._pipeline.open, force=True))

    def conditions(self, wanted: Sequence[str]) -> list[str]:
        """Return the conditions to run, by default all that the settings allow. Raises OperatorError.

        A weaker expert brings along `evidence`, against which it is measured.
        """
        possible = CONDITIONS if self._model else (NO_MODEL,)
        if not set(wanted) <= set(possible):
            raise OperatorError(f"the conditions are {', '.join(CONDITIONS)}, and all but the last need a model")
        ablations = [EVIDENCE, *self._weaker] if self._weaker else []
        return list(dict.fromkeys([*(wanted or possible), *ablations]))

    def answer(self, entry: BenchmarkQuestion, condition: str) -> GivenAnswer:
        """Answer and log a question.

        Raises ModelError, ImageError or OperatorError, and then logs nothing, so that the next run tries again.
        """
        image = key_of(hashlib.sha256(entry.image.read_bytes()).digest())
        key = key_of(entry.index, entry.question, image, condition, self._setup(condition), __version__)
        if logged := self._log.get(key):
            return logged
        budget = Budget(CALLS_TO_ANSWER, self._pipeline.settings.vlm.time_s)
        started = time.monotonic()
        answer = self._answer(entry, condition, budget) or Answer("", "")
        given = GivenAnswer(
            key=key,
            index=entry.index,
            condition=condition,
            image=image,
            reply=answer.unmarked,
            choice=answer.choice,
            tokens=budget.tokens,
            seconds=round(time.monotonic() - started, 2),
        )
        return self._log.add(given)

    def _setup(self, condition: str) -> list[object]:
        """Return all about the language model and the experts that could change an answer under this condition."""
        return [
            self._model.setup if self._model and condition != NO_MODEL else None,
            self._experts_fingerprint if condition != BASELINE else None,
            self._weaker[condition].fingerprint if condition in self._weaker else None,
        ]

    def _answer(self, entry: BenchmarkQuestion, condition: str, budget: Budget) -> Answer | None:
        question = entry.question
        model = self._model
        radiograph = self._open_image(entry.image)
        if model and condition == BASELINE:
            reply = agenteeth.without_evidence(question, radiograph, model, budget)
            return Answer(reply, reply, question.choice_in(reply))
        evidence = self._pipeline.detect(radiograph, force=True)
        if model is None or condition == NO_MODEL:
            return self._pipeline.answer(question, evidence)
        if condition == WITH_TOOLS:
            return self._pipeline.ask_model(question, radiograph, evidence, model, budget)
        if condition in self._weaker:
            evidence = self._weaker[condition].weaken(evidence, radiograph)
        overlays = condition != NO_OVERLAYS
        reply = agenteeth.with_evidence(question, radiograph, evidence, model, budget, overlays=overlays)
        return Answer(reply, reply, question.choice_in(reply))
