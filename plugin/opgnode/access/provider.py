"""Ask an OpenID Connect provider who somebody is: the authorisation code flow, with PKCE."""

import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from opgnode.config.connections import Remote
from opgnode.config.console import Oidc
from opgnode.errors import OperatorError
from opgnode.http_client import WebPeer, json_object

Claims = dict[str, Any]

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384"]
_CLOCK_SKEW_S = 120
_VERIFIER_BYTES = 48
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_USER_INFO = "userinfo_endpoint"


class _TokenRegistry(JWSRegistry):
    """Takes a header that holds a key or a chain of certificates."""

    max_header_length = 32_000


@dataclass(frozen=True)
class Attempt:
    """The secrets that tie the provider's answer to the browser that asked."""

    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(_VERIFIER_BYTES))


class Provider:
    """A client of the provider. Every method, and the constructor, raises PeerError or OperatorError."""

    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._return_url = f"{settings.console_url}/api/sign-on/return"
        self._metadata = self._get(f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration")
        if self._metadata.get("issuer") != settings.issuer:
            raise OperatorError("the provider calls itself otherwise than console.oidc.issuer")
        endpoints = [*_ENDPOINTS, _USER_INFO] if self._metadata.get(_USER_INFO) else _ENDPOINTS
        schemes = {urlsplit(str(self._metadata.get(name))).scheme for name in endpoints}
        if not schemes <= {"https", urlsplit(settings.issuer).scheme}:
            raise OperatorError("the provider names an endpoint without TLS, or none")

    def login_url(self, attempt: Attempt) -> str:
        """Return the address of the provider's login page."""
        return prepare_grant_uri(
            self._metadata["authorization_endpoint"],
            client_id=self._settings.client_id,
            response_type="code",
            redirect_uri=self._return_url,
            scope=self._settings.scope,
            state=attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
            prompt="login",  # or the next person at a shared computer would be let in as the last
        )

    def claims(self, attempt: Attempt, code: str) -> Claims:
        """Redeem the code that the browser came back with, and return what its checked ID token says.

        If that lacks the groups or the name, they are asked for at the UserInfo endpoint.
        """
        tokens = self._redeem(attempt, code)
        claims = self._checked_claims(attempt, str(tokens.get("id_token")))
        if claims.keys() >= {self._settings.groups_claim, "name"} or not self._metadata.get(_USER_INFO):
            return claims
        user_info = self._get(self._metadata[_USER_INFO], token=tokens.get("access_token"))
        return user_info | claims if user_info.get("sub") == claims["sub"] else claims  # OIDC Core 5.3.2

    def _checked_claims(self, attempt: Attempt, id_token: str) -> Claims:
        registry = _TokenRegistry(algorithms=_ALGORITHMS, strict_check_header=False)  # RFC 7515 4: ignore unknown ones
        keys: Any = self._get(self._metadata["jwks_uri"])
        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_S,
            iss={"essential": True, "value": self._settings.issuer},
            aud={"essential": True, "value": self._settings.client_id},
            nonce={"essential": True, "value": attempt.nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(id_token, KeySet.import_key_set(keys), registry=registry).claims
            expected.validate(claims)
        except (JoseError, KeyError, ValueError) as error:
            raise OperatorError(f"the provider's ID token is not valid ({type(error).__name__})") from error
        return claims

    def _redeem(self, attempt: Attempt, code: str) -> dict[str, Any]:
        settings = self._settings
        form = prepare_token_request(
            "authorization_code", code=code, redirect_uri=self._return_url, code_verifier=attempt.verifier
        )
        password = quote(settings.client_secret.get_secret_value(), safe="")
        with self._peer(username=quote(settings.client_id, safe=""), password=password) as peer:
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            answer = peer.request("POST", self._metadata["token_endpoint"], headers, form.encode())
        return json_object(answer)

    def _get(self, url: str, **credentials: Any) -> dict[str, Any]:
        with self._peer(**credentials) as peer:
            return json_object(peer.request("GET", url, {"Accept": "application/json"}))

    def _peer(self, **credentials: Any) -> WebPeer:
        return WebPeer(Remote(tls=self._settings.tls, timeout_s=self._settings.timeout_s, **credentials))
