"""How the ledger connects to SQLite and to PostgreSQL, and what their errors mean."""

import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from opgnode import causes
from opgnode.errors import OperatorError, TransientError
from opgnode.extras import missing_extra_message

_POSTGRESQL_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
"""In seconds and in milliseconds."""
_SEVERAL_HOSTS = re.compile(r"(?P<start>[\w+]+://(?:[^@]*@)?)(?P<hosts>[^@/?]*,[^@/?]*)(?P<rest>[/?][^@]*)?")
_READ_ONLY_SERVER = "25006"
_NO_PRIVILEGE = "42501"
_SQLITE_LOCK_TIMEOUT_S = 30
_WAL_BYTES = 4_000_000
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
    "wal_autocheckpoint=0",
    f"journal_size_limit={_WAL_BYTES}",
)
DAMAGED = "the ledger is damaged; restore it from a backup"


class LedgerUnavailable(TransientError):
    """The database is down, locked, full or read-only. A commit that was under way may still have happened."""


@contextmanager
def translated_driver_errors() -> Iterator[None]:
    """Raise a driver's error as ours, with its first line alone: later ones may quote a statement."""
    try:
        yield
    except DatabaseError as error:
        cause, _, _ = str(error.orig).partition("\n")
        if isinstance(error, OperationalError) or _sqlstate(error.orig) == _READ_ONLY_SERVER:
            raise LedgerUnavailable(causes.LEDGER_UNAVAILABLE(detail=cause)) from error
        if _sqlstate(error.orig) == _NO_PRIVILEGE:
            raise OperatorError(
                f"the ledger cannot be used: {cause}; make the user of database_url the owner of the database and of"
                " its tables (ALTER DATABASE ... OWNER TO ...)"
            ) from error
        if type(error.orig) is sqlite3.DatabaseError:
            raise OperatorError(DAMAGED) from error
        raise


def postgresql_engine(url: str, *, read_only: bool) -> Engine:
    """Return an engine that writes to whichever of the URL's hosts is the primary. Raises OperatorError."""
    address = _parsed(url).set(drivername="postgresql+psycopg")
    options: dict[str, Any] = {"target_session_attrs": "any" if read_only else "read-write"}
    try:
        engine = create_engine(
            address, pool_pre_ping=True, hide_parameters=True, connect_args=_POSTGRESQL_TIMEOUTS | options
        )
    except ImportError as error:
        raise OperatorError(missing_extra_message("fleet", "PostgreSQL")) from error
    except ArgumentError:
        raise _bad_url() from None

    @event.listens_for(engine, "handle_error")
    def _leave_former_primary(context: ExceptionContext) -> None:
        if _sqlstate(context.original_exception) == _READ_ONLY_SERVER:
            context.is_disconnect = True

    return engine


def sqlite_engine(path: Path, *, read_only: bool) -> Engine:
    """Return an engine for the file, which is made if it is absent and `read_only` is not set."""
    path = path.resolve()  # SQLite keeps the log beside a link's target
    if read_only:
        # The last connection that may write moves the log into the file. One that may not leaves a new log behind.
        return _sqlite(f"{path.as_uri()}?mode={'ro' if _wal(path).exists() else 'rw'}", ("query_only=ON",))
    if not path.exists():
        path.touch(0o600)  # SQLite gives its journal the same mode
    return _sqlite(path.as_uri(), _SQLITE_PRAGMAS, path)


def memory_engine() -> Engine:
    """Return an engine for an empty SQLite database, which is gone once the engine is disposed of."""
    return _sqlite(f"file:{uuid.uuid4().hex}?mode=memory&cache=shared", ())


def _sqlite(uri: str, pragmas: tuple[str, ...], to_checkpoint: Path | None = None) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, uri=True, timeout=_SQLITE_LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False
        )
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, hide_parameters=True)

    @event.listens_for(engine, "begin")
    def _begin(connection: Connection) -> None:
        writes = connection.get_execution_options().get("writes")
        if writes and to_checkpoint and _is_wal_full(to_checkpoint):
            _checkpoint(connection, to_checkpoint)
        # A transaction that reads first and writes later would fail at once, not wait, if another wrote in between.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _checkpoint(connection: Connection, path: Path) -> None:
    """Move the log into the file while nobody can write.

    SQLite's own checkpoints run beside writers. Before 3.51.3, one that meets a commit can lose it: see
    https://sqlite.org/wal.html#walresetbug.
    """
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    try:
        with closing(sqlite3.connect(path)) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")
    except sqlite3.OperationalError as error:
        raise LedgerUnavailable(causes.LEDGER_UNAVAILABLE(detail=str(error))) from error
    finally:
        connection.exec_driver_sql("COMMIT")


def _is_wal_full(path: Path) -> bool:
    return _wal(path).exists() and _wal(path).stat().st_size > _WAL_BYTES


def _wal(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _parsed(url: str) -> URL:
    """Parse a URL. SQLAlchemy takes libpq's list of hosts only as a query."""
    several = _SEVERAL_HOSTS.fullmatch(url)
    try:
        if several is None:
            return make_url(url)
        listed = [make_url(f"postgresql://{host}") for host in several["hosts"].split(",")]
        address = make_url(several["start"] + (several["rest"] or ""))
    except (ValueError, ArgumentError):
        raise _bad_url() from None
    hosts = ",".join(one.host or "" for one in listed)
    ports = ",".join(str(one.port or "") for one in listed)
    return address.update_query_dict({"host": hosts, "port": ports})


def _bad_url() -> OperatorError:
    """Return an error that does not quote the URL, which holds a password."""
    return OperatorError("database_url: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE")


def _sqlstate(error: BaseException | None) -> str | None:
    return getattr(error, "sqlstate", None)
