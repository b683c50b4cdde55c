"""Crowns, bridges and implants, which the detectors see tooth by tooth."""

from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport
from opgnode_reporting import causes
from opgnode_reporting.bridges import are_adjacent
from opgnode_reporting.tooth import Tooth
from opgnode_reporting.vocabulary import CROWN, FILLING, IMPLANT, PONTIC, RETAINER, Term


def settle_prostheses(draft: DraftReport) -> None:
    """Choose between a crown and a filling, and weigh the weak signs that a tooth is no natural one."""
    for tooth in draft.teeth_with(CROWN):
        if (tooth, FILLING) in draft.findings:
            lesser = min((FILLING, CROWN), key=lambda term: draft.findings[tooth, term].confidence)
            draft.withdraw(tooth, lesser, causes.LIKELIER_RESTORATION())
    for tooth, candidate in _weak_signs(draft, PONTIC):
        if _beside(draft, tooth, CROWN) or _beside(draft, tooth, PONTIC):
            draft.add(tooth, PONTIC, candidate, is_lesion=False)
            draft.decide(candidate, "finding", causes.WEAK_IN_BRIDGE(), tooth)
    for tooth, candidate in _weak_signs(draft, IMPLANT):
        outline = draft.teeth[tooth].detection.mask_px
        draft.uncertain[tooth, IMPLANT] = DraftFinding(candidate.probability, [candidate], outline)
        draft.decide(candidate, "uncertain", causes.BELOW_THRESHOLD(), tooth)


def add_retainers(draft: DraftReport) -> None:
    """Report each crown beside a pontic as a bridge retainer."""
    for pontic in draft.teeth_with(PONTIC):
        carried = draft.findings[pontic, PONTIC]
        for tooth in _beside(draft, pontic, CROWN):
            crown = draft.findings.pop((tooth, CROWN))
            confidence = min(crown.confidence, carried.confidence)
            evidence = crown.evidence + carried.evidence
            draft.findings[tooth, RETAINER] = DraftFinding(confidence, evidence, crown.outline)


def _weak_signs(draft: DraftReport, term: Term) -> list[tuple[Tooth, Candidate]]:
    """Return the candidates of a term that reach half their threshold, on teeth that show no natural root."""
    signs = []
    for candidate, its_term in draft.finding_candidates:
        detection = candidate.detection
        location = draft.verdicts[candidate].location
        if its_term is term and location and detection.threshold / 2 <= detection.confidence < detection.threshold:
            tooth = Tooth(location)
            if not any(other.field in ("status", "endodontic") for other in draft.terms_at(tooth)):
                signs.append((tooth, candidate))
    return signs


def _beside(draft: DraftReport, tooth: Tooth, term: Term) -> list[Tooth]:
    """Return the neighbours of a tooth that have a finding."""
    boxes = {number: seen.detection.box_px for number, seen in draft.teeth.items()}
    return [other for other in draft.teeth_with(term) if are_adjacent(other, tooth, boxes)]
