"""Find out what a model and its server can do, by trying each thing that a reading asks of them."""

import json
from contextlib import suppress

from PIL.Image import Image

from opgnode.errors import OperatorError
from opgnode.pipeline.vlm import parser, prompts
from opgnode.pipeline.vlm.client import Budget, CaptionedImage, Model, ModelError, function_tool

_CALLS = 6
_MAX_TOKENS = 64
_TOKENS_OF_SLACK = 32
_TOOL = function_tool("finish", "Ends the test.")


def probe(model: Model, picture: Image, time_s: float) -> str:
    """Say in one line what works, and which settings fit.

    Raises ModelError if it takes no picture, and OperatorError if its server cuts a request short.
    """
    configured = dict(model.settings)
    budget = Budget(_CALLS, time_s)
    _check_context(model, budget, [("Picture", picture)] * model.settings.max_images)
    abilities = [
        "answers, and takes images",
        "keeps to a JSON schema" if _keeps_to_a_schema(model, budget) else "keeps to no JSON schema",
        "calls tools" if _calls_tools(model, budget) else "calls no tools",
    ]
    advice = [f"set {key} = {json.dumps(value)}" for key, value in model.settings if value != configured[key]]
    return "; ".join(abilities + advice)


def _check_context(model: Model, budget: Budget, pictures: list[CaptionedImage]) -> None:
    """Raise OperatorError if the server silently drops a part of a reading's request, as Ollama does.

    Pictures count as the same number of tokens beside a long prompt as beside a short one, unless something was cut.
    """

    def tokens(prompt: str, images: list[CaptionedImage]) -> int:
        return model.chat(budget, prompt, images, max_tokens=_MAX_TOKENS).prompt_tokens

    screening = prompts.SCREENING.format(picture=prompts.WHOLE, vocabulary=parser.vocabulary_in_words())
    seen = tokens(screening, pictures)
    if not seen:
        return
    sent = tokens(screening, []) + tokens(prompts.PROBE_PICTURES, pictures) - tokens(prompts.PROBE_PICTURES, [])
    if seen < sent - _TOKENS_OF_SLACK:
        raise OperatorError(
            f"its server cuts a request to {seen} tokens, so the model would vote on pictures that it has not seen;"
            " enlarge its context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower max_images or image_px"
        )


def _keeps_to_a_schema(model: Model, budget: Budget) -> bool:
    """Return whether the server enforces a reading's schema. The prompt does not mention it, so the model cannot."""
    schema = parser.findings_schema(_MAX_TOKENS)
    with suppress(ModelError):
        reply = model.chat(budget, prompts.PROBE_SCHEMA, schema=schema, max_tokens=2 * _MAX_TOKENS)
        return list(parser.json_in(reply)) == list(schema["required"])
    return False


def _calls_tools(model: Model, budget: Budget) -> bool:
    with suppress(ModelError):
        return bool(model.chat(budget, prompts.PROBE_TOOLS, tools=[_TOOL], max_tokens=_MAX_TOKENS).tool_calls)
    return False
