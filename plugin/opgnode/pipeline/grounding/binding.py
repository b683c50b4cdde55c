"""Give each detected finding to a tooth, a span or a region, or say why it has none."""

import math

from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport, is_tooth_class
from opgnode.pipeline.grounding.outlines import RESTORATION_OUTLINE
from opgnode.pipeline.grounding.regions import bind_to_region
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting import causes, rules
from opgnode_reporting.codes import STRUCTURES
from opgnode_reporting.kinds import Binding
from opgnode_reporting.reasons import Reason
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import CROWN, IMPLANT, PONTIC, RETAINER, ROOT_REMNANT, TERM_OF_LABEL, Term

_COVERS_IOU = 0.5
_REACH_DIAGONALS = 1.0
"""How far a lesion's centre may lie from its tooth's, in diagonals of the tooth's box (AgenTeeth 4.2)."""
_APICAL_REACH_DIAGONALS = 1.8
_APICAL_SHARE = 0.55
"""How far from crown to apex the centre of a lesion at the apex must lie."""
_STAND_IN_GAPS = (IMPLANT, PONTIC, ROOT_REMNANT, CROWN)
"""These can be where no tooth was numbered, and the box of a neighbour that leans over the gap then holds them."""

_Match = tuple[Tooth | None, Reason]
"""The tooth that a detection belongs to, if any, and why."""


def bind_findings(draft: DraftReport) -> None:
    """Bind every finding, and then the lesions that can only outline one."""
    outlines = []
    for candidate, term in draft.finding_candidates:
        if term.is_regional:
            bind_to_region(draft, candidate, term)
        elif (term.binding is Binding.SPAN or term is RETAINER) and not candidate.detection.weak:
            _bind_to_span(draft, candidate, term)
        elif _only_outlines(draft, candidate, term):
            outlines.append((candidate, term))
        else:
            _bind_to_one_tooth(draft, candidate, term)
    for candidate, term in outlines:
        _bind_outline(draft, candidate, term)


def report_unknown_classes(draft: DraftReport) -> None:
    """Warn of the classes that a model has and the vocabulary lacks, and list their detections as unbound."""
    labels = draft.evidence.labels | {candidate.detection.label for candidate in draft.candidates}
    known = {*STRUCTURES, *TERM_OF_LABEL, RESTORATION_OUTLINE}
    unknown = sorted(label for label in labels - known if not is_tooth_class(label))
    if unknown:
        draft.warnings.append(causes.UNKNOWN_CLASSES(classes=tuple(unknown)))
    for candidate in draft.candidates:
        if candidate.detection.label in unknown:
            draft.decide(candidate, "rejected" if candidate.detection.weak else "unbound", causes.UNKNOWN_CLASS())


def drop_contradictions(draft: DraftReport) -> None:
    """Withdraw what a tooth cannot have, what is normal in a child, and all but the worst grade of a disease."""
    for tooth in draft.teeth:
        kind = draft.kind(tooth)
        for term in draft.terms_at(tooth):
            if obstacle := rules.why_impossible(kind, term):
                draft.withdraw(tooth, term, obstacle)
            elif draft.developing and rules.is_normal_while_developing(term):
                draft.withdraw(tooth, term, causes.NORMAL_IN_CHILD())
        if kind == "pontic":
            draft.uncertain.pop((tooth, PONTIC), None)
    for location, term in list(draft.findings):
        grades = [other.grade for place, other in draft.findings if place == location and other.kind is term.kind]
        if term.grade < max(grades) and not term.repeatable:
            draft.withdraw(location, term, causes.WORSE_GRADE())


def _only_outlines(draft: DraftReport, candidate: Candidate, term: Term) -> bool:
    """Return whether a lesion cannot make a finding: it is weak, or a map's peak at a tooth that was found diseased."""
    detection = candidate.detection
    if detection.label not in term.lesion_labels or term.repeatable:
        return False
    diseased = [one for one in draft.candidates if one.detection.label in term.labels and not one.detection.weak]
    is_at_diseased = any(tooth.shape.distance(candidate.centre) <= _diagonal_px(candidate) for tooth in diseased)
    return detection.weak or (detection.sure_from is None and is_at_diseased)


def _diagonal_px(candidate: Candidate) -> float:
    x0, y0, x1, y1 = candidate.detection.box_px
    return math.hypot(x1 - x0, y1 - y0)


def _bind_outline(draft: DraftReport, lesion: Candidate, term: Term) -> None:
    """Give an outline to a finding that it touches, or else to that of the nearest tooth."""
    touched = [tooth for tooth in draft.teeth_with(term) if draft.teeth[tooth].shape.intersects(lesion.shape)]
    tooth, _ = _nearest_tooth(draft, lesion, term)
    tooth = min(touched, key=lambda one: draft.teeth[one].shape.distance(lesion.centre), default=tooth)
    if tooth is None or (tooth, term) not in draft.findings:
        draft.decide(lesion, "rejected", causes.OUTLINES_NOTHING(), tooth)
    elif objection := _misplacement(lesion, term, tooth, draft.teeth[tooth]):
        draft.decide(lesion, "rejected", objection, tooth)
    else:
        draft.add(tooth, term, lesion, is_lesion=True)
        draft.decide(lesion, "finding", causes.WEAK_OUTLINE() if lesion.detection.weak else causes.OUTLINES(), tooth)


