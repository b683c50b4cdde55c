"""Copy a whole ledger, from either kind of database into either."""

from sqlalchemy import insert, select, text

from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Base, Login

_ROWS_PER_STEP = 2000
_CONTINUE_NUMBERING = "SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"


def copy_ledger(source: Ledger, target: Ledger) -> None:
    """Copy one moment's rows into an empty ledger, wholly or not at all. Logins are left behind."""
    with source.snapshot() as reading, target.write() as writing:
        for table in Base.metadata.sorted_tables:
            if table is Login.__table__:
                continue
            rows = reading.execute(select(table).execution_options(yield_per=_ROWS_PER_STEP))
            for step in rows.mappings().partitions():
                writing.execute(insert(table), [dict(row) for row in step])
            if target.engine.name == "postgresql" and table.autoincrement_column is not None:
                writing.execute(text(_CONTINUE_NUMBERING.format(table=table.name)))
