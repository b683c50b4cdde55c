"""The map that findings are placed on: the numbered teeth, the sinuses and the canals."""

from statistics import median

from opgnode.pipeline.grounding.draft import Candidate, DraftReport
from opgnode_reporting import causes
from opgnode_reporting.codes import STRUCTURES
from opgnode_reporting.tooth import Side, Tooth, is_tooth

_MOST_SLIVER_AREA = 0.5
"""As a share of the median tooth's."""


def number_teeth(draft: DraftReport) -> None:
    """Give each FDI number to the likeliest candidate that has it."""
    without_number = {}
    for candidate in sorted(draft.tooth_candidates, key=lambda candidate: -candidate.detection.confidence):
        label = candidate.detection.label
        if candidate.detection.weak:
            draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD())
        elif not is_tooth(label):
            without_number[candidate] = causes.NO_FREE_NUMBER()
        elif label in draft.teeth:
            without_number[candidate] = causes.NUMBER_TAKEN(tooth=label)
        else:
            draft.teeth[Tooth(label)] = candidate
            draft.decide(candidate, "tooth", causes.NUMBERED(), label)
    for candidate, reason in without_number.items():
        if _is_sliver(candidate, list(draft.teeth.values())):
            draft.slivers.append(candidate)
            draft.decide(candidate, "rejected", causes.SLIVER())
        else:
            draft.decide(candidate, "unbound", reason)


def _is_sliver(candidate: Candidate, teeth: list[Candidate]) -> bool:
    """Return whether it is a small piece that touches a numbered tooth."""
    touching = [tooth for tooth in teeth if tooth.box.intersects(candidate.box)]
    if not touching:
        return False
    return bool(candidate.shape.area < _MOST_SLIVER_AREA * median(tooth.shape.area for tooth in teeth))


def place_structures(draft: DraftReport) -> None:
    """Give each sinus and canal the patient's side that it lies on."""
    for candidate in draft.candidates:
        if candidate.detection.label not in STRUCTURES:
            continue
        if candidate.detection.weak:
            draft.decide(candidate, "rejected", causes.BELOW_THRESHOLD())
        else:
            draft.structures[candidate] = side_of(candidate, draft)
            draft.decide(candidate, "structure", causes.OUTLINED())


def side_of(candidate: Candidate, draft: DraftReport) -> Side:
    """Return the patient's side on which a candidate's centre lies."""
    return "right" if candidate.centre.x < _midline_px(draft) else "left"


def _midline_px(draft: DraftReport) -> float:
    """Return the middle of the central incisors, or else of the image."""
    incisors_x: list[float] = [seen.centre.x for tooth, seen in draft.teeth.items() if tooth.position == 1]
    if incisors_x:
        return sum(incisors_x) / len(incisors_x)
    width, _ = draft.evidence.size_px
    return width / 2
