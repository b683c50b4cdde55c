"""The settings of a connection to another system: TLS, the timeout and credentials."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, FilePath, model_validator

from opgnode.config.section import Section
from opgnode.config.values import ExactUrl, Secret, Token


class Tls(Section):
    """PEM files: our certificate and its key, and the authority that the peer must be certified by."""

    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    ca_file: FilePath | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file")
        return self


def _require_certificate(tls: Tls) -> Tls:
    if not tls.certificate_file:
        raise ValueError("tls needs a certificate_file")
    return tls


ServerTls = Annotated[Tls, AfterValidator(_require_certificate)]
"""For a port of ours."""


class OAuth(Section):
    """The client credentials grant (RFC 6749 4.4), with a secret or with a signed assertion (RFC 7523)."""

    token_url: ExactUrl
    client_id: str
    client_secret: Secret | None = None
    private_key_file: FilePath | None = None
    key_id: str = ""
    scope: str = ""

    @model_validator(mode="after")
    def _one_proof(self) -> Self:
        if (self.client_secret is None) == (self.private_key_file is None):
            raise ValueError("give either client_secret or private_key_file")
        if self.private_key_file and not self.key_id:
            raise ValueError("private_key_file needs the key_id under which the server knows the key")
        return self


class Connection(Section):
    """How we connect to another system."""

    tls: Tls | None = None
    timeout_s: float = Field(30, gt=0, le=600)


class Remote(Connection):
    """A connection on which we may have to prove who we are."""

    token: Token | None = None
    oauth: OAuth | None = None
    username: str = ""
    password: Secret | None = None

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        given = [credential for credential in (self.token, self.oauth, self.username) if credential]
        if len(given) > 1:
            raise ValueError("give only one of token, oauth and username")
        return self

    @property
    def token_urls(self) -> list[str]:
        """The URL that gets our OAuth credentials, if there is one."""
        return [self.oauth.token_url] if self.oauth else []
