"""The scored answers of `eval vqa`: their log, by which a run that stopped can go on, and their summary."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

SummaryRow = dict[str, str | float]

_ALL_CATEGORIES = "all"


class ScoredAnswer(BaseModel):
    """One question, answered under one condition. The fields are the keys of a line of results.jsonl."""

    key: str
    """A hash of everything that could change the result."""
    index: str
    condition: str
    kind: str
    """`closed` or `open`."""
    categories: tuple[str, ...]
    reply: str
    choice: str | None
    score: float
    """From 0 to 1."""
    tokens: int
    seconds: float

    @property
    def is_unanswered(self) -> bool:
        """Whether it lacks a choice, or for an open question any reply."""
        return not (self.choice if self.kind == "closed" else self.reply)


def read_log(file: Path) -> dict[str, ScoredAnswer]:
    """Return the answers that earlier runs appended to a file, by their keys."""
    answers = []
    for line in file.read_bytes().splitlines() if file.exists() else []:
        with suppress(ValidationError):  # the line that was being written when the run stopped
            answers.append(ScoredAnswer.model_validate_json(line))
    return {answer.key: answer for answer in answers}


def summarise(answers: Iterable[ScoredAnswer]) -> list[SummaryRow]:
    """Make a row for each kind, category and condition, with the score in percent.

    A question can be in several categories, and is always in `all`.
    """
    groups = defaultdict(list)
    for answer in answers:
        for category in dict.fromkeys((_ALL_CATEGORIES, *answer.categories)):
            groups[answer.kind, category, answer.condition].append(answer)
    return [_summary_row(*group, groups[group]) for group in sorted(groups, key=_with_all_first)]


def _with_all_first(group: tuple[str, str, str]) -> tuple[str, bool, str, str]:
    kind, category, condition = group
    return kind, category != _ALL_CATEGORIES, category, condition


def _summary_row(kind: str, category: str, condition: str, answers: Sequence[ScoredAnswer]) -> SummaryRow:
    count = len(answers)
    return {
        "kind": kind,
        "category": category,
        "condition": condition,
        "questions": count,
        "score": round(100 * sum(answer.score for answer in answers) / count, 1),
        "unanswered": sum(answer.is_unanswered for answer in answers),
        "tokens": round(sum(answer.tokens for answer in answers) / count),
        "seconds": round(sum(answer.seconds for answer in answers) / count, 1),
    }
