"""The settings of the review console, and of the ways to log in to it."""

from ipaddress import ip_network
from typing import Annotated, Literal

from pydantic import Field

from opgnode.config.connections import Connection, ServerTls
from opgnode.config.section import Section
from opgnode.config.values import ExactUrl, Name, Networks, OrganisationName, Port, Secret, Url

Role = Literal["viewer", "reader", "administrator"]


class Proxy(Section):
    """A reverse proxy that authenticates users, and names them in a header."""

    secret: Annotated[Secret, Field(min_length=16)]
    user_header: str = Field("X-Forwarded-User", pattern=r"^[A-Za-z0-9-]+$")
    addresses: Networks = (ip_network("127.0.0.1"), ip_network("::1"))


class Group(Section):
    """What the members of one of the provider's groups may do."""

    role: Role
    sites: Literal["all"] | Annotated[tuple[Name, ...], Field(min_length=1)] | None = None


class Oidc(Connection):
    """An OpenID Connect provider at which users log in."""

    issuer: ExactUrl
    client_id: str
    client_secret: Secret
    console_url: Url
    scope: str = "openid profile"
    groups_claim: str = "groups"
    groups: dict[str, Group] = Field(min_length=1)


class Console(Section):
    """The web pages in which readers review and sign."""

    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: Port | None = None
    tls: ServerTls | None = None
    proxy: Proxy | None = None
    oidc: Oidc | None = None
    idle_minutes: float = Field(30, gt=0)
    organisation: OrganisationName | None = None
