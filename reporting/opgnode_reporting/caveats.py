"""What a draft is unsure of, and what its detectors did not look for on the teeth."""

from collections import defaultdict
from statistics import mean

from opgnode_reporting import prose
from opgnode_reporting.kinds import TEETH
from opgnode_reporting.report import NotAssessed, Report, Unbound
from opgnode_reporting.tooth import is_tooth
from opgnode_reporting.view import centre
from opgnode_reporting.vocabulary import MISSING, TERM_OF_LABEL, TERMS, fields_at, terms_of
from opgnode_reporting.wording import Wording, to_translate


def doubts(report: Report) -> list[str]:
    """Say what is uncertain, what a model disputes, and what could not be bound to a tooth."""
    return [*_uncertain_lines(report), *_disputed_lines(report), *_unbound_lines(report)]


def _uncertain_lines(report: Report) -> list[str]:
    wording = report.wording
    by_words = defaultdict(list)
    for finding in report.uncertain:
        words = wording.within(prose.term_words(finding.term, wording, possible=True))
        words = wording.say("possibly missing") if finding.term is MISSING else words
        by_words[f"{words} ({wording.reason(finding.why)})" if finding.why else words].append(finding.location)
    return [f"{wording.names(locations)}: {words}." for words, locations in by_words.items()]


def _disputed_lines(report: Report) -> list[str]:
    wording = report.wording
    lines = []
    for finding in report.findings:
        if finding.disputed_by:
            words = wording.within(wording.say(finding.term.words))
            models = wording.join(finding.disputed_by)
            outcome = wording.say("{finding} stands, but model {models} did not see it.", finding=words, models=models)
            lines.append(f"{wording.short_name(finding.location)}: {outcome}")
    return lines


def unbound_words(item: Unbound, wording: Wording) -> str:
    """Name something that was detected on no numbered tooth."""
    term = TERM_OF_LABEL.get(item.label)
    if term:
        return wording.say(term.words)
    return wording.say("Tooth") if is_tooth(item.label) or item.label == "tooth" else item.label


def _unbound_lines(report: Report) -> list[str]:
    wording = report.wording
    by_place = defaultdict(list)
    for item in report.unbound:
        by_place[_rough_place(item, report)].append(wording.within(unbound_words(item, wording)))
    items = [f"{wording.join(dict.fromkeys(labels))} ({place})" for place, labels in by_place.items()]
    return [wording.say("Not bound to a tooth number: {items}.", items="; ".join(items))] if items else []


def _rough_place(item: Unbound, report: Report) -> str:
    """Say on which side of the dental midline something lies, and how far down the image."""
    view = report.source.view
    left, top, right, bottom = report.radiograph_box
    incisors = view.to_standard(centre(tooth.box) for tooth in report.teeth if tooth.fdi.position == 1)
    midline_x = mean(x for x, _ in incisors) if len(incisors) > 1 else (left + right) / 2
    ((x, y),) = view.to_standard([centre(item.box)])
    share = (y - top) / (bottom - top)
    if x < midline_x:
        return report.wording.say("patient's right, {share:.0%} down the image", share=share)
    return report.wording.say("patient's left, {share:.0%} down the image", share=share)


def not_assessed(report: Report) -> list[str]:
    """Say what nobody looked for on the teeth, with a line for each reason. Each region's section speaks for itself."""
    wording = report.wording
    by_reason = defaultdict(list)
    for entry in report.not_assessed:
        if entry.location == TEETH or is_tooth(entry.location):
            by_reason[entry.why].append(entry)
    lines = []
    for reason, entries in by_reason.items():
        subjects = wording.join(_unassessed_words(entries, wording))
        lines.append(f"{subjects[:1].upper()}{subjects[1:]}: {wording.reason(reason)}.")
    return lines


def _unassessed_words(entries: list[NotAssessed], wording: Wording) -> list[str]:
    teeth_by_words = defaultdict(list)
    phrases = []
    for entry in entries:
        if entry.location == TEETH:
            phrases += _field_words(entry, wording)
        elif {other.field for other in entries if other.location == entry.location} >= set(fields_at(TEETH)):
            teeth_by_words[wording.say("everything")].append(entry.location)
        else:
            teeth_by_words[wording.join(_field_words(entry, wording))].append(entry.location)
    for words, teeth in teeth_by_words.items():
        phrases.append(wording.say("{subject} at {teeth}", subject=words, teeth=wording.names(dict.fromkeys(teeth))))
    return list(dict.fromkeys(phrases))


def _field_words(entry: NotAssessed, wording: Wording) -> list[str]:
    if entry.values:
        terms = [TERMS[entry.field, value] for value in entry.values]
        words = [to_translate("Missing") if term is MISSING else term.words for term in terms]
    else:
        terms = terms_of(entry.field)
        groups = [group.words for term in terms for group in term.groups if group.name == entry.field]
        words = groups[:1] or list(dict.fromkeys(term.kind.words for term in terms))
    return [wording.within(wording.say(one)) for one in words]
