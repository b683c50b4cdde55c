"""Keep the studies of the acceptance test, and what their readers marked."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    """Add the table."""
    op.create_table(
        "blind_reads",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("drawn_at", sa.Double, nullable=False),
        sa.Column("result", sa.String),
        sa.PrimaryKeyConstraint("job_id", name="pk_blind_reads"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_blind_reads_job_id"),
    )
