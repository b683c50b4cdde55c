"""Which of the EHR's charts a report goes on. The wrong chart is worse than none, so any doubt goes to a person."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from opgnode import causes
from opgnode.errors import OpgnodeError
from opgnode.patients.identifiers import is_our_system
from opgnode.patients.person import Person
from opgnode_reporting.fhir import PatientKey


class IdentityInDoubt(OpgnodeError):
    """A person must say whose image it is."""


@dataclass(frozen=True)
class Chart:
    """A patient as the EHR knows them."""

    reference: str
    identifiers: Collection[tuple[str, str]]
    """Each system and value."""
    person: Person

    def systems_of(self, patient_id: str) -> set[str]:
        """Return the systems in which this chart has exactly that ID."""
        return {system for system, value in self.identifiers if value == patient_id}

    @property
    def is_ours(self) -> bool:
        """Whether the EHR knows it only by identifiers that we coined."""
        return bool(self.identifiers) and all(is_our_system(system) for system, _ in self.identifiers)


@dataclass(frozen=True)
class Claim:
    """Whose a report is, going by its image and by what people have said."""

    key: PatientKey
    person: Person
    former_system: str = ""
    """The system that the ID had before its site was given an issuer."""
    confirmed: bool = False
    corrected_from: Person | None = None
    """What the same image's header said before it was corrected."""


def choose_chart(claim: Claim, charts: Sequence[Chart]) -> Chart | None:
    """Return the chart that agrees with the claim, or None if the EHR has no candidate. Raises IdentityInDoubt.

    `charts` are those with the claim's ID in any system, and those with its birth date.
    """
    with_id = [chart for chart in charts if chart.systems_of(claim.key.value)]
    own = [chart for chart in with_id if _has_identifier(chart, claim)]
    for chart in own:
        if not (claim.confirmed or needs_correction(chart, claim)):
            _require_agreement(chart, claim)
    foreign = [chart for chart in with_id if chart not in own]
    agreeing = own + [chart for chart in foreign if claim.person.is_surely(chart.person)]
    if agreeing:
        return _best(agreeing, claim)
    partial = [chart for chart in foreign if _may_be_meant(chart, claim)]
    if partial and claim.confirmed:
        return _best(partial, claim)
    if partial:
        _require_agreement(partial[0], claim)
        raise IdentityInDoubt(causes.CHART_UNCHECKED())
    if not claim.confirmed and any(_is_namesake(chart, claim) for chart in charts):
        raise IdentityInDoubt(causes.NAMESAKE())
    return None


def needs_correction(chart: Chart, claim: Claim) -> bool:
    """Return whether we made this chart from the header that has since been corrected."""
    if claim.corrected_from is None or not chart.is_ours:
        return False
    return bool(claim.person.disagreements(chart.person)) and not claim.corrected_from.disagreements(chart.person)


def _has_identifier(chart: Chart, claim: Claim) -> bool:
    systems = chart.systems_of(claim.key.value)
    return claim.key.system in systems or (bool(claim.former_system) and claim.former_system in systems)


def _require_agreement(chart: Chart, claim: Claim) -> None:
    differing = claim.person.disagreements(chart.person)
    if differing:
        raise IdentityInDoubt(causes.CHART_DIFFERS(details=differing))


def _may_be_meant(chart: Chart, claim: Claim) -> bool:
    """Return whether the same ID in another system may be this patient's. If both are known, it is chance."""
    if not claim.person.disagreements(chart.person):
        return True
    systems = chart.systems_of(claim.key.value)
    return is_our_system(claim.key.system) and not all(map(is_our_system, systems))


def _is_namesake(chart: Chart, claim: Claim) -> bool:
    """Return whether a chart has this name and birth date, and no other ID from the same issuer."""
    is_told_apart = any(system == claim.key.system for system, _ in chart.identifiers)
    return claim.person.is_surely(chart.person) and not is_told_apart


def _best(charts: Sequence[Chart], claim: Claim) -> Chart:
    """Choose the EHR's own chart before one that we made, and then our very identifier. Raises IdentityInDoubt."""

    def rank(chart: Chart) -> tuple[bool, bool]:
        return not chart.is_ours, claim.key.system in chart.systems_of(claim.key.value)

    best = max(charts, key=rank)
    if sum(rank(chart) == rank(best) for chart in charts) > 1:
        raise IdentityInDoubt(causes.SEVERAL_CHARTS())
    return best
