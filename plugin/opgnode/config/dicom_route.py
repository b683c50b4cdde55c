"""How a PACS of the settings is reached over DICOM, both to send to it and to fetch from it."""

from opgnode.config.destinations import Pacs
from opgnode.config.tls import client_context
from opgnode_dicom.peer import Peer, Route


def dicom_route(ae_title: str, pacs: Pacs) -> Route:
    """The route to a PACS whose address is AET@HOST:PORT. Raises OperatorError if its TLS files cannot be read."""
    tls = client_context(pacs.tls) if pacs.tls else None
    return Route(Peer.parse(pacs.address), ae_title, tls, pacs.timeout_s)
