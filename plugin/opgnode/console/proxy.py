"""Read what a trusted reverse proxy says of a request: which user sent it, and from where."""

import hmac
from ipaddress import ip_address

from fastapi import Request

from opgnode.config.console import Proxy

_MAX_ADDRESS_CHARS = 64


def user_named_by_proxy(request: Request, proxy: Proxy | None) -> str | None:
    """Return the name in the proxy's user header, or None if it is empty or the request is not the proxy's.

    A repeated header gives a name with a comma, which no user has.
    """
    if proxy is None or not _comes_from(proxy, request):
        return None
    header = ",".join(request.headers.getlist(proxy.user_header))
    # Starlette decodes headers as Latin-1, while proxies send UTF-8.
    return header.encode("latin-1").decode(errors="replace") or None


def client_address(request: Request, proxy: Proxy | None) -> str:
    """Return the browser's address: the last that the trusted proxy forwards, or else the connection's own."""
    forwarded = ",".join(request.headers.getlist("X-Forwarded-For")).split(",")[-1].strip()
    if forwarded and proxy is not None and _comes_from(proxy, request):
        return forwarded[:_MAX_ADDRESS_CHARS]
    return request.client.host if request.client else ""


def _comes_from(proxy: Proxy, request: Request) -> bool:
    """Return whether a request has the proxy's address and its secret. Any browser on its machine has the address."""
    if request.client is None:
        return False
    if not any(ip_address(request.client.host) in network for network in proxy.addresses):
        return False
    secret = request.headers.get("X-Proxy-Secret", "").encode("latin-1")
    return hmac.compare_digest(secret, proxy.secret.get_secret_value().encode())
