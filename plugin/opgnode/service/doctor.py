"""Try each part that the node depends on, as the node would use it."""

import sqlite3
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from opgnode.config import exposure
from opgnode.config.settings import Settings
from opgnode.config.tls import server_context
from opgnode.delivery.destinations import destinations, destinations_of
from opgnode.delivery.protocol import Destination
from opgnode.errors import OperatorError
from opgnode.intake.folder_watch import check_present
from opgnode.jobs.retention import disk_outlook
from opgnode.logs import describe
from opgnode.pipeline.image.radiograph import Radiograph, open_radiograph
from opgnode.pipeline.image.synthetic import synthetic_study
from opgnode.pipeline.run import Pipeline
from opgnode.pipeline.vlm.client import Model
from opgnode.pipeline.vlm.probe import probe
from opgnode.pipeline.vlm.second_opinion import models_of
from opgnode.pipeline.vlm.toolbox import Pictures
from opgnode.storage.ledger.queries import count_jobs, count_waiting_for_site
from opgnode.storage.ledger.schema import DeliveryState, State
from opgnode.storage.node import Node
from opgnode.workers import broker
from opgnode_dicom.conformance import Limits

_SHOWN_HASH_DIGITS = 12


class Grade(StrEnum):
    """How a check came out."""

    OK = "ok"
    WARN = "WARN"
    FAIL = "FAIL"


_Result = tuple[Grade, str]


def examine(settings: Settings) -> Iterator[tuple[Grade, str, str]]:
    """Run every check, and yield its grade, its subject and the details. A check that raises has failed."""
    checks: dict[str, Callable[[Settings], _Result]] = {
        "settings": _check_sites,
        "listener": _check_listener,
        "weights": _check_weights,
        "database": _check_database,
        "ledger": _check_ledger,
        "disk": _check_disk,
        "broker": _check_broker,
    }
    for name, destination in destinations(settings).items():
        checks[name] = partial(_check_destination, destination)
    for name, site in settings.all_sites.items():
        if site.watch_folder:
            checks[f"{name}/watch_folder"] = partial(_check_watch_folder, name, site.watch_folder)
    for model in models_of(settings.vlm):
        checks[f"model {model.name}"] = partial(_check_model, model)
    for subject, check in checks.items():
        try:
            grade, detail = check(settings)
        except Exception as error:
            yield Grade.FAIL, subject, describe(error)
        else:
            yield grade, subject, detail


def _check_sites(settings: Settings) -> _Result:
    """Warn of a site without a destination. Where there are named sites, the top level needs none."""
    sites = settings.sites or settings.all_sites
    without = [site for site in sites if not destinations_of(settings, site)]
    if without:
        return Grade.WARN, f"no destination for site {', '.join(without)}"
    return Grade.OK, "valid"


def _check_listener(settings: Settings) -> _Result:
    address = f"{settings.ae_title}@{settings.host}:{settings.port}"
    tls = server_context(settings.tls)
    exposure.check_listener(settings)
    exposure.check_console(settings)
    return Grade.OK, f"{address}, TLS" if tls else address


def _check_weights(settings: Settings) -> _Result:
    pipeline = Pipeline(settings, watching=True)
    algorithm = pipeline.detect(_synthetic_radiograph(), force=True).algorithm
    name = f"{algorithm.weights} ({algorithm.weights_sha256[:_SHOWN_HASH_DIGITS]})"
    return Grade.OK, f"{name} load and run on {pipeline.warm_up()}. {algorithm.terms}".strip()


def _check_database(settings: Settings) -> _Result:
    return Grade.OK, "PostgreSQL" if settings.database_url else f"SQLite {sqlite3.sqlite_version}"


def _check_ledger(settings: Settings) -> _Result:
    ledger = Node.open(settings, reads_only=True).ledger
    counts = count_jobs(ledger)
    blocked = [count for (_, state), count in counts.open_deliveries.items() if state is DeliveryState.BLOCKED]
    stuck = {
        "FAILED jobs": counts.jobs[State.FAILED],
        "QUARANTINED jobs": counts.jobs[State.QUARANTINED],
        "BLOCKED deliveries": sum(blocked),
    }
    for site, count in count_waiting_for_site(ledger, settings.all_sites).items():
        stuck[f"jobs wait for the site {site} (see `opgnode jobs move`)"] = count
    for (name, _), count in counts.open_deliveries.items():
        if name not in destinations(settings) and name.partition("/")[0] in settings.all_sites:
            stuck[f"objects wait for {name}, which is not in the settings"] = count
    if any(stuck.values()):
        return Grade.WARN, ", ".join(f"{count} {what}" for what, count in stuck.items() if count)
    return Grade.OK, f"{sum(counts.jobs.values())} jobs"


def _check_disk(settings: Settings) -> _Result:
    node = Node.open(settings, reads_only=True)
    node.spool.probe()
    outlook = disk_outlook(node)
    if outlook.free_mb < outlook.floor_mb:
        return Grade.FAIL, outlook.summary
    if outlook.low:
        return Grade.WARN, f"space is low: {outlook.summary}"
    return Grade.OK, outlook.summary


def _check_broker(settings: Settings) -> _Result:
    app = broker.celery_app(settings)
    try:
        broker.depth(app, broker.Queue.DETECT)
    except Exception as error:  # every client library has errors of its own
        raise OperatorError(f"it does not answer, or does not let us in ({type(error).__name__})") from error
    return Grade.OK, "answers" if settings.broker_url else "embedded"


def _check_watch_folder(site: str, folder: Path, settings: Settings) -> _Result:
    check_present(Node.open(settings, reads_only=True), site)
    return Grade.OK, f"{folder} has {len(list(folder.iterdir()))} entries"


def _check_model(model: Model, settings: Settings) -> _Result:
    exposure.check_models(settings)
    abilities = probe(model, Pictures(_synthetic_radiograph()).whole, settings.vlm.time_s)
    host = urlsplit(model.settings.url).hostname
    if not exposure.is_loopback(host or ""):
        return Grade.WARN, f"{abilities}; radiographs are sent to {host}"
    return Grade.OK, abilities


def _check_destination(destination: Destination, settings: Settings) -> _Result:
    exposure.check_destinations(settings)
    destination.probe()
    address = destination.address
    if address.startswith("http:") and not exposure.is_loopback(urlsplit(address).hostname or ""):
        return Grade.WARN, f"{address} answers, but without TLS"
    return Grade.OK, f"{address} answers"


def _synthetic_radiograph() -> Radiograph:
    return open_radiograph(synthetic_study(), Limits())
