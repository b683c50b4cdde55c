"""What nobody looked for. Silence about it is not health."""

from collections import defaultdict
from collections.abc import Iterator

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.draft import DraftReport
from opgnode.pipeline.grounding.regions import regional_terms_looked_for
from opgnode_models import ExpertName
from opgnode_models.detection import LABELS, labels_of
from opgnode_reporting import causes
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import NotAssessed
from opgnode_reporting.vocabulary import (
    IMPACTED,
    JAWS,
    MEASURED_FIELDS,
    MISSING,
    PERIODONTIUM,
    PRESENT,
    REGIONS,
    TEETH,
    TERM_OF_LABEL,
    TERMS,
    UNERUPTED,
    Term,
    fields_at,
    terms_of,
)


def not_assessed(draft: DraftReport) -> list[NotAssessed]:
    """List what the experts did not look for, first on the teeth and then in the regions."""
    evidence = draft.evidence
    if evidence.withheld:
        entries = _everything_on_teeth(causes.NO_READING())
    elif ExpertName.NUMBERING in evidence.switched_off:
        entries = _everything_on_teeth(causes.NUMBERING_OFF())
    else:
        entries = _unassessed_on_teeth(evidence)
    if draft.developing and not evidence.withheld:
        unerupted = (MISSING.value, IMPACTED.value)
        entries.append(NotAssessed(location=TEETH, field=MISSING.field, values=unerupted, why=causes.DEVELOPING()))
    for tooth, fields in sorted(draft.cut_off.items()):
        entries += [NotAssessed(location=tooth, field=field, why=causes.CUT_OFF_THERE()) for field in fields]
    for region in REGIONS:
        if region != PERIODONTIUM:  # its findings follow from those of the teeth
            entries += _unassessed_in(region, evidence)
    return entries


def _unassessed_in(region: str, evidence: Evidence) -> Iterator[NotAssessed]:
    is_whole = not is_cut_off(region, evidence)
    reason = causes.NO_DETECTOR() if is_whole else causes.CUT_OFF_THERE()
    looked_for = regional_terms_looked_for(evidence) if is_whole else set()
    for field in fields_at(region):
        terms = [term for term in terms_of(field) if term.can_be_at(region)]
        others = tuple(term.value for term in terms if term not in looked_for)
        if others:
            values = others if len(others) < len(terms) else ()
            yield NotAssessed(location=region, field=field, values=values, why=reason)


def is_cut_off(region: str, evidence: Evidence) -> bool:
    """Whether a region reaches into the side that the image lacks."""
    return evidence.cut_side is not None and (region in JAWS or region.endswith(evidence.cut_side))


def _everything_on_teeth(reason: Reason) -> list[NotAssessed]:
    return [NotAssessed(location=TEETH, field=field, why=reason) for field in fields_at(TEETH)]


def _unassessed_on_teeth(evidence: Evidence) -> list[NotAssessed]:
    grouped = defaultdict(list)
    for expert in LABELS:
        reason = causes.EXPERT_OFF() if expert in evidence.switched_off else causes.NO_DETECTOR()
        for term in _beyond_expert(expert, evidence):
            grouped[term.field, reason].append(term.value)
    for term in _beyond_all_experts(evidence):
        grouped[term.field, causes.NO_DETECTOR()].append(term.value)
    entries = []
    for (field, reason), values in grouped.items():
        whole_field = PRESENT in values or field in MEASURED_FIELDS
        listed = () if whole_field else tuple(values)
        entries.append(NotAssessed(location=TEETH, field=field, values=listed, why=reason))
    return entries


def _beyond_expert(expert: ExpertName, evidence: Evidence) -> list[Term]:
    """Return the terms that this expert usually gives, but could not give here."""
    available = set() if expert in evidence.switched_off else evidence.labels.intersection(labels_of(expert))
    if expert is ExpertName.JAW:
        return [TERMS["proximity", label] for label in LABELS[expert] if label not in available]
    covered = {TERM_OF_LABEL[label] for label in available}
    if any(term.is_a == PRESENT for term in covered):  # a detector that grades a lesion has looked for it
        covered |= {term.broader for term in covered if term.broader}
    usual = dict.fromkeys(TERM_OF_LABEL[label] for label in LABELS[expert])
    beyond = [term for term in usual if term not in covered]
    if IMPACTED in beyond:
        beyond += [UNERUPTED, *terms_of("angulation")]
    return beyond


def _beyond_all_experts(evidence: Evidence) -> Iterator[Term]:
    """Yield the findings on teeth that no expert usually gives, such as mild bone loss, unless one here does."""
    usual_labels = {label for labels in LABELS.values() for label in labels}
    for term in TERMS.values():
        follows_from_others = term in (MISSING, UNERUPTED) or term.is_a or term.field in MEASURED_FIELDS
        has_detector = any(label in usual_labels or label in evidence.labels for label in term.labels)
        if TEETH in term.places and not (follows_from_others or has_detector or term.readers_only):
            yield term