def _bind_to_one_tooth(draft: DraftReport, candidate: Candidate, term: Term) -> None:
    """Bind a detection that outlines a lesion, or else the whole tooth that has the finding."""
    is_weak = candidate.detection.weak
    is_lesion = candidate.detection.label in term.lesion_labels
    covered = _covered_tooth(draft, candidate) if draft.teeth and not is_lesion else None
    tooth, reason = covered or _nearest_tooth(draft, candidate, term)
    if tooth is None:
        is_impossible = causes.SLIVER.matches(reason) or (is_lesion and term.binding is Binding.TOOTH and draft.teeth)
        if not is_weak:
            draft.decide(candidate, "rejected" if is_impossible else "unbound", reason)
    elif is_lesion and (objection := _misplacement(candidate, term, tooth, draft.teeth[tooth])):
        draft.decide(candidate, "rejected", objection, tooth)
    elif is_weak:
        draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD(), tooth)
    else:
        draft.add(tooth, term, candidate, is_lesion=is_lesion)
        draft.decide(candidate, "finding", reason, tooth)


def _covered_tooth(draft: DraftReport, candidate: Candidate) -> _Match | None:
    """Match by overlap. Teeth without a number compete too, so that their findings do not slide onto a neighbour."""
    numbers = {seen: tooth for tooth, seen in draft.teeth.items()}
    ious = box_iou(candidate.detection.box_px, [shape.detection.box_px for shape in draft.tooth_candidates])[0]
    iou, best = max(zip(ious, draft.tooth_candidates, strict=True), key=lambda pair: (pair[0], pair[1] in numbers))
    if iou < _COVERS_IOU:
        return None
    if best in numbers:
        return numbers[best], causes.COVERS_TOOTH()
    is_sliver = causes.SLIVER.matches(draft.verdicts[best].reason)
    return None, causes.SLIVER() if is_sliver else causes.COVERS_UNNUMBERED()


def _nearest_tooth(draft: DraftReport, candidate: Candidate, term: Term) -> _Match:
    """Match by the detection's centre. Where several teeth's boxes qualify, their outlines decide."""
    centre = candidate.centre

    def distance_px(tooth: Tooth) -> tuple[float, float]:
        seen = draft.teeth[tooth]
        return seen.shape.distance(centre), seen.centre.distance(centre)

    holding = [tooth for tooth, seen in draft.teeth.items() if seen.box.covers(centre)]
    if term in _STAND_IN_GAPS:
        holding = [tooth for tooth in holding if draft.teeth[tooth].shape.covers(centre)]
    if holding:
        return min(holding, key=distance_px), causes.CENTRE_IN_TOOTH()
    diagonals = _APICAL_REACH_DIAGONALS if term.binding is Binding.APEX else _REACH_DIAGONALS
    near = [one for one, seen in draft.teeth.items() if seen.centre.distance(centre) <= diagonals * _diagonal_px(seen)]
    if near and _can_lie_beside_its_tooth(candidate, term):
        return min(near, key=distance_px), causes.NEAREST_TOOTH()
    return None, causes.OUT_OF_REACH() if draft.teeth else causes.NONE_NUMBERED()


def _can_lie_beside_its_tooth(candidate: Candidate, term: Term) -> bool:
    """Return whether it is a lesion or bone loss. A crown or an implant beside a tooth is of one that has no number."""
    return candidate.detection.label in term.lesion_labels or term.field == "bone_loss"


def _misplacement(lesion: Candidate, term: Term, tooth: Tooth, seen: Candidate) -> Reason | None:
    """Say why a lesion cannot be where it is on this tooth, or return None if it can."""
    if term.binding is Binding.TOOTH and not lesion.shape.intersects(seen.shape):
        return causes.OFF_TOOTH()
    if term.binding is Binding.APEX:
        _, top, _, bottom = seen.detection.box_px
        from_crown_px = bottom - lesion.centre.y if tooth.maxillary else lesion.centre.y - top
        if from_crown_px < _APICAL_SHARE * (bottom - top):
            return causes.OFF_APEX()
    return None


def _bind_to_span(draft: DraftReport, candidate: Candidate, term: Term) -> None:
    """Bind a detection to the teeth that it lies over."""
    span = _spanned_teeth(draft, candidate)
    if not span:
        draft.decide(candidate, "unbound", causes.SPANS_NO_TOOTH())
        return
    if term is RETAINER:
        _add_parts_of_bridge(draft, candidate, span)
    else:
        finding = draft.add(span[0], term, candidate, is_lesion=True)
        finding.span = max(finding.span, span, key=len)
    draft.decide(candidate, "finding", causes.SPANS(teeth=span), span[0])


def _add_parts_of_bridge(draft: DraftReport, bridge: Candidate, span: tuple[Tooth, ...]) -> None:
    """Report the outermost teeth under a detected bridge as its retainers, and the others as possible pontics."""
    for tooth in span:
        finding = DraftFinding(bridge.detection.confidence, [bridge], draft.teeth[tooth].detection.mask_px)
        if tooth in (span[0], span[-1]):
            draft.findings.setdefault((tooth, RETAINER), finding)
        else:
            finding.why = causes.WITHIN_BRIDGE()
            draft.uncertain[tooth, PONTIC] = finding


def _spanned_teeth(draft: DraftReport, candidate: Candidate) -> tuple[Tooth, ...]:
    """Return the teeth under a candidate along the arch, in the jaw that it overlaps more."""
    x0, _, x1, _ = candidate.detection.box_px
    overlaps = {}
    for tooth, seen in draft.teeth.items():
        area = seen.box.intersection(candidate.box).area
        if area and x0 <= seen.centre.x <= x1:
            overlaps[tooth] = area
    upper = [tooth for tooth in overlaps if tooth.maxillary]
    lower = [tooth for tooth in overlaps if not tooth.maxillary]
    spanned = max(lower, upper, key=lambda arch: sum(overlaps[tooth] for tooth in arch))
    return tuple(sorted(spanned, key=lambda tooth: tooth.column))
