"""What a site can set. `opgnode.config.loading` fills these in from a file, the environment and flags."""

import math
from collections import Counter
from collections.abc import Collection
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    ValidationInfo,
    field_validator,
    model_validator,
)
from tzlocal import get_localzone

from opgnode.config.values import (
    AeTitle,
    AeTitles,
    BrokerUrl,
    CommaSeparated,
    DatabaseUrl,
    ExactUrl,
    FileNamePattern,
    HostAndPort,
    Language,
    Lines,
    Name,
    Networks,
    OrganisationName,
    PacsAddress,
    Port,
    Secret,
    Url,
    check_token,
)
from opgnode.errors import OperatorError
from opgnode_dicom.conformance import Limits
from opgnode_dicom.peer import Peer
from opgnode_models import ExpertName
from opgnode_models.weights import Precision
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import NORMAL_PHRASES
from opgnode_reporting.typed_text import TypedText
from opgnode_reporting.wording import Notation, Wording

DEFAULT_SITE = "default"

Kind = Literal["sr", "seg", "overlay", "gsps", "pdf"]
"""The DICOM objects that a PACS can get."""

Role = Literal["viewer", "reader", "administrator"]

_RESERVED_MODEL_NAMES = {"detectors", "toolbox", "budget"}
"""A report's steps and votes name these as their sources."""
_RETIRED_PACS_KEYS = ("seg_viewer_geometry", "seg_viewer_packing", "sr_viewer_labels")
"""Files of format 1 may have these. They chose between encodings, and there is now one."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _boolean_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("true or false has no meaning here")
        return value


class Tls(_Section):
    """PEM files: our certificate and its key, and the authority that the peer must be certified by."""

    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    ca_file: FilePath | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file")
        return self


class OAuth(_Section):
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


class Connection(_Section):
    """How we connect to another system."""

    tls: Tls | None = None
    timeout_s: float = Field(30, gt=0, le=600)


class Remote(Connection):
    """A connection on which we may have to prove who we are."""

    token: Secret | None = None
    oauth: OAuth | None = None
    username: str = ""
    password: Secret | None = None

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        given = [credential for credential in (self.token, self.oauth, self.username) if credential]
        if len(given) > 1:
            raise ValueError("give only one of token, oauth and username")
        check_token(self.token)
        return self


class Endpoint(Remote):
    """A hosted detector."""

    url: Url
    api_key: Secret | None = None


class ExpertSettings(_Section):
    """Switches off, tunes or replaces one expert."""

    enabled: bool = True
    threshold: float | None = Field(None, gt=0, le=1)
    checkpoint: Path | None = None
    first_class_index: int | None = Field(None, ge=0, le=1000)
    endpoint: Endpoint | None = None
    classes: dict[str, Annotated[str, BeforeValidator(str)]] = {}
    tiled: bool | None = None
    preprocess: bool | None = None

    @model_validator(mode="after")
    def _one_replacement(self) -> Self:
        if self.checkpoint and self.endpoint:
            raise ValueError("give only one of checkpoint and endpoint")
        if not self.replaced and (self.classes or self.tiled is not None or self.preprocess is not None):
            raise ValueError("classes, tiled and preprocess need a checkpoint or an endpoint")
        return self

    @property
    def replaced(self) -> bool:
        """Whether a site's own model stands in for the bundled expert."""
        return bool(self.checkpoint or self.endpoint)


class Pacs(Remote):
    """An archive, reached by DICOM or DICOMweb."""

    address: PacsAddress
    objects: Annotated[tuple[Kind, ...], CommaSeparated, Field(min_length=1)] = ("sr", "seg", "overlay")
    compress: bool = True
    rejection_notes: bool = True
    forward: Literal["absent", "always", "never"] = "absent"

    @model_validator(mode="before")
    @classmethod
    def _without_retired_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key: value for key, value in table.items() if key not in _RETIRED_PACS_KEYS}

    @property
    def is_web(self) -> bool:
        """Whether the address is a DICOMweb URL, and not AET@HOST:PORT."""
        return "://" in self.address


class Fhir(Remote):
    """An EHR with a FHIR R4 interface."""

    url: Url
    create_patients: bool = True
    identifier_systems: dict[str, Annotated[str, Field(pattern=r"^[a-z]+:\S+$")]] = {}


class Hl7(Connection):
    """A system that takes HL7 v2 messages over MLLP."""

    address: HostAndPort
    application: TypedText = ""
    facility: TypedText = ""


def _local_time_zone() -> ZoneInfo:
    return ZoneInfo(getattr(get_localzone(), "key", None) or "UTC")


