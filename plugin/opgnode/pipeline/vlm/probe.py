"""Find out what a model and its server can do, by trying each thing that a reading asks of them."""

import json
from contextlib import suppress

from PIL.Image import Image

from opgnode.pipeline.vlm import parser, prompts
from opgnode.pipeline.vlm.client import Budget, Model, ModelError, function_tool, strict_object

_CALLS = 3
_MAX_TOKENS = 64
_PICTURE_PX = 224
_ONLY_REPLY = {"word": "panoramic"}
_SCHEMA = strict_object(word={"type": "string", "enum": [_ONLY_REPLY["word"]]})
_TOOL = function_tool("finish", "Ends the test.")


def probe(model: Model, picture: Image, time_s: float) -> str:
    """Say in one line what works, and which settings fit. Raises ModelError if it takes no picture."""
    configured = dict(model.settings)
    budget = Budget(_CALLS, time_s)
    small = picture.copy()
    small.thumbnail((_PICTURE_PX, _PICTURE_PX))
    pictures = [("Picture", small)] * model.settings.max_images
    model.chat(budget, prompts.PROBE_PICTURES, pictures, max_tokens=_MAX_TOKENS)
    abilities = [
        "answers, and takes images",
        "keeps to a JSON schema" if _keeps_to_a_schema(model, budget) else "keeps to no JSON schema",
        "calls tools" if _calls_tools(model, budget) else "calls no tools",
    ]
    advice = [f"set {key} = {json.dumps(value)}" for key, value in model.settings if value != configured[key]]
    return "; ".join(abilities + advice)


def _keeps_to_a_schema(model: Model, budget: Budget) -> bool:
    """Return whether the server enforces a schema. The prompt does not mention it, so the model cannot."""
    with suppress(ModelError):
        reply = model.chat(budget, prompts.PROBE_SCHEMA, schema=_SCHEMA, max_tokens=_MAX_TOKENS)
        return parser.json_in(reply) == _ONLY_REPLY
    return False


def _calls_tools(model: Model, budget: Budget) -> bool:
    with suppress(ModelError):
        return bool(model.chat(budget, prompts.PROBE_TOOLS, tools=[_TOOL], max_tokens=_MAX_TOKENS).tool_calls)
    return False
