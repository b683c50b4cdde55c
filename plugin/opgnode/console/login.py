"""Log in and out, and give every other route its node and its user."""

import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import APIKeyCookie
from pydantic import BaseModel, Field

from opgnode.access import accounts, audit, logins
from opgnode.access.audit import Principal
from opgnode.access.passwords import MAX_PASSWORD_CHARS
from opgnode.console.page_language import PageWording
from opgnode.console.proxy import client_address, user_named_by_proxy
from opgnode.storage.ledger.schema import User
from opgnode.storage.node import Node
from opgnode_reporting.wording import Notation

router = APIRouter(tags=["access"])

_COOKIE = "opgnode_login"
_BROWSER_COOKIE = "opgnode_browser"
"""It lets nobody in, and only tells this browser's failed attempts from those of others."""
_BROWSER_COOKIE_S = 365 * 24 * 3600
_Token = Annotated[str | None, Depends(APIKeyCookie(name=_COOKIE, auto_error=False))]


class Credentials(BaseModel):
    """What the login form sends."""

    name: str = Field(max_length=100)
    password: str = Field(max_length=MAX_PASSWORD_CHARS)


class Identity(BaseModel):
    """The user who is logged in, and how long the login lasts while unused."""

    name: str
    full_name: str
    may_sign: bool
    administers: bool
    """These two hold at one of their sites or more."""
    upload_sites: list[str]
    """Those at which they sign."""
    by_proxy: bool
    idle_minutes: float
    language: str
    notation: Notation
    """These two are their site's."""


def _current_node(request: Request) -> Node:
    node: Node = request.app.state.node
    return node


CurrentNode = Annotated[Node, Depends(_current_node)]
"""A route's parameter of this type is the node that the console serves."""


def _wake(request: Request) -> Callable[[], None]:
    wake: Callable[[], None] = request.app.state.wake
    return wake


Wake = Annotated[Callable[[], None], Depends(_wake)]
"""A route calls its parameter of this type to tell the workers that there is something to do."""


def _current_user(request: Request, node: CurrentNode, token: _Token) -> Principal:
    settings = node.settings.console
    name = user_named_by_proxy(request, settings.proxy)
    if name is not None:
        user = accounts.find(node.ledger, name)
        if user is None or not user.enabled:
            raise HTTPException(HTTPStatus.FORBIDDEN, "the proxy names a user who has not been added, or is disabled")
    else:
        idle_s = settings.idle_minutes * 60
        user = logins.user_of_token(node.ledger, token or "", idle_s, renew=not is_poll(request))
        if user is None:
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "log in first")
    if unquote(request.headers.get("X-Page-User", user.name)) != user.name:
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "somebody else has logged in in this browser; log in again")
    return principal(user, request, node)


CurrentUser = Annotated[Principal, Depends(_current_user)]
"""A route's parameter of this type is the user who sent the request. Without one, the answer is 401."""


def _current_reader(user: CurrentUser, wording: PageWording) -> Principal:
    reader = user.as_reader()
    if reader is None:
        raise HTTPException(HTTPStatus.FORBIDDEN, wording.say("only a reader of this site may do this"))
    return reader


Reader = Annotated[Principal, Depends(_current_reader)]
"""The user, with only the sites at which they sign. If there are none, the answer is 403."""


def _current_administrator(user: CurrentUser, wording: PageWording) -> Principal:
    administrator = user.as_administrator()
    if administrator is None:
        raise HTTPException(HTTPStatus.FORBIDDEN, wording.say("only an administrator may do this"))
    return administrator


Administrator = Annotated[Principal, Depends(_current_administrator)]
"""The user, with only the sites that they administer. If there are none, the answer is 403."""


def is_poll(request: Request) -> bool:
    """Say whether a page sent this request to refresh itself. Such a request does not keep its user logged in."""
    return request.headers.get("X-Requested-With") == "poll"


def is_over_tls(request: Request) -> bool:
    """Return whether the browser uses HTTPS, to us or to a proxy."""
    return "https" in (request.url.scheme, request.headers.get("X-Forwarded-Proto"))


def set_login_cookie(request: Request, response: Response, token: str) -> None:
    """Hand a login to the browser."""
    response.set_cookie(_COOKIE, token, httponly=True, samesite="strict", secure=is_over_tls(request))


@router.post("/login")
def log_in(
    credentials: Credentials, request: Request, response: Response, node: CurrentNode, wording: PageWording
) -> None:
    """Check the password, and set the cookie that the other routes need."""
    user = accounts.find(node.ledger, credentials.name)
    browser = request.cookies.get(_BROWSER_COOKIE) or secrets.token_urlsafe()
    address = client_address(request, node.settings.console.proxy)
    token = logins.log_in(node.ledger, user, credentials.password, address, browser)
    if user:
        audit.note(node.ledger, principal(user, request, node), "logged in" if token else "failed to log in")
    if token is None:
        detail = wording.say("the name or the password is wrong; after five failures, wait a minute")
        raise HTTPException(HTTPStatus.UNAUTHORIZED, detail)
    set_login_cookie(request, response, token)
    over_tls = is_over_tls(request)
    response.set_cookie(_BROWSER_COOKIE, browser, _BROWSER_COOKIE_S, httponly=True, samesite="strict", secure=over_tls)


@router.post("/logout")
def log_out(user: CurrentUser, response: Response, node: CurrentNode, token: _Token) -> None:
    """End this login, and delete its cookie."""
    logins.log_out(node.ledger, token or "")
    audit.note(node.ledger, user, "logged out")
    response.delete_cookie(_COOKIE)


@router.get("/me")
def me(user: CurrentUser, request: Request, node: CurrentNode) -> Identity:
    """Say who is logged in. The pages also call this to learn that a login has ended."""
    settings = node.settings.console
    site = node.settings.all_sites.get(user.sites[0], node.settings) if user.sites else node.settings
    return Identity(
        name=user.name,
        full_name=user.full_name,
        may_sign=user.as_reader() is not None,
        administers=user.as_administrator() is not None,
        upload_sites=list(filter(user.signs, user.sites or node.settings.all_sites)),
        language=site.language,
        notation=site.notation,
        by_proxy=user_named_by_proxy(request, settings.proxy) is not None,
        idle_minutes=settings.idle_minutes,
    )


def principal(user: User, request: Request, node: Node) -> Principal:
    """Return the user as the sender of this request."""
    address = client_address(request, node.settings.console.proxy)
    sites = None if user.sites is None else tuple(user.sites)
    return Principal(
        name=user.name,
        full_name=user.full_name,
        may_sign=user.may_sign,
        address=address,
        sites=sites,
        administers=user.administers,
        signs_at=tuple(user.signs_at),
        administers_at=tuple(user.administers_at),
    )
