"""A signed report as labels: for training, and as the truth of an evaluation. Geometry is in the standard view."""

from typing import Any

import numpy as np

from opgnode_reporting import Report, rules
from opgnode_reporting.kinds import TEETH
from opgnode_reporting.score import only_assessed
from opgnode_reporting.tooth import ALL_TEETH, PERMANENT_TEETH
from opgnode_reporting.view import Outline, View, bounds, corners
from opgnode_reporting.vocabulary import MISSING, TERM_OF_LABEL, TERMS, TERMS_OF_CLASS, Term

_SHARE_DIGITS = 4


def truth_row(report: Report) -> dict[str, Any]:
    """Return a report's line of a truth file, less the file's name. What was left in doubt counts as not assessed."""
    assessed = [(term.field, term.value) for term in TERMS.values() if _is_settled(report, term)]
    findings = only_assessed((finding.triple for finding in report.findings), assessed)
    view = report.source.view
    natural_teeth = [tooth for tooth in report.teeth if tooth.kind == "tooth"]
    teeth = [{"fdi": tooth.fdi, "box": bounds(view.to_standard(corners(tooth.box)))} for tooth in natural_teeth]
    return {
        "assessed": assessed,
        "findings": sorted(findings),
        "teeth": teeth if _every_tooth_is_accounted_for(report) else None,
    }


def _is_settled(report: Report, term: Term) -> bool:
    """Return whether the report has every instance of a term. It never has for a lesion's grade, which is optional."""
    if term.has_lesions and term.grade:
        return False
    kinds_of_it = [other for other in TERMS.values() if other.counts_as(term)]
    if TEETH in term.places:
        return not _is_in_doubt(report, kinds_of_it)
    is_uncertain = any(finding.term is term for finding in report.uncertain)
    return not is_uncertain and not rules.unassessed_terms(report, [term], term.places)


def training_labels(report: Report) -> dict[str, Any]:
    """Return a report's `objects`, in shares of the standard view, and its `known` classes.

    A class is known if every instance of it is among the objects, so that training may learn from its absence.
    """
    objects = [_tooth_object(report, fdi, outline) for fdi, outline in _outlines(report).items()]
    for finding in report.findings:
        if finding.term.has_lesions:
            objects += [_object(f"{finding.field}_lesion", lesion, report.source.view) for lesion in finding.lesions]
        elif finding.term.is_regional and finding.term.labels:
            label = finding.term.labels[0]
            objects += [_object(label, lesion, report.source.view) for lesion in finding.lesions]
    return {"known": _known_classes(report) + _known_regional_classes(report), "objects": objects}


def _tooth_object(report: Report, fdi: str, outline: Outline) -> dict[str, Any]:
    found = {finding.term for finding in report.findings_at(fdi)}
    states = [name for name, terms in TERMS_OF_CLASS.items() if found.intersection(terms)]
    return _object(fdi, outline, report.source.view) | {"states": states}


def _outlines(report: Report) -> dict[str, Outline]:
    """Return the outlines of the teeth, and of what a reader has drawn in a gap, such as a root remnant."""
    drawn = {one.location: one.outline for one in report.findings if one.drawn and rules.fills_gap(one.term)}
    return drawn | {tooth.fdi: tooth.outline for tooth in report.teeth}


def _object(label: str, outline: Outline, view: View) -> dict[str, Any]:
    points_px = np.array(view.to_standard(outline))
    shares = (points_px / view.standard_size_px).clip(0, 1).round(_SHARE_DIGITS)
    return {"label": label, "box": bounds(shares.tolist()), "polygons": [shares.ravel().tolist()]}


def _known_classes(report: Report) -> list[str]:
    known: list[str] = list(ALL_TEETH) if _every_tooth_is_accounted_for(report) else []
    for name, terms in TERMS_OF_CLASS.items():
        found = [finding for finding in report.findings if finding.term in terms]
        if _is_in_doubt(report, terms) or not all(finding.location in _outlines(report) for finding in found):
            continue
        known.append(name)
        if any(term.has_lesions for term in terms) and all(finding.lesions for finding in found):
            known.append(f"{name}_lesion")
    return known


def _known_regional_classes(report: Report) -> list[str]:
    known: list[str] = []
    for term in TERMS.values():
        are_outlined = all(finding.lesions for finding in report.findings if finding.term is term)
        if term.is_regional and are_outlined and _is_settled(report, term):
            known += term.labels[:1]
    return known


def _every_tooth_is_accounted_for(report: Report) -> bool:
    outlined = set(_outlines(report))
    missing = {finding.location for finding in report.findings if finding.term is MISSING}
    has_loose_tooth = any(item.label not in TERM_OF_LABEL for item in report.unbound)
    has_loose_tooth |= not rules.was_assessed(report, PERMANENT_TEETH[0], MISSING)
    return missing.union(outlined).issuperset(PERMANENT_TEETH) and not has_loose_tooth


def _is_in_doubt(report: Report, terms: list[Term]) -> bool:
    """Return whether the image may hold one of these terms that is not among the findings."""
    if rules.unassessed_terms(report, terms, ALL_TEETH):
        return True
    if any(finding.term in terms for finding in report.uncertain):
        return True
    return any(TERM_OF_LABEL.get(item.label) in terms for item in report.unbound)
