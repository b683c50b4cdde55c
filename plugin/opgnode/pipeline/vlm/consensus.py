"""Change the detectors' report by what the models' votes confirm (OPGAgent 2.4)."""

from collections import defaultdict
from collections.abc import Collection

from opgnode.pipeline.vlm.log import SINGLE_TOOTH_TOOLS, CastVote, ReadLog
from opgnode.pipeline.vlm.votes import Subject, confirmed_term, correct_miscounts, subject_of
from opgnode_reporting import Finding, Report, causes, rules
from opgnode_reporting.bridges import with_bridges
from opgnode_reporting.ids import finding_id
from opgnode_reporting.kinds import REGIONS
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import AuditEntry, SeenTooth, Vote
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import IMPLANT, MISSING, PONTIC, Term, fields_at

_MODELS_TO_ASSESS = 2
"""One model can confirm nothing, so it takes two to have assessed what no detector covers."""
_OVERRULED = (causes.MAP_HAS_TOOTH, causes.NOT_ON_IMPLANT, causes.NOT_ON_PONTIC, causes.CONTRADICTED)


def decide(report: Report, log: ReadLog, policy: str, shown: Collection[str] = REGIONS) -> Report:
    """Return the report with the votes counted. `shown` are the regions that were in the models' picture.

    Under the policy `evidence`, detections stand, and models can only dispute them. Under `consensus` they need a
    model's support too, and become uncertain without it.
    """
    correct_miscounts(report, log.votes)
    votes_on: dict[Subject, list[CastVote]] = defaultdict(list)
    for vote in log.votes:
        votes_on[subject_of(vote.location, vote.term)].append(vote)
    needs_support = policy == "consensus" and bool(log.models_that_answered("read_whole"))
    findings = []
    uncertain = list(report.uncertain)
    for detected in report.findings:
        votes = votes_on.get(subject_of(detected.location, detected.term), [])
        term = confirmed_term(detected.term, votes)
        if term:
            findings.append(_confirmed_detection(detected, term, votes))
        elif not _is_voted_on(detected):
            findings.append(detected)
        elif needs_support:
            uncertain.append(detected.model_copy(update={"why": causes.UNCONFIRMED()}))
        else:
            findings.append(_with_dissent(detected, votes, log))
    findings += _findings_by_votes(report, votes_on, log)
    uncertain += _disputes(report, votes_on, log)
    return with_bridges(_revised(report, findings, uncertain, log, shown))


def _is_voted_on(finding: Finding) -> bool:
    """Return whether models vote on a finding. Which teeth there are is the map on which all votes are placed."""
    return not finding.term.derived and not finding.span and finding.term is not MISSING


def _voters(votes: list[CastVote]) -> list[str]:
    return sorted({vote.step.source for vote in votes})


def _give_reason(votes: list[CastVote], reason: Reason) -> None:
    for vote in votes:
        vote.reason = reason


def _confirmed_detection(detected: Finding, term: Term, votes: list[CastVote]) -> Finding:
    _give_reason(votes, causes.CONFIRMED())
    evidence = detected.evidence + tuple(vote.id for vote in votes)
    why = causes.CONFIRMED_BY(models=tuple(_voters(votes)))
    return detected.model_copy(update={"value": term.value, "evidence": evidence, "why": why})


def _with_dissent(detected: Finding, votes: list[CastVote], log: ReadLog) -> Finding:
    looked_closely = log.models_that_answered(*SINGLE_TOOTH_TOOLS, target=detected.location)
    silent = looked_closely.difference(_voters(votes))
    return detected.model_copy(update={"disputed_by": tuple(sorted(silent))})


def _findings_by_votes(report: Report, votes_on: dict[Subject, list[CastVote]], log: ReadLog) -> list[Finding]:
    """Make findings of what only models reported, where they confirm it and it is possible."""
    detected = {subject_of(finding.location, finding.term) for finding in report.findings}
    possible: dict[tuple[str, Term], list[CastVote]] = {}
    for subject, votes in votes_on.items():
        term = confirmed_term(None, votes)
        if term is None or subject in detected:
            continue
        location, _ = subject
        if obstacle := _obstacle(report, location, term):
            _give_reason(votes, obstacle)
        else:
            possible[location, term] = votes
    findings = []
    for (location, term), votes in possible.items():
        others = [other for place, other in possible if place == location]
        others += [finding.term for finding in report.findings_at(location)]
        # Whatever is found in a gap takes the place of "missing", so that is no contradiction.
        if term is not MISSING and any(rules.contradict(term, other) for other in others if other is not MISSING):
            _give_reason(votes, causes.CONTRADICTED())
        else:
            findings.append(_finding_by_votes(report, location, term, votes, log))
    return findings


def _disputes(report: Report, votes_on: dict[Subject, list[CastVote]], log: ReadLog) -> list[Finding]:
    """Return as uncertain what models agree on against the detectors, such as an implant for a crowned tooth."""
    disputes = []
    for (location, _), votes in votes_on.items():
        term = confirmed_term(None, votes)
        reason = votes[0].reason
        if term and term is not MISSING and reason.cause in _OVERRULED:
            disputes.append(_finding_by_votes(report, location, term, votes, log))
            _give_reason(votes, reason)
    return disputes


