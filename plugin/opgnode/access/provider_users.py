"""Turn a sign-on provider's claims into a user. Their groups set their rights anew at every login."""

import hashlib
import re

from sqlalchemy import delete, select

from opgnode.access.provider import Claims
from opgnode.config.console import Group, Oidc
from opgnode.errors import OperatorError
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Login, User

_MAX_NAME_CHARS = 50
_MAX_FULL_NAME_CHARS = 63
_SUFFIX_CHARS = 8


def user_of_claims(ledger: Ledger, settings: Oidc, claims: Claims) -> User:
    """Add or update the user. Raises OperatorError for one who is in none of the groups, or is disabled.

    They are known by the provider's subject and never by their name, so nobody takes over a local account.
    """
    subject = hashlib.sha256(f"{settings.issuer} {claims['sub']}".encode()).hexdigest()
    stated = claims.get(settings.groups_claim) or []
    names = [stated] if isinstance(stated, str) else stated
    groups = [group for name, group in settings.groups.items() if name in names]
    with ledger.write() as session:
        user = session.scalar(select(User).where(User.subject == subject))
        if user and not groups:
            session.execute(delete(Login).where(Login.user == user.name))
        elif groups:
            if user is None:
                name = _name(claims)
                is_free = bool(name) and session.get(User, name) is None
                user = User(
                    name=name if is_free else f"{name}-{subject[:_SUFFIX_CHARS]}", subject=subject, enabled=True
                )
            user.full_name = _full_name(claims) or user.name
            _grant(user, groups)
            session.add(user)
    if user is None or not groups or not user.enabled:
        raise OperatorError("you are in no group that may use this console, or your account is disabled")
    return user


def _grant(user: User, groups: list[Group]) -> None:
    """Give a user the sites of their groups, and each role that holds at every one of those sites."""
    user.sites = _sites_of(groups)
    user.may_sign = _sites_of([group for group in groups if group.role == "reader"]) == user.sites
    user.administers = _sites_of([group for group in groups if group.role == "administrator"]) == user.sites


def _sites_of(groups: list[Group]) -> list[str] | None:
    """Return the sites that the groups see, or None for all."""
    sites: set[str] = set()
    for group in groups:
        if not isinstance(group.sites, tuple):
            return None
        sites.update(group.sites)
    return sorted(sites)


def _name(claims: Claims) -> str:
    stated = str(claims.get("preferred_username") or claims.get("email") or "")
    return re.sub(r"[^\w.@+-]", "", stated.casefold())[:_MAX_NAME_CHARS]


def _full_name(claims: Claims) -> str:
    """Return the claimed name, without the characters that a DICOM person name cannot hold."""
    printable = "".join(filter(str.isprintable, str(claims.get("name") or "")))
    return re.sub(r"[\\^=]", " ", printable)[:_MAX_FULL_NAME_CHARS].strip()
