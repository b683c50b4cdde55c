"""What holds for every request: no cross-site change, no oversized body, nothing cached, framed or fetched."""

import logging
from http import HTTPStatus
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opgnode.config.console import Proxy
from opgnode.console.page_language import page_wording
from opgnode.storage.ledger.database import LedgerUnavailable
from opgnode_dicom.conformance import MB
from opgnode_reporting.wording import Wording

_log = logging.getLogger(__name__)

_BODY_LIMIT_MB = 1
_DRAFT_LIMIT_MB = 8
"""A draft comes with its undo history."""
_UPLOAD_PATH = "/api/uploads"
_SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class SecurityMiddleware:
    """Refuses cross-site and oversized requests, adds the security headers, and answers unexpected errors."""

    def __init__(self, app: ASGIApp, upload_limit_mb: int, proxy: Proxy | None) -> None:
        self._app = app
        self._proxy = proxy
        self._upload_limit_mb = upload_limit_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        try:
            responder = self._refusal(scope) or self._app
            await responder(scope, receive, send_with_headers)
        except Exception as error:
            _log.exception("console request failed")
            await _failure_response(error, page_wording(HTTPConnection(scope)))(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        """Return the answer to a request that must not reach a route, or None."""
        if self._bypasses_the_proxy(scope):
            return error_response(HTTPStatus.FORBIDDEN, "this console is reached only through its proxy")
        if scope["method"] in ("GET", "HEAD"):
            return None
        headers = Headers(scope=scope)
        if _may_be_cross_site(headers):
            detail = "this needs an X-Requested-With header, and must come from the console's own pages"
            return error_response(HTTPStatus.FORBIDDEN, detail)
        if "Transfer-Encoding" in headers:
            return error_response(HTTPStatus.LENGTH_REQUIRED, "state the Content-Length")
        limit_mb = _DRAFT_LIMIT_MB if scope["path"].endswith("/saved-draft") else _BODY_LIMIT_MB
        if scope["path"] == _UPLOAD_PATH:
            limit_mb = self._upload_limit_mb
        if int(headers.get("Content-Length", 0)) > limit_mb * MB:
            wording = page_wording(HTTPConnection(scope))
            return error_response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, wording.say("the limit is {mb} MB", mb=limit_mb))
        return None

    def _bypasses_the_proxy(self, scope: Scope) -> bool:
        """Return whether a request comes in clear text from another machine that is not the proxy."""
        if self._proxy is None or scope["scheme"] == "https":
            return False
        address = ip_address(scope["client"][0])
        return not address.is_loopback and not any(address in network for network in self._proxy.addresses)


def error_response(status: HTTPStatus, detail: str) -> JSONResponse:
    """Return an error in the API's one form, `{"detail": "..."}`."""
    return JSONResponse({"detail": detail}, status.value)


def _may_be_cross_site(headers: Headers) -> bool:
    """Return whether another site's page may have sent this. It cannot set a header, as no CORS preflight passes."""
    return "X-Requested-With" not in headers or headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"


def _failure_response(error: Exception, wording: Wording) -> JSONResponse:
    if isinstance(error, LedgerUnavailable):
        return error_response(HTTPStatus.SERVICE_UNAVAILABLE, wording.say("the ledger does not answer"))
    return error_response(HTTPStatus.INTERNAL_SERVER_ERROR, wording.say("it failed; see the node's log"))
