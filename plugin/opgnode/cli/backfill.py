"""`opgnode backfill`."""

from datetime import datetime
from typing import Annotated

from typer import Exit, Option

from opgnode.cli import options
from opgnode.cli.terminal import complain, say
from opgnode.errors import OperatorError, TransientError

_DATES = ["%Y-%m-%d", "%Y%m%d"]


def backfill(
    since: Annotated[datetime, Option(formats=_DATES, help="The first study date.")],
    until: Annotated[datetime | None, Option(formats=_DATES, help="The last study date.", show_default="today")] = None,
    site: Annotated[str, Option(help="Whose PACS to ask, and whose destinations get the results.")] = "default",
    source: Annotated[
        str | None, Option(metavar="AET@HOST:PORT", help="Ask this archive and not the site's PACS.")
    ] = None,
    modality: Annotated[list[str] | None, Option(help="Repeatable.", show_default="PX, DX, CR, OT")] = None,
    move: Annotated[bool, Option("--move/--get", help="C-MOVE to the running node, or C-GET.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    data_dir: options.DataDir = None,
    pacs: options.Pacs = None,
    config: options.Config = None,
) -> None:
    """Pull earlier panoramics from a PACS. The node reads them when it has nothing newer to do."""
    from opgnode.intake.backfill import MODALITIES, archive_route, fetch_series
    from opgnode.storage.node import Node
    from opgnode_dicom.errors import PeerError
    from opgnode_dicom.search import find_series

    settings = options.settings_from(config, data_dir=data_dir, pacs=pacs)
    first_day = since.date()
    last_day = (until or datetime.now(settings.time_zone)).date()
    if first_day > last_day:
        raise OperatorError("--since is after --until")
    node = Node.open(settings, create=False)
    route = archive_route(settings, site, source)
    modalities = [name.upper() for name in modality or MODALITIES]
    try:
        found = find_series(route, first_day, last_day, modalities)
    except PeerError as error:
        raise TransientError(f"{route.peer.ae_title}: {error}") from error
    say(f"{len(found.series)} series from {first_day} to {last_day}")
    for day in sorted(found.incomplete_days):
        complain(f"{day} is incomplete: the archive would not list all its studies; raise its limit on matches")
    if dry_run:
        raise Exit(1 if found.incomplete_days else 0)
    failed = 0
    for series in found.series:
        try:
            fetch_series(node, route, series, site, by_move=move)
        except PeerError as error:
            failed += 1
            complain(f"series {series.series_uid}: {error} {error.peer_words}".strip())
        except TransientError as error:
            failed += 1
            complain(f"series {series.series_uid}: {error}")
    say(f"{len(found.series) - failed} fetched, {failed} failed")
    raise Exit(1 if failed or found.incomplete_days else 0)
