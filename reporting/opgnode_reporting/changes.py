"""What is new and what is gone since an earlier radiograph of the same patient.

Two readings of one mouth differ by chance. A signature does not end that, since a reader accepts most findings as they
were drafted. So a difference counts only where one reading was sure of a finding and the other saw no trace of it, on
that tooth or beside it, or where the later reader says so: by adding a finding that a signed report lacks, or by
confirming the difference.
"""

from datetime import date
from statistics import median
from typing import Literal

import shapely

from opgnode_reporting import rules
from opgnode_reporting.causes import OTHER_PATIENT, YOUNGER_PATIENT
from opgnode_reporting.report import Change, Comparison, Finding, Report
from opgnode_reporting.tooth import THIRD_MOLAR, Tooth, is_tooth
from opgnode_reporting.vocabulary import IMPLANT, MISSING, NOT_ERUPTED, PONTIC, ROOT_REMNANT, TERM_OF_LABEL, Term

_SURE_CONFIDENCE = 0.85
_SURE_NUMBER_CONFIDENCE = 0.75
_LEAST_ROOM_IN_WIDTHS = 0.2
_TEETH_TO_DOUBT_PATIENT = 2
_FORMED_LENGTH = 0.75
"""As a share of the median tooth's. A third molar that is still forming has about 0.55."""


def compare(earlier: Report, taken: date, report: Report) -> Comparison:
    """Compare a report with that of an earlier radiograph, which was taken on the given day."""
    differences = _only_in(report, earlier, "new") | _only_in(earlier, report, "gone")
    rejected = report.review.rejected_changes if report.review else ()
    confirmed = report.review.confirmed_changes if report.review else ()
    standing = sorted((one for one in differences if one.triple not in rejected), key=lambda one: one.location)
    changes = [one for one in standing if differences[one] or one.triple in confirmed]
    unclear = [one for one in standing if one not in changes] if earlier.review and report.review else []
    undone = [change.location for change in changes if _is_impossible(change, earlier, report)]
    impossible = sorted({*undone, *_primary_teeth_back(earlier, report)})
    return Comparison(
        sop_instance_uid=earlier.source.sop_instance_uid,
        taken=taken,
        reviewed=earlier.review is not None,
        changes=tuple(changes),
        unclear=tuple(unclear),
        impossible=tuple(impossible) if len(impossible) >= _TEETH_TO_DOUBT_PATIENT else (),
    )


def with_comparison(report: Report, comparison: Comparison | None) -> Report:
    """Return the report with this comparison in place of any other, and with a warning if it doubts the patient."""
    warnings = [warning for warning in report.warning_reasons if warning.cause not in (OTHER_PATIENT, YOUNGER_PATIENT)]
    if comparison and comparison.impossible:
        is_buried_again = any(_has(report, tooth, term) for tooth in comparison.impossible for term in NOT_ERUPTED)
        cause = YOUNGER_PATIENT if is_buried_again else OTHER_PATIENT
        warnings.append(cause(teeth=comparison.impossible))
    return report.model_copy(update={"comparison": comparison, "warning_reasons": tuple(warnings)})


def _only_in(report: Report, other: Report, kind: Literal["new", "gone"]) -> dict[Change, bool]:
    """Return what `report` has and `other` rules out, each with whether it counts without being confirmed."""
    both_signed = report.review is not None and other.review is not None
    differences: dict[Change, bool] = {}
    for finding in report.findings:
        if finding.term.derived:
            continue
        is_only_here = rules.rules_out(other, _alike(finding.term), finding.locations)
        if not (is_only_here or _is_one_more(finding, report, other)):
            continue
        is_added = both_signed and kind == "new" and finding.by_reviewer
        counts = is_added or (is_only_here and _is_clear(finding, report, other))
        change = Change(kind=kind, location=finding.location, field=finding.field, value=finding.value)
        differences[change] = counts or differences.get(change, False)
    return differences


def _is_one_more(finding: Finding, report: Report, other: Report) -> bool:
    """Return whether both reports have a repeatable finding, such as a cyst in one jaw, and this one has more."""

    def count(reading: Report) -> int:
        return sum(len(one.lesions) or 1 for one in reading.findings if one.triple == finding.triple)

    return finding.term.repeatable and 0 < count(other) < count(report)


def _alike(term: Term) -> tuple[Term, ...]:
    """Return the terms that count as the same in a comparison: a tooth called unerupted and then impacted is."""
    return NOT_ERUPTED if term in NOT_ERUPTED else (term,)


