"""Store reasons as codes. A sentence of an earlier release is kept word for word, under the code `verbatim`."""

import json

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
_WITHDRAWAL_KINDS = {"pacs": "rejection", "fhir": "retraction", "hl7": "cancellation", "results_folder": "notice"}


def upgrade() -> None:
    """Replace each column of sentences, and fill in the new columns from what the old rows say."""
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
    op.add_column("outbox", sa.Column("withdrawal_kind", sa.String()))
    for name, kind in _WITHDRAWAL_KINDS.items():
        op.execute(f"UPDATE outbox SET withdrawal_kind = '{kind}' WHERE destination LIKE '%/{name}'")


def _convert(table: str, old: str, new: str, *, is_list: bool) -> None:
    key = "destination" if table == "lanes" else "id"
    rows = []
    for row_key, text in execute(f"SELECT {key}, {old} FROM {table} WHERE {old} != ''").all():
        reason = {"code": _ACTED_ON.get(text, "verbatim"), "parameters": {} if text in _ACTED_ON else {"text": text}}
        rows.append({"key": row_key, "value": json.dumps([reason] if is_list else reason, separators=(",", ":"))})
    execute(f"UPDATE {table} SET {new} = :value WHERE {key} = :key", rows)
