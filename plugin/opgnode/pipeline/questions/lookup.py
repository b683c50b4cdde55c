"""Answer an understood question from the report alone. What nobody looked for is never denied."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from opgnode.pipeline.questions.lexicon import Topic
from opgnode.pipeline.questions.understanding import Form, Request
from opgnode_reporting import Finding, Report, Tooth, drafting, prose, rules
from opgnode_reporting.bridges import with_bridges
from opgnode_reporting.kinds import PERIODONTIUM, REGIONS, TEETH
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import REGIONS_OF, lines_of, sections
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.vocabulary import MISSING, Term, fields_at

Verdict = Literal["yes", "possibly", "no", "unknown"]

_MOST_DESCRIBED_TEETH = 4
_OPENINGS = {"yes": "Yes. ", "possibly": "Possibly. ", "no": "No. ", "unknown": ""}


@dataclass(frozen=True)
class Result:
    """An answer in words, the locations that it names, and whether there is any."""

    text: str
    locations: tuple[str, ...] = ()
    verdict: Verdict = "unknown"


def answer(request: Request, report: Report) -> Result:
    """Answer in English, with teeth in the report's notation."""
    if request.form is Form.SUMMARY:
        return Result("\n".join([*prose.summary(report), *_readers_words(report, list(SectionId))]))
    if request.form is Form.QUALITY:
        return Result(f"Image quality: {' '.join(lines_of(report, SectionId.QUALITY))}")
    if request.of_changes:
        result = _changes(request, report)
    elif request.of_presence:
        result = _presence(request, report)
    elif request.together or request.without:
        result = _combination(request, report)
    elif request.topics:
        result = _either([_topic(topic, request.locations, report) for topic in request.topics])
    else:
        return _everything_at(request, report)
    opening = _OPENINGS[result.verdict] if request.form is Form.YES_OR_NO and _has_one_answer(request, result) else ""
    return Result(opening + result.text, result.locations, result.verdict)


def describe_tooth(report: Report, tooth: Tooth) -> str:
    """Say in one line what the report has on a tooth, uncertain findings included."""
    words = [prose.describe(finding, within=True) for finding in report.findings_at(tooth)]
    doubts = [report.wording.reason(one.why) for one in report.uncertain if one.location == tooth and one.why]
    words += [f"uncertain, as {doubt}" for doubt in doubts]
    if not words:
        words = ["seen, with no finding" if report.tooth(tooth) else "not numbered"]
    reasons = dict.fromkeys(entry.reason for entry in report.not_assessed if entry.location == tooth)
    words += [f"not assessed in full, as {reason}" for reason in reasons]
    return f"{report.wording.long_name(tooth)}: {'; '.join(words)}."


def _has_one_answer(request: Request, result: Result) -> bool:
    """Return whether one yes or no covers the question. Of several topics or teeth, a yes may be true of only some."""
    named = request.place.by_number if request.place else ()
    return result.verdict == "no" or (len(named) <= 1 and (len(request.topics) <= 1 or request.together))


def _either(results: list[Result]) -> Result:
    verdicts = {result.verdict for result in results}
    strongest_first: tuple[Verdict, ...] = ("yes", "possibly", "unknown", "no")
    locations = sorted({location for result in results for location in result.locations})
    verdict = next(verdict for verdict in strongest_first if verdict in verdicts)
    return Result("\n".join(result.text for result in results), tuple(locations), verdict)


def findings_of(topics: Iterable[Topic], locations: Iterable[str], report: Report) -> list[Finding]:
    """Return the findings of these topics that reach any of these locations. A bridge stands for its parts."""
    terms = {term for topic in topics for term in topic.terms}
    wanted = set(locations)
    if any(map(is_tooth, wanted)):
        wanted.add(PERIODONTIUM)  # what is generalised concerns any teeth
    # A report that was stored without IDs has only the parts of its bridges.
    findings = [one for one in with_bridges(report).findings if one.term in terms and wanted & set(one.locations)]
    parts = {part for finding in findings for part in finding.parts}
    return [finding for finding in findings if finding.id not in parts]


def counted(findings: list[Finding]) -> list[list[Finding]]:
    """Group findings as a count takes them: each tooth or span once, and each finding of a region.

    A generalised finding only sums up those of the teeth, so it counts only without them.
    """
    groups = defaultdict(list)
    for finding in [one for one in findings if one.location != PERIODONTIUM] or findings:
        groups[finding.locations if is_tooth(finding.location) else (finding.id,)].append(finding)
    return list(groups.values())