class Site(_Section):
    """A practice: where its results go, and how its patients are known."""

    pacs: Pacs | None = None
    fhir: Fhir | None = None
    hl7: Hl7 | None = None
    results_folder: Path | None = None
    watch_folder: Path | None = None
    file_name_pattern: FileNamePattern | None = None
    issuer: str = ""
    organisation: OrganisationName | None = None
    language: Language = "en"
    notation: Annotated[Notation, BeforeValidator(lambda name: str(name).lower())] = "fdi"
    letterhead: Annotated[tuple[TypedText, ...], Lines, Field(max_length=8)] = ()
    logo_file: FilePath | None = None
    normal_phrases: dict[SectionId, Annotated[TypedText, Field(min_length=1, max_length=2000)]] = {}
    catch_up_days: int = Field(0, ge=0, le=365)
    time_zone: ZoneInfo = Field(default_factory=_local_time_zone)
    archive_ae_titles: AeTitles | None = None
    """Senders that keep every image that they send. None means the PACS, under the AE title of its address."""

    @model_validator(mode="after")
    def _issuer_is_mapped(self) -> Self:
        """A slip here would file every report under a new patient."""
        systems = self.fhir.identifier_systems if self.fhir else {}
        if self.issuer and systems and self.issuer not in systems:
            raise ValueError(f"the issuer {self.issuer} is not among fhir.identifier_systems")
        return self

    @field_validator("logo_file")
    @classmethod
    def _is_a_picture(cls, file: Path | None) -> Path | None:
        if file and not file.read_bytes().startswith((b"\x89PNG", b"\xff\xd8\xff")):
            raise ValueError("expected a PNG or JPEG file")
        return file

    @property
    def wording(self) -> Wording:
        """The language and the notation of its reports."""
        return Wording(self.language, self.notation)

    def normal_phrase(self, section: SectionId) -> str:
        """What its readers insert, by one key, into a section that shows nothing abnormal."""
        return self.normal_phrases.get(section) or self.wording.say(NORMAL_PHRASES[section])

    def is_archive(self, calling_ae_title: str) -> bool:
        """Whether a sender of this site is known to keep what it sends, so that our copy is not the only one."""
        if self.archive_ae_titles is not None:
            return calling_ae_title in self.archive_ae_titles
        if self.pacs is None or self.pacs.is_web:
            return False
        return calling_ae_title == Peer.parse(self.pacs.address).ae_title


class NamedSite(Site):
    """A site besides the top level, and the senders that it claims."""

    calling_ae_titles: AeTitles = ()

    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not self.calling_ae_titles and not self.watch_folder:
            raise ValueError("a site needs calling_ae_titles or a watch_folder")
        return self


class ModelSettings(_Section):
    """A vision-language model at an OpenAI-compatible endpoint."""

    url: Url
    model: str = Field(min_length=1, max_length=200)
    api_key: Secret | None = None
    tls: Tls | None = None
    timeout_s: float = Field(60, gt=0)
    max_tokens: int = Field(1500, ge=16)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    max_images: int = Field(4, ge=1, le=4)
    image_px: int = Field(1536, ge=224, le=2048)
    thinks: bool = False
    reasoning_with_tools: bool = True
    unsupported: tuple[Literal["max_tokens", "response_format", "temperature"], ...] = ()

    @model_validator(mode="after")
    def _key_fits_a_header(self) -> Self:
        check_token(self.api_key)
        return self


class Vlm(_Section):
    """The language models, and what they may spend on one image."""

    models: dict[Name, ModelSettings] = {}
    lead: str | None = None
    policy: Literal["evidence", "consensus"] = "evidence"
    max_calls: int = Field(60, ge=3)
    time_s: float = Field(180, gt=0, le=3600)
    parallel_jobs: int = Field(2, ge=1, le=32)

    @model_validator(mode="after")
    def _independent(self) -> Self:
        if len({entry.model.casefold() for entry in self.models.values()}) < len(self.models):
            raise ValueError("one model is listed twice, and would vote twice")
        reserved = self.models.keys() & _RESERVED_MODEL_NAMES
        if reserved:
            raise ValueError(f"the name {min(reserved)} is taken")
        if self.lead and self.lead not in self.models:
            raise ValueError(f"the lead {self.lead} is not among the models")
        return self


def _require_certificate(tls: Tls | None) -> None:
    if tls and not tls.certificate_file:
        raise ValueError("tls needs a certificate_file")


class Proxy(_Section):
    """A reverse proxy that authenticates users, and names them in a header."""

    secret: Annotated[Secret, Field(min_length=16)]
    user_header: str = Field("X-Forwarded-User", pattern=r"^[A-Za-z0-9-]+$")
    addresses: Networks = (ip_network("127.0.0.1"), ip_network("::1"))


class Group(_Section):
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


class Console(_Section):
    """The web pages in which readers review and sign."""

    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: Port | None = None
    tls: Tls | None = None
    proxy: Proxy | None = None
    oidc: Oidc | None = None
    idle_minutes: float = Field(30, gt=0)
    organisation: OrganisationName | None = None

    @model_validator(mode="after")
    def _certified(self) -> Self:
        _require_certificate(self.tls)
        return self


