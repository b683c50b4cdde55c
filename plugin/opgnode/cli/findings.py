"""`opgnode findings`."""

from dataclasses import fields
from datetime import datetime
from typing import Annotated

from typer import Option

from opgnode.cli import options
from opgnode.cli.tables import print_csv, print_rows
from opgnode.errors import OperatorError

_DAY = ["%Y-%m-%d"]
_IN_A_TABLE = ("job", "patient_id", "study_date", "site", "location", "field", "value", "possible", "signed")


def findings(
    kind: Annotated[str | None, Option(help="Only this kind of finding, such as caries.")] = None,
    tooth: Annotated[str | None, Option(metavar="FDI", help="Only at this tooth, or in this region.")] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="Only this site.")] = None,
    since: Annotated[datetime | None, Option(formats=_DAY, help="The first study date.")] = None,
    until: Annotated[datetime | None, Option(formats=_DAY, help="The last study date.")] = None,
    signed: Annotated[bool | None, Option("--signed/--unsigned", help="Only signed reports, or only drafts.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """List the findings of each study's latest report, across patients, the latest study first."""
    from opgnode.access.audit import OPERATOR
    from opgnode.review.findings import Filters, FoundFinding, all_pages

    if as_csv and as_json:
        raise OperatorError("give --csv or --json, not both")
    period = {name: day.date() for name, day in {"since": since, "until": until}.items() if day}
    filters = Filters(kind=kind, tooth=tooth, site=site, signed=signed, **period)
    rows = map(vars, all_pages(options.open_node(config, data_dir), OPERATOR, filters))
    if as_csv:
        print_csv([field.name for field in fields(FoundFinding)], rows)
    else:
        print_rows(rows if as_json else ({name: row[name] for name in _IN_A_TABLE} for row in rows), as_json=as_json)
