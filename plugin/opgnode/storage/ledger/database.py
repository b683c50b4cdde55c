"""Open the ledger, on SQLite or PostgreSQL, and bring its schema up to date."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, CursorResult, Engine, Executable, Select, create_engine, event, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session, sessionmaker

from opgnode import causes
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError, TransientError
from opgnode.extras import missing_extra_message
from opgnode.storage.ledger.schema import Base

_Value = TypeVar("_Value")

_MIGRATION_LOCK = 0x6F7067
_POSTGRESQL_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
"""In seconds and in milliseconds."""
_SQLITE_LOCK_TIMEOUT_S = 30
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


class LedgerUnavailable(TransientError):
    """The database is down, locked or full. A commit that was under way may still have happened."""


class Ledger:
    """The database. `now` is the clock of all its times, in seconds since the epoch."""

    def __init__(self, url: str | Path, *, clock: Callable[[], float] = time.time) -> None:
        self.now = clock
        self.engine = _sqlite(url) if isinstance(url, Path) else _postgresql(url)
        self._readers = sessionmaker(self.engine, expire_on_commit=False)
        self._writers = sessionmaker(self.engine.execution_options(writes=True), expire_on_commit=False)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a session that commits nothing. Raises LedgerUnavailable."""
        with _translated_outage(), self._readers() as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction that is on disk once the block is left. Raises LedgerUnavailable."""
        with _translated_outage(), self._writers.begin() as session:
            yield session

    def close(self) -> None:
        """Close the idle connections. Windows lets nobody move or remove a file that is open."""
        self.engine.dispose()

    def first(self, query: Select[_Value]) -> _Value | None:
        """Run one query in a session of its own, and return its first result, if it has any."""
        with self.read() as session:
            return session.scalar(query.limit(1))

    def all(self, query: Select[_Value]) -> list[_Value]:
        """Run one query in a session of its own, and return its results."""
        with self.read() as session:
            return list(session.scalars(query))

    def change(self, statement: Executable) -> bool:
        """Run one statement in a transaction of its own, and say whether it changed any row."""
        with self.write() as session:
            return changed(session, statement)

    def insert_new(self, table: type[Base], **values: Any) -> Any:
        """Return a statement that inserts a row unless one of its unique keys is taken."""
        insert = sqlite.insert if self.engine.name == "sqlite" else postgresql.insert
        return insert(table).values(**values).on_conflict_do_nothing().execution_options(preserve_rowcount=True)

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Open a session that sees the ledger as it is at its first query, and holds up no writer."""
        with self.read() as session:
            if self.engine.name == "postgresql":
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    def scrub(self) -> None:
        """Have the database rewrite its files, so that nothing that was deleted stays in them."""
        is_sqlite = self.engine.name == "sqlite"
        tables = ", ".join(Base.metadata.tables)
        statements = ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"] if is_sqlite else [f"VACUUM FULL {tables}"]
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            connection.detach()
            if not is_sqlite:
                driver.autocommit = True
            for statement in statements:
                driver.execute(statement)

    def is_new(self) -> bool:
        """Return whether the database has no ledger in it yet. Raises OperatorError for a file that is no database."""
        try:
            with self.read() as session:
                return not inspect(session.connection()).has_table("jobs")
        except DatabaseError as error:
            raise OperatorError("the ledger is damaged; restore it from a backup") from error

    def migrate(self, settings: Settings) -> None:
        """Create the schema, or bring it up to date. Safe to run from several processes at once.

        A migration may need `settings` to fill in old rows. Raises OperatorError for a newer version's ledger.
        """
        config = Config()
        config.set_main_option("script_location", "opgnode.storage.ledger:migrations")
        config.attributes["settings"] = settings
        with self.write() as session:
            if self.engine.name == "postgresql":
                session.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            config.attributes["connection"] = session.connection()
            if not inspect(session.connection()).has_table("jobs"):
                Base.metadata.create_all(session.connection())
                command.stamp(config, "head")
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise OperatorError("the ledger was written by a newer opgnode; upgrade this one") from error


def changed(session: Session, statement: Executable) -> bool:
    """Run a statement in the session's transaction, and say whether it changed any row."""
    result = session.execute(statement, execution_options={"synchronize_session": False})
    assert isinstance(result, CursorResult)
    return result.rowcount > 0


@contextmanager
def _translated_outage() -> Iterator[None]:
    """Raise a driver's outage as LedgerUnavailable, with its first line alone: later ones may quote a statement."""
    try:
        yield
    except OperationalError as error:
        cause, _, _ = str(error.orig).partition("\n")
        raise LedgerUnavailable(causes.LEDGER_UNAVAILABLE(detail=cause)) from error


def _postgresql(url: str) -> Engine:
    address = make_url(url).set(drivername="postgresql+psycopg")
    try:
        return create_engine(address, pool_pre_ping=True, hide_parameters=True, connect_args=_POSTGRESQL_TIMEOUTS)
    except ImportError as error:
        raise OperatorError(missing_extra_message("fleet", "PostgreSQL")) from error


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        path.touch(0o600)  # SQLite gives its journal the same mode
    address = URL.create("sqlite", database=str(path))
    engine = create_engine(address, hide_parameters=True, connect_args={"timeout": _SQLITE_LOCK_TIMEOUT_S})

    @event.listens_for(engine, "connect")
    def _configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def _begin(connection: Any) -> None:
        # A transaction that reads first and writes later would fail at once, not wait, if another wrote in between.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine
