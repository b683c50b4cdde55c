"""What one model's server accepts. It starts from the settings, and learns from refusals and from replies cut short."""

import re
from typing import Any

from opgnode.config.language_models import ModelSettings

Json = dict[str, Any]

_THINKING_TOKENS = 8000
"""A reasoning model's thoughts count against its limit too."""
_FEWEST_REPLY_TOKENS = 256
_OVERFLOW = re.compile(r"context (length|size|window)|maximum model length|too many tokens|prompt is too long", re.I)
_IMAGE_LIMIT = re.compile(r"at most (\d+) image|only supports? (one|1) image", re.I)
_COMPLAINTS = {
    "max_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "response_format": "response_format|json_schema",
}
"""The parameters that a request can do without, each with what a server that lacks it says."""


class ServerCapabilities:
    """What a server is known to accept so far. Requests that run side by side share it."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.max_images = settings.max_images
        self.thinks = settings.thinks
        self.reasoning_with_tools = settings.reasoning_with_tools
        self.unsupported: set[str] = set(settings.unsupported)
        self.max_reply_tokens: int | None = None
        """Set once a longer reply did not fit into the context."""

    def learnt_settings(self) -> Json:
        """Return the settings that would have spared the refusals so far."""
        known = {
            "max_images": self.max_images,
            "thinks": self.thinks,
            "reasoning_with_tools": self.reasoning_with_tools,
        }
        learnt: Json = {key: value for key, value in known.items() if value != getattr(self.settings, key)}
        if self.unsupported != set(self.settings.unsupported):
            learnt["unsupported"] = sorted(self.unsupported)
        return learnt

    def parameters(self, max_tokens: int, *, schema: Json | None, with_tools: bool) -> Json:
        """Return a request's parameters, apart from its model, messages and tools."""
        if self.thinks:
            max_tokens += _THINKING_TOKENS
        limit_key = "max_completion_tokens" if "max_tokens" in self.unsupported else "max_tokens"
        parameters: Json = {"temperature": 0, limit_key: min(max_tokens, self.max_reply_tokens or max_tokens)}
        effort = "none" if with_tools and not self.reasoning_with_tools else self.settings.reasoning_effort
        if effort:
            parameters["reasoning_effort"] = effort
        if schema:
            json_schema = {"name": "reply", "strict": True, "schema": schema}
            parameters["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        return {key: value for key, value in parameters.items() if key not in self.unsupported}

    def learn_from(self, complaint: str, request: Json, images: int) -> None:
        """Take note of a server's refusal of a request that had so many images."""
        image_limit = _IMAGE_LIMIT.search(complaint)
        if is_overflow(complaint):  # first, since its message may name any parameter
            self._ask_for_less(request, images)
        elif image_limit:
            self.max_images = min(self.max_images, max(int(image_limit[1] or 1), 1))
        elif "reasoning_effort" in complaint and "tools" in request:
            self.reasoning_with_tools = False
        else:
            refused = {key for key, pattern in _COMPLAINTS.items() if key in request and re.search(pattern, complaint)}
            self.unsupported |= refused
            self.thinks |= "max_tokens" in refused

    def _ask_for_less(self, request: Json, images: int) -> None:
        asked = request.get("max_tokens") or request["max_completion_tokens"]
        if asked > _FEWEST_REPLY_TOKENS:
            self.max_reply_tokens = max(asked // 2, _FEWEST_REPLY_TOKENS)
        elif images > 1:
            self.max_images = images - 1


def is_overflow(complaint: str) -> bool:
    """Return whether a server says that the request and its reply do not fit into the model's context."""
    return _OVERFLOW.search(complaint) is not None
