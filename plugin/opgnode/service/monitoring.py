"""`/health` and `/metrics`. They tell counts and states, and nothing of any patient."""

from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from opgnode.delivery.destinations import destinations
from opgnode.jobs.retention import disk_outlook
from opgnode.storage.ledger.database import LedgerUnavailable
from opgnode.storage.ledger.outbox import OPEN
from opgnode.storage.ledger.queries import JobCounts, count_jobs
from opgnode.storage.node import Node
from opgnode_dicom.conformance import MB

HealthCheck = Callable[[], Mapping[str, bool]]
"""Says for each part of the node whether it works."""


def monitoring_app(node: Node, check_health: HealthCheck) -> FastAPI:
    """Return the web application of the monitoring port."""
    registry = CollectorRegistry()
    registry.register(_NodeCollector(node, check_health))
    app = FastAPI(openapi_url=None)

    @app.get("/health")
    def health() -> Response:
        parts = check_health()
        return JSONResponse(parts, HTTPStatus.OK if all(parts.values()) else HTTPStatus.SERVICE_UNAVAILABLE)

    # prometheus_client's own ASGI app collects in the event loop, where a ledger that hangs would stall /health too.
    @app.get("/metrics")
    def metrics() -> Response:
        try:
            return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
        except LedgerUnavailable as error:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "the ledger does not answer") from error

    return app


class _NodeCollector(Collector):
    def __init__(self, node: Node, check_health: HealthCheck) -> None:
        self._node = node
        self._check_health = check_health

    def collect(self) -> Iterator[Metric]:
        counts = count_jobs(self._node.ledger)
        yield self._jobs(counts)
        yield self._outbox(counts)
        yield self._health()
        yield GaugeMetricFamily("opgnode_oldest_unread_seconds", "Longest wait for a worker", counts.oldest_unread_s)
        yield from self._disk()

    def _disk(self) -> Iterator[Metric]:
        outlook = disk_outlook(self._node)
        yield GaugeMetricFamily("opgnode_free_disk_bytes", "Free space of the spool", outlook.free_mb * MB)
        yield GaugeMetricFamily("opgnode_disk_low", "1 if it is time to make room", outlook.low)
        yield GaugeMetricFamily(
            "opgnode_only_copies_bytes", "Sources that no archive holds", outlook.only_copies_mb * MB
        )

    def _jobs(self, counts: JobCounts) -> Metric:
        gauge = GaugeMetricFamily("opgnode_jobs", "Jobs by state", labels=["state"])
        for state, count in counts.jobs.items():
            gauge.add_metric([state], count)
        return gauge

    def _outbox(self, counts: JobCounts) -> Metric:
        """Count the open deliveries. Every destination in the settings has its series, even while it is idle."""
        gauge = GaugeMetricFamily("opgnode_outbox", "Objects not yet delivered", labels=["destination", "state"])
        zeros = {(name, state): 0 for name in destinations(self._node.settings) for state in OPEN}
        for labels, count in (zeros | counts.open_deliveries).items():
            gauge.add_metric(labels, count)
        return gauge

    def _health(self) -> Metric:
        gauge = GaugeMetricFamily("opgnode_healthy", "1 where the part works", labels=["part"])
        for part, works in self._check_health().items():
            gauge.add_metric([part], works)
        return gauge
