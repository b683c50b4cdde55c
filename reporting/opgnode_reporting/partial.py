"""A partial draft: the tooth numbers and some kinds of finding, for a destination that gets the rest once signed."""

from collections import defaultdict
from collections.abc import Collection

from opgnode_reporting import causes, rules
from opgnode_reporting.kinds import PERIODONTIUM, REGIONS, TEETH, Priority
from opgnode_reporting.report import NotAssessed, Report
from opgnode_reporting.vocabulary import IMPLANT, KINDS, PONTIC, TERMS, Term, terms_at
from opgnode_reporting.wording import to_translate

TOOTH_NUMBERS = "tooth_numbers"
TREATMENT = "treatment"
_WORDS_OF_GROUPS = {TOOTH_NUMBERS: to_translate("Tooth numbers"), TREATMENT: to_translate("Earlier treatment")}


def part_names() -> list[str]:
    """Return the names by which a rule can list what a partial draft gives."""
    return [*_WORDS_OF_GROUPS, *KINDS]


def partial_draft(report: Report, parts: Collection[str]) -> Report:
    """Return a draft with only its tooth numbers and these parts.

    It says what is held back by the rule alone, so that nothing shows whether any of that was found.
    """
    released = _terms_of(parts)
    hidden_hosts = {host for host, term in (("implant", IMPLANT), ("pontic", PONTIC)) if term not in released}
    names = dict.fromkeys([TOOTH_NUMBERS, *parts])
    words = tuple(_WORDS_OF_GROUPS.get(name) or KINDS[name].words for name in names)
    without_findings = report.model_copy(
        update=dict.fromkeys(("findings", "uncertain", "unbound", "audit", "steps", "votes"), ())
    )
    return without_findings.model_copy(
        update={
            "teeth": tuple(tooth for tooth in report.teeth if tooth.kind not in hidden_hosts),
            "findings": tuple(finding for finding in report.findings if finding.term in released),
            "uncertain": tuple(finding for finding in report.uncertain if finding.term in released),
            "not_assessed": (*report.not_assessed, *_held_back(without_findings, released)),
            "warning_reasons": (*report.warning_reasons, causes.PARTIAL_DRAFT(details=words)),
            "narrative": "",
            "comparison": None,
        }
    )


def _terms_of(parts: Collection[str]) -> set[Term]:
    """Return the terms of these parts, with those that count as them: a bridge's retainer is a crown."""
    named = [
        term
        for term in TERMS.values()
        if term.kind.name in parts or (TREATMENT in parts and term.priority is Priority.TREATMENT)
    ]
    return {term for term in TERMS.values() if any(map(term.counts_as, named))}


def _held_back(report: Report, released: Collection[Term]) -> list[NotAssessed]:
    """Return what was looked for and is not released, so that no rendering takes its absence for health."""
    values = defaultdict(list)
    for place in (TEETH, *(region for region in REGIONS if region != PERIODONTIUM)):
        for term in terms_at(place):
            if term not in released and not term.is_a and rules.was_assessed(report, place, term):
                values[place, term.field].append(term.value)
    return [
        NotAssessed(location=place, field=field, values=tuple(held), why=causes.HELD_BACK())
        for (place, field), held in values.items()
    ]
