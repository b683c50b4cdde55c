"""`opgnode reviews`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from opgnode.cli import options
from opgnode.cli.tables import print_rows
from opgnode.cli.terminal import say

app = Typer(no_args_is_help=True, help="Use what readers have signed.")


@app.command()
def export(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier export to add to.")],
    hold_out: Annotated[
        int, Option(metavar="PERCENT", min=0, max=100, help="Keep so many of the patients from training, to test on.")
    ] = 0,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Write signed reviews as labels for `train` and `eval`, without header data and with burnt-in text blanked."""
    from opgnode.errors import in_english
    from opgnode.review.export import export_reviews

    node = options.open_node(config, data_dir)
    counts = export_reviews(node, out, hold_out_percent=hold_out)
    say(f"{counts.exported} signed radiographs are in {out}.")
    for job_id, reason in counts.left_out.items():
        say(f"Job {job_id} is left out: {in_english(reason)}.")


@app.command()
def agreement(
    since: Annotated[datetime | None, Option(formats=["%Y-%m"], help="The first month.")] = None,
    until: Annotated[datetime | None, Option(formats=["%Y-%m"], help="The last month.")] = None,
    site: Annotated[list[str] | None, Option(metavar="NAME", help="Only this site. Repeatable.")] = None,
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Count how often readers accept, reject and add each kind of finding, by month, site and weights."""
    from opgnode.review.agreement import agreement as count

    node = options.open_node(config, data_dir, reads_only=True)
    rows = count(node, since=since, until=until, sites=site)
    print_rows(map(asdict, rows), as_json=as_json)
