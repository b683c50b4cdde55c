"""Pick the option of a multiple-choice question that the report's findings fit."""

from opgnode.pipeline.questions.lexicon import qualifiers_of
from opgnode.pipeline.questions.query import Query, parse_query
from opgnode.pipeline.questions.question import Question
from opgnode_reporting import Report

_NONE_OF_THESE = {"none", "neither", "none of the above", "none of these", "neither side"}


def choose(question: Question, report: Report) -> str | None:
    """Return the letter of the one option that fits.

    None if several fit, if any option is not understood, or if the answer would rest on what nobody looked for.
    """
    stem = parse_query(question.stem)
    if stem is None:
        return None
    if not _all_assessed(stem, report) and not _found(stem, report):
        return None
    options = {letter: text.lower().strip(". ") for letter, text in question.options.items()}
    none_letters = [letter for letter, text in options.items() if text in _NONE_OF_THESE]
    fits = {letter: _fits(stem, text, report) for letter, text in options.items() if letter not in none_letters}
    if None in fits.values():
        return None
    fitting = [letter for letter in fits if fits[letter]]
    if fitting:
        # Where "both" fits, so do "left" and "right".
        best = [letter for letter in fitting if options[letter].startswith("both")] or fitting
        return best[0] if len(best) == 1 else None
    queries = [stem, *(parse_query(options[letter]) for letter in fits)]
    if none_letters and all(_all_assessed(query, report) for query in queries if query):
        return none_letters[-1]
    return None


def _all_assessed(query: Query, report: Report) -> bool:
    return not any(query.unassessed(topic, report) for topic in query.topics)


def _found(query: Query, report: Report) -> set[str]:
    return {location for topic in query.topics for location in query.locations_of(topic, report.findings)}


def _fits(stem: Query, option: str, report: Report) -> bool | None:
    """Return whether an option is true. None if it is not understood."""
    found = _found(stem, report)
    if "many" in stem.words:
        count = len(found) if stem.topics else len(stem.natural_teeth(report))
        return option == str(count) if option.isdigit() else None
    if option in ("yes", "no"):
        truth = "yes" if found else "no"
        return option == truth if stem.topics else None
    if option in ("both", "both sides"):
        qualifiers = {qualifier for location in found for qualifier in qualifiers_of(location)}
        return {"left", "right"} <= qualifiers
    query = parse_query(option)
    return _names_what_was_found(stem, query, report) if query else None


def _names_what_was_found(stem: Query, option: Query, report: Report) -> bool | None:
    """Return whether each topic was found at a place that both name, and on every tooth that the option names."""
    topics = stem.topics + option.topics
    if not topics or not (option.topics or option.teeth or option.qualifiers):
        return None
    for topic in topics:
        locations = {location for location in stem.locations_of(topic, report.findings) if option.includes(location)}
        if not locations or not locations.issuperset(option.teeth):
            return False
    return True
