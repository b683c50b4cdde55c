"""Store reasons as codes. A sentence of an earlier release is kept word for word, under the code `verbatim`."""

import json
import re

import sqlalchemy as sa
from alembic import op

from opgnode.storage.ledger.migrations import execute

revision = "0004"
down_revision = "0003"

_COLUMNS = (
    ("jobs", "reason", "reasons"),
    ("jobs", "identity_doubt", "doubt"),
    ("outbox", "reason", "reasons"),
    ("lanes", "trouble", "problem"),
)
"""Each table, with its old and its new column. `reasons` holds a list, and the others one reason or null."""
_ACTED_ON = {"its stored file is missing or damaged, and is being made again": "result_damaged"}
"""The sentences that the node itself must still recognise."""
_REASSIGNED = re.compile(r"its image is another patient's, and is now job (\d+)")
_WITHDRAWAL_KINDS = {"pacs": "rejection", "fhir": "retraction", "hl7": "cancellation", "results_folder": "notice"}


def upgrade() -> None:
    """Replace each column of sentences, and fill in the new columns from what the old rows say."""
    _link_jobs()
    _remember_watches()
    _claim_images_by_site()
    for table, old, new in _COLUMNS:
        is_list = new == "reasons"
        op.add_column(
            table, sa.Column(new, sa.String(), nullable=not is_list, server_default="[]" if is_list else None)
        )
        _convert(table, old, new, is_list=is_list)
        op.drop_column(table, old)
    op.add_column("jobs", sa.Column("doubted_by", sa.String()))
    op.execute(
        "UPDATE jobs SET doubted_by = site || '/fhir'"
        " WHERE doubt IS NOT NULL AND id IN (SELECT job_id FROM studies WHERE patient_key IS NOT NULL)"
    )
    op.add_column("events", sa.Column("redacted_action", sa.String()))
    op.execute("UPDATE events SET redacted_action = 'withdrew it' WHERE action LIKE 'withdrew it: %'")
    op.add_column("outbox", sa.Column("refusals", sa.Integer(), nullable=False, server_default="0"))
    op.execute("UPDATE outbox SET refusals = 1 WHERE blocked_at IS NOT NULL AND attempts > 0")
    op.add_column("outbox", sa.Column("patient_checked", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE outbox SET patient_checked = true WHERE kind = 'fhir' AND state = 'SENT'")
    op.add_column("outbox", sa.Column("withdrawal_kind", sa.String()))
    for name, kind in _WITHDRAWAL_KINDS.items():
        op.execute(f"UPDATE outbox SET withdrawal_kind = '{kind}' WHERE destination LIKE '%/{name}'")
    for name in ("signs_at", "administers_at"):
        op.add_column("users", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("may_be_stale", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "restores",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("backed_up_at", sa.Double(), nullable=False),
        sa.Column("restored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_restores"),
    )


def _link_jobs() -> None:
    """Add what links the jobs of one image. Only a DICOM file's fingerprint was the hash of its bytes alone."""
    op.add_column("jobs", sa.Column("content_sha256", sa.String(64)))
    op.execute("UPDATE jobs SET content_sha256 = fingerprint WHERE stated_header IS NULL AND length(fingerprint) = 64")
    op.add_column("jobs", sa.Column("reassigned_from_id", sa.Integer()))
    withdrawn = execute("SELECT id, reason FROM jobs WHERE state = 'WITHDRAWN'").all()
    links = [{"old": old, "new": int(match[1])} for old, text in withdrawn if (match := _REASSIGNED.search(text))]
    execute("UPDATE jobs SET reassigned_from_id = :old WHERE id = :new", links)
    for column in ("content_sha256", "corrects_id", "reassigned_from_id"):
        op.create_index(f"ix_jobs_{column}", "jobs", [column])


def _remember_watches() -> None:
    op.add_column("jobs", sa.Column("file_place", sa.String(64)))
    op.create_index("ix_jobs_file_place", "jobs", ["file_place"])
    op.add_column("jobs", sa.Column("from_history", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "folder_watches",
        sa.Column("key", sa.String(64), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("inode", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_folder_watches"),
    )


def _claim_images_by_site() -> None:
    """Make the site a part of each claim's keys. SQLite can change those only by making the table anew."""
    op.execute(
        "CREATE TABLE claims AS SELECT images.sop_instance_uid, site, content, job_id, first"
        " FROM images JOIN jobs ON jobs.id = job_id"
    )
    op.drop_table("images")
    op.create_table(
        "images",
        sa.Column("sop_instance_uid", sa.String(64), nullable=False),
        sa.Column("site", sa.String(), nullable=False),
        sa.Column("content", sa.String(64), nullable=False),
        sa.Column("job_id", sa.Integer(), sa.ForeignKey("jobs.id", name="fk_images_job_id"), nullable=False),
        sa.Column("first", sa.Boolean()),
        sa.PrimaryKeyConstraint("sop_instance_uid", "site", "content", name="pk_images"),
        sa.UniqueConstraint("sop_instance_uid", "site", "first", name="uq_images_sop_instance_uid_site_first"),
    )
    op.execute("INSERT INTO images SELECT * FROM claims")
    op.drop_table("claims")
    op.add_column("images", sa.Column("pixels_sha256", sa.String(64)))
    op.create_index("ix_images_pixels_sha256", "images", ["pixels_sha256"])


def _convert(table: str, old: str, new: str, *, is_list: bool) -> None:
    key = "destination" if table == "lanes" else "id"
    rows = []
    for row_key, text in execute(f"SELECT {key}, {old} FROM {table} WHERE {old} != ''").all():
        reason = {"code": _ACTED_ON.get(text, "verbatim"), "parameters": {} if text in _ACTED_ON else {"text": text}}
        rows.append({"key": row_key, "value": json.dumps([reason] if is_list else reason, separators=(",", ":"))})
    execute(f"UPDATE {table} SET {new} = :value WHERE {key} = :key", rows)
