"""Question files in the layout of MMOral-OPG-Bench, as TSV, CSV or JSON Lines."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from opgnode.errors import OperatorError, naming
from opgnode.pipeline.questions.question import Question
from opgnode.tools.evaluation.table_files import SURPLUS, json_rows, table_rows

_OPTION_COLUMNS = tuple(f"option{number}" for number in range(1, 9))
_COLUMNS = {"index", "question", "answer", "image", "image_name", "category", *_OPTION_COLUMNS}
_LETTERED_OPTION = re.compile(r"(?:option)?([a-h])")
_LETTERED_ANSWER = re.compile(r"\(?([A-H])(?:[).:]\s*(.*))?", re.IGNORECASE | re.DOTALL)
_MAX_FILE_NAME_CHARS = 1024
"""A longer `image` is the image itself, as base64."""


@dataclass(frozen=True)
class BenchmarkQuestion:
    """A question about an image, with its reference answer."""

    index: str
    question: Question
    answer: str
    """The right option's letter, or the text of an open question's answer."""
    categories: tuple[str, ...]
    image: Path

    @property
    def is_closed(self) -> bool:
        """Whether it has options to choose from."""
        return bool(self.question.options)


def read_questions(file: Path, images: Path, scratch: Path, warn: Callable[[str], None]) -> list[BenchmarkQuestion]:
    """Read a question file whose named images are in `images`. Raises OperatorError.

    Images that the file holds as base64 are written to `scratch`.
    """
    questions: dict[str, BenchmarkQuestion] = {}
    unknown_columns: set[str] = set()
    rows = json_rows(file) if file.suffix.lower() == ".jsonl" else table_rows(file, ("question", "answer"), {})
    for number, (_, cells) in enumerate(rows, 1):
        row = {_column_name(heading): _as_text(cell) for heading, cell in _with_option_columns(cells).items()}
        unknown_columns |= row.keys() - _COLUMNS
        index = row.get("index") or str(number)
        with naming(f"{file}: question {index}", OperatorError):
            if SURPLUS in row:
                raise OperatorError("it has more cells than the heading")
            if index in questions:
                raise OperatorError("its index is used twice")
            question = _parse_question(row)
            earlier = questions.get(row.get("image", ""))
            image = earlier.image if earlier else _image_file(row, images, scratch)
            answer = _reference_answer(row, question)
        questions[index] = BenchmarkQuestion(index, question, answer, _categories(row), image)
    if not questions:
        raise OperatorError(f"{file}: it holds no questions")
    if unknown_columns:
        warn(f"{file}: these columns are not used: {', '.join(sorted(unknown_columns))}")
    return list(questions.values())


def _with_option_columns(row: dict[str, Any]) -> dict[str, Any]:
    """Spread the options that JSON gives under one key, as a list or by letter, into columns."""
    options = row.get("options")
    rest = {column: cell for column, cell in row.items() if column != "options"}
    if isinstance(options, list):
        return rest | {f"option{number}": option for number, option in enumerate(options, 1)}
    return rest | options if isinstance(options, dict) else row


def _column_name(heading: str) -> str:
    """Return our name for a plain heading: `option1` for `option_1`, `option_a` and `a`."""
    name = re.sub("^option_", "option", heading)
    lettered = _LETTERED_OPTION.fullmatch(name)
    return _OPTION_COLUMNS[ascii_lowercase.index(lettered[1])] if lettered else name


def _as_text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _parse_question(row: dict[str, str]) -> Question:
    if not row.get("question") or not row.get("answer"):
        raise OperatorError("it needs a `question` and an `answer`, with the same delimiter as in the heading")
    options = [row.get(column, "") for column in _OPTION_COLUMNS]
    while options and not options[-1]:
        options.pop()
    return Question.parse(row["question"], [option or "None" for option in options])  # pandas saves "None" as empty


def _reference_answer(row: dict[str, str], question: Question) -> str:
    if not question.options:
        return row["answer"]
    answer = row["answer"].casefold()
    texts = {letter: option.casefold() for letter, option in question.options.items()}
    lettered = _LETTERED_ANSWER.fullmatch(answer)
    if lettered and lettered[1].upper() in texts and lettered[2] in (None, "", texts[lettered[1].upper()]):
        return lettered[1].upper()
    fitting = [letter for letter, text in texts.items() if text == answer]
    if len(fitting) != 1:
        raise OperatorError(f"its answer is not exactly one of the options {', '.join(question.options)}")
    return fitting[0]


def _categories(row: dict[str, str]) -> tuple[str, ...]:
    names = [name.strip() for name in row.get("category", "").split(",")]
    return tuple(name for name in names if name)


def _image_file(row: dict[str, str], images: Path, scratch: Path) -> Path:
    image = row.get("image") or row.get("image_name", "")
    if len(image) > _MAX_FILE_NAME_CHARS:
        return _save_base64(image, scratch)
    file = images / image.replace("\\", "/")
    if not file.is_file():
        raise OperatorError(f"there is no image {file}")
    return file


def _save_base64(encoded: str, scratch: Path) -> Path:
    try:
        content = base64.b64decode(encoded)
    except ValueError:
        raise OperatorError("its image is not base64") from None
    file = scratch / hashlib.sha256(content).hexdigest()
    file.write_bytes(content)
    return file
