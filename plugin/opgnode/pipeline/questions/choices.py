"""Pick the option of a multiple-choice question that the report's findings fit."""

from opgnode.pipeline.questions.lookup import counted, findings_of
from opgnode.pipeline.questions.places import qualifiers_of
from opgnode.pipeline.questions.question import Question
from opgnode.pipeline.questions.understanding import Form, Request, understand
from opgnode_reporting import Report, rules
from opgnode_reporting.tooth import is_tooth

_NONE_OF_THESE = {"none", "neither", "none of the above", "none of these", "neither side"}
_BOTH = ("both", "both sides")


def choose(question: Question, report: Report) -> str | None:
    """Return the letter of the one option that fits. Teeth are taken in the report's notation.

    None if several fit, if any option is not understood, or if the answer would rest on what nobody looked for.
    """
    stem = _plain_request(question.stem, report)
    if stem is None or not (_all_assessed(stem, report) or _found(stem, report)):
        return None
    options = {letter: text.lower().strip(". ") for letter, text in question.options.items()}
    none_letters = [letter for letter, text in options.items() if text in _NONE_OF_THESE]
    fits = {letter: _fits(stem, text, report) for letter, text in options.items() if letter not in none_letters}
    if None in fits.values():
        return None
    fitting = [letter for letter in fits if fits[letter]]
    if fitting:
        # Where "both" fits, so do "left" and "right".
        best = [letter for letter in fitting if options[letter] in _BOTH] or fitting
        return best[0] if len(best) == 1 else None
    requests = [stem, *(_plain_request(options[letter], report) for letter in fits)]
    if none_letters and all(_all_assessed(request, report) for request in requests if request):
        return none_letters[-1]
    return None


def _plain_request(text: str, report: Report) -> Request | None:
    """Understand a text that names findings and one place or some teeth. None for a negation, or anything else."""
    request = understand(text, report.notation)
    if request is None or request.without or request.together or request.of_changes or request.form is Form.QUALITY:
        return None
    return None if request.place and request.place.descriptions > 1 else request


def _all_assessed(request: Request, report: Report) -> bool:
    return not any(rules.unassessed_terms(report, topic.terms, request.locations) for topic in request.topics)


def _found(request: Request, report: Report) -> set[str]:
    found = {location for topic in request.topics for location in topic.locations_in(report.findings)}
    return found.intersection(request.locations)


def _fits(stem: Request, option: str, report: Report) -> bool | None:
    """Return whether an option is true. None if it is not understood."""
    found = _found(stem, report)
    if stem.form is Form.COUNT:
        teeth = set(report.natural_teeth).intersection(stem.locations)
        count = len(counted(findings_of(stem.topics, stem.locations, report))) if stem.topics else len(teeth)
        return option == str(count) if option.isdigit() else None
    if option in ("yes", "no"):
        return (option == "yes") == bool(found) if stem.topics else None
    if option in _BOTH:
        qualifiers = {qualifier for location in found for qualifier in qualifiers_of(location)}
        return {"left", "right"} <= qualifiers
    if option.isdigit() and not is_tooth(option):  # it may be a quadrant, a grade or a Universal number
        return None
    request = _plain_request(option, report)
    return _names_what_was_found(stem, request, report) if request else None


def _names_what_was_found(stem: Request, option: Request, report: Report) -> bool | None:
    """Return whether each topic was found at a place that both name, and on every tooth that the option names."""
    topics = stem.topics + option.topics
    if not topics or not (option.topics or option.place):
        return None
    named_teeth = option.place.by_number if option.place else ()
    for topic in topics:
        locations = set(topic.locations_in(report.findings)).intersection(stem.locations, option.locations)
        if not locations or not locations.issuperset(named_teeth):
            return False
    return True
