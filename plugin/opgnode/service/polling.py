"""Keep asking for the images that nobody sends: those in a watched folder, and those that a PACS failed to forward."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from opgnode.intake.backfill import archive_route, catch_up
from opgnode.intake.folder import WatchedFolder
from opgnode.intake.submit import Intake
from opgnode.storage.node import Node

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 2
_CATCH_UP_EVERY_S = 600
_CATCH_UP_AFTER_FAILURE_S = 30


class Poller(threading.Thread):
    """Calls `poll` for one site at once, and then after each pause. A share or a PACS that hangs holds up no other."""

    def __init__(self, site: str, poll: Callable[[], object], failure: str, pause_s: int, retry_s: int) -> None:
        super().__init__(daemon=True)
        self._site = site
        self._poll = poll
        self._failure = failure
        self._pause_s = pause_s
        self._retry_s = retry_s
        self.stopping = threading.Event()
        self.failing = False

    def run(self) -> None:
        """Poll until `stopping` is set. Of several failures in a row, the first is logged."""
        while not self.stopping.is_set():
            try:
                self._poll()
                self.failing = False
            except Exception:
                if not self.failing:
                    _log.exception(self._failure, extra={"destination": self._site})
                self.failing = True
            self.stopping.wait(self._retry_s if self.failing else self._pause_s)


def folder_pollers(node: Node, intake: Intake) -> list[Poller]:
    """Return a poller for each site's watched folder."""
    return [
        Poller(name, WatchedFolder(node, intake, name).look, "a watched folder fails", _LOOK_EVERY_S, _LOOK_EVERY_S)
        for name, site in node.settings.all_sites.items()
        if site.watch_folder
    ]


def archive_pollers(node: Node) -> list[Poller]:
    """Return a poller for each site that has `catch_up_days`. Raises OperatorError if it has no PACS to ask."""
    pollers = []
    for name, site in node.settings.all_sites.items():
        if site.catch_up_days:
            archive_route(node.settings, name, None)
            poll = partial(catch_up, node, name, site.catch_up_days)
            pollers.append(Poller(name, poll, "not caught up", _CATCH_UP_EVERY_S, _CATCH_UP_AFTER_FAILURE_S))
    return pollers
