"""Add, change and look up the console's users. Names are stored and compared in lower case."""

import re
from collections.abc import Sequence

from sqlalchemy import delete, select

from opgnode.access.passwords import hash_password
from opgnode.errors import NotFound, OperatorError
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Login, LoginFailures, User

_USER_NAME = re.compile(r"[\w.@+-]{1,64}")
# A signer's name becomes a DICOM person name, in which \ ^ and = are separators (PS3.5 6.2).
_FULL_NAME = re.compile(r"[^\\^=]{1,63}")


def add(
    ledger: Ledger,
    name: str,
    full_name: str,
    password: str | None,
    *,
    may_sign: bool = True,
    administers: bool = False,
    sites: Sequence[str] | None = None,
    signs_at: Sequence[str] = (),
    administers_at: Sequence[str] = (),
) -> None:
    """Add a user, who sees the jobs of `sites` or of all. One without a password comes only through the trusted proxy.

    Raises OperatorError if the name is taken, or if a name or the password is not valid.
    """
    if not _USER_NAME.fullmatch(name):
        raise OperatorError("a user's name has up to 64 letters, digits and . @ + - _")
    _check_roles_are_at(sites, [*signs_at, *administers_at])
    insertion = ledger.insert_new(
        User,
        name=name.casefold(),
        full_name=_checked_full_name(full_name),
        password_hash=None if password is None else hash_password(password),
        may_sign=may_sign,
        administers=administers,
        sites=None if sites is None else list(sites),
        signs_at=list(signs_at),
        administers_at=list(administers_at),
    )
    if not ledger.change(insertion):
        raise OperatorError(f"there is a user {name} already; use `opgnode users change`")


def change(
    ledger: Ledger,
    name: str,
    *,
    full_name: str | None = None,
    password: str | None = None,
    may_sign: bool | None = None,
    administers: bool | None = None,
    enabled: bool | None = None,
    sites: Sequence[str] | None = None,
    signs_at: list[str] | None = None,
    administers_at: list[str] | None = None,
) -> None:
    """Set the values that are not None, lift any lockout, and end all of the user's logins.

    Empty `sites` stand for all. Raises NotFound if there is no such user, and OperatorError for a bad value.
    """
    given = {
        "full_name": None if full_name is None else _checked_full_name(full_name),
        "password_hash": None if password is None else hash_password(password),
        "may_sign": may_sign,
        "administers": administers,
        "enabled": enabled,
        "signs_at": signs_at,
        "administers_at": administers_at,
    }
    values: dict[str, object] = {column: value for column, value in given.items() if value is not None}
    if sites is not None:
        values["sites"] = list(sites) or None
    with ledger.write() as session:
        user = session.get(User, name.casefold(), with_for_update=True)
        if user is None:
            raise NotFound(f"there is no user {name}")
        if user.subject and values.keys() - {"full_name", "enabled"}:
            raise OperatorError(f"{name} logs in by single sign-on; change their password and groups at the provider")
        for column, value in values.items():
            setattr(user, column, value)
        _check_roles_are_at(user.sites, [*user.signs_at, *user.administers_at])
        for table in (Login, LoginFailures):
            session.execute(delete(table).where(table.user == user.name))


def all_users(ledger: Ledger) -> list[User]:
    """Return every user, disabled ones included, in the order of their names."""
    return ledger.all(select(User).order_by(User.name))


def find(ledger: Ledger, name: str) -> User | None:
    """Return the user of a name as it was typed, even a disabled one, or None if there is none."""
    name = name.strip()
    if not _USER_NAME.fullmatch(name):
        return None
    return ledger.first(select(User).filter_by(name=name.casefold()))


def _check_roles_are_at(sites: Sequence[str] | None, role_sites: Sequence[str]) -> None:
    for site in role_sites:
        if sites is not None and site not in sites:
            raise OperatorError(f"a role at {site} needs that site: add --site {site}, or give --role")


def _checked_full_name(full_name: str) -> str:
    if not (_FULL_NAME.fullmatch(full_name.strip()) and full_name.isprintable()):
        raise OperatorError("a full name has 1 to 63 characters, and none of \\ ^ =, since it goes into DICOM")
    return full_name.strip()
