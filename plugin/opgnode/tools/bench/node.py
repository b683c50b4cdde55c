"""Time a real node between a unit, a PACS and an EHR on loopback. The peers take what comes, and keep nothing."""

import json
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path
from queue import Empty, SimpleQueue
from statistics import median
from typing import Any

import psutil

from opgnode import logs
from opgnode.config.console import Console
from opgnode.config.destinations import Fhir
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.service.serve import run_node
from opgnode.storage.ledger.queries import latest_jobs
from opgnode.storage.node import Node
from opgnode.tools.bench.reads import TimedReads, peak_mb
from opgnode.tools.loopback import LOOPBACK, check_jobs, loopback_pacs, route_to
from opgnode.workers.broker import Queue
from opgnode_dicom.conformance import Status
from opgnode_dicom.errors import PeerError
from opgnode_dicom.peer import Route

_RESULTS_PER_IMAGE = 4
"""The SR, the SEG, the overlay and the FHIR bundle."""
_TIMEOUT_S = 300
_CHECK_JOBS_EVERY_S = 5
_REST_S = 0.3
_SAMPLE_EVERY_S = 0.05
_ACCEPTED = json.dumps({"resourceType": "Bundle", "entry": [{"response": {"status": "201"}}]}).encode()


@dataclass(frozen=True)
class TimedNode:
    """A running node, and the moments at which its results reach the PACS or the EHR."""

    node: Node
    route: Route
    process: psutil.Process
    arrivals: SimpleQueue[float]

    def warm_up(self, unit: TimedReads, count: int) -> None:
        """Have the node read some images, untimed."""
        unit.send_many(self.route, count)
        for _ in range(count):
            self.wait_for_results()

    def latency_s(self, unit: TimedReads) -> float:
        """Send the image that `unit` read last, and return the seconds until its last result arrives."""
        time.sleep(_REST_S)
        began = unit.send_last(self.route)
        seconds = self.wait_for_results() - began
        time.sleep(_REST_S)
        return seconds

    def burst(self, unit: TimedReads, count: int) -> dict[str, Any]:
        """Send many images at once. Resident memory is taken after each image, and for its peak all the time."""
        workers = self.process.children(recursive=True)
        processes = [self.process, *workers]
        worker_sizes_mb = []
        node_sizes_mb = []
        used_before_s = self.cpu_s_by_part()
        began = time.perf_counter()
        threading.Thread(target=unit.send_many, args=[self.route, count], daemon=True).start()
        with _sampled_memory(processes) as samples_mb:
            for _ in range(count):
                ended = self.wait_for_results()
                sizes_mb = _resident_mb(processes)
                worker_sizes_mb.append(max(sizes_mb))
                node_sizes_mb.append(sum(sizes_mb))
        used_s = self.cpu_s_by_part()
        fifth = max(count // 5, 1)
        return {
            "images": count,
            "per_minute": count / (ended - began) * 60,
            "cpu_s_each": {part: (seconds - used_before_s[part]) / count for part, seconds in used_s.items()},
            "worker_peak_mb": max(peak_mb(worker.pid) for worker in workers),
            "worker_early_mb": median(worker_sizes_mb[:fifth]),
            "worker_late_mb": median(worker_sizes_mb[-fifth:]),
            "node_peak_mb": max(node_sizes_mb + samples_mb),
            "node_early_mb": median(node_sizes_mb[:fifth]),
            "node_late_mb": median(node_sizes_mb[-fifth:]),
            "spool_mb_each": _size_mb(self.node.spool.folder(latest_jobs(self.node.ledger)[0].folder)),
        }

    def cpu_s_by_part(self) -> dict[str, float]:
        """Return the CPU time that each part has used. A worker is known by its queues, such as `report+seal`."""
        seconds = defaultdict[str, float](float)
        for process in (self.process, *self.process.children(recursive=True)):
            queues = "+".join(word for word in process.cmdline() if word in list(Queue))
            part = "listen" if process is self.process else queues or "feeder"
            times = process.cpu_times()
            seconds[part] += times.user + times.system
        return seconds

    def wait_for_results(self) -> float:
        """Return the moment at which one more image's worth of results had arrived."""
        moments: list[float] = []
        deadline = time.monotonic() + _TIMEOUT_S
        while len(moments) < _RESULTS_PER_IMAGE:
            try:
                moments.append(self.arrivals.get(timeout=_CHECK_JOBS_EVERY_S))
            except Empty:
                check_jobs(self.node)
                if time.monotonic() > deadline:
                    raise OperatorError("the node delivered nothing: is the disk full?") from None
        return moments[-1]


@contextmanager
def timed_node(settings: Settings) -> Iterator[TimedNode]:
    """Start a node that reads as `settings` say, with a PACS and an EHR of its own."""
    arrivals = SimpleQueue[float]()

    def note_arrival(*_: object) -> Status:
        arrivals.put(time.perf_counter())
        return Status.STORED

    with ExitStack() as stack:
        ehr = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), _ehr_handler(note_arrival)))
        threading.Thread(target=ehr.serve_forever, daemon=True).start()
        stack.callback(ehr.shutdown)
        fhir = Fhir(url=f"http://{LOOPBACK}:{ehr.server_port}")
        own_settings, _ = stack.enter_context(loopback_pacs(settings, note_arrival))
        console = Console(port=_free_port())
        both = own_settings.destinations | {"fhir": fhir}
        own_settings = own_settings.model_copy(update={"port": _free_port(), "console": console, "destinations": both})
        process = stack.enter_context(_serving(own_settings))
        node = Node.open(own_settings, create=False)
        stack.callback(node.ledger.close)
        yield TimedNode(node, route_to(own_settings, own_settings.port), process, arrivals)


@contextmanager
def _serving(settings: Settings) -> Iterator[psutil.Process]:
    """Run a node as `opgnode serve` does, in processes that it shares with no peer. Raises OperatorError."""
    process = get_context("spawn").Process(target=_serve, args=[settings.model_dump_json()])
    process.start()
    try:
        while not _answers(settings):
            if not process.is_alive():
                raise OperatorError("the node did not start")
            time.sleep(_REST_S)
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        process.join()


def _serve(settings_json: str) -> None:
    settings = Settings.model_validate_json(settings_json)
    logs.configure(settings.log_level)
    run_node(settings)


def _answers(settings: Settings) -> bool:
    try:
        route_to(settings, settings.port).echo()
    except PeerError:
        return False
    return True


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def _ehr_handler(on_bundle: Callable[[], object]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(b'{"resourceType": "Bundle"}')

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            on_bundle()
            self.send_response_only(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(_ACCEPTED)

    return Handler


def _resident_mb(processes: list[psutil.Process]) -> list[float]:
    return [process.memory_info().rss / 1e6 for process in processes]


@contextmanager
def _sampled_memory(processes: list[psutil.Process]) -> Iterator[list[float]]:
    """Yield a list that is filled with the processes' total memory until the block is left."""
    samples_mb: list[float] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(_SAMPLE_EVERY_S):
            samples_mb.append(sum(_resident_mb(processes)))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples_mb
    finally:
        done.set()


def _size_mb(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
