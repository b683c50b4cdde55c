"""What readers found in each radiograph, and what they looked for."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from opgnode.errors import OperatorError, naming
from opgnode.faults import translated_errors
from opgnode.tools.evaluation.table_files import Rows, json_rows, naming_line, read_utf8, table_rows
from opgnode_models.datasets.formats import coco, dentex
from opgnode_models.datasets.formats.folder import parsing
from opgnode_models.datasets.samples import Split
from opgnode_models.detection import plain_name
from opgnode_reporting.kinds import PRESENT, Triple
from opgnode_reporting.score import Kind, has_optional_grade, only_assessed
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.view import Box
from opgnode_reporting.vocabulary import TERM_OF_LABEL, TERMS, is_triple

_TRIPLE_KEYS = ("location", "field", "value")
_COLUMN_OF = {"image": "file", "filename": "file", "file_name": "file", "tooth": "location", "assessed": "assessed"}
_TYPED_TOOTH_NUMBER = re.compile(r"^#?(\d)[.,]?(\d)([.,]0+)?$")
"""People and spreadsheets write 36 also as #36, 3.6, 3,6 and 36.0."""


class LabelledTooth(BaseModel):
    """A tooth's FDI number, and its box in the file's pixels."""

    fdi: Tooth
    box: Box


@dataclass
class Case:
    """The truth about one radiograph."""

    file: str
    findings: set[Triple] = field(default_factory=set)
    assessed: set[Kind] = field(default_factory=set)
    """What the readers looked for. Of anything else, the case says nothing."""
    teeth: list[LabelledTooth] | None = None
    """None if the teeth were not numbered."""
    patient: str = ""
    """Any text that is the same for all of one patient's radiographs."""
    split: Split | None = None
    labelled_by: str = ""
    """Where its labels come from, if the file says so."""
    model_labelled: bool = False
    """Whether a model, and not a person, wrote its findings down."""


def read_truth(file: Path, assessed: Sequence[str] = ()) -> list[Case]:
    """Read a truth file, in which several rows may name one radiograph. Raises OperatorError.

    A case that does not say what was assessed gets `assessed`, or else every kind of finding that the file has.
    """
    cases: dict[str, Case] = {}
    says_what_was_assessed = set()
    for line_number, row in _read_rows(file):
        with naming_line(file, line_number):
            case = _add_row(cases, row)
        if row.get("assessed") is not None or "findings" not in row:
            says_what_was_assessed.add(case.file)
    if not cases:
        raise OperatorError(f"{file}: it holds no cases")
    kinds_in_file = {(name, value) for case in cases.values() for _, name, value in case.findings}
    with naming("--assessed", ValueError):
        default = parse_kinds(assessed) or kinds_in_file
    for case in cases.values():
        if case.file in says_what_was_assessed:
            _check_findings_were_assessed(file, case)
        else:
            case.assessed = set(default)
        case.assessed |= _grades_in_use(case.assessed, kinds_in_file)
    if not any(case.assessed or case.teeth is not None for case in cases.values()):
        raise OperatorError(f"{file}: it has no findings; say with --assessed what the readers looked for")
    return list(cases.values())


def label_sources(cases: Iterable[Case]) -> list[str]:
    """Return where the cases' labels come from, as far as their file says so."""
    return sorted({case.labelled_by for case in cases} - {""})


def _read_rows(file: Path) -> Rows:
    """Return the rows of JSON Lines, a DENTEX file or a table, all in the layout of the first."""
    if file.suffix.lower() == ".jsonl":
        return json_rows(file)
    if file.suffix.lower() == ".json":
        with translated_errors(), parsing(file):
            return enumerate(_dentex_rows(file), 1)
    rows = table_rows(file, ("file", *_TRIPLE_KEYS), _COLUMN_OF)
    return ((line_number, _from_cells(cells)) for line_number, cells in rows)


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    """Convert a table's row. One without a triple is a radiograph without findings."""
    triple = [cells.get(key, "") for key in _TRIPLE_KEYS]
    return {
        "file": cells.get("file"),
        "findings": [triple] if any(triple) else [],
        "assessed": cells.get("assessed") or None,
        "patient": cells.get("patient"),
        "split": cells.get("split", "").lower() or None,
    }


