"""Ask a site's archive whether it holds images now: by storage commitment where it offers that, else by a query."""

from collections.abc import Collection
from pathlib import Path

from opgnode.config.destinations import Pacs
from opgnode.delivery.pacs_links import WebLink
from opgnode.faults import translated_errors
from opgnode.http_client import WebPeer
from opgnode_dicom import commitment, problems
from opgnode_dicom.commitment import Instance
from opgnode_dicom.files import read_header
from opgnode_dicom.query import Series, instance_uids
from opgnode_reporting.dicom.header import text_of


def instance_in(source: Path) -> Instance:
    """Return the UIDs of a stored image. Raises ImageError or OSError."""
    with translated_errors():
        header = read_header(source)
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
    return Instance(*(text_of(header, keyword) for keyword in keywords))


def holds(archive: Pacs, ae_title: str, instances: Collection[Instance]) -> dict[Instance, bool]:
    """Return whether the archive holds each instance that it gives a verdict on. Raises PeerError."""
    if archive.is_web:
        with WebPeer(archive) as peer:
            return {one: _is_listed_on_the_web(WebLink(peer, archive), one) for one in instances}
    route = archive.route(ae_title)
    committed = commitment.request(route, instances)
    if committed is not None:
        return committed
    return {one: one.sop_instance_uid in instance_uids(route, _series_of(one)) for one in instances}


def _is_listed_on_the_web(link: WebLink, instance: Instance) -> bool:
    is_listed = link.holds(_series_of(instance), instance.sop_instance_uid)
    if is_listed is None:
        raise problems.QUERY_UNANSWERED(service="QIDO-RS")
    return is_listed


def _series_of(instance: Instance) -> Series:
    return Series(instance.study_uid, instance.series_uid)
