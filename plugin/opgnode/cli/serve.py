"""`opgnode serve` and `opgnode worker`."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option

from opgnode.cli import options
from opgnode.errors import OperatorError

if TYPE_CHECKING:
    from opgnode.config.settings import Settings

_Workers = Annotated[int | None, Option(metavar="N", help="Processes that read images.", show_default="1")]
_LogLevel = Annotated[
    str | None, Option(metavar="LEVEL", help="debug (with tracebacks), info, warning or error.", show_default="info")
]


def serve(
    port: Annotated[int | None, Option(help="The DICOM port.", show_default="11112")] = None,
    host: Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    allow_address: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="An address or a network that may send. Repeatable.")
    ] = None,
    ae_title: Annotated[str | None, Option(help="The node's AE title.", show_default="OPGNODE")] = None,
    data_dir: options.DataDir = None,
    pacs: options.Pacs = None,
    fhir: options.Fhir = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    plain_http: options.PlainHttp = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    workers: _Workers = None,
    device: options.Device = None,
    http_port: Annotated[int | None, Option(help="Serve /health and /metrics here.")] = None,
    console_port: Annotated[int | None, Option(help="The review console's port.", show_default="8112")] = None,
    log_level: _LogLevel = None,
    config: options.Config = None,
) -> None:
    """Run the node: listener, ledger, workers and review console. Ctrl-C stops it."""
    from opgnode.service.serve import run_node

    settings = options.settings_from(
        config,
        port=port,
        host=host,
        allowed_addresses=allow_address or None,
        ae_title=ae_title,
        data_dir=data_dir,
        pacs=pacs,
        fhir=fhir,
        vlm=options.vlm(vlm_url, vlm_model),
        plain_http_hosts=plain_http or None,
        weights=weights,
        models=options.models(model_paths),
        for_node=True,
        workers=workers,
        device=device,
        http_port=http_port,
        console=None if console_port is None else {"port": console_port},
        log_level=log_level,
    )
    _check_models(settings)
    _start_logging(settings)
    run_node(settings)


def worker(
    queue: Annotated[
        list[str] | None, Option(help="detect, report, seal or deliver. Repeatable.", show_default="all")
    ] = None,
    workers: _Workers = None,
    device: options.Device = None,
    data_dir: options.DataDir = None,
    pacs: options.Pacs = None,
    fhir: options.Fhir = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    plain_http: options.PlainHttp = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    log_level: _LogLevel = None,
    config: options.Config = None,
) -> None:
    """Run more workers for a node. Give them the node's settings."""
    from opgnode.service.serve import run_workers
    from opgnode.workers.broker import Queue

    wanted = set(queue or Queue)
    unknown = wanted - set(Queue)
    if unknown:
        raise OperatorError(f"there is no queue {min(unknown)}; there are {', '.join(Queue)}")
    settings = options.settings_from(
        config,
        workers=workers,
        device=device,
        data_dir=data_dir,
        pacs=pacs,
        fhir=fhir,
        vlm=options.vlm(vlm_url, vlm_model),
        plain_http_hosts=plain_http or None,
        weights=weights,
        models=options.models(model_paths),
        for_node=True,
        log_level=log_level,
    )
    _check_models(settings)
    _start_logging(settings)
    run_workers(settings, [name for name in Queue if name in wanted])


def _check_models(settings: "Settings") -> None:
    """Refuse to start with a model that no worker could load. Another process tries, so that this one stays small."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    if settings.models and settings.workers:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            fault = pool.submit(_fault_of_models, settings.model_dump_json()).result()
        if fault:
            raise OperatorError(fault)


def _fault_of_models(settings_json: str) -> str | None:
    from opgnode import logs
    from opgnode.config.settings import Settings
    from opgnode.pipeline.run import Pipeline

    logs.silence_libraries()
    settings = Settings.model_validate_json(settings_json)
    try:
        Pipeline(settings.model_copy(update={"device": "cpu"}), watching=True).warm_up()
    except OperatorError as error:
        return str(error)
    return None


def _start_logging(settings: "Settings") -> None:
    from opgnode import logs
    from opgnode.extras import unused_gpu_hint

    logs.configure(settings.log_level)
    hint = unused_gpu_hint(settings.device)
    if hint:
        logging.getLogger(__name__).warning("GPU not used", extra={"detail": hint})
