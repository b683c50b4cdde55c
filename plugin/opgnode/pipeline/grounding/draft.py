"""The report while grounding builds it. Its outlines are in the detections' pixels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import shapely

from opgnode.pipeline.evidence import Evidence
from opgnode_models import Detection
from opgnode_models.detection import SURE_PRECISION, UNNUMBERED
from opgnode_reporting import causes, rules
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import Depth, Distance, Outcome, Quantity, Surface, ToothKind
from opgnode_reporting.tooth import Side, Tooth, is_tooth
from opgnode_reporting.view import Outline, centre
from opgnode_reporting.vocabulary import TERM_OF_LABEL, Term

ADOLESCENT_YEARS = 16
"""Below this age, a third molar may not have formed yet, and one primary tooth shows a developing dentition."""

_CHILD_YEARS = 13
_PRIMARY_TEETH_AT_UNKNOWN_AGE = 3
_PRIMARY_TEETH_IN_ADULT = 6
_LAST_MOLARS_TO_ERUPT = ((Tooth("17"), Tooth("16")), (Tooth("27"), Tooth("26")))
"""Apart from the third molars, each with the tooth in front of it. They come through at about 12 years."""
_UNERUPTED_DEPTH = 0.4


def is_tooth_class(label: str) -> bool:
    """Return whether a detector's class is a tooth, with a number or without."""
    return is_tooth(label) or label == UNNUMBERED


@dataclass(eq=False)
class Candidate:
    """A detection under its ID in the audit trail, with its geometry as Shapely objects."""

    id: str
    detection: Detection

    @property
    def probability(self) -> float:
        """Its confidence. One that is never sure, such as a map's peak, is scaled to where findings are possible."""
        scale = SURE_PRECISION if self.detection.sure_from is None else 1
        return self.detection.confidence * scale

    @cached_property
    def shape(self) -> Any:
        """The area within its outline."""
        return shapely.make_valid(shapely.Polygon(self.detection.mask_px))

    @cached_property
    def box(self) -> Any:
        """Its bounding box."""
        return shapely.box(*self.detection.box_px)

    @cached_property
    def centre(self) -> Any:
        """The middle of its box."""
        return shapely.Point(centre(self.detection.box_px))


def depth_below(tooth: Tooth, seen: Candidate, neighbour: Candidate) -> float:
    """Return how far a tooth stays short of its neighbour's biting edge, in that neighbour's heights."""
    _, top, _, bottom = seen.detection.box_px
    _, neighbour_top, _, neighbour_bottom = neighbour.detection.box_px
    short_px = neighbour_bottom - bottom if tooth.maxillary else top - neighbour_top
    return short_px / (neighbour_bottom - neighbour_top)


@dataclass
class DraftFinding:
    """What will become a `Finding`, apart from its location and its term."""

    confidence: float
    evidence: list[Candidate]
    outline: Outline
    lesions: list[Candidate] = field(default_factory=list)
    distance: Distance | None = None
    why: Reason | None = None
    measurements: tuple[Quantity, ...] = ()
    span: tuple[Tooth, ...] = ()
    surfaces: tuple[Surface, ...] = ()
    depth: Depth | None = None


class Verdict(NamedTuple):
    """What became of a candidate, and why."""

    outcome: Outcome
    reason: Reason
    location: str | None


class DraftReport:
    """What the steps of grounding have settled so far. Findings are keyed by their location and their term."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.candidates = [
            Candidate(f"d{number}", detection) for number, detection in enumerate(evidence.detections, start=1)
        ]
        self.teeth: dict[Tooth, Candidate] = {}
        self.structures: dict[Candidate, Side] = {}
        self.findings: dict[tuple[str, Term], DraftFinding] = {}
        self.uncertain: dict[tuple[str, Term], DraftFinding] = {}
        self.warnings = list(evidence.warnings)
        self.cut_off: dict[Tooth, list[str]] = {}
        """Teeth that are not wholly in the image, each with the fields that could not be assessed."""
        weak = [candidate for candidate in self.candidates if candidate.detection.weak]
        self.verdicts = dict.fromkeys(weak, Verdict("rejected", causes.BELOW_THRESHOLD(), None))
        """A weak candidate stays rejected unless a step finds a use for it."""

    @cached_property
    def tooth_candidates(self) -> list[Candidate]:
        """All that was detected as a tooth, weak candidates included."""
        return [candidate for candidate in self.candidates if is_tooth_class(candidate.detection.label)]

    @property
    def finding_candidates(self) -> list[tuple[Candidate, Term]]:
        """All that was detected as a kind of finding, with its term. The likeliest come first, and the weak last."""
        candidates = [candidate for candidate in self.candidates if candidate.detection.label in TERM_OF_LABEL]
        candidates.sort(key=lambda candidate: (candidate.detection.weak, -candidate.probability))
        return [(candidate, TERM_OF_LABEL[candidate.detection.label]) for candidate in candidates]

    def decide(self, candidate: Candidate, outcome: Outcome, reason: Reason, location: str | None = None) -> None:
        """Record what became of a candidate. A later verdict replaces an earlier one."""
        self.verdicts[candidate] = Verdict(outcome, reason, location)

    def add(self, location: str, term: Term, candidate: Candidate, *, is_lesion: bool) -> DraftFinding:
        """Cite a candidate in a finding, and return that. The first candidate makes it, and gives its confidence."""
        outlined = candidate if is_lesion else self.teeth[Tooth(location)]
        first = DraftFinding(candidate.probability, [], outlined.detection.mask_px)
        finding = self.findings.setdefault((location, term), first)
        finding.evidence.append(candidate)
        if is_lesion:
            finding.lesions.append(candidate)
        return finding

    def withdraw(self, location: str, term: Term, reason: Reason) -> None:
        """Remove a finding, and record its candidates as rejected."""
        finding = self.findings.pop((location, term))
        for candidate in finding.evidence:
            self.decide(candidate, "rejected", reason, location)

    def terms_at(self, tooth: Tooth) -> list[Term]:
        """Return what has been found on one tooth."""
        return [term for location, term in self.findings if location == tooth]

    def teeth_with(self, term: Term) -> list[Tooth]:
        """Return the teeth that have this finding."""
        return [tooth for tooth in self.teeth if (tooth, term) in self.findings]

    def kind(self, tooth: Tooth) -> ToothKind:
        """Say whether a numbered tooth is natural, an implant or a pontic."""
        return rules.tooth_kind(self.terms_at(tooth))

    @property
    def developing(self) -> bool:
        """Whether the dentition is still developing, going by its teeth and by the age, if that is known.

        An adult may keep a primary tooth or two.
        """
        primary_teeth = sum(tooth.primary for tooth in self.teeth)
        age_years = self.evidence.age_years
        if age_years is None:
            return primary_teeth >= _PRIMARY_TEETH_AT_UNKNOWN_AGE or self._are_second_molars_unerupted()
        if age_years < _CHILD_YEARS:
            return True
        if age_years < ADOLESCENT_YEARS:
            return primary_teeth > 0 or self._are_second_molars_unerupted()
        return primary_teeth >= _PRIMARY_TEETH_IN_ADULT

    def _are_second_molars_unerupted(self) -> bool:
        """Return whether both upper ones are still in the bone. That shows a child whose primary teeth are misread."""
        teeth = self.teeth
        return all(
            second in teeth and first in teeth and depth_below(second, teeth[second], teeth[first]) > _UNERUPTED_DEPTH
            for second, first in _LAST_MOLARS_TO_ERUPT
        )
