"""Wake-up calls for the workers. A message names a queue and nothing else, so losing or doubling one does no harm."""

import ssl
from enum import StrEnum
from urllib.parse import urlsplit

from celery import Celery

from opgnode.config.connections import Tls
from opgnode.config.settings import Settings
from opgnode.extras import require_extra
from opgnode.storage.ledger.schema import State

TASK = "opgnode.work"
STAGE_TIME_LIMIT_S = 300


class Queue(StrEnum):
    """A job's stages, in their order."""

    DETECT = "detect"
    REPORT = "report"
    SEAL = "seal"
    DELIVER = "deliver"

    @property
    def on_broker(self) -> str:
        """The queue's name on a broker, which other programs may share."""
        return f"opgnode.{self}"


WAITING_IN = {Queue.DETECT: State.RECEIVED, Queue.REPORT: State.DETECTED, Queue.SEAL: State.REPORTED}
"""The state of the jobs that wait in each queue. Deliveries wait in the outbox instead."""
NEXT = {Queue.DETECT: Queue.REPORT, Queue.REPORT: Queue.SEAL, Queue.SEAL: Queue.DELIVER}


def celery_app(settings: Settings) -> Celery:
    """Return a Celery application on the configured broker, or else the embedded one. It does not connect yet."""
    app = Celery("opgnode", set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_acks_late=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    if settings.broker_url is None:
        app.conf.broker_url = "maildir://"
        app.conf.broker_transport = "opgnode.workers.maildir:Transport"
        app.conf.broker_transport_options = {"folder": str(settings.data_dir / "broker")}
    else:
        _use_broker(app, settings.broker_url.get_secret_value(), settings.broker_tls or Tls())
    return app


def wake(app: Celery, queue: Queue, workers: int) -> None:
    """Tell that many workers of this queue to look for due work."""
    for _ in range(workers):
        app.send_task(TASK, [queue.value], queue=queue.on_broker)


def depth(app: Celery, queue: Queue) -> int:
    """Count a queue's messages, on a new connection, so that a broker's restart leaves nothing stale."""
    with app.connection_for_write() as connection:
        bound_queue = app.amqp.queues[queue.on_broker](connection.default_channel)
        return int(bound_queue.queue_declare().message_count)


def _use_broker(app: Celery, url: str, tls: Tls) -> None:
    if url.startswith("redis"):
        require_extra("fleet", "Redis")
    app.conf.broker_url = url
    app.conf.broker_transport_options = {
        "socket_timeout": 10,
        "socket_connect_timeout": 5,
        "max_retries": 0,
        # A worker whose acknowledgement does not reach Redis would count as busy for ever, and take nothing more.
        "ack_emulation": False,
    }
    files = {"ca_certs": tls.ca_file, "certfile": tls.certificate_file, "keyfile": tls.key_file}
    options = {"cert_reqs": ssl.CERT_REQUIRED} | {name: str(file) for name, file in files.items() if file}
    if url.startswith("amqps"):
        app.conf.broker_use_ssl = options | {"server_hostname": urlsplit(url).hostname}
    elif url.startswith("rediss"):
        app.conf.broker_use_ssl = {f"ssl_{name}": value for name, value in options.items()} | {
            "ssl_check_hostname": True
        }
