"""Log in through the OpenID Connect provider. These routes need no login."""

import hmac
import logging
from dataclasses import astuple
from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from opgnode.access import audit, logins
from opgnode.config.console import Oidc
from opgnode.console.login import CurrentNode, is_over_tls, principal, set_login_cookie
from opgnode.errors import OperatorError
from opgnode.storage.node import Node
from opgnode_dicom.errors import PeerError

router = APIRouter(prefix="/sign-on", tags=["access"])

_log = logging.getLogger(__name__)
_COOKIE = "opgnode_sign_on"
_ATTEMPT_S = 600
_MAX_ERROR_CHARS = 64


@router.get("")
def is_offered(node: CurrentNode) -> bool:
    """Return whether a provider is set."""
    return node.settings.console.oidc is not None


@router.get("/start", response_class=RedirectResponse)
def start_sign_on(request: Request, node: CurrentNode) -> Response:
    """Send the browser to the provider."""
    from opgnode.access.provider import Attempt, Provider  # slow to import

    attempt = Attempt()
    try:
        response = RedirectResponse(Provider(_settings(node)).login_url(attempt))
    except (PeerError, OperatorError) as error:
        return _failure(error)
    secrets = ".".join(astuple(attempt))
    response.set_cookie(_COOKIE, secrets, _ATTEMPT_S, httponly=True, samesite="lax", secure=is_over_tls(request))
    return response


@router.get("/return", response_class=RedirectResponse)
def finish_sign_on(request: Request, node: CurrentNode, code: str = "", state: str = "", error: str = "") -> Response:
    """Take the provider's answer, log the user in, and open the console."""
    from opgnode.access.provider import Attempt, Provider
    from opgnode.access.provider_users import user_of_claims

    settings = _settings(node)
    try:
        attempt = Attempt(*request.cookies.get(_COOKIE, "").split(".")[:3])
        if not hmac.compare_digest(state.encode(), attempt.state.encode()) or not state:
            raise OperatorError("it was begun too long ago or in another browser; begin again")
        if not code:
            raise OperatorError(f"the provider refused it with {error[:_MAX_ERROR_CHARS]!r}")
        user = user_of_claims(node.ledger, settings, Provider(settings).claims(attempt, code))
    except (PeerError, OperatorError) as failure:
        return _failure(failure)
    audit.note(node.ledger, principal(user, request, node), "logged in by single sign-on")
    response = RedirectResponse(f"{settings.console_url}/")
    response.delete_cookie(_COOKIE)
    set_login_cookie(request, response, logins.start(node.ledger, user))
    return response


def _settings(node: Node) -> Oidc:
    if node.settings.console.oidc is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "no single sign-on is set")
    return node.settings.console.oidc


def _failure(error: Exception) -> Response:
    """Log a failed sign-on, and return it as plain text for the browser's window."""
    _log.warning("single sign-on failed", extra={"reason": str(error)})
    return PlainTextResponse(f"The login failed: {error}.", HTTPStatus.FORBIDDEN)
