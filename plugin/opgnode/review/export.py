"""Signed reviews as labels: pictures, a manifest and a truth file, with nothing from any header."""

import hmac
import json
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from sqlalchemy import select

from opgnode import causes
from opgnode.errors import Conflict, ImageError, OperatorError
from opgnode.patients.identity import studies_of_same_patient
from opgnode.pipeline.image.blanking import anonymous_picture, as_picture, without_text
from opgnode.review import refusals
from opgnode.review.labels import training_labels, truth_row
from opgnode.storage.ledger.lifecycle import IS_SIGNED
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Job, State
from opgnode.storage.node import Node
from opgnode.storage.results import latest_report, read_radiograph
from opgnode.storage.spool import replace_file
from opgnode_reporting import Report
from opgnode_reporting.reasons import Reason

_PSEUDONYM_DIGITS = 20
_PICTURE = re.compile(rf"images/[0-9a-f]{{{_PSEUDONYM_DIGITS}}}\.(png|part)")
_MANIFEST = "manifest.json"
_TRUTH = "truth.jsonl"
_BLANKED = ("Comment", "Burnt-in text is blanked")

_Rows = dict[str, dict[str, Any]]
"""Entries of the manifest or lines of the truth file, by their picture's path."""


@dataclass(frozen=True)
class ExportCounts:
    """How many pictures the export has, and why each of the other signed jobs is left out."""

    exported: int
    left_out: dict[int, Reason]


def export_reviews(node: Node, out: Path, *, hold_out_percent: int = 0) -> ExportCounts:
    """Write a picture of each signed job into `out`, and their labels as a manifest and as a truth file.

    About `hold_out_percent` of the patients, always the same ones, go into the test split.
    An earlier export in `out` keeps the studies that the node no longer has, unless they were withdrawn or erased.
    Raises OperatorError if `out` holds anything else.
    """
    entries, truths = _earlier_export(out)
    (out / "images").mkdir(parents=True, exist_ok=True)
    key = _secret_key(node)
    left_out = {}
    for job_id in node.ledger.all(select(Job.id).where(IS_SIGNED, Job.state != State.WITHDRAWN).order_by(Job.id)):
        record = job_record(node.ledger, job_id)
        name = _pseudonym(key, record.job.folder)
        file = f"images/{name}.png"
        try:
            report = _export_picture(node, record, out / file)
        except (Conflict, ImageError) as error:
            left_out[job_id] = error.reason
            continue
        patient = _pseudonym(key, _patient_group(node, record))
        is_held_out = int(patient, 16) % 100 < hold_out_percent
        shared = {"file": file} | ({"split": "test"} if is_held_out else {})
        entries[file] = {"id": f"reviews/{name}", **shared, "group": patient, **training_labels(report)}
        truths[file] = {**shared, "patient": patient, **truth_row(report)}
    _remove_withdrawn(node, out / "images", key)
    files = sorted(file for file in entries if (out / file).exists())  # their order must not tell who came when
    replace_file(out / _MANIFEST, json.dumps({"images": [entries[file] for file in files]}))
    replace_file(out / _TRUTH, "".join(f"{json.dumps(truths[file])}\n" for file in files if file in truths))
    return ExportCounts(exported=len(files), left_out=left_out)


def _earlier_export(out: Path) -> tuple[_Rows, _Rows]:
    """Return the manifest's entries and the truth file's lines. Raises OperatorError if `out` is not an export."""
    refusal = OperatorError(f"{out} holds other files than an export; choose another --out")
    manifest = out / _MANIFEST
    truth = out / _TRUTH
    if not manifest.exists():  # the first export may have been interrupted
        paths = (path.relative_to(out).as_posix() for path in out.rglob("*") if path != out / "images")
        if not all(map(_PICTURE.fullmatch, paths)):
            raise refusal
        return {}, {}
    try:
        entries = {entry["file"]: entry for entry in json.loads(manifest.read_bytes())["images"]}
        lines = truth.read_bytes().splitlines() if truth.exists() else []
        truths = {row["file"]: row for row in map(json.loads, lines)}
        is_export = all(map(_PICTURE.fullmatch, [*entries, *truths]))
    except (ValueError, LookupError, TypeError) as error:
        raise refusal from error
    if not is_export:
        raise refusal
    return entries, truths


def _export_picture(node: Node, record: JobRecord, file: Path) -> Report:
    """Write a job's picture, and return its signed report. Raises Conflict or ImageError if it cannot be exported."""
    report = latest_report(node, record)
    if report.doubts_patient or not report.is_trusted:
        file.unlink(missing_ok=True)
        raise Conflict(refusals.TEETH_IN_DOUBT() if report.doubts_patient else refusals.SIDES_IN_DOUBT())
    if not file.exists():
        _save(anonymous_picture(read_radiograph(node, record)), file)
    elif not _is_blanked(file):
        _save(_blanked_anew(file), file)
    return report


def _save(picture: Image.Image, file: Path) -> None:
    marks = PngInfo()
    marks.add_text(*_BLANKED)
    partial = file.with_suffix(".part")
    picture.save(partial, "PNG", pnginfo=marks, compress_level=1)  # the default takes longer than all the rest
    partial.replace(file)


def _is_blanked(file: Path) -> bool:
    """Return whether an exported picture has its text blanked. Version 0.1.0 blanked only the margins."""
    keyword, text = _BLANKED
    with Image.open(file) as picture:
        return bool(picture.info.get(keyword) == text)


def _blanked_anew(file: Path) -> Image.Image:
    with Image.open(file) as picture:
        return as_picture(without_text(np.asarray(picture, np.float32) / np.float32(255)))


def _patient_group(node: Node, record: JobRecord) -> str:
    """Return a key that all of a patient's studies share: that of the one that came first."""
    if record.study is None or record.study.patient_key is None:
        return record.job.folder
    studies = [record.study, *studies_of_same_patient(node, record.job, record.study)]
    return str(min(studies, key=lambda study: study.job_id).patient_key)


def _remove_withdrawn(node: Node, images: Path, key: bytes) -> None:
    """Remove the pictures of withdrawn and erased jobs. One that has merely outlived `names_days` keeps its picture."""
    for job in node.ledger.all(select(Job).where(Job.state == State.WITHDRAWN)):
        if causes.EXPIRED() not in job.reasons:
            (images / f"{_pseudonym(key, job.folder)}.png").unlink(missing_ok=True)


def _secret_key(node: Node) -> bytes:
    """Return the key of the pseudonyms, made at first use. It stays with the node, so nobody else can undo them."""
    path = node.settings.data_dir / "export.key"
    if not path.exists():
        replace_file(path, secrets.token_hex())
    return path.read_bytes()


def _pseudonym(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()[:_PSEUDONYM_DIGITS]