def _obstacle(report: Report, location: str, term: Term) -> Reason | None:
    """Say why the detector's map rules out a finding at this location, or return None."""
    if not is_tooth(location):
        return None
    tooth = report.tooth(location)
    if tooth and term in (IMPLANT, PONTIC) and not rules.was_assessed(report, location, term):
        return None  # the map outlines these as it does teeth, and no detector has told them apart
    if tooth and term in (MISSING, IMPLANT, PONTIC):
        return causes.MAP_HAS_TOOTH()
    if report.dentition == "developing" and rules.is_normal_while_developing(term):
        return causes.DEVELOPING()
    if tooth:
        return rules.why_impossible(tooth.kind, term)
    is_gap = any(finding.location == location for finding in (*report.findings, *report.uncertain))
    if is_gap and (term is MISSING or rules.fills_gap(term)):
        return None
    return causes.MAP_HAS_NO_TOOTH()


def _finding_by_votes(report: Report, location: str, term: Term, votes: list[CastVote], log: ReadLog) -> Finding:
    _give_reason(votes, causes.CONFIRMED())
    voters = _voters(votes)
    models = log.models_that_answered("read_whole").union(_voters(log.votes))
    sources = len(models) + 1  # the detectors are one too
    gaps = [one for one in (*report.findings, *report.uncertain) if one.term is MISSING and one.location == location]
    outlines = [place.outline for place in (report.tooth(location), *gaps) if place]  # a model outlines nothing
    return Finding(
        id=finding_id((location, term.field, term.value)),
        location=location,
        field=term.field,
        value=term.value,
        confidence=round(len(voters) / sources, 3),
        evidence=tuple(vote.id for vote in votes),
        outline=next(iter(outlines), ()),
        why=causes.BY_VOTES(models=tuple(voters)),
        possible=True,  # their precision has not been measured
    )


def _revised(
    report: Report, findings: list[Finding], uncertain: list[Finding], log: ReadLog, shown: Collection[str]
) -> Report:
    """Put the decided findings into the report, and bring the rest of it into line with them."""
    findings = _still_true(findings)
    settled = {finding.location for finding in findings if finding.term is MISSING or rules.fills_gap(finding.term)}
    uncertain = [finding for finding in uncertain if not (finding.term is MISSING and finding.location in settled)]
    cited = {item for finding in findings if not finding.parts for item in finding.evidence}
    looked_at = []
    if len(log.models_that_answered("read_whole")) >= _MODELS_TO_ASSESS:
        looked_at = [(region, field) for region in shown for field in fields_at(region)]
    limits = report.limit_reasons
    if looked_at or any(finding.by_votes_alone for finding in findings):
        limits = (*limits, causes.VOTES_UNMEASURED())
    update = {
        "teeth": tuple(_of_voted_kind(tooth, findings) for tooth in report.teeth),
        "findings": tuple(sorted(findings, key=lambda finding: finding.triple)),
        "uncertain": tuple(uncertain),
        "audit": tuple(_audit_entry(entry, cited) for entry in report.audit),
        "votes": tuple(_recorded_vote(vote, cited) for vote in log.votes),
        "not_assessed": rules.still_unassessed(report, looked_at),
        "limit_reasons": limits,
    }
    return report.model_copy(update=update)


def _of_voted_kind(tooth: SeenTooth, findings: list[Finding]) -> SeenTooth:
    """Return a tooth as an implant or a pontic, if the votes have made it one."""
    kind = rules.tooth_kind([finding.term for finding in findings if finding.location == tooth.fdi])
    return tooth if kind == "tooth" else tooth.model_copy(update={"kind": kind})


def _still_true(findings: list[Finding]) -> list[Finding]:
    """Drop what the decisions have made untrue: a gap that holds something, the angle of a tooth no longer impacted."""
    occupied = {finding.location for finding in findings if rules.fills_gap(finding.term)}
    filled = [one for one in findings if one.term is MISSING and one.location in occupied]
    baseless = [one for one in findings if one.term.derived and not one.parts and one.location not in occupied]
    return [finding for finding in findings if finding not in filled + baseless]


def _audit_entry(entry: AuditEntry, cited: set[str]) -> AuditEntry:
    if entry.outcome == "finding" and entry.id not in cited:
        return entry.model_copy(update={"outcome": "uncertain", "why": causes.UNCONFIRMED()})
    return entry


def _recorded_vote(vote: CastVote, cited: set[str]) -> Vote:
    return Vote(
        id=vote.id,
        step=vote.step.id,
        source=vote.step.source,
        location=vote.location,
        field=vote.term.field,
        value=vote.term.value,
        counted=vote.id in cited,
        named_location=None if vote.named_location == vote.location else vote.named_location,
        why=vote.reason,
    )
