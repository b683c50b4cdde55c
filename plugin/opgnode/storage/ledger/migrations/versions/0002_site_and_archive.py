"""Store each job's site, whether an archive holds its source, and that source's size.

Before, only a backfill's or an upload's job had a site. The others' was looked up anew from the calling AE title.
"""

import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from opgnode.storage.ledger.migrations import execute

revision = "0002"
down_revision = "0001"

_DEFAULT_SITE = "default"
_OTHER_SITE = "it was addressed to another site than the job's; use `opgnode jobs retry`"

_Routing = dict[str, Any]
"""The settings' top level, as JSON."""


def upgrade() -> None:
    """Add the columns, and fill them in from the best evidence that there is."""
    op.add_column("jobs", sa.Column("archived", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("source_bytes", sa.BigInteger(), nullable=False, server_default="0"))
    settings = context.config.attributes["settings"]
    routing = _recorded_routing(settings.data_dir) or settings.model_dump(mode="json")
    execute("UPDATE jobs SET archived = true WHERE site IS NOT NULL AND NOT uploaded")  # the backfills
    _take_sites_from_outbox()
    _take_sites_from(routing)
    _mark_sent_by_pacs(routing, settings.all_sites)
    _hold_deliveries_to_other_sites()
    _measure_sources(settings.data_dir / "spool")


def _recorded_routing(data_dir: Path) -> _Routing | None:
    """What the node last ran with. The settings may have been edited since, and the next start overwrites this."""
    try:
        routing: _Routing = json.loads((data_dir / "routing.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return routing


def _take_sites_from_outbox() -> None:
    """A job's first delivery names the site that it arrived under. A later one may already have gone astray."""
    first_deliveries = execute(
        "SELECT job_id, destination FROM outbox WHERE id IN (SELECT min(id) FROM outbox GROUP BY job_id)"
    )
    sites = [{"id": job_id, "site": destination.partition("/")[0]} for job_id, destination in first_deliveries]
    execute("UPDATE jobs SET site = :site WHERE id = :id AND site IS NULL", sites)


def _take_sites_from(routing: _Routing) -> None:
    for name, site in routing.get("sites", {}).items():
        for title in site["calling_ae_titles"]:
            claim = {"site": name, "title": title}
            execute("UPDATE jobs SET site = :site WHERE site IS NULL AND calling_ae_title = :title", claim)
    execute("UPDATE jobs SET site = :site WHERE site IS NULL", {"site": _DEFAULT_SITE})


def _mark_sent_by_pacs(routing: _Routing, sites_today: dict[str, Any]) -> None:
    """A site that already lists its archives is taken at its word. Otherwise it is the PACS's own title."""
    for name, site in {_DEFAULT_SITE: routing, **routing.get("sites", {})}.items():
        titles = getattr(sites_today.get(name), "archive_ae_titles", None)
        if titles is None:
            titles = _titles_of_pacs(site)
        for title in titles:
            execute(
                "UPDATE jobs SET archived = true WHERE site = :site AND calling_ae_title = :title AND NOT uploaded",
                {"site": name, "title": title},
            )


def _titles_of_pacs(site: _Routing) -> list[str]:
    pacs = site.get("pacs")
    if not pacs or "://" in pacs["address"]:
        return []
    return [pacs["address"].rpartition("@")[0].strip()]


def _hold_deliveries_to_other_sites() -> None:
    open_deliveries = execute(
        "SELECT outbox.id, destination, site FROM outbox JOIN jobs ON jobs.id = job_id"
        " WHERE outbox.state IN ('PENDING', 'BLOCKED')"
    )
    for delivery_id, destination, site in open_deliveries.all():
        if not destination.startswith(f"{site}/"):
            held = {"id": delivery_id, "reason": _OTHER_SITE}
            execute("UPDATE outbox SET state = 'BLOCKED', due_at = NULL, reason = :reason WHERE id = :id", held)


def _measure_sources(spool: Path) -> None:
    for job_id, folder in execute("SELECT id, folder FROM jobs WHERE has_pixels").all():
        source = spool / folder[:2] / folder / "source.dcm"
        if source.exists():
            execute(
                "UPDATE jobs SET source_bytes = :size WHERE id = :id", {"id": job_id, "size": source.stat().st_size}
            )
