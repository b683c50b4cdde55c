"""Start, check and end logins. The browser holds a random token, and the ledger only its digest."""

import hashlib
import secrets

from sqlalchemy import delete, select, update

from opgnode.access.passwords import verify_password
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import KnownBrowser, Login, LoginFailures, User

_FAILURES_BEFORE_LOCKOUT = 5
_LOCKOUT_S = 60
_MAX_LOGIN_AGE_S = 12 * 3600
# A login's last use is written at most this often in one idle period, so most requests write nothing.
_RENEWALS_PER_IDLE_PERIOD = 30


def log_in(ledger: Ledger, user: User | None, password: str, address: str, browser: str) -> str | None:
    """Return the token of a new login, or None if the user is unknown, disabled or locked out, or the password wrong.

    After five failures, a user has one attempt a minute from that address. A `browser` in which they have logged in
    before counts its own failures, so nobody else can lock it out.
    """
    if user is None or not user.enabled:
        verify_password(password, None)  # so that this takes as long as a wrong password
        return None
    origin = _origin(ledger, user, address, browser)
    may_try = user.subject is None and _claim_attempt(ledger, user, origin)  # a provider's user logs in only there
    stored_hash = user.password_hash if may_try else None
    if not verify_password(password, stored_hash):
        return None
    with ledger.write() as session:
        session.execute(delete(LoginFailures).where(LoginFailures.user == user.name, LoginFailures.origin == origin))
        session.execute(ledger.insert_new(KnownBrowser, user=user.name, token_sha256=_digest(browser)))
    return start(ledger, user)


def start(ledger: Ledger, user: User) -> str:
    """Return the token of a new login, for a user who has proved who they are."""
    token = secrets.token_urlsafe()
    now = ledger.now()
    with ledger.write() as session:
        session.execute(delete(Login).where(Login.started_at < now - _MAX_LOGIN_AGE_S))
        session.add(Login(token_sha256=_digest(token), user=user.name, started_at=now, used_at=now))
    return token


def user_of_token(ledger: Ledger, token: str, idle_s: float, *, renew: bool) -> User | None:
    """Return the user whose login this is, or None if it has ended or was unused for `idle_s` seconds.

    With `renew`, this call counts as a use.
    """
    now = ledger.now()
    has_token = Login.token_sha256 == _digest(token)
    query = (
        select(User, Login.used_at)
        .join(Login)
        .where(has_token, User.enabled)
        .where(Login.used_at > now - idle_s, Login.started_at > now - _MAX_LOGIN_AGE_S)
        .where(Login.used_at < now + idle_s)  # the clock has not been set back since
    )
    with ledger.read() as session:
        row = session.execute(query).first()
    if row is None:
        return None
    user, used_at = row
    if renew and now - used_at > idle_s / _RENEWALS_PER_IDLE_PERIOD:
        ledger.change(update(Login).where(has_token).values(used_at=now))
    return user


def log_out(ledger: Ledger, token: str) -> None:
    """End the login with this token. The user's other logins go on."""
    ledger.change(delete(Login).where(Login.token_sha256 == _digest(token)))


def _origin(ledger: Ledger, user: User, address: str, browser: str) -> str:
    is_known = ledger.first(select(KnownBrowser).filter_by(user=user.name, token_sha256=_digest(browser)))
    return f"browser {_digest(browser)}" if is_known else f"address {address}"


def _claim_attempt(ledger: Ledger, user: User, origin: str) -> bool:
    """Count an attempt as failed before it is checked, so parallel attempts gain nothing. False if locked out."""
    now = ledger.now()
    with ledger.write() as session:
        session.execute(ledger.insert_new(LoginFailures, user=user.name, origin=origin, count=0, last_at=now))
        failures = session.get_one(LoginFailures, (user.name, origin), with_for_update=True)
        if failures.count >= _FAILURES_BEFORE_LOCKOUT and abs(now - failures.last_at) < _LOCKOUT_S:
            return False
        failures.count += 1
        failures.last_at = now
        return True


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
