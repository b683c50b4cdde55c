"""How often readers keep, reject and add each kind of finding: the automatic reading against what is signed now."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sqlalchemy import select

from opgnode.errors import Conflict
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import Job, Signature, State
from opgnode.storage.node import Node
from opgnode.storage.results import automatic_report, latest_report
from opgnode_reporting import Report
from opgnode_reporting.causes import UNDECIDED
from opgnode_reporting.vocabulary import TERMS

TOOTH_NUMBER = ("tooth", "number")
"""Stands beside the vocabulary's fields and values."""

_MONTH = "%Y-%m"


@dataclass(frozen=True)
class Agreement:
    """One kind of finding, in the signed studies that one site received in one month and that one weights read."""

    month: str
    site: str
    weights: str
    studies: int
    field: str
    value: str
    accepted: int
    rejected: int
    added: int


def agreement(
    node: Node, *, since: date | None = None, until: date | None = None, sites: Collection[str] | None = None
) -> list[Agreement]:
    """Count over the months from that of `since` to that of `until`, the newest first.

    A finding that was moved to another tooth, or given another grade, counts as rejected and as added. An
    uncertain one counts once a reader has decided it.
    """
    studies: Counter[tuple[str, str, str]] = Counter()
    tallies: dict[tuple[str, str, str], dict[tuple[str, str], Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for job, drafted, signed in _signed_studies(node, since, until, sites):
        month = datetime.fromtimestamp(job.received_at, node.settings.time_zone).strftime(_MONTH)
        group = (month, job.site, drafted.algorithm.weights)
        studies[group] += 1
        for kind, outcome in tally(drafted, signed):
            tallies[group][kind][outcome] += 1
    rows = []
    for group in sorted(studies):
        for kind in sorted(tallies[group], key=[TOOTH_NUMBER, *TERMS].index):
            counts = tallies[group][kind]
            rows.append(
                Agreement(*group, studies[group], *kind, counts["accepted"], counts["rejected"], counts["added"])
            )
    return sorted(rows, key=lambda row: row.month, reverse=True)


def tally(drafted: Report, signed: Report) -> list[tuple[tuple[str, str], str]]:
    """Return the kind of each statement of either report, with whether it was accepted, rejected or added."""
    before = _statements(_with_decided_doubts(drafted, signed))
    after = _statements(signed)
    outcomes = {"accepted": before & after, "rejected": before - after, "added": after - before}
    return [(kind, outcome) for outcome, statements in outcomes.items() for kind, _ in statements]


def _signed_studies(
    node: Node, since: date | None, until: date | None, sites: Collection[str] | None
) -> Iterator[tuple[Job, Report, Report]]:
    """Yield each job with its automatic and its signed report. One whose files are lost is passed over."""
    query = select(Job.id).where(Job.id.in_(select(Signature.job_id)), Job.state != State.WITHDRAWN)
    if since:
        query = query.where(Job.received_at >= _start_of_month(node, since))
    if until:
        in_next_month = until.replace(day=1) + timedelta(days=31)
        query = query.where(Job.received_at < _start_of_month(node, in_next_month))
    if sites is not None:
        query = query.where(Job.site.in_(sites))
    for job_id in node.ledger.all(query):
        record = job_record(node.ledger, job_id)
        with suppress(Conflict):
            yield record.job, automatic_report(node, record), latest_report(node, record)


def _start_of_month(node: Node, day: date) -> float:
    return datetime.combine(day.replace(day=1), time.min, node.settings.time_zone).timestamp()


def _with_decided_doubts(drafted: Report, signed: Report) -> Report:
    """Return the automatic report with those of its uncertain findings that a reader has accepted or rejected."""
    left_open = {(entry.location, entry.field) for entry in signed.not_assessed if UNDECIDED.matches(entry.why)}
    decided = [finding for finding in drafted.uncertain if (finding.location, finding.field) not in left_open]
    return drafted.model_copy(update={"findings": (*drafted.findings, *decided)})


def _statements(report: Report) -> set[tuple[tuple[str, str], Hashable]]:
    """Return each finding's kind with its location and its ordinal there, and each tooth's number with its box."""
    counts = Counter(finding.triple for finding in report.findings)
    findings = [((field, value), (place, n)) for (place, field, value), count in counts.items() for n in range(count)]
    numbers = [(TOOTH_NUMBER, (tooth.fdi, tooth.box)) for tooth in report.teeth]
    return {*findings, *numbers}
