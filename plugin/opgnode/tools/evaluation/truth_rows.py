"""The rows of a truth file, from JSON Lines, a spreadsheet's CSV or DENTEX, in the layout of the first."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from opgnode.errors import OperatorError
from opgnode.faults import translated_errors
from opgnode_models.datasets.formats import dentex
from opgnode_models.datasets.formats.folder import parsing
from opgnode_models.detection import plain_name
from opgnode_reporting.vocabulary import TERM_OF_LABEL

TRIPLE_KEYS = ("location", "field", "value")

_REQUIRED_COLUMNS = ("file", *TRIPLE_KEYS)
_COLUMN_SYNONYMS = {"image": "file", "filename": "file", "file_name": "file", "tooth": "location"}
_DELIMITERS = ",;\t"


def read_rows(file: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row that is not blank, with its line number. Raises OperatorError."""
    text = read_utf8(file)
    if file.suffix.lower() == ".jsonl":
        return _json_rows(file, text)
    if file.suffix.lower() == ".json":
        with translated_errors(), parsing(file):
            return enumerate(_dentex_rows(file, json.loads(text)), 1)
    return _csv_rows(file, text)


def read_utf8(file: Path) -> str:
    """Read a text file, with or without the mark that spreadsheets put first. Raises OperatorError."""
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise OperatorError(f"{file}: not UTF-8 text; save it as UTF-8") from None


@contextmanager
def naming_line(file: Path, line_number: int) -> Iterator[None]:
    """Raise whatever a malformed row causes as an OperatorError that names the line."""
    try:
        yield
    except (ValueError, TypeError, AttributeError, csv.Error) as error:
        raise OperatorError(f"{file}: line {line_number}: {error}") from None


def _json_rows(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with naming_line(file, line_number):
                row = json.loads(line, object_hook=_with_plain_keys)
                if not isinstance(row, dict):
                    raise ValueError("it is no JSON object")
            yield line_number, row


def _with_plain_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(key): value for key, value in record.items()}


def _dentex_rows(file: Path, content: dict[str, Any]) -> list[dict[str, Any]]:
    if not dentex.is_dentex(content):
        raise OperatorError(f"{file}: not one of DENTEX's files with tooth numbers; JSON Lines needs the suffix .jsonl")
    rows = []
    for image in content["images"]:
        records = [record for record in content["annotations"] if record["image_id"] == image["id"]]
        labels = _dentex_findings if dentex.has_diagnoses(content) else _dentex_teeth
        rows.append({"file": image["file_name"], **labels(records, content)})
    return rows


def _dentex_findings(records: Sequence[dict[str, Any]], content: dict[str, Any]) -> dict[str, Any]:
    terms = {state: TERM_OF_LABEL[state] for state in dentex.STATE_OF_DIAGNOSIS.values()}
    kinds = {state: [term.field, term.value] for state, term in terms.items()}
    findings = [[dentex.number_of(record, content), *kinds[dentex.state_of(record, content)]] for record in records]
    return {"assessed": list(kinds.values()), "findings": findings}


def _dentex_teeth(records: Sequence[dict[str, Any]], content: dict[str, Any]) -> dict[str, Any]:
    teeth = []
    for record in records:
        x, y, width, height = record["bbox"]
        teeth.append({"fdi": dentex.number_of(record, content), "box": [x, y, x + width, y + height]})
    return {"teeth": teeth}


def _csv_rows(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with naming_line(file, 1):
        columns, reader = _find_heading(text)
        for name in (*_REQUIRED_COLUMNS, "assessed"):
            if columns.count(name) > 1:
                raise ValueError(f"two columns give the {name}")
    line_number = reader.line_num + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line_number, _as_row(columns, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise OperatorError(f"{file}: line {line_number}: a cell's quotation marks do not pair ({error})") from None


def _find_heading(text: str) -> tuple[list[str], Any]:
    """Return the columns' names, and a CSV reader that stands after them.

    The heading is the first row that names the columns, which also shows what the delimiter is.
    """
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):  # quoted cells are malformed under any other delimiter than their own
            for cells in reader:
                columns = [_COLUMN_SYNONYMS.get(name, name) for name in map(plain_name, cells)]
                if set(_REQUIRED_COLUMNS) <= set(columns):
                    return columns, reader
    raise ValueError(f"no row names the columns {', '.join(_REQUIRED_COLUMNS)}")


def _as_row(columns: Sequence[str], cells: Sequence[str]) -> dict[str, Any]:
    """Convert a line's cells, which may be too few. One without a triple is a radiograph without findings."""
    values = {name: cell.strip() for name, cell in zip(columns, cells, strict=False)}
    triple = [values.get(key, "") for key in TRIPLE_KEYS]
    return {
        "file": values.get("file"),
        "findings": [triple] if any(triple) else [],
        "assessed": values.get("assessed") or None,
        "patient": values.get("patient"),
        "split": values.get("split", "").lower() or None,
    }
