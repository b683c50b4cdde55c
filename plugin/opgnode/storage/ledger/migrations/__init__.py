"""The steps from each earlier schema to today's. They use plain SQL, since `schema` has moved on."""

from typing import Any

from alembic import op
from sqlalchemy import text


def execute(sql: str, parameters: dict[str, Any] | list[dict[str, Any]] | None = None) -> Any:
    """Run a statement, or with a list of parameters run it once for each."""
    return None if parameters == [] else op.get_bind().execute(text(sql), parameters)
