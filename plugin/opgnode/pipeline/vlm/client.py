"""One model at an OpenAI-compatible endpoint, under a budget."""

import asyncio
import base64
import io
import json
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import openai
from openai.types.chat import (
    ChatCompletion,
    ChatCompletionMessageFunctionToolCall,
    ChatCompletionMessageToolCallUnion,
)
from PIL.Image import Image

from opgnode.config.connections import Tls
from opgnode.config.language_models import ModelSettings
from opgnode.config.tls import client_context
from opgnode.errors import TransientError
from opgnode.version import __version__
from opgnode_reporting import causes

Json = dict[str, Any]
CaptionedImage = tuple[str, Image]

_SETTINGS_THAT_SHAPE_REPLIES = {"model", "max_images", "image_px", "max_tokens", "reasoning_effort"}
_MAX_REPLY_CHARS = 20_000
_RETRIES = 2
_JPEG_QUALITY = 92
_THINKING_TOKENS = 8000
"""A reasoning model's thoughts count against its limit too."""
_REQUEST_REFUSED = (400, 422, 500)
"""The statuses with which servers refuse a parameter, an image too many, or a request beyond their context."""
_RAW_RESPONSE_HEADER = "X-Stainless-Raw-Response"
"""The SDK reads this back from its own request."""
_OWN_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-type", "content-length")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
"""The SDK does not validate a reply, since many servers leave out fields. So a bad one fails in any of these ways."""


class ModelError(TransientError):
    """A model gave no usable answer. The message is our own: nothing that a model or its server wrote is repeated."""


class _Refused(ModelError):
    """The server would not take the request, or the reply had no room. Another form of the request may do."""


class OutOfBudget(ModelError):
    """No calls are left, or no time."""


class Budget:
    """The calls and the time that all models share for one image or question. It also counts their tokens."""

    def __init__(self, calls: int, time_s: float) -> None:
        self.calls_left = calls
        self.tokens = 0
        self._deadline = time.monotonic() + time_s
        self._lock = threading.Lock()

    @property
    def time_left_s(self) -> float:
        """The seconds until the deadline, negative once it has passed."""
        return self._deadline - time.monotonic()

    def require(self, calls: int) -> None:
        """Raise OutOfBudget unless so many calls and some time are left."""
        if self.calls_left < calls or self.time_left_s <= 0:
            raise OutOfBudget(causes.OUT_OF_BUDGET())

    def spend_call(self) -> None:
        """Take one call from the budget. Raises OutOfBudget."""
        with self._lock:
            self.require(1)
            self.calls_left -= 1

    def add_tokens(self, tokens: int) -> None:
        """Count the tokens that a call used."""
        with self._lock:
            self.tokens += tokens


@dataclass(frozen=True)
class ToolCall:
    """A tool that a model wants run. Its name and arguments are the model's, and not yet checked."""

    name: str
    arguments: Json


@dataclass(frozen=True)
class Reply:
    """What a model answered, without its thoughts."""

    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    truncated: bool = False
    prompt_tokens: int = 0
    """How much of the request the model saw. 0 if the server does not say."""


class Model:
    """A vision-language model under its name in the settings."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self.name = name
        self.settings = settings
        self.setup = settings.model_dump(include=_SETTINGS_THAT_SHAPE_REPLIES)
        """The settings that change its replies, as they were given. Its address is not one of them."""
        self._tls = client_context(settings.tls or Tls())

    def chat(
        self,
        budget: Budget,
        prompt: str,
        images: Sequence[CaptionedImage] = (),
        *,
        schema: Json | None = None,
        tools: Sequence[Json] = (),
        max_tokens: int | None = None,
    ) -> Reply:
        """Send one user turn, since not every chat template has a system role. Raises ModelError.

        Put the most needed images first, as a server may take only some. A refused request is tried in plainer forms,
        and the settings of the first that is answered are kept.
        """
        budget.spend_call()
        deadline = time.monotonic() + min(self.settings.timeout_s, budget.time_left_s)
        current = self.settings
        encoded = [(caption, _data_url(current, image)) for caption, image in images[: current.max_images]]
        refused: list[Json] = []
        for settings in _settings_to_try(current):
            request = _parameters(settings, max_tokens or settings.max_tokens, schema, tools)
            request["messages"] = [{"role": "user", "content": _content(prompt, encoded[: settings.max_images])}]
            if request in refused:
                continue
            try:
                reply = _reply(self._send(request, deadline - time.monotonic()), budget)
            except _Refused as error:
                if not refused:
                    first_refusal = error
                refused.append(request)
                continue
            if refused:
                self.settings = settings
            return reply
        raise first_refusal

    def _send(self, request: Json, timeout_s: float) -> ChatCompletion:
        """Wait for the answer to one request. Raises ModelError."""
        try:
            return asyncio.run(asyncio.wait_for(self._post(request), timeout_s))
        except (TimeoutError, openai.APITimeoutError) as error:
            raise ModelError(causes.TIMED_OUT()) from error
        except openai.APIStatusError as error:
            if error.status_code in _REQUEST_REFUSED:
                raise _Refused(causes.REQUEST_REFUSED(status=error.status_code)) from error
            raise ModelError(causes.HTTP_ERROR(status=error.status_code)) from error
        except openai.OpenAIError as error:
            raise ModelError(causes.UNREACHABLE()) from error

    async def _post(self, request: Json) -> ChatCompletion:
        """Post a request so that it can be cancelled: a server that drips bytes never trips a read timeout."""
        hooks = {"request": [self._send_own_headers]}
        http = openai.DefaultAsyncHttpxClient(
            verify=self._tls, trust_env=False, follow_redirects=False, event_hooks=hooks
        )
        client = openai.AsyncOpenAI(base_url=self.settings.url, api_key="none", http_client=http, max_retries=_RETRIES)
        async with client:
            response = await client.chat.completions.with_raw_response.create(**request)
            try:
                return response.parse(to=ChatCompletion)
            except _MALFORMED as error:
                raise ModelError(causes.NO_COMPLETION()) from error

    async def _send_own_headers(self, request: Any) -> None:
        """Replace the SDK's headers: it takes keys from the environment, which were meant for another server."""
        for name in [name for name in request.headers if name.lower() not in _OWN_HEADERS]:
            del request.headers[name]
        key = self.settings.api_key.get_secret_value().strip() if self.settings.api_key else "none"
        request.headers["Authorization"] = f"Bearer {key}"
        request.headers["User-Agent"] = f"opgnode/{__version__}"
        request.headers[_RAW_RESPONSE_HEADER] = "true"


def _settings_to_try(settings: ModelSettings) -> Iterator[ModelSettings]:
    """Yield the settings, and then each way to ask for less after a refusal, the least loss first."""
    yield settings
    unsupported = set(settings.unsupported)
    changes: list[Json] = [
        {"thinks": True},
        {"unsupported": sorted(unsupported | {"temperature"})},
        {"unsupported": sorted(unsupported | {"max_tokens", "temperature"}), "thinks": True},
        {"reasoning_with_tools": False},
        {"max_images": min(settings.max_images, 2)},
        {"max_images": 1},
        {"unsupported": sorted(unsupported | {"response_format"})},
        {"unsupported": sorted(unsupported | {"response_format"}), "max_images": 1},
    ]
    for change in changes:
        yield ModelSettings(**(dict(settings) | change))


def _parameters(settings: ModelSettings, max_tokens: int, schema: Json | None, tools: Sequence[Json]) -> Json:
    """Return a request without its message, and without what the settings say that the server refuses."""
    limit_key = "max_completion_tokens" if "max_tokens" in settings.unsupported else "max_tokens"
    request: Json = {"model": settings.model, "temperature": 0}
    request[limit_key] = max_tokens + _THINKING_TOKENS if settings.thinks else max_tokens
    effort = "none" if tools and not settings.reasoning_with_tools else settings.reasoning_effort
    if effort:
        request["reasoning_effort"] = effort
    if tools:
        request["tools"] = list(tools)
    if schema:
        json_schema = {"name": "reply", "strict": True, "schema": schema}
        request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return {key: value for key, value in request.items() if key not in settings.unsupported}


def _content(prompt: str, images: Sequence[tuple[str, str]]) -> list[Json]:
    """Return a message's parts. Each image is given by its caption and its data URL."""
    content: list[Json] = []
    for caption, url in images:
        content.append({"type": "text", "text": f"{caption}:"})
        content.append({"type": "image_url", "image_url": {"url": url}})
    return [*content, {"type": "text", "text": prompt}]


def _data_url(settings: ModelSettings, image: Image) -> str:
    small = image.convert("RGB")
    small.thumbnail((settings.image_px, settings.image_px))
    file = io.BytesIO()
    small.save(file, "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def strict_object(**properties: Json) -> Json:
    """Return the schema of an object with just these keys, as strict servers demand it."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def function_tool(name: str, description: str, **parameters: Json) -> Json:
    """Describe a tool to a model. Each keyword is a required parameter, with its JSON schema."""
    schema = strict_object(**parameters)
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def _reply(completion: ChatCompletion, budget: Budget) -> Reply:
    try:
        prompt_tokens = 0
        if completion.usage:
            budget.add_tokens(int(completion.usage.total_tokens or 0))
            prompt_tokens = int(completion.usage.prompt_tokens or 0)
        choice = completion.choices[0]
        text = _clean(choice.message.content or "")
        calls = [_tool_call(call) for call in choice.message.tool_calls or ()]
    except _MALFORMED as error:
        raise ModelError(causes.NO_COMPLETION()) from error
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise ModelError(causes.MODEL_REFUSED())
    if not text and not calls and choice.finish_reason == "length":
        raise _Refused(causes.TOKENS_USED_UP())
    if not text and not calls:
        raise ModelError(causes.REPLY_EMPTY())
    return Reply(text, calls, truncated=choice.finish_reason == "length", prompt_tokens=prompt_tokens)


def _clean(content: str) -> str:
    """Return a reply without the model's thoughts, whether they end or not."""
    after_thoughts = content.rpartition("</think>")[2]  # some templates put the opening tag into the prompt
    text = after_thoughts.partition("<think>")[0].strip()[:_MAX_REPLY_CHARS]
    return text.encode(errors="replace").decode()  # JSON can spell half a character


def _tool_call(call: ChatCompletionMessageToolCallUnion) -> ToolCall:
    if not isinstance(call, ChatCompletionMessageFunctionToolCall):
        raise ModelError(causes.NO_COMPLETION())
    arguments: Any = call.function.arguments or {}
    if isinstance(arguments, str):  # as the API has it; some servers send the object itself
        arguments = json.loads(arguments)
    return ToolCall(str(call.function.name), dict(arguments))
