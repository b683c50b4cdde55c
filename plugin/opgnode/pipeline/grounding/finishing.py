"""Turn the draft into the report, with its outlines in source pixels."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any

import shapely

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.coverage import not_assessed
from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport
from opgnode.pipeline.grounding.quality import judge_quality
from opgnode_reporting.ids import finding_id, tooth_id
from opgnode_reporting.report import AuditEntry, Finding, Report, SeenTooth, Structure, Unbound
from opgnode_reporting.view import bounds, corners
from opgnode_reporting.vocabulary import MISSING, TERM_OF_LABEL, Term

_CONFIDENCE_DIGITS = 3


def finish_report(draft: DraftReport, created: datetime, revision: int) -> Report:
    """Build the report from a draft in which every candidate has its verdict."""
    evidence = draft.evidence
    audit = {candidate: _audit_entry(draft, candidate, evidence) for candidate in draft.candidates}
    teeth = [
        SeenTooth(id=tooth_id(fdi), fdi=fdi, kind=draft.kind(fdi), box=audit[seen].box, **_detected(seen, evidence))
        for fdi, seen in sorted(draft.teeth.items())
    ]
    structures = [
        Structure(name=seen.detection.label, side=side, **_detected(seen, evidence))
        for seen, side in draft.structures.items()
    ]
    unbound = [
        Unbound(label=seen.detection.label, box=audit[seen].box, **_detected(seen, evidence))
        for seen, verdict in draft.verdicts.items()
        if verdict.outcome == "unbound"
    ]
    return Report(
        revision=revision,
        created=created,
        source=evidence.source,
        frame=evidence.frame,
        algorithm=evidence.algorithm,
        models=evidence.models,
        warning_reasons=tuple(draft.warnings),
        withheld=evidence.withheld,
        sides=evidence.sides,
        dentition="developing" if draft.developing else "permanent",
        teeth=teeth,
        structures=structures,
        findings=_findings(draft.findings, evidence),
        uncertain=_findings(draft.uncertain, evidence),
        unbound=unbound,
        not_assessed=tuple(not_assessed(draft)),
        limit_reasons=evidence.limits,
        quality=judge_quality(draft),
        audit=tuple(audit.values()),
    )


def _detected(candidate: Candidate, evidence: Evidence) -> dict[str, Any]:
    """Return the fields that teeth, structures and unbound detections have in common."""
    return {
        "confidence": round(candidate.detection.confidence, _CONFIDENCE_DIGITS),
        "outline": evidence.to_source(candidate.detection.mask_px),
        "evidence": (candidate.id,),
    }


def _findings(drafts: dict[tuple[str, Term], DraftFinding], evidence: Evidence) -> tuple[Finding, ...]:
    findings: dict[str, Finding] = {}
    for (location, term), draft in drafts.items():
        for one in _separate_lesions(draft) if term.repeatable and draft.lesions else [draft]:
            own_id = finding_id((location, term.field, term.value), taken=findings)
            findings[own_id] = _finding(own_id, location, term, one, evidence)
    return tuple(sorted(findings.values(), key=lambda finding: finding.triple))


def _separate_lesions(draft: DraftFinding) -> list[DraftFinding]:
    """Split a finding into one for each lesion, from the patient's right. Outlines that overlap are one lesion."""
    areas = shapely.get_parts(shapely.union_all([lesion.shape for lesion in draft.lesions]))
    by_area = defaultdict(list)
    for lesion in sorted(draft.lesions, key=lambda lesion: lesion.centre.x):
        by_area[shapely.distance(areas, lesion.shape).argmin()].append(lesion)
    of_whole_tooth = [candidate for candidate in draft.evidence if candidate not in draft.lesions]
    return [
        replace(
            draft,
            confidence=max(lesion.probability for lesion in lesions),
            evidence=[*lesions, *of_whole_tooth],
            lesions=lesions,
        )
        for lesions in by_area.values()
    ]


def _finding(own_id: str, location: str, term: Term, draft: DraftFinding, evidence: Evidence) -> Finding:
    largest_first = sorted(draft.lesions, key=lambda lesion: -lesion.shape.area)
    lesions = tuple(evidence.to_source(lesion.detection.mask_px) for lesion in largest_first)
    return Finding(
        id=own_id,
        location=str(location),
        field=term.field,
        value=term.value,
        confidence=round(draft.confidence, _CONFIDENCE_DIGITS),
        evidence=tuple(candidate.id for candidate in draft.evidence),
        outline=lesions[0] if lesions else evidence.to_source(draft.outline),
        lesions=lesions,
        distance=draft.distance,
        why=draft.why,
        measurements=draft.measurements,
        span=draft.span,
        surfaces=draft.surfaces,
        depth=draft.depth,
        possible=term is not MISSING and not _is_sure(draft),
    )


def _is_sure(draft: DraftFinding) -> bool:
    """Return whether each kind of detection behind a finding is sure, such as a retainer's crown and pontic."""
    by_term = defaultdict(list)
    for candidate in draft.evidence:
        if candidate.detection.label in TERM_OF_LABEL:
            by_term[TERM_OF_LABEL[candidate.detection.label]].append(candidate.detection)
    return all(any(detection.sure for detection in detections) for detections in by_term.values())


def _audit_entry(draft: DraftReport, candidate: Candidate, evidence: Evidence) -> AuditEntry:
    detection = candidate.detection
    verdict = draft.verdicts[candidate]
    return AuditEntry(
        id=candidate.id,
        expert=detection.expert.value,
        label=detection.label,
        confidence=round(detection.confidence, _CONFIDENCE_DIGITS),
        threshold=detection.threshold,
        box=bounds(evidence.to_source(corners(detection.box_px))),
        outcome=verdict.outcome,
        location=verdict.location,
        model=detection.model,
        why=verdict.reason,
    )
