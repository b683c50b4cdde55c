"""A report in the terminal: a tooth chart, a table of the findings, and the other sections in words."""

from rich import box
from rich.table import Table
from rich.text import Text

from opgnode.cli.terminal import out
from opgnode_reporting import Report, prose
from opgnode_reporting.chart import Cell, Symbol, chart_rows
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import sections
from opgnode_reporting.tooth import COLUMNS
from opgnode_reporting.wording import NOTATION_NAMES

_SHOWN_OTHERWISE = (SectionId.WARNINGS, SectionId.INDICATION, SectionId.TEETH)
"""The warnings are printed first, and the table takes the place of the section on the teeth."""


def print_report(report: Report) -> None:
    """Print a report to standard output."""
    for warning in prose.warnings(report):
        out.print(f"WARNING: {warning}", style="bold red")
    if not report.withheld:
        out.print(_chart(report), soft_wrap=False)
    if report.findings:
        out.print(_table(report), soft_wrap=False)
    for section in sections(report):
        if section.id not in _SHOWN_OTHERWISE:
            out.print(Text.assemble((f"{section.title}. ", "bold"), " ".join(section.lines)), soft_wrap=False)
    out.print(prose.status(report), style="yellow", soft_wrap=False)


def _chart(report: Report) -> Table:
    title = f"Patient's right | patient's left ({NOTATION_NAMES[report.notation]})"
    chart = Table(title=title, show_header=False, box=box.SQUARE, show_lines=True, padding=0)
    for _ in range(COLUMNS):
        chart.add_column(justify="center", width=3, overflow="fold")
    for row in chart_rows(report):
        cells = {cell.tooth.column: _cell(cell) for cell in row}
        chart.add_row(*(cells.get(column, "") for column in range(COLUMNS)))
    return chart


def _cell(cell: Cell) -> Text:
    return Text.assemble((f"{cell.number}\n", "bold" if cell.seen else "dim"), *map(_symbol, cell.symbols))


def _table(report: Report) -> Table:
    table = Table("Where", "", "Finding", "Confidence", box=box.SIMPLE_HEAD)
    for location in sorted({finding.location for finding in report.findings}):
        where = report.wording.long_name(location)
        for finding in (one for one in report.findings_at(location) if one.location == location):
            symbol = _symbol(Symbol(finding.term.symbol, finding.term.colour))
            table.add_row(where, symbol, prose.describe(finding, report.wording), f"{finding.confidence:.2f}")
            where = ""
    return table


def _symbol(symbol: Symbol) -> Text:
    red, green, blue = symbol.colour
    return Text(symbol.letter, f"bold rgb({red},{green},{blue})")
