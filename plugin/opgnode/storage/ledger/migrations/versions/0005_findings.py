"""Index the findings of each job's latest report. A report that is gone or damaged is passed over."""

from itertools import combinations

import sqlalchemy as sa
from alembic import context, op
from pydantic import ValidationError

from opgnode.storage.ledger.findings import rows_of
from opgnode.storage.ledger.migrations import execute
from opgnode.storage.spool import folder_in
from opgnode_reporting import Report

revision = "0005"
down_revision = "0004"

_COLUMNS: dict[type[sa.types.TypeEngine], tuple[str, ...]] = {  # type: ignore[type-arg]
    sa.Integer: ("job_id", "number", "revision"),
    sa.String: ("place", "finding_id", "kind", "location", "span", "field", "value", "site", "taken_on"),
    sa.Boolean: ("is_location", "possible", "signed", "trusted"),
}
_FILTERS = [filters for count in range(4) for filters in combinations(("site", "kind", "place"), count)]
_LATEST_REPORTS = (
    "SELECT id, folder, site, taken_on, revisions.output FROM jobs"
    " JOIN studies ON studies.job_id = id JOIN revisions ON revisions.job_id = id"
    " WHERE state != 'WITHDRAWN' AND number = (SELECT max(number) FROM revisions AS own WHERE own.job_id = id)"
)


def upgrade() -> None:
    """Make the table, and fill it from the spool."""
    table = op.create_table(
        "findings",
        *(sa.Column(name, kind(), nullable=False) for kind, names in _COLUMNS.items() for name in names),
        sa.PrimaryKeyConstraint("job_id", "number", "place", name="pk_findings"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_findings_job_id"),
    )
    spool = context.config.attributes["settings"].data_dir / "spool"
    for job_id, folder, site, taken_on, output in execute(_LATEST_REPORTS).all():
        try:
            report = Report.model_validate_json((folder_in(spool, folder) / output / "report.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            continue
        op.bulk_insert(table, rows_of(report, job_id=job_id, site=site, taken_on=taken_on))
    for filters in _FILTERS:
        columns = ["signed", *filters, "taken_on", "job_id", "number"]
        op.create_index(f"ix_findings_{'_'.join(columns)}", "findings", columns)
