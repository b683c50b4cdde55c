"""Answer one benchmark question under one condition, and score the answer."""

import hashlib
import json
import time
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.pipeline.cache import experts_fingerprint
from opgnode.pipeline.questions.answer import Answer
from opgnode.pipeline.run import Pipeline
from opgnode.pipeline.vlm import ask, parser, prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError
from opgnode.pipeline.vlm.second_opinion import models_of
from opgnode.tools.evaluation.questions import BenchmarkQuestion
from opgnode.tools.evaluation.scored_answers import ScoredAnswer, read_log
from opgnode.version import __version__
from opgnode_reporting.wording import ENGLISH

BASELINE = "baseline"
"""The language model alone."""
WITH_TOOLS = "tools"
"""The language model with the experts' findings, as `ask` shows its answer."""
EVIDENCE = "evidence"
"""AgenTeeth's own condition: the language model sees the experts' findings, and its answer stands."""
NO_MODEL = "no-model"
"""The experts' findings alone."""
CONDITIONS = (BASELINE, EVIDENCE, WITH_TOOLS, NO_MODEL)

_CALLS_TO_GRADE = 1
_KEY_CHARS = 32


class AnswerScorer:
    """Answers questions and scores them. What the log in the folder `out` holds is not asked again.

    The model named `judge_name` grades open answers. The first other one answers, or else the judge itself.
    """

    def __init__(self, settings: Settings, out: Path, judge_name: str | None) -> None:
        self._models = models_of(settings.vlm)
        self._judge_name = judge_name
        self._judge = next((model for model in self._models if model.name == judge_name), None)
        self.model = next((model for model in self._models if model is not self._judge), self._judge)
        in_fdi = settings.model_copy(update={"notation": "fdi", "language": "en"})  # whatever the site uses
        self._pipeline = Pipeline(in_fdi, cache_dir=out / "evidence")
        self._log_file = out / "results.jsonl"
        self._logged = read_log(self._log_file)
        self._time_limit_s = settings.vlm.time_s
        self._experts_fingerprint = experts_fingerprint(settings)
        # Questions about one image usually follow each other.
        self._open_image = lru_cache(maxsize=1)(partial(self._pipeline.open, force=True))

    def plan(
        self, questions: Sequence[BenchmarkQuestion], conditions: Sequence[str]
    ) -> list[tuple[BenchmarkQuestion, str]]:
        """Pair each question with each condition, by default with all that the settings allow. Raises OperatorError."""
        possible = CONDITIONS if self.model else (NO_MODEL,)
        if not set(conditions) <= set(possible):
            raise OperatorError(f"the conditions are {', '.join(CONDITIONS)}, and all but the last need a model")
        if not self._judge and (self._judge_name or not all(question.is_closed for question in questions)):
            configured = ", ".join(model.name for model in self._models) or "none"
            raise OperatorError(f"open questions need --judge, with one of the configured models: {configured}")
        return list(product(questions, dict.fromkeys(conditions or possible)))

    def score(self, entry: BenchmarkQuestion, condition: str) -> ScoredAnswer:
        """Answer, score and log a question.

        Raises ModelError, ImageError or OperatorError, and then logs nothing, so that the next run tries again.
        """
        key = self._key(entry, condition)
        if key in self._logged:
            return self._logged[key]
        budget = Budget(ask.CALLS_TO_ANSWER, self._time_limit_s)
        started = time.monotonic()
        answer = self._answer(entry, condition, budget) or Answer("", "")
        seconds = round(time.monotonic() - started, 2)
        scored = ScoredAnswer(
            key=key,
            index=entry.index,
            condition=condition,
            kind="closed" if entry.is_closed else "open",
            categories=entry.categories,
            reply=answer.unmarked,
            choice=answer.choice,
            score=float(answer.choice == entry.answer) if entry.is_closed else self._grade(entry, answer.unmarked),
            tokens=budget.tokens,
            seconds=seconds,
        )
        with self._log_file.open("a", encoding="utf-8") as file:
            file.write("\n" + scored.model_dump_json())  # the line break ends any line that was cut off
        return scored

    def _key(self, entry: BenchmarkQuestion, condition: str) -> str:
        """Return a hash of everything that could change an answer or its score."""
        model = None if condition == NO_MODEL else self.model
        judge = None if entry.is_closed else self._judge
        setups = [_setup_of(model), _setup_of(judge)]
        question = [entry.index, entry.question, entry.answer, entry.categories]
        facts = [*question, condition, setups, self._experts_fingerprint, __version__]
        return hashlib.sha256(repr(facts).encode() + entry.image.read_bytes()).hexdigest()[:_KEY_CHARS]

    def _answer(self, entry: BenchmarkQuestion, condition: str, budget: Budget) -> Answer | None:
        radiograph = self._open_image(entry.image)
        if self.model and condition == BASELINE:
            return ask.without_tools(entry.question, radiograph, self.model, budget)
        evidence = self._pipeline.detect(radiograph, force=True)
        if self.model and condition == WITH_TOOLS:
            return self._pipeline.ask_model(entry.question, radiograph, evidence, self.model, budget)
        if self.model and condition == EVIDENCE:
            toolbox = self._pipeline.toolbox_for(entry.question, radiograph, evidence, self.model, budget)
            reply = ask.shown(entry.question, toolbox, ENGLISH, self.model, budget, with_fitting_option=False)
            return Answer(reply.text, reply.text, entry.question.choice_in(reply.text))
        return self._pipeline.answer(entry.question, evidence)

    def _grade(self, entry: BenchmarkQuestion, reply: str) -> float:
        if not reply or self._judge is None:
            return 0
        case = {"question": entry.question.stem, "reference": entry.answer, "answer": reply}
        prompt = prompts.JUDGE.format(case=json.dumps(case, ensure_ascii=False))
        verdict = self._judge.chat(Budget(_CALLS_TO_GRADE, self._time_limit_s), prompt, schema=parser.SCORE_SCHEMA)
        score = parser.json_in(verdict).get("score")
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise ModelError("the judge gave no score from 0 to 1")
        return float(score)


def _setup_of(model: Model | None) -> tuple[object, ...] | None:
    """Return the settings that change a model's replies. Its address is not one of them."""
    if model is None:
        return None
    settings = model.settings
    return settings.model, settings.max_images, settings.image_px, settings.max_tokens
