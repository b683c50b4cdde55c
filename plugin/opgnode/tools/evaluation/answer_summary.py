"""The scores of `eval vqa` in percent, with 95% intervals over the images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

import numpy as np

from opgnode.tools.evaluation.answering import EVIDENCE
from opgnode.tools.evaluation.judging import ScoredAnswer
from opgnode_models.evaluation.intervals import NORMAL_QUANTILE, Estimate, bootstrap_weights, wilson_interval

ALL_CATEGORIES = "all"


@dataclass(frozen=True)
class SummaryRow:
    """The answers of one kind and category under one condition. The fields are the keys of a row of summary.json."""

    kind: str
    judge: str | None
    category: str
    condition: str
    questions: int
    score: float
    low: float
    high: float
    difference: float | None
    """Its score less that of `evidence`, in points, on the questions that both answered."""
    difference_low: float | None
    difference_high: float | None
    unanswered: int
    tokens: int
    seconds: float

    @property
    def title(self) -> str:
        """What it shares with the rows of the other conditions, on one line and without control characters."""
        judged = f", judged by {self.judge}" if self.judge else ""
        return "".join(filter(str.isprintable, f"{self.kind.capitalize()} questions{judged}: {self.category}"))


def summarise(answers: Sequence[ScoredAnswer], conditions: Sequence[str]) -> list[SummaryRow]:
    """Make a row for each kind, judge, category and condition. A question is in its categories, and in `all`."""
    groups: dict[tuple[str, str, str], list[ScoredAnswer]] = defaultdict(list)
    for answer in answers:
        for category in dict.fromkeys((ALL_CATEGORIES, *answer.categories)):
            groups[answer.kind, answer.judge or "", category].append(answer)
    rows = []
    for kind, judge, category in sorted(groups, key=_with_all_first):
        group = groups[kind, judge, category]
        reference = {answer.index: answer.score for answer in group if answer.condition == EVIDENCE}
        for condition in conditions:
            if own := [answer for answer in group if answer.condition == condition]:
                rows.append(_summary_row(category, own, {} if condition == EVIDENCE else reference))
    return rows


def _with_all_first(group: tuple[str, str, str]) -> tuple[str, str, bool, str]:
    kind, judge, category = group
    return kind, judge, category != ALL_CATEGORIES, category


def _summary_row(category: str, answers: Sequence[ScoredAnswer], reference: dict[str, float]) -> SummaryRow:
    """Summarise answers. `reference` has the score, by question, from which their difference is taken."""
    scores = [answer.score for answer in answers]
    score = _mean_over_images(answers, scores).widened_to(*wilson_interval(sum(scores), len(scores)))
    low, high = map(_percent, score.ends)
    paired = [answer for answer in answers if answer.index in reference]
    difference: Sequence[float | None] = (None, None, None)
    if paired:
        difference = list(map(_percent, _paired_difference(paired, reference)))
    return SummaryRow(
        kind=answers[0].kind,
        judge=answers[0].judge,
        category=category,
        condition=answers[0].condition,
        questions=len(answers),
        score=_percent(score.value),
        low=low,
        high=high,
        difference=difference[0],
        difference_low=difference[1],
        difference_high=difference[2],
        unanswered=sum(answer.is_unanswered for answer in answers),
        tokens=round(mean(answer.tokens for answer in answers)),
        seconds=round(mean(answer.seconds for answer in answers), 1),
    )


def _paired_difference(answers: Sequence[ScoredAnswer], reference: dict[str, float]) -> tuple[float, float, float]:
    """Return the mean difference and its interval's ends.

    Resampling few questions gives too narrow an interval, and none if they all agree. So it is widened to one that
    holds there too: Wald's, after adding one question that was won and one that was lost (Bonett and Price).
    """
    differences = [answer.score - reference[answer.index] for answer in answers]
    padded = np.array([*differences, 1, -1])
    reach = NORMAL_QUANTILE * padded.std() / np.sqrt(len(padded))
    ends = np.clip([padded.mean() - reach, padded.mean() + reach], -1, 1)
    estimate = _mean_over_images(answers, differences).widened_to(*ends)
    return estimate.value, *estimate.ends


def _mean_over_images(answers: Sequence[ScoredAnswer], values: Sequence[float]) -> Estimate:
    """Average a value of each answer. Answers about one image are alike, so they are resampled together."""
    images, image_of_answer = np.unique([answer.image for answer in answers], return_inverse=True)
    weights = bootstrap_weights(len(images))[:, image_of_answer]
    estimate = Estimate.of(weights @ values / weights.sum(axis=1))
    assert estimate  # every resample draws some answer
    return estimate


def _percent(share: float) -> float:
    return round(100 * share, 1)
