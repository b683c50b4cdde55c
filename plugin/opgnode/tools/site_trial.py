"""Hold a site's own model against what its readers have signed, as `models watched` does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from opgnode.errors import Conflict
from opgnode.review.places import is_judged, places_with
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import Job, Signature, State
from opgnode.storage.node import Node
from opgnode.storage.results import automatic_report, latest_report, watched_reports
from opgnode_models.detection import is_number
from opgnode_models.evaluation.intervals import Estimate, Sums, bootstrap_weights
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting import Report
from opgnode_reporting.report import ModelRecord
from opgnode_reporting.vocabulary import KINDS, TERM_OF_LABEL

TOOTH_NUMBERS = "tooth numbers"
"""Stands beside the names of kinds."""
_SAME_TOOTH_IOU = 0.5


class Counts(NamedTuple):
    """What one reading of one study has of one kind."""

    right: int
    reported: int
    signed: int
    unjudged: int = 0
    """Reported where the signed report says that nobody looked."""


@dataclass(frozen=True)
class WatchedRow:
    """One kind, in the signed studies that one version of a watched model has seen."""

    model: str
    sha256: str
    studies: int
    kind: str
    signed: int
    unjudged: int
    watched: dict[str, Estimate | None]
    """F1, precision and recall."""
    draft: dict[str, Estimate | None]


def signed_job_ids(node: Node, sites: Collection[str] | None = None) -> list[int]:
    """Return the signed jobs that are not withdrawn, the newest first. Raises OperatorError for an unknown site."""
    query = select(Job.id).where(Job.id.in_(select(Signature.job_id)), Job.state != State.WITHDRAWN)
    if sites:
        for site in sites:
            node.settings.require_site(site)
        query = query.where(Job.site.in_(sites))
    return list(node.ledger.all(query.order_by(Job.id.desc())))


def count(reported: set[str], signed: Report, kind: str) -> Counts:
    """Hold the places at which a kind was reported against a signed report."""
    truth = places_with(signed, kind)
    judged = {place for place in reported if place in truth or is_judged(signed, place, kind)}
    return Counts(len(judged & truth), len(judged), len(truth), len(reported - judged))


def estimates(studies: Sequence[Counts]) -> dict[str, Estimate | None]:
    """Return F1, precision and recall over some studies, with their intervals."""
    right, reported, signed, _ = (bootstrap_weights(len(studies)) @ np.array(studies)).T
    return Sums(right, reported, signed).estimates()


def watched_rows(node: Node, records: Iterable[JobRecord]) -> list[WatchedRow]:
    """Score each watched model, and the drafts of the same signed studies."""
    pairs: dict[tuple[str, str, str], list[tuple[Counts, Counts]]] = defaultdict(list)
    for draft, signed, watched in _readings(node, records):
        for name, report in watched.items():
            model = report.models[-1]
            for kind in _kinds_of(model):
                pairs[name, model.sha256, kind].append((_counts(report, signed, kind), _counts(draft, signed, kind)))
    rows = []
    for (name, sha256, kind), studies in pairs.items():
        of_model, of_draft = zip(*studies, strict=True)
        total = Counts(*np.sum(of_model, axis=0).tolist())
        figures = estimates(of_model), estimates(of_draft)
        rows.append(WatchedRow(name, sha256, len(studies), kind, total.signed, total.unjudged, *figures))
    return sorted(rows, key=lambda row: (row.model, row.sha256))


def _readings(node: Node, records: Iterable[JobRecord]) -> Iterator[tuple[Report, Report, dict[str, Report]]]:
    """Yield each study's draft, its signed report and its watched models' reports, unless its files are lost."""
    for record in records:
        with suppress(Conflict):
            if watched := watched_reports(node, record):
                yield automatic_report(node, record), latest_report(node, record), watched


def _kinds_of(model: ModelRecord) -> list[str]:
    kinds = {TERM_OF_LABEL[label].kind for label in model.classes if label in TERM_OF_LABEL}
    numbers = [TOOTH_NUMBERS] if any(map(is_number, model.classes)) else []
    return numbers + [name for name, kind in KINDS.items() if kind in kinds]


def _counts(report: Report, signed: Report, kind: str) -> Counts:
    if kind != TOOTH_NUMBERS:
        return count(places_with(report, kind), signed, kind)
    pairs = [(tooth, signed.tooth(tooth.fdi)) for tooth in report.teeth]
    right = sum(bool(other and box_iou(tooth.box, other.box).item() >= _SAME_TOOTH_IOU) for tooth, other in pairs)
    return Counts(right, len(report.teeth), len(signed.teeth))
