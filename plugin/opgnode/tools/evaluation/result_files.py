"""The files that the figures of `opgnode eval` are written to."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from itertools import count
from pathlib import Path
from typing import Any

from opgnode.tools.evaluation.output import TableRow
from opgnode_models.evaluation.intervals import Estimate


def write_json(file: Path, results: Mapping[str, Any], companions: Sequence[str] = ()) -> None:
    """Write results. An earlier run's file and its `companions` move to `earlier/1`, `earlier/2` and so on."""
    earlier_files = [one for one in map(file.with_name, (file.name, *companions)) if one.exists()]
    places = (file.parent / "earlier" / str(number) for number in count(1))
    place = next(place for place in places if not place.exists())
    for earlier_file in earlier_files:
        place.mkdir(parents=True, exist_ok=True)
        earlier_file.rename(place / earlier_file.name)
    file.write_text(json.dumps(results, indent=1, default=asdict), "utf-8")


def write_figures(folder: Path, results: Mapping[str, Any], rows: Sequence[TableRow]) -> None:
    """Write `results` as results.json, and each figure of `rows` as a line of results.csv."""
    write_json(folder / "results.json", results, ["results.csv", "intervals.png", "curves.png"])
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["class", "labelled", "figure", "value", "low", "high"])
        for row in rows:
            for figure, estimate in row.items():
                if isinstance(estimate, Estimate):
                    writer.writerow([row["name"], row["labelled"], figure, *astuple(estimate)])