def _topic(topic: Topic, locations: list[str], report: Report) -> Result:
    """Say where a topic was found, or else why it was not, and where it is in doubt."""
    wording = report.wording
    name = topic.name[:1].upper() + topic.name[1:]
    found = findings_of([topic], locations, report)
    found_at = tuple(dict.fromkeys(topic.locations_in(found)))
    uncertain = [one for one in topic.locations_in(report.uncertain) if one in locations and one not in found_at]
    unassessed = rules.unassessed_terms(report, topic.terms, locations)
    ungraded = _ungraded(topic, locations, report)
    readers_words = _readers_words(report, _sections_on(topic.terms))
    verdict: Verdict = "unknown" if unassessed or uncertain or readers_words else "no"
    if found:
        verdict = "possibly" if all(finding.possible for finding in found) else "yes"
        names = [
            prose.places(alike[:1], wording) + (" (possible)" if all(one.possible for one in alike) else "")
            for alike in counted(found)
        ]
        lines = [f"{name} ({len(names)}): {', '.join(names)}.", *_details(topic, found, report)]
    elif ungraded:
        lines = [f"{topic.terms[0].kind.words} on {wording.names(ungraded)}, not graded."]
    else:
        lines = [f"{name}: {_none_found(topic, unassessed, locations, report)}."]
    cut_off = _unassessed_teeth(topic, locations, report)
    lines += [f"Not assessed: {wording.names(cut_off)}."] if cut_off else []
    lines += [f"Uncertain: {wording.names(uncertain)}."] if uncertain else []
    return Result(" ".join([*lines, *readers_words]), found_at, verdict)


def _details(topic: Topic, findings: list[Finding], report: Report) -> list[str]:
    """Describe the findings of which there is more to say than the topic's name, such as a grade or a surface."""
    wording = report.wording
    telling = [one for one in findings if one.term is not topic.named_for or prose.details_of(one, wording)]
    return [f"{wording.short_name(one.location)}: {prose.describe(one, within=True)}." for one in telling]


def _ungraded(topic: Topic, locations: list[str], report: Report) -> list[str]:
    broader = {term.broader for term in topic.terms if term.grade} - set(topic.terms)
    return [
        finding.location for finding in report.findings if finding.term in broader and finding.location in locations
    ]


def _unassessed_teeth(topic: Topic, locations: list[str], report: Report) -> list[str]:
    fields = {term.field for term in topic.terms}
    entries = [entry for entry in report.not_assessed if is_tooth(entry.location) and entry.field in fields]
    return list(dict.fromkeys(entry.location for entry in entries if entry.location in locations))


def _none_found(topic: Topic, unassessed: list[Term], locations: list[str], report: Report) -> str:
    none = "none reported" if report.review else "none detected"
    if not unassessed:
        return none
    if all(term in unassessed or term.broader in unassessed for term in topic.terms):
        entries = [entry for entry in report.not_assessed if entry.location in (TEETH, *locations)]
        reasons = [entry.reason for term in unassessed for entry in entries if entry.field == term.field]
        return f"not assessed, as {reasons[0]}" if reasons else "not assessed"
    return f"{none}. Not assessed: {', '.join(term.words.lower() for term in unassessed)}"


def _sections_on(terms: Iterable[Term]) -> list[SectionId]:
    places = {place for term in terms for place in term.places}
    named = [section for section, regions in REGIONS_OF.items() if places.intersection(regions)]
    others = {SectionId.PERIODONTIUM: PERIODONTIUM, SectionId.TEETH: TEETH}
    return named + [section for section, place in others.items() if place in places]


def _readers_words(report: Report, wanted: list[SectionId]) -> list[str]:
    """Quote what a reader wrote in these sections, apart from normal phrases. It may hold what no triple has."""
    normal = [section for section, regions in REGIONS_OF.items() if regions[0] in report.called_normal]
    own = [one for one in sections(report) if one.author == "reader" and one.id in wanted and one.id not in normal]
    return [f"The reader wrote under {section.title}: {' '.join(section.lines)}" for section in own]