def _is_clear(finding: Finding, report: Report, other: Report) -> bool:
    """Return whether a finding is sure, and the other reading has no trace of it.

    What a reader added is never clear, since the detectors may have missed it on the other radiograph too.
    """
    if not is_tooth(finding.location) or finding.by_reviewer or finding.possible:
        return False
    if finding.confidence < _SURE_CONFIDENCE:
        return False
    tooth = Tooth(finding.location)
    if finding.term is MISSING:
        return _is_clear_gap(tooth, report, other)
    # A root remnant is easily overlooked, so a gap is no proof that there was none.
    is_gap = _has(other, tooth, MISSING) and not _has(report, tooth, ROOT_REMNANT)
    if not (_is_surely_seen(tooth, report) and (_is_surely_seen(tooth, other) or is_gap)):
        return False
    return not any(_has_trace(other, near, finding) for near in _with_neighbours(tooth, other))


def _is_clear_gap(tooth: Tooth, report: Report, other: Report) -> bool:
    """Return whether a tooth is surely gone, and has not only been given its neighbour's number."""

    def count(reading: Report) -> int:
        return sum(seen.fdi.quadrant == tooth.quadrant for seen in reading.teeth)

    has_trace = any(entry.label == tooth for entry in report.audit)
    is_gone = not has_trace and count(report) < count(other) and _has_room_for(tooth, report)
    return is_gone and _is_surely_seen(tooth, other) and not _has(other, tooth, ROOT_REMNANT)


def _has(report: Report, location: str, term: Term) -> bool:
    return any(finding.term is term for finding in report.findings_at(location))


def _has_room_for(tooth: Tooth, report: Report) -> bool:
    """Return whether a gap's neighbours stand apart. If they touch, two teeth were likely outlined as one."""
    beside = [shapely.Polygon(seen.outline) for seen in report.teeth if seen.fdi.columns_from(tooth) == 1]
    if len(beside) != 2:
        return True
    first, second = beside
    width_px = 2 * shapely.maximum_inscribed_circle(first).length
    return bool(first.distance(second) > _LEAST_ROOM_IN_WIDTHS * width_px)


def _is_surely_seen(tooth: Tooth, report: Report) -> bool:
    seen = report.tooth(tooth)
    return seen is not None and not seen.by_reviewer and seen.confidence >= _SURE_NUMBER_CONFIDENCE


def _with_neighbours(tooth: Tooth, report: Report) -> list[Tooth]:
    """Return the tooth, and those beside it whose numbers are not sure, so that they may really be this one."""
    beside = [seen.fdi for seen in report.teeth if seen.fdi.columns_from(tooth) in (0, 1)]
    if report.tooth(tooth) is None:
        return [tooth, *beside]
    return [tooth, *(other for other in beside if not _is_surely_seen(other, report))]


def _has_trace(report: Report, tooth: Tooth, finding: Finding) -> bool:
    """Return whether the audit has any candidate for a finding at a tooth, however weak and of whatever grade."""
    for entry in report.audit:
        term = TERM_OF_LABEL.get(entry.label)
        if term is None or entry.location != tooth:
            continue
        if any(alike.counts_as(term) for alike in _alike(finding.term)) or term.kind is finding.term.kind:
            return True
    return False


def _is_impossible(change: Change, earlier: Report, report: Report) -> bool:
    """Return whether a natural tooth stands where it was lost, is back in the bone, or was treated and is whole."""
    seen = report.tooth(change.location)
    if seen is None or seen.kind != "tooth":
        return False
    term = change.term
    if change.kind == "new":
        return term in NOT_ERUPTED and change.location in _formed_teeth(earlier)
    if term is MISSING:
        is_too_late_to_form = any(tooth.position == THIRD_MOLAR for tooth in _formed_teeth(earlier))
        return seen.fdi.position != THIRD_MOLAR or is_too_late_to_form
    if term in (IMPLANT, PONTIC):
        return True
    is_treatment = term.field in ("restoration", "endodontic")
    is_still_treated = any(finding.field == term.field for finding in report.findings_at(change.location))
    return is_treatment and not is_still_treated


def _formed_teeth(report: Report) -> list[Tooth]:
    """Return the natural teeth that have their full length."""
    sizes = {seen.fdi: shapely.minimum_bounding_radius(shapely.MultiPoint(seen.outline)) for seen in report.teeth}
    return [tooth for tooth in report.natural_teeth if sizes[tooth] >= _FORMED_LENGTH * median(sizes.values())]


def _primary_teeth_back(earlier: Report, report: Report) -> list[Tooth]:
    """Return a child's primary teeth, if the earlier radiograph shows an adult without any."""
    was_adult = earlier.dentition == "permanent" and earlier.teeth and not any(one.fdi.primary for one in earlier.teeth)
    if not was_adult or report.dentition == "permanent":
        return []
    return [tooth for tooth in report.natural_teeth if tooth.primary and _is_surely_seen(tooth, report)]
