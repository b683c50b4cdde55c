"""Give each detected finding to a tooth, or say why it has none."""

import math
from typing import NamedTuple

from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport
from opgnode_models import ExpertName
from opgnode_reporting import causes, rules
from opgnode_reporting.reasons import Reason
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import BRIDGE, GRADED_FIELDS, PONTIC, TERM_OF_LABEL

_OTHER_EXPERTS = (ExpertName.NUMBERING, ExpertName.JAW)
_COVERS_IOU = 0.5
_REACH_DIAGONALS = 1.0
"""How far a detection may lie from its tooth, in diagonals of its own box."""
_PERIAPICAL_REACH_DIAGONALS = 1.8
_APICAL_SHARE = 0.55
"""How far from crown to apex a periapical lesion's centre must lie."""


class _Match(NamedTuple):
    """The tooth that a detection belongs to, if any, and why."""

    tooth: Tooth | None
    reason: Reason


def bind_findings(draft: DraftReport) -> None:
    """Bind every finding of a tooth. Weak ones come last, since they can only outline a finding."""
    candidates = [candidate for candidate in draft.candidates if candidate.detection.expert not in _OTHER_EXPERTS]
    candidates.sort(key=lambda candidate: (candidate.detection.weak, -candidate.detection.confidence))
    for candidate in candidates:
        if TERM_OF_LABEL[candidate.detection.label] is BRIDGE and not candidate.detection.weak:
            _bind_bridge(draft, candidate)
        else:
            _bind_to_one_tooth(draft, candidate)


def drop_contradictions(draft: DraftReport) -> None:
    """Withdraw what a tooth cannot have, what is normal in a child, and all but the worst grade of a disease."""
    for tooth in draft.teeth:
        _drop_impossible(draft, tooth)
        for field in GRADED_FIELDS:
            _keep_worst_grade(draft, tooth, field)
        if draft.kind(tooth) == "pontic":
            draft.uncertain.pop((tooth, PONTIC), None)


def _is_lesion(candidate: Candidate) -> bool:
    """Whether it outlines a lesion itself. Other detections outline the tooth that has the finding."""
    return candidate.detection.label.endswith("_lesion")


def _bind_to_one_tooth(draft: DraftReport, candidate: Candidate) -> None:
    detection = candidate.detection
    tooth, reason = _find_tooth(draft, candidate)
    if tooth is None:
        _leave_without_tooth(draft, candidate, reason)
        return
    is_lesion = _is_lesion(candidate)
    objection = _misplacement(candidate, tooth, draft.teeth[tooth]) if is_lesion else None
    if objection:
        draft.decide(candidate, "rejected", objection, tooth)
        return
    key = (tooth, TERM_OF_LABEL[detection.label])
    if detection.weak:
        if not is_lesion or key not in draft.findings:
            draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD(), tooth)
            return
        reason = causes.WEAK_OUTLINE()
    if key not in draft.findings:
        draft.findings[key] = DraftFinding(detection.confidence, [], draft.teeth[tooth].detection.mask_px)
    draft.findings[key].evidence.append(candidate)
    if is_lesion:
        draft.findings[key].lesions.append(candidate)
    draft.decide(candidate, "finding", reason, tooth)


def _leave_without_tooth(draft: DraftReport, candidate: Candidate, reason: Reason) -> None:
    if candidate.detection.weak:
        draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD())
    elif causes.SLIVER.matches(reason) or (candidate.detection.label == "caries_lesion" and draft.teeth):
        draft.decide(candidate, "rejected", reason)
    else:
        draft.decide(candidate, "unbound", reason)


def _find_tooth(draft: DraftReport, candidate: Candidate) -> _Match:
    if not draft.teeth:
        return _Match(None, causes.NONE_NUMBERED())
    covered = None if _is_lesion(candidate) else _covered_tooth(draft, candidate)
    return covered or _nearest_tooth(draft, candidate)


def _covered_tooth(draft: DraftReport, candidate: Candidate) -> _Match | None:
    """Match by overlap. Teeth without a number compete too, so that their findings do not slide onto a neighbour."""
    numbers = {seen: tooth for tooth, seen in draft.teeth.items()}
    tooth_shapes = draft.candidates_of(ExpertName.NUMBERING)
    best = max(tooth_shapes, key=lambda shape: (_box_iou(candidate, shape), shape in numbers))
    if _box_iou(candidate, best) < _COVERS_IOU:
        return None
    if best in numbers:
        return _Match(numbers[best], causes.COVERS_TOOTH())
    return _Match(None, causes.SLIVER() if best in draft.slivers else causes.COVERS_UNNUMBERED())


