"""Call a webhook for each study whose urgent finding has waited too long for a signature."""

import json
import logging

from sqlalchemy import Select, func, select, update

from opgnode.config.webhook import UrgentWebhook
from opgnode.http_client import WebPeer
from opgnode.storage.ledger.lifecycle import IS_SIGNED
from opgnode.storage.ledger.schema import Attention, Job, Study
from opgnode.storage.node import Node

_log = logging.getLogger(__name__)
_CALLS_PER_ROUND = 10


def call_webhook(node: Node, webhook: UrgentWebhook) -> None:
    """Tell of the newest overdue jobs, each once. Raises PeerError, and what was not told is then still owed."""
    with WebPeer(webhook) as peer:
        for job in node.ledger.all(_owed(node, webhook).order_by(Job.id.desc()).limit(_CALLS_PER_ROUND)):
            body = json.dumps(_message(node, webhook, job)).encode()
            peer.request("POST", webhook.url, {"Content-Type": "application/json"}, body)
            node.ledger.change(update(Job).filter_by(id=job.id).values(webhook_called_at=node.ledger.now()))
            _log.info("webhook called", extra={"job": job.id})


def count_owed(node: Node, webhook: UrgentWebhook) -> int:
    """Count the overdue jobs of which the webhook has not been told."""
    return node.ledger.first(select(func.count()).select_from(_owed(node, webhook).subquery())) or 0


def _owed(node: Node, webhook: UrgentWebhook) -> Select[Job]:
    """Return the query for them. Uploads, backfills and a folder's history are not of today's patients."""
    urgent = select(Job).join(Study).where(Job.attention == Attention.URGENT.value, Study.urgent != "[]")
    overdue = urgent.where(~IS_SIGNED, Job.received_at <= node.ledger.now() - webhook.after_minutes * 60)
    return overdue.where(Job.webhook_called_at.is_(None), ~Job.uploaded, ~Job.background, ~Job.from_history)


def _message(node: Node, webhook: UrgentWebhook, job: Job) -> dict[str, str | int]:
    """Return what the webhook gets. It names neither the patient nor the finding."""
    link = f"{webhook.console_url}/#job/{job.id}"
    wording = node.settings.all_sites.get(job.site, node.settings).wording
    return {
        "event": "urgent_unsigned",
        "site": job.site,
        "job": job.id,
        "waiting_minutes": int((node.ledger.now() - job.received_at) / 60),
        "link": link,
        "text": wording.say("A study with an urgent finding waits for a reader: {link}", link=link),
    }
