"""Give each tooth a number: every number at most once, and in order along its arch."""

from collections.abc import Collection, Mapping, Sequence

import lap
import numpy as np
from numpy.typing import NDArray

_ARCHES = [
    [right + position for position in "87654321"] + [left + position for position in "12345678"]
    for right, left in ("12", "43", "56", "87")
]
"""The numbers of each row of teeth, from the image's left to its right: 18 to 11, then 21 to 28."""
_RIVAL_SHARE = 0.25
"""Of two numbers' joint probability. From here on, the lesser is the true one in about a third of validation teeth."""


def assign_numbers(scores: NDArray[np.float32], xs: Sequence[float], numbers: Sequence[str]) -> dict[int, int]:
    """Match teeth to FDI numbers so that the sum of their scores is large. The result maps rows to columns.

    `scores` has a row for each tooth and a column for each of `numbers`. `xs` are the teeth's horizontal positions.
    A tooth that fits nowhere in order, such as a transposed canine, may still take a number that is left over.
    """
    # A matching that ignores the order decides which arch each tooth belongs to.
    unordered = _best_matching(scores)
    assigned: dict[int, int] = {}
    for arch in _ARCHES:
        columns = [numbers.index(number) for number in arch if number in numbers]
        teeth = [tooth for tooth, column in unordered.items() if column in columns]
        teeth.sort(key=lambda tooth: xs[tooth])
        for row, column in _best_ordered_matching(scores[np.ix_(teeth, columns)]).items():
            assigned[teeth[row]] = columns[column]

    other_teeth = [tooth for tooth in range(len(scores)) if tooth not in assigned]
    free_columns = [column for column in range(len(numbers)) if column not in assigned.values()]
    for row, column in _best_matching(scores[np.ix_(other_teeth, free_columns)]).items():
        assigned[other_teeth[row]] = free_columns[column]
    return assigned


def rival_number(number: str, probabilities: Mapping[str, float], taken: Collection[str]) -> str | None:
    """Return the free number next to a tooth's own that it may have instead: a tooth drifts into the gap beside it."""
    quadrant = number[0]
    beside = [f"{quadrant}{int(number[1]) + step}" for step in (-1, 1)]
    free = [other for other in beside if other in probabilities and other not in taken]
    rival = max(free, key=probabilities.__getitem__, default=None)
    if rival and probabilities[rival] >= _RIVAL_SHARE * (probabilities[rival] + probabilities[number]):
        return rival
    return None


def _best_matching(scores: NDArray[np.float32]) -> dict[int, int]:
    """Match rows to columns, with the largest sum."""
    if not scores.size:
        return {}
    _, column_of_row, _ = lap.lapjv(1 - scores.astype(float), extend_cost=True)
    return {row: int(column) for row, column in enumerate(column_of_row) if column >= 0}


def _best_ordered_matching(scores: NDArray[np.float32]) -> dict[int, int]:
    """Match rows to columns, with the largest sum for which both rise (a sequence alignment)."""
    rows, columns = scores.shape
    # best[r, c] is the largest sum that the first r rows and the first c columns allow.
    best = np.zeros((rows + 1, columns + 1))
    for row in range(rows):
        skipping_row = best[row, 1:]
        matching_row = best[row, :-1] + scores[row]
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(skipping_row, matching_row))

    matching = {}
    row = rows
    column = columns
    while row and column:
        if best[row, column] == best[row, column - 1]:
            column -= 1
        elif best[row, column] == best[row - 1, column]:
            row -= 1
        else:
            row -= 1
            column -= 1
            matching[row] = column
    return matching
