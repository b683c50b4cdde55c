"""Give each finding that belongs to no tooth to its jaw or its sinus."""

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding.anatomy import side_of
from opgnode.pipeline.grounding.draft import Candidate, DraftFinding, DraftReport
from opgnode_models import ExpertName
from opgnode_reporting import causes
from opgnode_reporting.reasons import Reason
from opgnode_reporting.vocabulary import JAWS, REGIONAL_TERMS, SINUSES, Term

_MAXILLA, _MANDIBLE = JAWS
_JAW_OF_STRUCTURE = {"maxillary_sinus": _MAXILLA, "mandibular_canal": _MANDIBLE}
_LEAST_SHARE_OF_SECOND_JAW = 0.25
"""Of an outline's overlap with teeth. Where the teeth meet, the braces of both jaws are outlined as one."""


def regional_terms_looked_for(evidence: Evidence) -> set[Term]:
    """What the experts can find in the jaws and sinuses. It takes the teeth to tell one jaw from the other."""
    if evidence.withheld or evidence.switched_off & {ExpertName.NUMBERING, ExpertName.JAW}:
        return set()
    return {term for label, term in REGIONAL_TERMS.items() if label in evidence.labels}


def bind_regional_findings(draft: DraftReport) -> None:
    """Bind the jaw expert's findings, the likeliest first. The teeth and the structures must be placed already."""
    candidates = [candidate for candidate in draft.candidates if candidate.detection.label in REGIONAL_TERMS]
    for candidate in sorted(candidates, key=lambda candidate: -candidate.detection.confidence):
        term = REGIONAL_TERMS[candidate.detection.label]
        if candidate.detection.weak:
            draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD())
        elif term not in regional_terms_looked_for(draft.evidence):
            draft.decide(candidate, "rejected", causes.NONE_NUMBERED())
        elif term.places == SINUSES:
            _add(draft, candidate, [f"sinus_{side_of(candidate, draft)}"], causes.ON_THAT_SIDE())
        elif jaws := _jaws_under(candidate, draft):
            _add(draft, candidate, jaws, causes.OVER_JAW())
        else:
            _add(draft, candidate, [_nearest_jaw(candidate, draft)], causes.NEAREST_JAW())


def _add(draft: DraftReport, candidate: Candidate, locations: list[str], reason: Reason) -> None:
    detection = candidate.detection
    for location in locations:
        key = (location, REGIONAL_TERMS[detection.label])
        finding = draft.findings.setdefault(key, DraftFinding(detection.confidence, [], detection.mask_px))
        finding.evidence.append(candidate)
        finding.lesions.append(candidate)
    draft.decide(candidate, "finding", reason, locations[0])


def _teeth_by_jaw(draft: DraftReport) -> dict[Candidate, str]:
    return {seen: _MAXILLA if tooth.maxillary else _MANDIBLE for tooth, seen in draft.teeth.items()}


def _jaws_under(candidate: Candidate, draft: DraftReport) -> list[str]:
    overlaps = dict.fromkeys(JAWS, 0.0)
    for seen, jaw in _teeth_by_jaw(draft).items():
        overlaps[jaw] += seen.shape.intersection(candidate.shape).area
    return [jaw for jaw, area in overlaps.items() if area > _LEAST_SHARE_OF_SECOND_JAW * sum(overlaps.values())]


def _nearest_jaw(candidate: Candidate, draft: DraftReport) -> str:
    """Height alone would not do: the ramus of the mandible rises beside the maxilla, and its canal with it."""
    jaws = _teeth_by_jaw(draft) | {one: _JAW_OF_STRUCTURE[one.detection.label] for one in draft.structures}
    if not jaws:
        _, height = draft.evidence.size_px
        return _MAXILLA if candidate.centre.y < height / 2 else _MANDIBLE
    return jaws[min(jaws, key=lambda anatomy: anatomy.shape.distance(candidate.centre))]
