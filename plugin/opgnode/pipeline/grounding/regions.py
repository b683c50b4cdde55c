"""Give each finding that belongs to no tooth to its jaw or its side."""

from opgnode.pipeline.grounding.anatomy import side_of
from opgnode.pipeline.grounding.draft import Candidate, DraftReport
from opgnode_models import ExpertName
from opgnode_reporting import causes
from opgnode_reporting.kinds import JAWS, Binding
from opgnode_reporting.reasons import Reason
from opgnode_reporting.vocabulary import Term

_MAXILLA, _MANDIBLE = JAWS
_JAW_OF_STRUCTURE = {"maxillary_sinus": _MAXILLA, "mandibular_canal": _MANDIBLE}
_LEAST_SHARE_OF_SECOND_JAW = 0.25
"""Of an outline's overlap with teeth. Where the teeth meet, the braces of both jaws are outlined as one."""


def bind_to_region(draft: DraftReport, candidate: Candidate, term: Term) -> None:
    """Bind a finding of a jaw, a sinus, a joint or a soft tissue. The teeth and structures must be placed."""
    if candidate.detection.weak:
        return
    if ExpertName.NUMBERING in draft.evidence.switched_off:  # it takes the teeth to tell the jaws apart
        draft.decide(candidate, "rejected", causes.NONE_NUMBERED())
        return
    regions, reason = _regions_of(candidate, term, draft)
    for region in regions:
        draft.add(region, term, candidate, is_lesion=True)
    draft.decide(candidate, "finding", reason, regions[0])


def _regions_of(candidate: Candidate, term: Term, draft: DraftReport) -> tuple[list[str], Reason]:
    if term.binding is Binding.SIDE:
        return [place for place in term.places if place.endswith(side_of(candidate, draft))], causes.ON_THAT_SIDE()
    if jaws := _jaws_under(candidate, draft):
        return jaws, causes.OVER_JAW()
    return [_nearest_jaw(candidate, draft)], causes.NEAREST_JAW()


def _teeth_by_jaw(draft: DraftReport) -> dict[Candidate, str]:
    return {seen: _MAXILLA if tooth.maxillary else _MANDIBLE for tooth, seen in draft.teeth.items()}


def _jaws_under(candidate: Candidate, draft: DraftReport) -> list[str]:
    overlaps = dict.fromkeys(JAWS, 0.0)
    for seen, jaw in _teeth_by_jaw(draft).items():
        overlaps[jaw] += seen.shape.intersection(candidate.shape).area
    return [jaw for jaw, area in overlaps.items() if area > _LEAST_SHARE_OF_SECOND_JAW * sum(overlaps.values())]


def _nearest_jaw(candidate: Candidate, draft: DraftReport) -> str:
    """Return the jaw of the nearest tooth, sinus or canal. Height would not do: the ramus rises beside the maxilla."""
    jaws = _teeth_by_jaw(draft) | {one: _JAW_OF_STRUCTURE[one.detection.label] for one in draft.structures}
    if not jaws:
        _, height = draft.evidence.size_px
        return _MAXILLA if candidate.centre.y < height / 2 else _MANDIBLE
    return jaws[min(jaws, key=lambda anatomy: anatomy.shape.distance(candidate.centre))]
