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

from opgnode.config.connections import Remote
from opgnode.config.console import Oidc
from opgnode.errors import OperatorError
from opgnode.http_client import WebPeer, json_object

Claims = dict[str, Any]

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384"]
_CLOCK_SKEW_S = 120
_VERIFIER_BYTES = 48
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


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
        schemes = {urlsplit(str(self._metadata.get(name))).scheme for name in _ENDPOINTS}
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
        """Redeem the code that the browser came back with, and return what its checked ID token says."""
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
            claims = jwt.decode(self._id_token(attempt, code), KeySet.import_key_set(keys), _ALGORITHMS).claims
            expected.validate(claims)
        except (JoseError, KeyError, ValueError) as error:
            raise OperatorError(f"the provider's ID token is not valid ({type(error).__name__})") from error
        return claims

    def _id_token(self, attempt: Attempt, code: str) -> str:
        settings = self._settings
        form = prepare_token_request(
            "authorization_code", code=code, redirect_uri=self._return_url, code_verifier=attempt.verifier
        )
        password = quote(settings.client_secret.get_secret_value(), safe="")
        with self._peer(username=quote(settings.client_id, safe=""), password=password) as peer:
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            answer = peer.request("POST", self._metadata["token_endpoint"], headers, form.encode())
        return str(json_object(answer)["id_token"])

    def _get(self, url: str) -> dict[str, Any]:
        with self._peer() as peer:
            return json_object(peer.request("GET", url, {"Accept": "application/json"}))

    def _peer(self, **credentials: Any) -> WebPeer:
        return WebPeer(Remote(tls=self._settings.tls, timeout_s=self._settings.timeout_s, **credentials))
