"""The settings of the webhook for urgent findings."""

from pydantic import Field

from opgnode.config.connections import Remote
from opgnode.config.values import ExactUrl, Url


class UrgentWebhook(Remote):
    """What is called when an urgent finding stays unsigned."""

    url: ExactUrl
    console_url: Url
    """The console as readers reach it, for the link."""
    after_minutes: float = Field(60, ge=0)
