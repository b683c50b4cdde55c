"""Add what identity checks, withdrawals, digests, drafts, users' sites and the indexed worklist need."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from opgnode.storage.ledger.migrations import execute
from opgnode.storage.ledger.search import words_of
from opgnode.storage.spool import sha256_of

revision = "0003"
down_revision = "0002"

_FALSE = sa.false()
_NEW_COLUMNS: dict[str, list[tuple[str, Any, Any]]] = {
    "jobs": [
        ("source_sha256", sa.String(64), None),
        ("expects_report", sa.Boolean(), _FALSE),
        ("for_processing", sa.Boolean(), _FALSE),
        ("exposure", sa.String(), ""),
        ("orientation_steps", sa.String(), ""),
        ("attention", sa.Integer(), "0"),
        ("identity_doubt", sa.String(), ""),
        ("identity_confirmed", sa.Boolean(), _FALSE),
        ("file_name", sa.String(), ""),
        ("stated_header", sa.JSON(), None),
        ("restored_revision", sa.Integer(), None),
        ("corrects_id", sa.Integer(), None),
    ],
    "studies": [("sex", sa.String(), ""), ("accession", sa.String(), "")],
    "outbox": [("sha256", sa.String(64), None), ("reference", sa.String(), ""), ("background", sa.Boolean(), _FALSE)],
    "lanes": [("accepted_at", sa.Double(), "0")],
    "backfills": [("archive_ae_title", sa.String(), ""), ("requested_at", sa.Double(), "0")],
    "users": [("sites", sa.JSON(), None), ("subject", sa.String(64), None), ("administers", sa.Boolean(), _FALSE)],
}
"""Each with its type, and its default. One without a default may be null."""
_NEW_INDEXES = (
    ("jobs", "attention", "id"),
    ("studies", "patient_id"),
    ("search_words", "job_id"),
    ("outbox", "destination", "background", "due_at", "id"),
    ("outbox", "state", "kind", "due_at"),
    ("events", "at"),
    ("users", "subject"),
)


def upgrade() -> None:
    """Change the schema, and fill in the old rows."""
    for table, columns in _NEW_COLUMNS.items():
        for name, kind, default in columns:
            op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))
    _create_tables()
    op.drop_index("ix_studies_patient_key_taken_at")
    op.drop_index("ix_outbox_destination_due_at")
    for table, *names in _NEW_INDEXES:
        op.create_index("_".join(["ix", table, *names]), table, names)
    _index_studies()
    op.drop_column("studies", "search_text")
    op.drop_column("users", "failures")
    op.drop_column("users", "locked_until")
    _set_attention()
    _take_up_open_deliveries(context.config.attributes["settings"].data_dir / "spool")


def _create_tables() -> None:
    word = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.create_table("search_words", _key("word", word), _job_key())
    op.create_table("drafts", _job_key(), _user_key(), _key("revision", sa.Integer()), _value("content", sa.String()))
    op.create_table("organisations", _key("site", sa.String()), _value("name", sa.String()))
    op.create_table("rejections", _key("sop_instance_uid", sa.String(64)), _key("site", sa.String()))
    op.create_table("taken_files", _key("key", sa.String(64)))
    times = [_value("seen_at", sa.Double()), _value("purges_held_until", sa.Double())]
    op.create_table("clock", _key("id", sa.Integer()), *times)
    failures = [_value("count", sa.Integer()), _value("last_at", sa.Double())]
    op.create_table("login_failures", _user_key(), _key("origin", sa.String()), *failures)
    op.create_table("known_browsers", _user_key(), _key("token_sha256", sa.String(64)))


def _index_studies() -> None:
    rows = []
    for job_id, text in execute("SELECT job_id, search_text FROM studies").all():
        rows += [{"word": word, "id": job_id} for word in words_of(text)]
    execute("INSERT INTO search_words (word, job_id) VALUES (:word, :id)", rows)


def _set_attention() -> None:
    execute(
        "UPDATE jobs SET attention = 1 WHERE id NOT IN (SELECT job_id FROM signatures)"
        " AND (state NOT IN ('SKIPPED', 'QUARANTINED') OR id IN (SELECT job_id FROM revisions))"
    )
    execute(
        "UPDATE jobs SET attention = 2 WHERE attention = 1"
        " AND id IN (SELECT job_id FROM studies WHERE withheld OR urgent != '[]')"
    )


def _take_up_open_deliveries(spool: Path) -> None:
    """Give each its digest. One that was given up is tried again, and one without a patient can now be settled."""
    execute("UPDATE outbox SET due_at = 0 WHERE state = 'BLOCKED' AND blocked_at IS NOT NULL AND reason LIKE 'it %'"
             " AND reason NOT LIKE 'it was addressed%'")  # fmt: skip
    execute(
        "UPDATE jobs SET identity_doubt = 'the image has no patient ID' WHERE id IN"
        " (SELECT job_id FROM outbox WHERE state = 'BLOCKED' AND reason LIKE '%has no patient ID%')"
    )
    open_deliveries = execute(
        "SELECT outbox.id, folder, file, jobs.background FROM outbox JOIN jobs ON jobs.id = job_id"
        " WHERE outbox.state IN ('PENDING', 'BLOCKED')"
    )
    for delivery_id, folder, file, background in open_deliveries.all():
        sha256 = sha256_of(spool / folder[:2] / folder / file)
        values = {"id": delivery_id, "sha256": sha256, "background": bool(background)}
        execute("UPDATE outbox SET sha256 = :sha256, background = :background WHERE id = :id", values)


def _key(name: str, kind: Any, *references: sa.ForeignKey) -> sa.Column[Any]:
    return sa.Column(name, kind, *references, primary_key=True)


def _job_key() -> sa.Column[Any]:
    return _key("job_id", sa.Integer(), sa.ForeignKey("jobs.id"))


def _user_key() -> sa.Column[Any]:
    return _key("user", sa.String(), sa.ForeignKey("users.name"))


def _value(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)
