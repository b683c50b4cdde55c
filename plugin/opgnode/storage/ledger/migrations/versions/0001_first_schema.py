"""The schema of version 0.1.0, and so the oldest that a ledger can have. A new ledger is made from `schema`."""

revision = "0001"
down_revision = None
