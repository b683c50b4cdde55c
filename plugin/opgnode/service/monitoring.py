"""`/health` and `/metrics`. They tell counts and states, and nothing of any patient."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import select

from opgnode.delivery.destinations import destinations
from opgnode.jobs import urgent
from opgnode.jobs.retention import disk_outlook
from opgnode.storage.ledger.database import LedgerUnavailable
from opgnode.storage.ledger.outbox import OPEN
from opgnode.storage.ledger.queries import count_jobs, destination_problems
from opgnode.storage.ledger.schema import UnitAlert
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


@dataclass(eq=False)
class _NodeCollector(Collector):
    node: Node
    check_health: HealthCheck

    def collect(self) -> Iterator[Metric]:
        """Yield every metric. Each destination in the settings has its series, even while it is idle."""
        counts = count_jobs(self.node.ledger)
        idle = {(name, state): 0 for name in destinations(self.node.settings) for state in OPEN}
        yield _labelled("opgnode_jobs", "Jobs by state", ["state"], counts.jobs)
        yield _labelled(
            "opgnode_outbox", "Objects not yet delivered", ["destination", "state"], idle | counts.open_deliveries
        )
        problems = destination_problems(self.node.ledger)
        is_up = {name: name not in problems for name in destinations(self.node.settings)}
        yield _labelled("opgnode_destination_up", "0 while its deliveries fail", ["destination"], is_up)
        yield _labelled("opgnode_healthy", "1 where the part works", ["part"], self.check_health())
        yield GaugeMetricFamily("opgnode_oldest_unread_seconds", "Longest wait for a worker", counts.oldest_unread_s)
        alerts = {(one.site, one.unit, one.measure): 1 for one in self.node.ledger.all(select(UnitAlert))}
        yield _labelled("opgnode_unit_alert", "A unit has left its usual range", ["site", "unit", "measure"], alerts)
        if webhook := self.node.settings.urgent_webhook:
            owed = urgent.count_owed(self.node, webhook)
            yield GaugeMetricFamily("opgnode_webhook_owed", "Urgent jobs of which the webhook is yet to be told", owed)
        disk = disk_outlook(self.node)
        yield GaugeMetricFamily("opgnode_free_disk_bytes", "Free space of the spool", disk.free_mb * MB)
        yield GaugeMetricFamily("opgnode_disk_low", "1 if it is time to make room", disk.low)
        yield GaugeMetricFamily("opgnode_only_copies_bytes", "Sources that no archive holds", disk.only_copies_mb * MB)


def _labelled(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    """Return a gauge with one series for each key, which is a label's value or a tuple of them."""
    gauge = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key if isinstance(key, tuple) else [key], value)
    return gauge
