"""Score an answer: a closed one by its choice, and an open one by language models that judge it."""

import json
from collections.abc import Sequence
from pathlib import Path

from opgnode.config.language_models import Vlm
from opgnode.errors import OperatorError
from opgnode.pipeline.vlm import parser, prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError
from opgnode.pipeline.vlm.second_opinion import models_of
from opgnode.tools.evaluation.answering import GivenAnswer
from opgnode.tools.evaluation.questions import BenchmarkQuestion
from opgnode.tools.evaluation.run_log import RunLog, key_of

_CALLS_TO_GRADE = 1


class ScoredAnswer(GivenAnswer):
    """An answer with its score. The fields are the keys of a line of results.jsonl."""

    kind: str
    """`closed` or `open`."""
    categories: tuple[str, ...]
    judge: str | None = None
    """The name of the model that graded an open answer."""
    score: float
    """From 0 to 1."""

    @property
    def is_unanswered(self) -> bool:
        """Whether it lacks a choice, or for an open question any reply."""
        return not (self.choice if self.kind == "closed" else self.reply)


def answering_model(vlm: Vlm, judge_names: Sequence[str]) -> Model | None:
    """Return the lead model, or else the first that is no judge, or else the first."""
    models = models_of(vlm)
    fitting = [model for model in models if model.name == vlm.lead or model.name not in judge_names]
    return next(iter(fitting or models), None)


class Scorer:
    """Scores answers, with the configured models of these names as judges. What `out` holds is not judged again.

    Raises OperatorError for an unknown judge, or if there are open questions and no judge.
    """

    def __init__(self, vlm: Vlm, out: Path, judge_names: Sequence[str], entries: Sequence[BenchmarkQuestion]) -> None:
        lacks_judge = not judge_names and not all(entry.is_closed for entry in entries)
        if lacks_judge or not set(judge_names) <= set(vlm.models):
            configured = ", ".join(vlm.models) or "none"
            raise OperatorError(f"open questions need --judge, with one of the configured models: {configured}")
        self._judges = [model for model in models_of(vlm) if model.name in judge_names]
        self._time_limit_s = vlm.time_s
        self._log = RunLog(out / "results.jsonl", ScoredAnswer)

    def judges_of(self, entry: BenchmarkQuestion) -> Sequence[Model | None]:
        """Return a judge for each score that an answer gets. A closed one gets one score, and needs no judge."""
        return [None] if entry.is_closed else self._judges

    def score(self, entry: BenchmarkQuestion, answer: GivenAnswer, judge: Model | None) -> ScoredAnswer:
        """Score and log an answer. Raises ModelError, and then logs nothing."""
        judged_by = (judge.name, judge.setup, prompts.JUDGE) if judge else None
        key = key_of(answer.key, answer.reply, answer.choice, entry.answer, entry.categories, judged_by)
        if logged := self._log.get(key):
            return logged
        scored = ScoredAnswer(
            **answer.model_dump(exclude={"key"}),
            key=key,
            kind="closed" if entry.is_closed else "open",
            categories=entry.categories,
            judge=judge.name if judge else None,
            score=self._grade(entry, answer.reply, judge) if judge else float(answer.choice == entry.answer),
        )
        return self._log.add(scored)

    def _grade(self, entry: BenchmarkQuestion, reply: str, judge: Model) -> float:
        if not reply:
            return 0
        case = {"question": entry.question.stem, "reference": entry.answer, "answer": reply}
        prompt = prompts.JUDGE.format(case=json.dumps(case, ensure_ascii=False))
        verdict = judge.chat(Budget(_CALLS_TO_GRADE, self._time_limit_s), prompt, schema=parser.SCORE_SCHEMA)
        score = parser.json_in(verdict).get("score")
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise ModelError("it gave no score from 0 to 1")
        return float(score)
