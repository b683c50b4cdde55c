"""Start the parts of a node, and keep them running until the process is told to stop."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from opgnode.config import exposure, tls
from opgnode.config.settings import Settings
from opgnode.console.server import serving
from opgnode.delivery.destinations import destinations
from opgnode.errors import OperatorError
from opgnode.faults import translated_errors
from opgnode.http_server import listening_socket, serving_in_thread
from opgnode.intake.submit import Intake
from opgnode.jobs import routing_record
from opgnode.service.folder_lock import check_workers_route_as_the_node, data_folder_lock
from opgnode.service.polling import Poller, folder_pollers, upkeep_pollers
from opgnode.service.supervisor import Supervisor
from opgnode.storage.node import Node
from opgnode.workers.broker import Queue, celery_app
from opgnode.workers.sweeper import sweep
from opgnode_dicom.listener import Access, Listener
from opgnode_models import open_weights

_log = logging.getLogger(__name__)
_DEFAULT_CONSOLE_PORT = 8112
_WATCH_WORKERS_EVERY_S = 0.5
_SWEEP_STALE_AFTER_S = 30


@dataclass(frozen=True)
class RunningNode:
    """The parts of a node that has started."""

    node: Node
    listener: Listener
    supervisor: Supervisor
    sweeper: Poller
    folders: list[Poller]

    def health(self) -> dict[str, bool]:
        """Return for each part whether it works."""
        health = {
            "listener": self.listener.alive,
            "workers": self.supervisor.alive,
            "sweeper": time.monotonic() - self.sweeper.succeeded_at < _SWEEP_STALE_AFTER_S,
            "disk": self._can_store(),
        }
        if self.folders:
            health["folders"] = not any(folder.failing for folder in self.folders)
        return health

    def _can_store(self) -> bool:
        try:
            self.node.spool.probe()
        except OSError:
            return False
        return self.node.spool.free_mb >= self.node.settings.limits.free_disk_mb


def run_node(settings: Settings) -> None:
    """Run a whole node until SIGINT or SIGTERM. Raises OperatorError if it cannot start."""
    if not destinations(settings):
        _log.warning("no destination is set: results stay in the data folder")
    with _stop_signal() as stop, running_node(settings) as running:
        _supervise(running.supervisor, stop)


def run_workers(settings: Settings, queues: Collection[Queue]) -> None:
    """Run workers alone, for a node whose listener runs elsewhere, until SIGINT or SIGTERM."""
    _check_before_start(settings)
    Node.open(settings, create=False)
    check_workers_route_as_the_node(settings)
    with _stop_signal() as stop, closing(Supervisor(settings, queues)) as supervisor:
        _log.info("working")
        _supervise(supervisor, stop)


@contextmanager
def running_node(settings: Settings) -> Iterator[RunningNode]:
    """Start the listener, the workers, the sweeper and the web ports, and stop them when the block is left."""
    exposure.check_listener(settings)
    exposure.check_console(settings)
    _check_before_start(settings)
    access = Access(settings.allowed_ae_titles, settings.allowed_addresses, tls.server_context(settings.tls))
    node = Node.open(settings)
    sweeper = Poller(partial(sweep, node.ledger, celery_app(settings)), "sweep failed", pause_s=1, retry_s=3)
    intake = Intake(node, sweeper.nudge)
    with ExitStack() as stack:
        stack.callback(node.ledger.close)
        stack.enter_context(data_folder_lock(settings))
        with _binding(settings.host, settings.port):
            address = (settings.host, settings.port)
            listener = Listener(address, settings.ae_title, intake.accept, settings.limits, access)
        stack.callback(listener.stop)
        routing_record.record(settings)
        supervisor = stack.enter_context(closing(Supervisor(settings, list(Queue) if settings.workers else [])))
        folders = folder_pollers(node, intake)
        for poller in (sweeper, *folders, *upkeep_pollers(node)):
            poller.start()
            stack.callback(poller.stop)
        running = RunningNode(node, listener, supervisor, sweeper, folders)
        _start_monitoring(stack, running)
        _start_console(stack, running)
        gc.freeze()  # pynetdicom collects every few seconds, which would stall the listener to scan all our modules
        _log.info("listening", extra={"address": f"{settings.ae_title}@{settings.host}:{listener.port}"})
        yield running
    _log.info("stopped")


def _check_before_start(settings: Settings) -> None:
    """Check the settings, the weights and the extras, so that a mistake stops the start and not each worker."""
    exposure.check_destinations(settings)
    exposure.check_models(settings)
    with translated_errors():
        open_weights(settings.weights)
    celery_app(settings)


def _supervise(supervisor: Supervisor, stop: threading.Event) -> None:
    while not stop.wait(_WATCH_WORKERS_EVERY_S):
        supervisor.restart_dead_workers()


def _start_monitoring(stack: ExitStack, running: RunningNode) -> None:
    settings = running.node.settings
    if settings.http_port is None:
        return

    def build_app() -> object:
        from opgnode.service.monitoring import monitoring_app

        return monitoring_app(running.node, running.health)

    with _binding(settings.http_host, settings.http_port):
        bound = stack.enter_context(listening_socket(settings.http_host, settings.http_port))
    stack.enter_context(serving_in_thread(build_app, bound))


def _start_console(stack: ExitStack, running: RunningNode) -> None:
    """Start the console. If its default port is taken, the node runs without it."""
    console = running.node.settings.console
    if not console.enabled:
        return
    port = _DEFAULT_CONSOLE_PORT if console.port is None else console.port
    try:
        with _binding(console.host, port):
            bound = stack.enter_context(listening_socket(console.host, port))
    except OperatorError as error:
        if console.port is not None:
            raise
        _log.warning("no console; give it another port", extra={"detail": str(error)})
    else:
        stack.enter_context(serving(running.node, bound, running.sweeper.nudge))


@contextmanager
def _binding(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OperatorError(f"cannot listen on {host}:{port}: {error.strerror}") from error


@contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    stop = threading.Event()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
