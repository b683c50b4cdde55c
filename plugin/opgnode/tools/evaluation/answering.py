"""Answer one benchmark question under one condition, and score the answer."""

import hashlib
import json
import time
from functools import lru_cache, partial

from opgnode.pipeline.cache import experts_fingerprint
from opgnode.pipeline.questions.answer import Answer
from opgnode.pipeline.run import Pipeline
from opgnode.pipeline.vlm import ask, parser, prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError
from opgnode.tools.evaluation.questions import BenchmarkQuestion
from opgnode.tools.evaluation.scored_answers import AnswerLog, ScoredAnswer
from opgnode.version import __version__

BASELINE = "baseline"
"""The language model alone."""
WITH_TOOLS = "tools"
"""The language model with the experts' findings, as `ask` shows its answer."""
NO_MODEL = "no-model"
"""The experts' findings alone."""
CONDITIONS = (BASELINE, WITH_TOOLS, NO_MODEL)

_CALLS_TO_ANSWER = 2
"""One to choose the experts, and one to answer."""
_CALLS_TO_GRADE = 1
_KEY_CHARS = 32


class AnswerScorer:
    """`model` answers, and `judge` grades the answers to open questions. What the log holds is not asked again."""

    def __init__(self, pipeline: Pipeline, log: AnswerLog, model: Model | None, judge: Model | None) -> None:
        self._pipeline = pipeline
        self._log = log
        self._model = model
        self._judge = judge
        self._time_limit_s = pipeline.settings.vlm.time_s
        self._experts_fingerprint = experts_fingerprint(pipeline.settings)
        # Questions about one image usually follow each other.
        self._open_image = lru_cache(maxsize=1)(partial(pipeline.open, force=True))

    def score(self, entry: BenchmarkQuestion, condition: str) -> ScoredAnswer:
        """Answer, score and log a question.

        Raises ModelError, ImageError or OperatorError, and then logs nothing, so that the next run tries again.
        """
        key = self._key(entry, condition)
        logged = self._log.get(key)
        if logged:
            return logged
        budget = Budget(_CALLS_TO_ANSWER, self._time_limit_s)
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
        self._log.append(scored)
        return scored

    def _key(self, entry: BenchmarkQuestion, condition: str) -> str:
        """Return a hash of everything that could change an answer or its score."""
        model = None if condition == NO_MODEL else self._model
        judge = None if entry.is_closed else self._judge
        setups = [_setup_of(model), _setup_of(judge)]
        question = [entry.index, entry.question, entry.answer, entry.categories]
        facts = [*question, condition, setups, self._experts_fingerprint, __version__]
        return hashlib.sha256(repr(facts).encode() + entry.image.read_bytes()).hexdigest()[:_KEY_CHARS]

    def _answer(self, entry: BenchmarkQuestion, condition: str, budget: Budget) -> Answer | None:
        radiograph = self._open_image(entry.image)
        if self._model and condition == BASELINE:
            return ask.without_tools(entry.question, radiograph, self._model, budget)
        evidence = self._pipeline.detect(radiograph, force=True)
        if self._model and condition == WITH_TOOLS:
            return self._pipeline.ask_model(entry.question, radiograph, evidence, self._model, budget)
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
