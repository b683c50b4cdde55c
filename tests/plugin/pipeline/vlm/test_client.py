"""What servers really send: replies that leave out fields, and replies that are no completion at all."""

import pytest
from PIL import Image

from opgnode.config.language_models import ModelSettings
from opgnode.errors import OperatorError, TransientError
from opgnode.pipeline.vlm.client import Budget, Model, ModelError, Reply, ToolCall, function_tool
from opgnode.pipeline.vlm.probe import probe
from tests.support.models import completion

pytestmark = pytest.mark.slow


def chat(server, body):
    server.script = lambda call: (200, body)
    return Model("a", ModelSettings(url=server.url, model="a")).chat(Budget(1, 60), "Hello")


def with_message(**message):
    return {"choices": [{"message": message}]}


def test_a_reply_needs_no_id_usage_or_finish_reason(server):
    assert chat(server, with_message(content="<think>Hm.</think> Yes.")) == Reply("Yes.")


@pytest.mark.parametrize("arguments", ['{"tooth": "36"}', {"tooth": "36"}])
def test_a_tool_call_needs_no_type_and_its_arguments_may_be_text_or_an_object(server, arguments):
    body = with_message(tool_calls=[{"function": {"name": "look_up", "arguments": arguments}}])
    assert chat(server, body).tool_calls == [ToolCall("look_up", {"tooth": "36"})]


@pytest.mark.parametrize(
    "body",
    [
        None,
        "a login page",
        {},
        {"choices": []},
        {"choices": [{"message": "Yes."}]},
        with_message(content=["Yes."]),
        with_message(tool_calls=[{}]),
        with_message(tool_calls=[{"function": {"name": "look_up", "arguments": "{"}}]),
        with_message(content="Yes.") | {"usage": {"total_tokens": "many"}},
    ],
)
def test_anything_else_is_a_passing_fault_of_the_model(server, body):
    with pytest.raises(ModelError, match="not a chat completion") as raised:
        chat(server, body)
    assert isinstance(raised.value, TransientError)


PICTURES = [("A picture", Image.new("L", (8, 8)))] * 3


def model_at(server, **settings):
    return Model("a", ModelSettings(url=server.url, model="a", **settings))


def refusal(message, status=400):
    return status, {"error": {"message": message}}


def test_nothing_from_the_environment_reaches_the_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "leaked")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "leaked")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer leaked\nX-Other: leaked")

    model_at(server, api_key="ours").chat(Budget(1, 60), "Hello")

    (request,) = server.requests
    assert request.headers["Authorization"] == "Bearer ours"
    assert "leaked" not in str(request.headers)


def test_thoughts_are_dropped_up_to_the_last_closing_tag(server):
    assert chat(server, with_message(content="{" * 30_000 + "</think>Yes.")).text == "Yes."
    with pytest.raises(ModelError, match="empty"):
        chat(server, with_message(content="<think>Perhaps"))


def test_a_model_that_thinks_gets_more_room_and_keeps_it(server):
    server.script = lambda call: "Yes." if call.body["max_tokens"] > 1000 else completion("", finish="length")
    model = model_at(server, reasoning_effort="low")

    assert [model.chat(Budget(1, 60), "Hello", max_tokens=64).text for _ in range(2)] == ["Yes.", "Yes."]
    assert [call.body["reasoning_effort"] for call in server.calls] == ["low"] * 3


def test_reasoning_is_switched_off_only_with_tools_where_a_server_wants_that(server):
    complaint = refusal("Function tools with reasoning_effort are not supported for this model")
    server.script = lambda call: complaint if call.tools and call.body.get("reasoning_effort") != "none" else "Yes."
    model = model_at(server)

    assert model.chat(Budget(1, 60), "Hello", tools=[function_tool("look", "Look.")]).text == "Yes."
    model.chat(Budget(1, 60), "Hello")
    assert "reasoning_effort" not in server.calls[-1].body


def test_what_a_server_refuses_is_left_out(server):
    refused = ["max_tokens", "temperature", "response_format"]
    model_at(server, unsupported=refused, max_images=1).chat(
        Budget(1, 60), "Hello", PICTURES, schema={"type": "object"}
    )

    (call,) = server.calls
    assert (set(call.body), len(call.images)) == ({"model", "messages", "max_completion_tokens"}, 1)


def test_a_limit_of_one_image_is_understood_under_http_500(server):
    complaint = refusal("this model only supports one image while more than one image requested", 500)
    server.script = lambda call: complaint if len(call.images) > 1 else "Yes."

    assert model_at(server).chat(Budget(1, 60), "Hello", PICTURES).text == "Yes."


def test_a_request_that_is_refused_in_every_form_gives_advice_and_not_the_servers_words(server):
    server.script = lambda call: refusal("The maximum context length is 2048")
    model = model_at(server)

    with pytest.raises(ModelError, match="HTTP 400; if its context is too small") as raised:
        model.chat(Budget(1, 60), "Hello", PICTURES)

    assert "2048" not in str(raised.value)
    assert model.settings == model_at(server).settings


def test_the_probe_names_the_settings_with_which_no_request_is_refused(server):
    def strict_server(call):
        if "max_tokens" in call.body:
            return refusal("")
        return '{"findings": []}' if "response_format" in call.body else "Yes."

    server.script = strict_server
    picture = PICTURES[0][1]
    abilities = "answers, and takes images; keeps to a JSON schema; calls no tools"
    advice = 'set thinks = true; set unsupported = ["max_tokens", "temperature"]'
    assert probe(model_at(server), picture, 60) == f"{abilities}; {advice}"

    server.calls.clear()
    assert probe(model_at(server, thinks=True, unsupported=["max_tokens"]), picture, 60) == abilities
    assert len(server.calls) == 3


def cutting_at(context_tokens):
    """A server that counts 1,500 tokens for a full-size picture, and drops what does not fit without a word."""

    def answer(call):
        tokens = len(call.prompt) // 4 + sum(image.width * image.height // 784 for image in call.images)
        return 200, with_message(content="Yes.") | {"usage": {"prompt_tokens": min(tokens, context_tokens)}}

    return answer


def test_the_probe_notices_a_server_that_cuts_a_request_short(server):
    picture = Image.new("L", (1536, 768))
    server.script = cutting_at(8192)
    assert probe(model_at(server), picture, 60).startswith("answers, and takes images")

    for context_tokens in (4096, 6200):
        server.script = cutting_at(context_tokens)
        with pytest.raises(OperatorError, match=f"cuts a request to {context_tokens} tokens.*OLLAMA_CONTEXT_LENGTH"):
            probe(model_at(server), picture, 60)


def test_the_probe_tries_the_schema_that_a_reading_uses(server):
    server.script = lambda call: refusal("") if "anyOf" in str(call.body) else '{"word": "panoramic"}'

    assert 'keeps to no JSON schema; calls no tools; set unsupported = ["response_format"]' in probe(
        model_at(server), PICTURES[0][1], 60
    )
