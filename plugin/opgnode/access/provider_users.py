"""Turn a sign-on provider's claims into a user. Their groups set their rights anew at every login."""

import hashlib
import re

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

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
    names = _group_names(claims.get(settings.groups_claim))
    groups = [group for name, group in settings.groups.items() if {name, f"/{name}"} & names]  # Keycloak sends paths
    with ledger.write() as session:
        user = session.scalar(select(User).where(User.subject == subject))
        if user and not groups:
            session.execute(delete(Login).where(Login.user == user.name))
        elif groups:
            user = user or _new_user(session, subject, claims)
            given_here = "" if user.full_name == user.name else user.full_name  # a login is no name to sign with
            user.full_name = _full_name(claims) or given_here
            _grant(user, groups)
            session.add(user)
    if settings.groups_claim not in claims:
        raise OperatorError(
            f"the provider sent no claim `{settings.groups_claim}`, so you are in no group;"
            " whoever runs the node should check `scope` and `groups_claim` under console.oidc"
        )
    if user is None or not groups:
        raise OperatorError(f"you are in no group that may use this console; yours are {sorted(names)}")
    if not user.enabled:
        raise OperatorError("your account is disabled; an administrator can enable it")
    return user


def _group_names(claim: object) -> set[str]:
    """Return the names in a claim, which may be a list, an object with the names as its keys, or a single value."""
    if claim is None:
        return set()
    return set(map(str, claim)) if isinstance(claim, list | dict) else {str(claim)}


def _new_user(session: Session, subject: str, claims: Claims) -> User:
    name = _name(claims)
    if not name or session.get(User, name) is not None:
        name = f"{name or 'user'}-{subject[:_SUFFIX_CHARS]}"
    return User(name=name, full_name="", subject=subject, enabled=True)


def _grant(user: User, groups: list[Group]) -> None:
    """Give a user the sites of their groups, and each group's role at that group's sites."""
    reader_sites = _sites_of([group for group in groups if group.role == "reader"])
    administered_sites = _sites_of([group for group in groups if group.role == "administrator"])
    user.sites = _sites_of(groups)
    user.may_sign = reader_sites == user.sites
    user.signs_at = [] if user.may_sign else reader_sites or []
    user.administers = administered_sites == user.sites
    user.administers_at = [] if user.administers else administered_sites or []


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
    stated = claims.get("name")
    if not stated and claims.get("family_name"):
        stated = f"{claims.get('given_name') or ''} {claims['family_name']}"
    printable = "".join(filter(str.isprintable, str(stated or "")))
    return re.sub(r"[\\^=]", " ", printable)[:_MAX_FULL_NAME_CHARS].strip()