def _dentex_rows(file: Path) -> list[dict[str, Any]]:
    content = json.loads(read_utf8(file))
    if not dentex.is_dentex(content):
        raise OperatorError(f"{file}: not one of DENTEX's files with tooth numbers; JSON Lines needs the suffix .jsonl")
    terms = {state: TERM_OF_LABEL[state] for state in dentex.STATE_OF_DIAGNOSIS.values()}
    kinds = {state: [term.field, term.value] for state, term in terms.items()}
    records = dentex.as_coco(content)["annotations"]
    rows = []
    for image in content["images"]:
        own = [record for record in records if record["image_id"] == image["id"]]
        if dentex.has_diagnoses(content):
            findings = [[record["number"], *kinds[record["category_id"]]] for record in own]
            rows.append({"file": image["file_name"], "assessed": list(kinds.values()), "findings": findings})
        else:
            teeth = [{"fdi": record["number"], "box": coco.box_of(record)} for record in own]
            rows.append({"file": image["file_name"], "teeth": teeth})
    return rows


def _add_row(cases: dict[str, Case], row: dict[str, Any]) -> Case:
    name = str(row.get("file") or "").strip().replace("\\", "/")
    if not name:
        raise ValueError("it names no file; every row needs one")
    if "findings" not in row and "teeth" not in row:
        raise ValueError("it has neither `findings` nor `teeth`")
    case = cases.setdefault(name, Case(name))
    case.findings.update(_parse_triple(finding) for finding in row.get("findings") or ())
    case.assessed |= parse_kinds(row.get("assessed") or ())
    if row.get("teeth") is not None:
        earlier = case.teeth or []
        case.teeth = earlier + [tooth for tooth in map(_parse_tooth, row["teeth"]) if tooth not in earlier]
    if row.get("split") not in (None, *get_args(Split)):
        raise ValueError(f"its split is none of {', '.join(get_args(Split))}")
    case.split = row.get("split") or case.split
    case.patient = str(row.get("patient") or case.patient)
    case.labelled_by = str(row.get("labelled_by") or case.labelled_by)
    case.model_labelled |= bool(row.get("model_labelled"))
    return case


def _check_findings_were_assessed(file: Path, case: Case) -> None:
    for triple in sorted(case.findings):
        if not only_assessed([triple], case.assessed):
            raise OperatorError(f"{file}: {case.file} has {' '.join(triple)}, but does not list that as assessed")


def _grades_in_use(assessed: set[Kind], kinds_in_file: set[Kind]) -> set[Kind]:
    """Return the grades that the file uses, of each graded disease that was looked for."""
    return {(name, value) for name, value in kinds_in_file if has_optional_grade(name) and (name, PRESENT) in assessed}


def _parse_tooth(tooth: dict[str, Any]) -> LabelledTooth:
    try:
        parsed = LabelledTooth.model_validate(tooth | {"fdi": str(tooth.get("fdi"))})
    except ValidationError:
        raise ValueError("each of the teeth needs an FDI number and a box") from None
    left, top, right, bottom = parsed.box
    if right <= left or bottom <= top:
        raise ValueError(f"the box of {parsed.fdi} is not its left, top, right and bottom")
    return parsed


def _parse_triple(finding: Any) -> Triple:
    """Parse a list of three, or an object with the keys `location`, `field` and `value`."""
    parts = [finding.get(key) for key in _TRIPLE_KEYS] if isinstance(finding, dict) else finding
    location, name, value = map(plain_name, parts)
    triple = (_TYPED_TOOTH_NUMBER.sub(r"\1\2", location), name, value or _implied_value(name))
    if not is_triple(*triple):
        raise ValueError(f"{' / '.join(triple)} is not an FDI tooth or region, a field and a value of the vocabulary")
    return triple


def parse_kinds(entries: Iterable[Any]) -> set[Kind]:
    """Parse pairs, and texts that list `field` and `field=value`. A text alone is one entry."""
    if isinstance(entries, str):
        entries = [entries]
    kinds: set[Kind] = set()
    for entry in entries:
        text = entry if isinstance(entry, str) else "=".join(entry)
        for part in re.split("[,;\n]", text):
            if part.strip():
                kinds |= _kinds_named(part.strip())
    return kinds


def _kinds_named(text: str) -> set[Kind]:
    """Return the kinds that a text names. A bare field stands for all its values, but for no grade."""
    name, _, value = map(plain_name, text.partition("="))
    value = value or _implied_value(name)
    kinds = {(term_field, term_value) for term_field, term_value in TERMS if term_field == name}
    if value:
        kinds &= {(name, value)}
    if not kinds:
        raise ValueError(f"{text} is not a field, or a field=value, of the vocabulary")
    return kinds


def _implied_value(name: str) -> str:
    return PRESENT if has_optional_grade(name) else ""
