"""Figures as plots. Importing this needs the `plots` extra."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from opgnode.tools.evaluation.output import TableRow
from opgnode_models.evaluation.matching import RECALL_LEVELS

if TYPE_CHECKING:
    from opgnode.tools.evaluation.answer_summary import SummaryRow

_SERIES = (("precision", "#56b4e9", -0.22), ("f1", "#000000", 0.0), ("recall", "#e69f00", 0.22))
"""Each figure, its colour, and how far below the middle of its class's row it is drawn, in rows."""
_MAX_CURVES_ACROSS = 5
_MAX_SCORES_ACROSS = 3
_MAX_LABEL_CHARS = 32


def plot_intervals(file: Path, rows: Sequence[TableRow]) -> None:
    """Draw each row's precision, F1 and recall, with their 95% intervals."""
    height_inches = 1.3 + 0.45 * len(rows)
    figure = Figure((8, height_inches), layout="constrained")
    axes = figure.subplots()
    for key, colour, offset in _SERIES:
        heights = [index + offset for index, row in enumerate(rows) if row[key]]
        estimates = [row[key] for row in rows if row[key]]
        axes.hlines(heights, [one.low for one in estimates], [one.high for one in estimates], colour)
        axes.plot([one.value for one in estimates], heights, "o", color=colour, label=key.capitalize(), markersize=4)
    axes.set_yticks(range(len(rows)), [f"{row['name']} ({row['labelled']})" for row in rows])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel="With 95% intervals over images")
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(_SERIES), frameon=False)
    figure.savefig(file, dpi=120)


def plot_curves(file: Path, rows: Sequence[TableRow], precisions: Mapping[str, Sequence[float]]) -> None:
    """Draw each row's precision over recall, with a dot at the threshold in use."""
    across = min(len(rows), _MAX_CURVES_ACROSS)
    down = math.ceil(len(rows) / across)
    size_inches = (0.6 + 2.3 * across, 0.5 + 2.2 * down)
    figure = Figure(size_inches, layout="constrained")
    for position, row in enumerate(rows, 1):
        axes = figure.add_subplot(down, across, position)
        axes.plot(RECALL_LEVELS, precisions[row["name"]])
        if row["recall"] and row["precision"]:
            axes.plot(row["recall"].value, row["precision"].value, "ko")
        axes.set(title=row["name"], xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    figure.supxlabel("Recall")
    figure.supylabel("Precision")
    figure.savefig(file, dpi=110)


def plot_scores(file: Path, rows: Sequence["SummaryRow"]) -> None:
    """Draw each condition's score with its 95% interval, in one panel for each kind of question, judge and category."""
    panels = {title: list(group) for title, group in groupby(rows, key=lambda row: row.title)}
    conditions = list(dict.fromkeys(row.condition for row in rows))
    labels = [textwrap.fill(condition, _MAX_LABEL_CHARS) for condition in conditions]
    across = min(len(panels), _MAX_SCORES_ACROSS)
    down = math.ceil(len(panels) / across)
    size_inches = (2.5 + 3.4 * across, 0.4 + down * (0.8 + 0.3 * len(conditions)))
    figure = Figure(size_inches, layout="constrained")
    for position, (title, group) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, position + 1)
        heights = [conditions.index(row.condition) for row in group]
        axes.hlines(heights, [row.low for row in group], [row.high for row in group], "k")
        axes.plot([row.score for row in group], heights, "ko", markersize=5)
        axes.set_yticks(range(len(conditions)), labels, parse_math=False)
        axes.tick_params(labelleft=position % across == 0)
        axes.set(xlim=(-2, 102), ylim=(len(conditions) - 0.5, -0.5))
        questions = max(row.questions for row in group)
        axes.set_title(f"{title} ({questions})".replace(": ", ":\n", 1), fontsize="medium", parse_math=False)
        axes.grid(axis="x", alpha=0.3)
    figure.supxlabel("Score in percent, with 95% intervals over images", fontsize="medium")
    figure.savefig(file, dpi=110)
