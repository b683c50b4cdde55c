"""Fetch what a site's PACS failed to forward, as happens while the node is down."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opgnode.intake.backfill import archive_route, catch_up
from opgnode.storage.node import Node

_log = logging.getLogger(__name__)
_EVERY_S = 600
_AFTER_FAILURE_S = 30


@contextmanager
def catching_up(node: Node, wake: Callable[[], None]) -> Iterator[None]:
    """Ask each site's PACS at once and then every ten minutes, where `catch_up_days` is set. Raises OperatorError."""
    stop = threading.Event()
    for name, site in node.settings.all_sites.items():
        if site.catch_up_days:
            archive_route(node.settings, name, None)
            threading.Thread(target=_repeat, args=(node, name, site.catch_up_days, wake, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _repeat(node: Node, site: str, days: int, wake: Callable[[], None], stop: threading.Event) -> None:
    pause_s = 0
    while not stop.wait(pause_s):
        pause_s = _EVERY_S
        try:
            fetched = catch_up(node, site, days)
        except Exception as error:
            pause_s = _AFTER_FAILURE_S
            _log.warning("not caught up", exc_info=error, extra={"destination": site})
        else:
            if fetched:
                _log.info("caught up", extra={"destination": site, "detail": f"{fetched} series"})
                wake()
