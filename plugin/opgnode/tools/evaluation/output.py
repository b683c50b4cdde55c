"""Figures as rows, and as tables for a terminal."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from opgnode_models.detection import is_number
from opgnode_models.evaluation import metrics
from opgnode_models.evaluation.intervals import Estimate
from opgnode_models.evaluation.surface import TOLERANCE_PERCENT_OF_WIDTH

if TYPE_CHECKING:  # answering imports the OpenAI SDK, which is slow
    from opgnode.tools.evaluation.answer_summary import SummaryRow

TableRow = Mapping[str, Any]
"""A class's `name`, how many were `labelled`, and an `Estimate` or None for each figure, as results.json has them."""

_HEADINGS = {
    "name": "",
    "labelled": "n",
    "f1": "F1",
    "current": "Current F1",
    "new": "New F1",
    "ap50": "mAP50",
    "precision": "Prec.",
    "hd95_percent_of_width": "HD95, % of width",
    "surface_dice": f"Surface Dice at {TOLERANCE_PERCENT_OF_WIDTH:.1f}%",
    "labels": "By",
    "false_per_case": "False per case",
    "gain": "F1 over the row above",
    "usable": "Usable replies",
}
_DETECTOR_COLUMNS = ("name", "labelled", "f1", "precision", "recall", "ap50", "dice", "labels")
_SURFACE_COLUMNS = ("hd95_percent_of_width", "surface_dice")


def class_rows(measured: Sequence[metrics.Row]) -> list[TableRow]:
    """Lay the detectors' metrics out as rows."""
    return [{"name": one.name, "labelled": one.labelled, **one.figures, "labels": one.labels} for one in measured]


def without_single_teeth(rows: Sequence[TableRow]) -> list[TableRow]:
    """Leave out the row of each tooth number. The groups of permanent and primary teeth stand for them."""
    return [row for row in rows if not is_number(row["name"])]


def findings_table(rows: Sequence[TableRow]) -> Table:
    """Return the table of `eval findings`, with every interval."""
    with_intervals = ("f1", "precision", "recall")
    return _table(rows, ("name", "labelled", *with_intervals), with_intervals)


def comparison_table(rows: Sequence[TableRow]) -> Table:
    """Return the table of `eval compare`."""
    signed = [{**row, "difference": _with_signs(row["difference"])} for row in rows]
    return _table(signed, ("name", "labelled", "current", "new", "difference"), with_intervals=())


def detectors_table(rows: Sequence[TableRow]) -> Group:
    """Return the table of detector classes, and below it that of their surface metrics, if there are any.

    To fit a terminal, the teeth are in groups, and in the first table only F1 shows its interval.
    """
    rows = without_single_teeth(rows)
    tables = [_table(rows, _DETECTOR_COLUMNS, with_intervals=("f1",))]
    outlined = [row for row in rows if row.get("surface_dice")]
    if outlined:
        tables.append(_table(outlined, ("name", *_SURFACE_COLUMNS), with_intervals=_SURFACE_COLUMNS))
    return Group(*tables)


def ablation_tables(rows: Sequence[TableRow]) -> Group:
    """Return the tables of `eval ablation`, which are two so as to fit a terminal, and why replies were unusable."""
    shown = [{**row, "gain": _with_signs(row["gain"]), "usable": _usable_replies(row)} for row in rows]
    figures = ("precision", "recall", "f1")
    first = _table(shown, ("name", *figures), with_intervals=figures)
    second = _table(shown, ("name", "false_per_case", "gain", "usable"), with_intervals=("false_per_case",))
    reasons = dict.fromkeys(reason for row in rows for reason in row["unusable"])
    return Group(first, second, *(Text(f"Unusable, from {reason}.") for reason in reasons))


def _usable_replies(row: TableRow) -> str | None:
    usable = row["replies"] - sum(row["unusable"].values())
    return f"{usable} of {row['replies']}" if row["replies"] else None


def answers_tables(rows: Sequence["SummaryRow"]) -> Group:
    """Return the tables of `eval vqa`: one for each kind of question, judge and category."""
    tables = []
    for title, group in groupby(rows, key=lambda row: row.title):
        table = Table(box=box.SIMPLE_HEAD, padding=0, title=Text(title), title_justify="left")
        for heading in ("", "n", "Score", "Difference", "Unanswered"):
            table.add_column(heading, overflow="fold")
        for row in group:
            score = f"{row.score:.1f} ({row.low:.0f}-{row.high:.0f})"
            difference = "-"
            if row.difference is not None:
                difference = f"{row.difference:+.1f} ({row.difference_low:+.0f} to {row.difference_high:+.0f})"
            table.add_row(*map(Text, (row.condition, str(row.questions), score, difference, str(row.unanswered))))
        tables.append(table)
    return Group(*tables)


def _with_signs(difference: Estimate | None) -> str | None:
    if difference is None:
        return None
    interval = "" if difference.low is None else f" ({difference.low:+.3f} to {difference.high:+.3f})"
    return f"{difference.value:+.3f}{interval}"


def _table(rows: Sequence[TableRow], columns: Sequence[str], with_intervals: Collection[str]) -> Table:
    headings = [_HEADINGS.get(column, column.capitalize()) for column in columns]
    table = Table(*headings, box=box.SIMPLE_HEAD, padding=0)
    for row in rows:
        table.add_row(*(_cell(row[column], column in with_intervals) for column in columns))
    return table


def _cell(value: Any, with_interval: bool) -> str:
    if value is None:
        return "-"
    if isinstance(value, Estimate) and not with_interval:
        return f"{value.value:.2f}"
    return str(value)
