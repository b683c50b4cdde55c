"""Figures as plots. Importing this needs the `plots` extra."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from opgnode.tools.evaluation.output import TableRow
from opgnode_models.evaluation.matching import RECALL_LEVELS

_SERIES = (("precision", "#56b4e9", -0.22), ("f1", "#000000", 0.0), ("recall", "#e69f00", 0.22))
"""Each figure, its colour, and how far below the middle of its class's row it is drawn, in rows."""
_MAX_CURVES_ACROSS = 5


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
