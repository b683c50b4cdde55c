"""The rows of a truth file or a question file, from JSON Lines or from a table as a spreadsheet saves it."""

import csv
import io
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from opgnode.errors import OperatorError, naming
from opgnode_models.detection import plain_name

Rows = Iterator[tuple[int, dict[str, Any]]]
"""Each row that is not blank, with its line number. The keys are plain names."""

SURPLUS = "(surplus)"
"""The key of a row's cells beyond the last heading, if it has any."""

_DELIMITERS = "\t,;"


def read_utf8(file: Path) -> str:
    """Read a text file, with or without the mark that spreadsheets put first. Raises OperatorError."""
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise OperatorError(f"{file}: not UTF-8 text; save it as UTF-8") from None


def naming_line(file: Path, line_number: int) -> AbstractContextManager[None]:
    """Raise whatever a malformed row causes as an OperatorError that names the line."""
    return naming(f"{file}: line {line_number}", ValueError, TypeError, AttributeError)


def json_rows(file: Path) -> Rows:
    """Read JSON Lines. Raises OperatorError."""
    for line_number, line in enumerate(read_utf8(file).split("\n"), 1):
        if line.strip():
            with naming_line(file, line_number):
                row = json.loads(line, object_hook=lambda record: {plain_name(key): record[key] for key in record})
                if not isinstance(row, dict):
                    raise ValueError("it is no JSON object")
            yield line_number, row


def table_rows(file: Path, required: Collection[str], synonyms: Mapping[str, str]) -> Rows:
    """Read a table with tabs, commas or semicolons. A short row lacks its last keys. Raises OperatorError.

    `synonyms` gives the column that a heading stands for. Neither such a column nor a required one may occur twice.
    """
    with naming_line(file, 1):
        columns, reader = _find_heading(read_utf8(file), required, synonyms)
        for name in (*required, *synonyms.values()):
            if columns.count(name) > 1:
                raise ValueError(f"two columns give the {name}")
    line_number = reader.line_num + 1
    try:
        for cells in reader:
            cells[len(columns) :] = filter(None, cells[len(columns) :])
            if "".join(cells).strip():
                yield line_number, dict(zip([*columns, SURPLUS], map(str.strip, cells), strict=False))
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise OperatorError(f"{file}: line {line_number}: a cell's quotation marks do not pair ({error})") from None


def _find_heading(text: str, required: Collection[str], synonyms: Mapping[str, str]) -> tuple[list[str], Any]:
    """Return the columns' names, and a CSV reader that stands after them.

    The heading is the first row that names the required columns, which also shows what the delimiter is.
    """
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # a cell may hold a whole image
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):  # quoted cells are malformed under any other delimiter than their own
            for cells in reader:
                columns = [synonyms.get(name, name) for name in map(plain_name, cells)]
                if set(required) <= set(columns):
                    return columns, reader
    raise ValueError(f"no row names the columns {', '.join(required)}")
