"""Parse many written reports, remember each answer, and make cases of a truth file from them."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from opgnode.config import exposure
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.files.folders import stem_of
from opgnode.pipeline.vlm.client import Budget, ModelError
from opgnode.pipeline.vlm.second_opinion import models_of
from opgnode.pipeline.vlm.written_reports import CitedFinding, parsable_kinds, parse_report, prompt_for
from opgnode.storage.spool import replace_file
from opgnode.tools.evaluation.archive import Document, text_in
from opgnode.tools.evaluation.truth import Case
from opgnode_reporting.kinds import Triple
from opgnode_reporting.score import Kind, only_assessed

_FINDINGS = TypeAdapter(list[CitedFinding])


class ReportParser:
    """Parses reports with the settings' lead model, or else their first. What `out` holds is not asked again."""

    def __init__(self, settings: Settings, out: Path, *, may_send_text: bool) -> None:
        if not settings.vlm.models:
            raise OperatorError("parsing needs a language model; give --vlm-url and --vlm-model")
        exposure.check_models(settings)
        self._model = models_of(settings.vlm)[0]
        host = urlsplit(self._model.settings.url).hostname or ""
        if not (exposure.is_loopback(host) or may_send_text):
            raise OperatorError(
                f"{host} would get each report's whole text, with any name in it; allow it with --send-text"
            )
        self.model_name = self._model.settings.model
        self._settings = settings
        self._cache = out / "parsed"

    def parse_all(self, files: Iterable[Path], complain: Callable[[str], None]) -> dict[Path, list[CitedFinding]]:
        """Return the findings of each report that could be parsed. One that fails stops no other."""
        parsed = {}
        for file in files:
            try:
                parsed[file] = self._parse(text_in(file))
            except (OperatorError, ModelError) as error:
                complain(f"{file}: {error}")
        return parsed

    def _parse(self, text: str) -> list[CitedFinding]:
        notation = self._settings.notation
        key = hashlib.sha256(json.dumps([self.model_name, prompt_for(text, notation)]).encode()).hexdigest()
        file = self._cache / f"{key}.json"
        if file.exists():
            return _FINDINGS.validate_json(file.read_bytes())
        findings = parse_report(self._model, Budget(1, self._settings.vlm.time_s), text, notation)
        self._cache.mkdir(parents=True, exist_ok=True)
        replace_file(file, _FINDINGS.dump_json(findings))
        return findings


def stated(findings: Iterable[CitedFinding]) -> frozenset[Triple]:
    """Return the triples that a report states as fact."""
    return frozenset(finding.triple for finding in findings if finding.standing == "stated")


def truth_row(image: Document, findings: Sequence[CitedFinding], assessed: set[Kind], out: Path) -> dict[str, Any]:
    """Return an image's row of a truth file in `out`.

    A hedged or unsupported finding is neither present nor absent, so its field is not assessed in this image.
    """
    sure = stated(findings)
    doubted_fields = {one.triple[1] for one in findings if one.triple not in sure}
    kinds = [kind for kind in parsable_kinds() if kind in assessed and kind[0] not in doubted_fields]
    return {
        "file": Path(os.path.relpath(image.file.resolve(), out.resolve())).as_posix(),
        "patient": image.patient,
        "model_labelled": True,
        "assessed": kinds,
        "findings": sorted(triple for triple in sure if only_assessed([triple], kinds)),
    }


def write_citations(out: Path, parsed: dict[Path, list[CitedFinding]]) -> None:
    """Write each finding with its report and its sentence, for a person to check."""
    rows = [{"report": str(file), **asdict(finding)} for file, findings in parsed.items() for finding in findings]
    write_rows(out / "citations.jsonl", rows)


def write_rows(file: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Write JSON Lines."""
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, "".join(f"{json.dumps(row)}\n" for row in rows))


def reports_of(cases: Sequence[Case], documents: Sequence[Document]) -> list[Path | None]:
    """Return the report that has each case's name, if there is one. Raises OperatorError if that is ambiguous."""
    names = [stem_of(Path(case.file)).casefold() for case in cases]
    files: list[Path | None] = []
    for case, name in zip(cases, names, strict=True):
        fitting = [one.file for one in documents if one.is_report and one.name.name == name]
        if len(fitting) > 1 or (fitting and names.count(name) > 1):
            raise OperatorError(f"several reports or images are named as {case.file} is; give each a name of its own")
        files.append(fitting[0] if fitting else None)
    if not any(files):
        raise OperatorError(f"no report is named after any case's image, such as {cases[0].file}")
    return files
