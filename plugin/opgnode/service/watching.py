"""Keep looking into each site's watched folder."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from opgnode.intake.folder import WatchedFolder
from opgnode.intake.submit import Intake
from opgnode.storage.node import Node

_log = logging.getLogger(__name__)
_EVERY_S = 2


@contextmanager
def watching(node: Node, intake: Intake) -> Iterator[set[str]]:
    """Give each folder a thread, since a share can hang. Yields a live set of the sites whose folders fail."""
    stop = threading.Event()
    failing: set[str] = set()
    for name, site in node.settings.all_sites.items():
        if site.watch_folder:
            folder = WatchedFolder(node, intake, name)
            threading.Thread(target=_repeat, args=(folder, name, failing, stop), daemon=True).start()
    try:
        yield failing
    finally:
        stop.set()


def _repeat(folder: WatchedFolder, site: str, failing: set[str], stop: threading.Event) -> None:
    while not stop.wait(_EVERY_S):
        try:
            folder.look()
        except Exception as error:
            if site not in failing:
                _log.error("a watched folder fails", exc_info=error, extra={"destination": site})
            failing.add(site)
        else:
            failing.discard(site)
