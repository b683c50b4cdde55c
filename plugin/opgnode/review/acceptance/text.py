"""The test's figures in words, which the terminal, the page and the PDF all show."""

from dataclasses import dataclass

from opgnode.review.acceptance.figures import Acceptance, Figures, Table
from opgnode_models.evaluation.intervals import Estimate
from opgnode_reporting.partial import TOOTH_NUMBERS
from opgnode_reporting.vocabulary import KINDS
from opgnode_reporting.wording import Wording

_NONE = "\N{EN DASH}"


@dataclass(frozen=True)
class WordedTable:
    """A table's title, and its cells."""

    title: str
    rows: list[list[str]]


@dataclass(frozen=True)
class AcceptanceText:
    """All that is shown of a test. The tables share their headings."""

    title: str
    paragraphs: list[str]
    headings: list[str]
    tables: list[WordedTable]


def in_words(test: Acceptance, wording: Wording) -> AcceptanceText:
    """Put a test into words."""
    counts = {"read": test.read, "waiting": len(test.waiting_jobs), "skipped": test.skipped}
    paragraphs = [wording.say("Read blind: {read}. Waiting: {waiting}. Skipped: {skipped}.", **counts)]
    if test.readers:
        facts = {"readers": wording.join(test.readers), "first": test.first_day, "last": test.last_day}
        paragraphs += [
            wording.say("Measured against the marks of {readers}, made from {first} to {last}.", **facts),
            wording.say(
                "Each study had one reader, who saw the tooth numbers and no finding. Intervals are 95%. The last"
                " column estimates how many more studies narrow them to 10 points either way."
            ),
        ]
    headings = [
        wording.say("Finding"),
        wording.say("Studies"),
        wording.say("Marked"),
        wording.say("Sensitivity"),
        wording.say("Specificity"),
        wording.say("Precision"),
        wording.say("More studies"),
    ]
    tables = [WordedTable(_title(one, wording), [_cells(row, wording) for row in one.rows]) for one in test.tables]
    return AcceptanceText(wording.say("Acceptance test of {site}", site=test.site), paragraphs, headings, tables)


def _title(table: Table, wording: Wording) -> str:
    group = {
        "all": wording.say("All studies"),
        "unit": wording.say("Unit {name}", name=table.group),
        "age": wording.say("Age {years}", years=table.group) if table.group else wording.say("Age unknown"),
    }[table.by]
    if table.watched:
        return f"{group}: {wording.say('watched model {model}', model=table.model)}"
    title = f"{group}: {wording.say('drafts by {model}', model=table.model)}"
    shared = wording.say("only where {model} was watched", model=table.on_cases_of)
    return f"{title}, {shared}" if table.on_cases_of else title


def _cells(row: Figures, wording: Wording) -> list[str]:
    words = wording.say(KINDS[row.kind].words) if row.kind in KINDS else row.kind
    return [
        wording.say("Tooth numbers") if row.kind == TOOTH_NUMBERS else words,
        str(row.studies),
        str(row.marked),
        *map(_percent, (row.sensitivity, row.specificity, row.precision)),
        _NONE if row.more_studies is None else str(row.more_studies),
    ]


def _percent(estimate: Estimate | None) -> str:
    if estimate is None:
        return _NONE
    low, high = estimate.ends
    return f"{estimate.value:.0%} ({100 * low:.0f}\N{EN DASH}{100 * high:.0f})"
