"""Where a report has a kind of finding, and where it looked for it, as a model is scored."""

from opgnode_reporting import Report
from opgnode_reporting.rules import was_assessed
from opgnode_reporting.vocabulary import IMPACTED, NOT_ERUPTED, TERMS


def places_with(report: Report, kind: str) -> set[str]:
    """Return where a report has a kind of finding, at any grade. Detectors have one class for teeth in the bone."""
    terms = NOT_ERUPTED if kind == IMPACTED.name else [term for term in TERMS.values() if term.kind.name == kind]
    findings = [finding for finding in report.findings if any(map(finding.term.counts_as, terms))]
    return {place for finding in findings for place in finding.locations}


def is_judged(report: Report, place: str, kind: str) -> bool:
    """Return whether a report's silence about a kind at a place means that it is not there."""
    return any(was_assessed(report, place, term) for term in TERMS.values() if term.kind.name == kind)
