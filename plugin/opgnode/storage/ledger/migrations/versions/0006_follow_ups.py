"""Keep the due dates of recommendations, and when a webhook was told of a job."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    """Add the table and the column."""
    op.add_column("jobs", sa.Column("webhook_called_at", sa.Double))
    op.create_table(
        "follow_ups",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("job_id", sa.Integer, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("recommendation", sa.String, nullable=False),
        sa.Column("due_on", sa.Date, nullable=False),
        sa.Column("closed", sa.Boolean, nullable=False),
        sa.Column("next_job_id", sa.Integer, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_follow_ups"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_follow_ups_job_id"),
    )
