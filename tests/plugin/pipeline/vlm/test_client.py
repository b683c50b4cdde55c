"""What servers really send: replies that leave out fields, and replies that are no completion at all."""

import pytest
from PIL import Image

from opgnode.config.language_models import ModelSettings
from opgnode.errors import TransientError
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


def test_a_model_that_thinks_needs_its_setting_and_then_gets_more_room(server):
    server.script = lambda call: "Yes." if call.body["max_tokens"] > 1000 else completion("", finish="length")

    with pytest.raises(ModelError, match="set thinks = true"):
        model_at(server).chat(Budget(1, 60), "Hello", max_tokens=64)
    assert model_at(server, thinks=True).chat(Budget(1, 60), "Hello", max_tokens=64).text == "Yes."


def test_reasoning_is_switched_off_only_with_tools(server):
    model = model_at(server, reasoning_effort="low", reasoning_with_tools=False)

    model.chat(Budget(1, 60), "Hello", tools=[function_tool("look", "Look.")])
    model.chat(Budget(1, 60), "Hello")
    assert [call.body["reasoning_effort"] for call in server.calls] == ["none", "low"]


def test_what_a_server_refuses_is_left_out(server):
    refused = ["max_tokens", "temperature", "response_format"]
    model_at(server, unsupported=refused, max_images=1).chat(
        Budget(1, 60), "Hello", PICTURES, schema={"type": "object"}
    )

    (call,) = server.calls
    assert (set(call.body), len(call.images)) == ({"model", "messages", "max_completion_tokens"}, 1)


def test_the_probe_says_what_works_and_a_refusal_names_the_settings_but_not_the_servers_words(server):
    def strict_server(call):
        if len(call.images) > 2:
            return refusal("At most 2 image(s) may be provided")
        return '{"word": "panoramic"}' if "response_format" in call.body else "Yes."

    server.script = strict_server
    picture = PICTURES[0][1]
    with pytest.raises(ModelError, match="HTTP 400; check its settings unsupported, max_images") as raised:
        probe(model_at(server), picture, 60)
    assert "At most" not in str(raised.value)
    abilities = probe(model_at(server, max_images=2), picture, 60)
    assert abilities == "answers, and takes images; keeps to a JSON schema; calls no tools"