def _nearest_tooth(draft: DraftReport, candidate: Candidate) -> _Match:
    """Match by the detection's centre. Where several teeth's boxes qualify, their outlines decide."""
    centre = candidate.centre

    def distance_px(tooth: Tooth) -> tuple[float, float]:
        seen = draft.teeth[tooth]
        return seen.shape.distance(centre), seen.centre.distance(centre)

    holding = [tooth for tooth, seen in draft.teeth.items() if seen.box.covers(centre)]
    if holding:
        return _Match(min(holding, key=distance_px), causes.CENTRE_IN_TOOTH())
    reach_px = _reach_px(candidate)
    near = [tooth for tooth, seen in draft.teeth.items() if seen.box.distance(centre) <= reach_px]
    if near:
        return _Match(min(near, key=distance_px), causes.NEAREST_TOOTH())
    return _Match(None, causes.OUT_OF_REACH())


def _reach_px(candidate: Candidate) -> float:
    x0, y0, x1, y1 = candidate.detection.box_px
    periapical = candidate.detection.expert is ExpertName.PERIAPICAL
    diagonals = _PERIAPICAL_REACH_DIAGONALS if periapical else _REACH_DIAGONALS
    return math.hypot(x1 - x0, y1 - y0) * diagonals


def _box_iou(first: Candidate, second: Candidate) -> float:
    shared = first.box.intersection(second.box).area
    if not shared:
        return 0.0
    return float(shared / (first.box.area + second.box.area - shared))


def _misplacement(lesion: Candidate, tooth: Tooth, seen: Candidate) -> Reason | None:
    """Say why a lesion cannot be where it is on this tooth, or return None if it can."""
    expert = lesion.detection.expert
    if expert is ExpertName.CARIES and not lesion.shape.intersects(seen.shape):
        return causes.OFF_TOOTH()
    if expert is ExpertName.PERIAPICAL:
        _, top, _, bottom = seen.detection.box_px
        from_crown_px = bottom - lesion.centre.y if tooth.maxillary else lesion.centre.y - top
        if from_crown_px < _APICAL_SHARE * (bottom - top):
            return causes.OFF_APEX()
    return None


def _bind_bridge(draft: DraftReport, bridge: Candidate) -> None:
    """A bridge rests on the outermost teeth that it spans. Any between them may be pontics."""
    spanned = _spanned_teeth(draft, bridge)
    if not spanned:
        draft.decide(bridge, "unbound", causes.SPANS_NO_TOOTH())
        return
    for tooth in spanned:
        finding = DraftFinding(bridge.detection.confidence, [bridge], draft.teeth[tooth].detection.mask_px)
        if tooth in (spanned[0], spanned[-1]):
            draft.findings.setdefault((tooth, BRIDGE), finding)
        else:
            finding.why = causes.WITHIN_BRIDGE()
            draft.uncertain[tooth, PONTIC] = finding
    draft.decide(bridge, "finding", causes.SPANS(teeth=tuple(spanned)), spanned[0])


def _spanned_teeth(draft: DraftReport, bridge: Candidate) -> list[Tooth]:
    """Return the teeth under a bridge along the arch, in the jaw that it overlaps more."""
    x0, _, x1, _ = bridge.detection.box_px
    overlaps = {}
    for tooth, seen in draft.teeth.items():
        area = seen.box.intersection(bridge.box).area
        if area and x0 <= seen.centre.x <= x1:
            overlaps[tooth] = area
    upper = [tooth for tooth in overlaps if tooth.maxillary]
    lower = [tooth for tooth in overlaps if not tooth.maxillary]
    upper_area = sum(overlaps[tooth] for tooth in upper)
    lower_area = sum(overlaps[tooth] for tooth in lower)
    spanned = upper if upper_area > lower_area else lower
    return sorted(spanned, key=lambda tooth: tooth.column)


def _drop_impossible(draft: DraftReport, tooth: Tooth) -> None:
    kind = draft.kind(tooth)
    for term in draft.terms_at(tooth):
        if obstacle := rules.why_impossible(kind, term):
            draft.withdraw(tooth, term, obstacle)
        elif draft.developing and rules.is_normal_while_developing(term):
            draft.withdraw(tooth, term, causes.NORMAL_IN_CHILD())


def _keep_worst_grade(draft: DraftReport, tooth: Tooth, field: str) -> None:
    grades = [term for term in draft.terms_at(tooth) if term.field == field]
    if not grades:
        return
    *lesser, _worst = sorted(grades, key=lambda term: term.grade)
    for term in lesser:
        draft.withdraw(tooth, term, causes.WORSE_GRADE())
