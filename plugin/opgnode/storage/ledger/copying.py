"""Copy a whole ledger, from either kind of database into either. Logins are left behind."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import JSON, MetaData, Table, event, insert, select, text
from sqlalchemy.orm import Session

from opgnode.config.settings import Settings
from opgnode.storage.ledger.database import Ledger, create_schema
from opgnode.storage.ledger.schema import Base, Login

_ROWS_PER_STEP = 2000
_CONTINUE_NUMBERING = "SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
_TABLES = {*Base.metadata.tables, "alembic_version"}


def copy_ledger(source: Ledger, target: Ledger) -> None:
    """Copy one moment's rows of an up-to-date ledger into an empty database, wholly or not at all."""
    with source.snapshot() as reading, target.write() as writing:
        create_schema(writing.connection())
        _copy_rows(Base.metadata.sorted_tables, reading, writing)
        for table in Base.metadata.sorted_tables:
            if target.engine.name == "postgresql" and table.autoincrement_column is not None:
                writing.execute(text(_CONTINUE_NUMBERING.format(table=table.name)))


def copy_as_it_is(source: Ledger, target: Ledger) -> None:
    """Copy one moment of a ledger into an empty SQLite database, in the schema of the release that wrote it."""
    schema = MetaData()
    event.listen(schema, "column_reflect", _make_portable)
    with source.snapshot() as reading, target.write() as writing:
        schema.reflect(reading.connection(), only=lambda name, _: name in _TABLES)
        schema.create_all(writing.connection())
        _copy_rows(schema.sorted_tables, reading, writing)


def up_to_date_view(ledger: Ledger, settings: Settings) -> Ledger:
    """Return the ledger, or if an earlier release wrote it, an upgraded copy in memory. Raises OperatorError."""
    if ledger.is_up_to_date():
        return ledger
    copy = Ledger(None)
    copy_as_it_is(ledger, copy)
    copy.migrate(settings)
    return copy


def _copy_rows(tables: Iterable[Table], reading: Session, writing: Session) -> None:
    for table in tables:
        if table.name == Login.__tablename__:
            continue
        rows = reading.execute(select(table).execution_options(yield_per=_ROWS_PER_STEP))
        for step in rows.mappings().partitions():
            writing.execute(insert(table), [dict(row) for row in step])


def _make_portable(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
    """Strip a reflected column of its collation and its default, which are in its own database's words."""
    kind = type(column["type"].as_generic())
    column["type"] = JSON(none_as_null=True) if kind is JSON else kind()
    column["default"] = None
