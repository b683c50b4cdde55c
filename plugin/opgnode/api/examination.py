"""One radiograph's reading, as a notebook shows it."""

import base64
import io
from collections.abc import Iterable, Sequence
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from opgnode.errors import OperatorError, TransientError
from opgnode.pipeline.run import Pipeline, Reading
from opgnode_models.packs.objects import Picture, as_picture
from opgnode_reporting import Report, prose
from opgnode_reporting.overlay import draw_overlay

if TYPE_CHECKING:
    from opgnode.pipeline.questions.answer import Answer

_FINDING_COLUMNS = ("id", "location", "field", "value", "confidence", "possible", "evidence")
_EVIDENCE_COLUMNS = ("id", "model", "label", "confidence", "threshold", "outcome", "location", "reason", "box")
_JPEG_QUALITY = 90


class Table(list[dict[str, Any]]):
    """A list of rows that a notebook shows as a table, and that `pandas.DataFrame` takes. Outlines are not shown."""

    def __init__(self, columns: Sequence[str] = (), rows: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(rows)
        self._columns = columns

    def _repr_html_(self) -> str:
        lines = [_html_row("th", self._columns)]
        lines += [_html_row("td", [row.get(column) for column in self._columns]) for row in self]
        return f"<table>{''.join(lines)}</table>"

    def __repr__(self) -> str:
        rows = [self._columns, *([_text(row.get(column)) for column in self._columns] for row in self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class Examination:
    """A radiograph that has been read. `Reader.examine` makes one."""

    def __init__(self, pipeline: Pipeline, reading: Reading) -> None:
        self._pipeline = pipeline
        self._reading = reading

    @property
    def report(self) -> Report:
        """The same as `read` returns."""
        return self._reading.report

    @property
    def image(self) -> Picture:
        """The radiograph as a model gets it: 8-bit grey, with the patient's right on the left."""
        return as_picture(self._reading.radiograph.film)

    @property
    def findings(self) -> Table:
        """A row for each finding. Its `evidence` has IDs of the table `evidence`."""
        rows = [_attributes(finding, (*_FINDING_COLUMNS, "outline")) for finding in self.report.findings]
        return Table(_FINDING_COLUMNS, rows)

    @property
    def evidence(self) -> Table:
        """A row for each detection, weak ones included, with what became of it."""
        evidence = self._reading.evidence
        rows = [
            _attributes(entry, _EVIDENCE_COLUMNS) | {"outline": evidence.to_source(detection.mask_px)}
            for entry, detection in zip(self.report.audit, evidence.detections, strict=True)
        ]
        return Table(_EVIDENCE_COLUMNS, rows)

    @cached_property
    def overlay(self) -> Image:
        """The marked radiograph, as `overlay.png` has it."""
        return draw_overlay(self.report, self._reading.radiograph.pixels)

    def ask(self, question: str, options: Sequence[str] = ()) -> "Answer":
        """Answer as `opgnode ask` does, without reading the image again.

        Raises OperatorError if the question is not understood, and TransientError if a model fails to answer it.
        """
        from opgnode.pipeline.questions.answer import NOT_UNDERSTOOD  # the grammar and the SDK are slow to import
        from opgnode.pipeline.questions.question import Question
        from opgnode.pipeline.vlm.ask import CALLS_TO_ANSWER
        from opgnode.pipeline.vlm.client import Budget, ModelError

        if isinstance(options, str):
            raise OperatorError("`options` is a list of the choices")
        settings = self._pipeline.settings
        reading = self._reading
        asked = Question.parse(question, options)
        budget = Budget(CALLS_TO_ANSWER, settings.vlm.time_s)
        try:
            answer = self._pipeline.ask(asked, reading.radiograph, reading.evidence, budget, report=reading.report)
        except ModelError as error:
            raise TransientError(f"the model failed: {error}") from error
        if answer is None:
            raise OperatorError(settings.wording.say(NOT_UNDERSTOOD))
        return answer

    def _repr_html_(self) -> str:
        jpeg = io.BytesIO()
        self.overlay.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        return f'<img src="{source}" alt="The marked radiograph" style="max-width: 100%">{self.findings._repr_html_()}'

    def __repr__(self) -> str:
        return "\n".join([*prose.warnings(self.report), repr(self.findings), prose.status(self.report)])


def _attributes(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _html_row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(_text(cell))}</{tag}>" for cell in cells) + "</tr>"


def _text(cell: object) -> str:
    if isinstance(cell, tuple):
        return ", ".join(map(_text, cell))
    return "" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)
