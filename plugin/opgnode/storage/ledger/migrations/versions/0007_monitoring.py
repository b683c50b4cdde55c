"""Keep what is watched of each reading, the units' alerts, and when each model was used. They begin empty."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    """Add the tables."""
    op.create_table(
        "readings",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("unit", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("measures", sa.JSON, nullable=False),
        sa.Column("is_usual", sa.Boolean, nullable=False),
        sa.Column("agreed", sa.Integer),
        sa.Column("disagreed", sa.Integer),
        sa.Column("signed_after_s", sa.Double),
        sa.PrimaryKeyConstraint("job_id", name="pk_readings"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_readings_job_id"),
    )
    op.create_index("ix_readings_unit_at", "readings", ["unit", "at"])
    op.create_table(
        "unit_alerts",
        *(sa.Column(name, sa.String, nullable=False) for name in ("site", "unit", "measure")),
        sa.Column("is_above", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("low", "high", "since")),
        sa.PrimaryKeyConstraint("site", "unit", "measure", name="pk_unit_alerts"),
    )
    op.create_table(
        "model_uses",
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "sha256")),
        *(sa.Column(name, sa.Date, nullable=False) for name in ("first_on", "last_on")),
        sa.PrimaryKeyConstraint("name", "sha256", name="pk_model_uses"),
    )