def _combination(request: Request, report: Report) -> Result:
    """List the teeth that have all or any of some findings, and lack others."""
    locations = request.locations
    having = [set(topic.locations_in(findings_of([topic], locations, report))) for topic in request.topics]
    teeth = set[str](report.natural_teeth).intersection(locations)
    if having:
        teeth = set.intersection(*having) if request.together else set.union(*having)
    for topic in request.without:
        teeth -= set(topic.locations_in(findings_of([topic], locations, report)))
    unassessed = [
        topic.name
        for topic in (*request.topics, *request.without)
        if rules.unassessed_terms(report, topic.terms, teeth if topic in request.without and teeth else locations)
    ]
    if unassessed and (request.without or not teeth):
        return Result(f"That cannot be told. Not assessed in full: {', '.join(unassessed)}.")
    subject = (" and " if request.together else " or ").join(topic.name for topic in request.topics) or "teeth"
    subject += "".join(f" with no {topic.name} found" for topic in request.without)
    listed = f" ({len(teeth)}): {report.wording.names(sorted(teeth))}" if teeth else ": none detected"
    return Result(f"{subject[:1].upper()}{subject[1:]}{listed}.", tuple(sorted(teeth)), "yes" if teeth else "no")


def _presence(request: Request, report: Report) -> Result:
    locations = request.locations
    seen = [tooth for tooth in report.natural_teeth if tooth in locations]
    others = [one.fdi for one in report.teeth if one.kind != "tooth" and one.fdi in locations]
    in_doubt = [finding.location for finding in report.uncertain if finding.term is MISSING]
    in_doubt += [entry.location for entry in report.not_assessed if entry.field == MISSING.field]
    in_doubt = [location for location in dict.fromkeys(in_doubt) if location in locations and location not in seen]
    lines = [f"{len(seen)} seen: {report.wording.names(seen)}." if seen else "0 seen."]
    lines += [describe_tooth(report, tooth) for tooth in others]
    lines += [f"Not known: {report.wording.names(in_doubt)}."] if in_doubt else []
    is_open = bool(in_doubt) or report.dentition == "developing" or not report.teeth
    return Result(" ".join(lines), tuple(seen), "yes" if seen else "unknown" if is_open else "no")


def _everything_at(request: Request, report: Report) -> Result:
    locations = request.locations
    teeth = [Tooth(location) for location in locations if is_tooth(location)]
    named = request.place.by_number if request.place else ()
    teeth = [tooth for tooth in teeth if not tooth.primary or tooth in named or report.tooth(tooth)]
    with_findings = {location for finding in (*report.findings, *report.uncertain) for location in finding.locations}
    shown = sorted(tooth for tooth in teeth if tooth in with_findings or len(teeth) <= _MOST_DESCRIBED_TEETH)
    lines = [describe_tooth(report, tooth) for tooth in shown]
    if teeth and not shown:
        lines.append("No finding on these teeth.")
    regions = [region for region in REGIONS if region in locations and (fields_at(region) or region in with_findings)]
    for region in regions:
        if region != PERIODONTIUM:
            lines.append(drafting.region_line(report, region))
        elif region in with_findings:
            lines += drafting.periodontium(report)
        else:
            lines.append(f"{report.wording.long_name(region)}: {' '.join(drafting.periodontium(report)).lower()}")
    lines += _readers_words(report, [section for section, of in REGIONS_OF.items() if set(of) & set(regions)])
    return Result("\n".join(lines), tuple(sorted(with_findings.intersection([*shown, *regions])) or shown))


def _changes(request: Request, report: Report) -> Result:
    comparison = report.comparison
    if comparison is None:
        return Result("Not assessed: no earlier radiograph was compared with this one.")
    terms = [term for topic in request.topics for term in topic.terms]
    changes = [change for change in comparison.changes if change.location in request.locations]
    changes = [change for change in changes if not terms or change.term in terms]
    narrowed = report.model_copy(update={"comparison": comparison.model_copy(update={"changes": tuple(changes)})})
    unassessed = rules.unassessed_terms(report, terms, request.locations)
    lines = drafting.changes(narrowed)
    lines += [f"Not assessed: {', '.join(term.words.lower() for term in unassessed)}."] if unassessed else []
    is_new = any(change.kind == "new" for change in changes)
    is_certainly_same = not (changes or unassessed) and comparison.reviewed and report.review
    verdict: Verdict = "yes" if is_new else "no" if is_certainly_same else "unknown"
    return Result("\n".join(lines), tuple(dict.fromkeys(change.location for change in changes)), verdict)
