"""The map that findings are placed on: the numbered teeth, the sinuses and the canals."""

from statistics import mean, median

from opgnode.pipeline.grounding.draft import Candidate, DraftReport
from opgnode_reporting import causes
from opgnode_reporting.codes import STRUCTURES
from opgnode_reporting.tooth import Side, Tooth, is_tooth

_MOST_SLIVER_AREA = 0.5
"""As a share of the median tooth's."""


def number_teeth(draft: DraftReport) -> None:
    """Give each FDI number to the likeliest candidate that has it."""
    firm = [candidate for candidate in draft.tooth_candidates if not candidate.detection.weak]
    without_number = []
    for candidate in sorted(firm, key=lambda candidate: -candidate.detection.confidence):
        label = candidate.detection.label
        if is_tooth(label) and label not in draft.teeth:
            draft.teeth[Tooth(label)] = candidate
            draft.decide(candidate, "tooth", causes.NUMBERED(), label)
        else:
            without_number.append(candidate)
    for candidate in without_number:
        label = candidate.detection.label
        if _is_sliver(candidate, list(draft.teeth.values())):
            draft.decide(candidate, "rejected", causes.SLIVER())
        else:
            reason = causes.NUMBER_TAKEN(tooth=label) if is_tooth(label) else causes.NO_FREE_NUMBER()
            draft.decide(candidate, "unbound", reason)


def _is_sliver(candidate: Candidate, teeth: list[Candidate]) -> bool:
    """Return whether it is a small piece that touches a numbered tooth."""
    if not any(tooth.box.intersects(candidate.box) for tooth in teeth):
        return False
    return bool(candidate.shape.area < _MOST_SLIVER_AREA * median(tooth.shape.area for tooth in teeth))


def place_structures(draft: DraftReport) -> None:
    """Give each sinus and canal the patient's side that it lies on."""
    for candidate in draft.candidates:
        if candidate.detection.label in STRUCTURES and not candidate.detection.weak:
            draft.structures[candidate] = side_of(candidate, draft)
            draft.decide(candidate, "structure", causes.OUTLINED())


def side_of(candidate: Candidate, draft: DraftReport) -> Side:
    """Return the patient's side on which a candidate lies, by the central incisors or else by the image's middle."""
    width, _ = draft.evidence.size_px
    incisors_x = [seen.centre.x for tooth, seen in draft.teeth.items() if tooth.position == 1]
    midline_px = mean(incisors_x) if incisors_x else width / 2
    return "right" if candidate.centre.x < midline_px else "left"
