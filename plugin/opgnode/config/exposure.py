"""Refuse settings under which strangers could reach the node, or patient data would cross a network in clear text."""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError


def is_loopback(host: str) -> bool:
    """Whether a host name or an address is this machine's own loopback."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_listener(settings: Settings) -> None:
    """Raise OperatorError if anyone on the network could send an image, and so write to a chart."""
    has_client_certificates = settings.tls and settings.tls.ca_file
    if not (is_loopback(settings.host) or settings.allowed_addresses or has_client_certificates):
        raise OperatorError(
            f"on {settings.host}, anyone could send images and so write to any chart; list the senders with"
            " --allow-address or allowed_addresses, or require client certificates with tls.ca_file"
        )


def check_console(settings: Settings) -> None:
    """Raise OperatorError if passwords and patient data would leave the console unencrypted."""
    console = settings.console
    if console.enabled and not (is_loopback(console.host) or console.tls or console.proxy):
        raise OperatorError(f"the console on {console.host} would be unencrypted; set console.tls or console.proxy")
    if console.oidc:
        _check_urls(settings, "the login provider", [console.oidc.issuer])


def check_destinations(settings: Settings) -> None:
    """Raise OperatorError for a destination that is reached by plain HTTP, unless its host is listed."""
    for site_name, site in settings.all_sites.items():
        for name, destination in site.destinations.items():
            _check_urls(settings, f"the destination {name} of the site {site_name}", destination.urls)
    if webhook := settings.urgent_webhook:
        _check_urls(settings, "the webhook", [webhook.url, *webhook.token_urls])


def check_models(settings: Settings) -> None:
    """Raise OperatorError for a language model or a hosted detector that is reached by plain HTTP."""
    for name, model in settings.vlm.models.items():
        _check_urls(settings, f"the model {name}", [model.url])
    for name, expert in settings.experts.items():
        if expert.enabled and expert.endpoint:
            _check_urls(settings, f"the {name} expert", [expert.endpoint.url, *expert.endpoint.token_urls])


def _check_urls(settings: Settings, peer: str, urls: Iterable[str]) -> None:
    listed = {host.lower() for host in settings.plain_http_hosts}
    for url in urls:
        if not url.lower().startswith("http://"):
            continue
        host = urlsplit(url).hostname or ""
        if not is_loopback(host) and host not in listed:
            raise OperatorError(
                f"{peer} would get patient data and credentials in clear text; use https://, or ask for that with"
                f' --plain-http {host} or plain_http_hosts = ["{host}"]'
            )