class Retention(_Section):
    """Days until a source is purged, where `opgnode.jobs.retention` allows that at all. None means never."""

    delivered_days: float | None = Field(30, ge=0)
    skipped_days: float | None = Field(30, ge=0)
    names_days: float | None = Field(None, ge=1)
    """Until a job whose source is purged is erased altogether."""

    @model_validator(mode="before")
    @classmethod
    def _never(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key: None if str(days).lower() in ("never", "false") else days for key, days in table.items()}

    @property
    def shortest_days(self) -> float:
        """The shortest period. Infinite if nothing is ever purged."""
        periods = (self.delivered_days, self.skipped_days, self.names_days)
        return min((days for days in periods if days is not None), default=math.inf)


def _without_booleans(table: Any) -> Any:
    if isinstance(table, dict) and any(isinstance(value, bool) for value in table.values()):
        raise ValueError("true or false has no meaning here")
    return table


def _positive(limits: Limits) -> Limits:
    for name, value in vars(limits).items():
        least = 0 if name == "free_disk_mb" else 1
        if value < least:
            raise ValueError(f"{name} is too small")
    return limits


def _check_broker_tls(url: str, tls: Tls | None) -> None:
    if url.startswith("amqp") and "ssl_" in urlsplit(url).query:
        raise ValueError("an AMQP broker_url takes no ssl_ options; name the files in the table broker_tls")
    if tls and not url.startswith(("amqps://", "rediss://")):
        raise ValueError("broker_tls needs a broker_url that starts with amqps:// or rediss://")


def _check_folders(sites: Collection[Site]) -> None:
    """A file in a shared folder would belong to two sites, and a result in a watched one would come in again."""
    watched = [site.watch_folder for site in sites if site.watch_folder]
    results = [site.results_folder for site in sites if site.results_folder]
    for folder in watched:
        if sum(other.is_relative_to(folder) for other in [*watched, *results]) > 1:
            raise ValueError("a watch_folder must not be or hold another watch_folder or a results_folder")


class Settings(Site):
    """The top level is also the site of every sender that no named site claims."""

    format_version: Literal[1] = 1
    ae_title: AeTitle = "OPGNODE"
    host: str = Field("127.0.0.1", min_length=1)
    port: Port = 11112
    http_host: str = Field("127.0.0.1", min_length=1)
    http_port: Port | None = None
    tls: Tls | None = None
    allowed_ae_titles: AeTitles = ()
    allowed_addresses: Networks = ()
    plain_http_hosts: Annotated[tuple[str, ...], CommaSeparated] = ()
    data_dir: Path = Path("opgnode-data")
    database_url: DatabaseUrl | None = None
    broker_url: BrokerUrl | None = None
    broker_tls: Tls | None = None
    workers: int = Field(1, ge=0, le=64)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    weights: Path | None = None
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d{1,2})?)$")
    precision: Precision = "int8"
    batch_size: int = Field(1, ge=1, le=32)
    experts: dict[ExpertName, ExpertSettings] = {}
    limits: Annotated[Limits, BeforeValidator(_without_booleans), AfterValidator(_positive)] = Limits()
    vlm: Vlm = Vlm()
    console: Console = Console()
    retention: Retention = Retention()
    sites: dict[Name, NamedSite] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        claims: Counter[str] = Counter()
        for site in self.sites.values():
            claims.update(set(site.calling_ae_titles))
        shared = [title for title, count in claims.items() if count > 1]
        if shared:
            raise ValueError(f"the calling AE title {min(shared)} belongs to two sites")
        if DEFAULT_SITE in self.sites:
            raise ValueError(f"the site name {DEFAULT_SITE} is taken by the top level")
        self._check_groups()
        _check_folders(self.all_sites.values())
        _require_certificate(self.tls)
        _check_broker_tls(self.broker_url.get_secret_value() if self.broker_url else "", self.broker_tls)
        return self

    def _check_groups(self) -> None:
        for group in self.console.oidc.groups.values() if self.console.oidc else ():
            if self.sites and group.sites is None:
                raise ValueError('each of console.oidc.groups needs its sites, or sites = "all"')
            if isinstance(group.sites, tuple) and not self.all_sites.keys() >= set(group.sites):
                raise ValueError("one of console.oidc.groups names a site that there is not")

    @property
    def all_sites(self) -> dict[str, Site]:
        """Every site by name, the top level first.

        A named site inherits the time zone, language and notation, and nothing that says where data goes.
        """
        return {DEFAULT_SITE: self, **self.sites}

    def require_site(self, name: str) -> Site:
        """The site that an operator named. Raises OperatorError if there is none."""
        if name not in self.all_sites:
            raise OperatorError(f"there is no site {name}; there are {', '.join(self.all_sites)}")
        return self.all_sites[name]

    def site_of(self, calling_ae_title: str) -> str:
        """The name of the site that a new image from this sender arrives under. A job stores it, and keeps it."""
        for name, site in self.sites.items():
            if calling_ae_title in site.calling_ae_titles:
                return name
        return DEFAULT_SITE
