"""TLS 1.2 or later, with the peer always verified."""

import ssl

from opgnode.config.connections import Tls
from opgnode.errors import OperatorError


def server_context(tls: Tls | None) -> ssl.SSLContext | None:
    """The context for a port of ours. With a `ca_file`, only clients that hold a certificate from it get in."""
    if tls is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if tls.ca_file else ssl.CERT_NONE
    _load_files(context, tls)
    return context


def client_context(tls: Tls) -> ssl.SSLContext:
    """The context for calling a peer. It trusts the `ca_file`, or else the system's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if tls.ca_file else ssl.create_default_context()
    _load_files(context, tls)
    return context


def _load_files(context: ssl.SSLContext, tls: Tls) -> None:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if tls.ca_file:
            context.load_verify_locations(tls.ca_file)
        if tls.certificate_file:
            context.load_cert_chain(tls.certificate_file, tls.key_file, password="")
    except OSError as error:
        files = ", ".join(str(file) for file in (tls.ca_file, tls.certificate_file, tls.key_file) if file)
        raise OperatorError(f"{files}: not readable as PEM certificates and a matching, unencrypted key") from error
