"""The files that `eval findings`, `eval detectors` and `eval compare` write."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from itertools import count
from pathlib import Path
from typing import Any

from opgnode.extras import has_extra, missing_extra_message
from opgnode.tools.evaluation.output import TableRow
from opgnode_models.evaluation.intervals import Estimate

_RESULT_FILES = ("results.json", "results.csv", "intervals.png", "curves.png")


def keep_earlier_run(folder: Path, names: Sequence[str] = _RESULT_FILES) -> None:
    """Move an earlier run's files to the next free folder of `earlier/1`, `earlier/2` and so on."""
    files = [folder / name for name in names if (folder / name).exists()]
    if not files:
        return
    places = (folder / "earlier" / str(number) for number in count(1))
    place = next(place for place in places if not place.exists())
    place.mkdir(parents=True)
    for file in files:
        file.rename(place / file.name)


def write_figures(folder: Path, results: Mapping[str, Any], rows: Sequence[TableRow]) -> None:
    """Write `results` as results.json, and each figure of `rows` as a line of results.csv."""
    keep_earlier_run(folder)
    (folder / "results.json").write_text(json.dumps(results, indent=1, default=asdict), "utf-8")
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["class", "labelled", "figure", "value", "low", "high"])
        for row in rows:
            for figure, estimate in row.items():
                if isinstance(estimate, Estimate):
                    writer.writerow([row["name"], row["labelled"], figure, *astuple(estimate)])


def write_plots(
    folder: Path, rows: Sequence[TableRow], precisions: Mapping[str, Sequence[float]] | None = None
) -> list[str]:
    """Draw intervals.png, and curves.png if each row's `precisions` over recall are given.

    Without the `plots` extra nothing is drawn, and the result is the one line that says how to install it.
    """
    if not rows:
        return []
    if not has_extra("plots"):
        return [missing_extra_message("plots", "Drawing the plots")]
    from opgnode.tools.evaluation import plots

    plots.plot_intervals(folder / "intervals.png", rows)
    if precisions:
        plots.plot_curves(folder / "curves.png", rows, precisions)
    return []
