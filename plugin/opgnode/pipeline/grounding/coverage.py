"""List what no detector looked for, so that the report's silence about it is not taken for health."""

from collections import defaultdict

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.draft import DraftReport
from opgnode_models import ExpertName
from opgnode_models.detection import expert_of
from opgnode_reporting import causes
from opgnode_reporting.kinds import JAWS, JOINTS, PERIODONTIUM, REGIONS, SOFT_TISSUES, TEETH
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import NotAssessed
from opgnode_reporting.vocabulary import IMPACTED, MISSING, Term, fields_at, terms_at, terms_of

USUAL_REGIONS = {
    "sinus_right": (0.22, 0.1, 0.44, 0.42),
    "sinus_left": (0.56, 0.1, 0.78, 0.42),
    "tmj_right": (0.02, 0.05, 0.18, 0.35),
    "tmj_left": (0.82, 0.05, 0.98, 0.35),
    "soft_tissue_right": (0.02, 0.6, 0.16, 0.95),
    "soft_tissue_left": (0.84, 0.6, 0.98, 0.95),
    "maxilla": (0.22, 0.2, 0.78, 0.52),
    "mandible": (0.1, 0.55, 0.9, 0.95),
    "periodontium": (0.22, 0.35, 0.78, 0.78),
}
"""Boxes in shares of the standard view's width and height."""
_MOST_UNEXPOSED_SHARE = 0.15
_IN_THE_MARGINS = (*JOINTS, *SOFT_TISSUES)
"""The regions that are partly blanked in an image that leaves the node."""


def not_assessed(draft: DraftReport) -> list[NotAssessed]:
    """List what the experts did not look for, first on the teeth and then in the regions."""
    evidence = draft.evidence
    entries = _unassessed_at(TEETH, evidence)
    if draft.developing and not evidence.withheld:
        unerupted = (MISSING.value, IMPACTED.value)
        entries.append(NotAssessed(location=TEETH, field=MISSING.field, values=unerupted, why=causes.DEVELOPING()))
    for tooth, fields in sorted(draft.cut_off.items()):
        entries += [NotAssessed(location=tooth, field=field, why=causes.CUT_OFF_THERE()) for field in fields]
    for region in REGIONS:
        if region != PERIODONTIUM:  # its findings follow from those of the teeth
            entries += _unassessed_at(region, evidence)
    return entries


def is_cut_off(region: str, evidence: Evidence) -> bool:
    """Return whether a region reaches into the side that the image lacks, or into what was not exposed."""
    if evidence.exposed_field.share_outside(USUAL_REGIONS[region]) > _MOST_UNEXPOSED_SHARE:
        return True
    return evidence.cut_side is not None and (region in JAWS or region.endswith(evidence.cut_side))


def _unassessed_at(place: str, evidence: Evidence) -> list[NotAssessed]:
    """List what was not looked for on the teeth or in one region, by field and reason."""
    if reason := _why_nothing_was_read(place, evidence):
        return [NotAssessed(location=place, field=field, why=reason) for field in fields_at(place)]
    terms = [term for term in terms_at(place) if not term.is_a]  # a narrower term is assessed with its broader one
    values = defaultdict(list)
    for term in terms:
        if reason := _why_not_looked_for(term, place, evidence):
            values[term.field, reason].append(term.value)
    entries = []
    for (field, reason), lacking in values.items():
        is_whole_field = len(lacking) == sum(term.field == field for term in terms)
        listed = () if is_whole_field else sorted(lacking)
        entries.append(NotAssessed(location=place, field=field, values=listed, why=reason))
    return entries


def _why_nothing_was_read(place: str, evidence: Evidence) -> Reason | None:
    if evidence.withheld:
        return causes.NO_READING()
    if ExpertName.NUMBERING in evidence.switched_off:
        return causes.NUMBERING_OFF()
    return causes.CUT_OFF_THERE() if place != TEETH and is_cut_off(place, evidence) else None


def _why_not_looked_for(term: Term, place: str, evidence: Evidence) -> Reason | None:
    """Say why no detector looked for a term at a place. None if one did."""
    running = {label for label in evidence.labels if expert_of(label) not in evidence.switched_off}
    hosted = {label for model in evidence.models if model.hosted for label in model.classes}
    if term is MISSING or _can_find(running - hosted if place in _IN_THE_MARGINS else running, term):
        return None
    if _can_find(running, term):
        return causes.BLANKED_THERE()
    is_switched_off = any(expert_of(label) in evidence.switched_off for label in _labels_for(term))
    return causes.EXPERT_OFF() if is_switched_off else causes.NO_DETECTOR()


def _can_find(labels: set[str], term: Term) -> bool:
    """Return whether these classes can find a term. To look for every grade of a disease is to look for the disease."""
    grades = [other for other in terms_of(term.field) if other.grade and other.broader is term]
    has_every_grade = bool(grades) and all(_can_find(labels, grade) for grade in grades)
    return has_every_grade or not labels.isdisjoint(_labels_for(term))


def _labels_for(term: Term) -> tuple[str, ...]:
    return (*term.labels, *term.lesion_labels, *term.follows)
