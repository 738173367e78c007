"""Definitions, calls and results, against the types of each provider's own SDK."""

import asyncio
import re

import pytest
from anthropic import types as anthropic
from botocore.session import Session
from botocore.validate import validate_parameters
from google.genai import types as gemini
from mcp import types as mcp
from openai.types import chat, responses
from pydantic import TypeAdapter

from reach_manifest.providers import DIALECTS
from tests.servers import Reply

ASKED = [("c1", "A1"), ("c2", "gone")]


@pytest.fixture
def box(api, load):
    api.answer(lambda seen: Reply({}, 404) if "gone" in seen.path else {"state": "shipped"})
    tool = {"description": "Track an order.", "http": "GET /orders/{order}"}
    tool |= {"params": {"order": {"type": "string"}}}
    return load({"track": tool | {"examples": [{"ask": "Where is A1?", "args": {"order": "A1"}}]}})


def chat_reply(stop="tool_calls"):
    calls = [
        {"id": i, "type": "function", "function": {"name": "track", "arguments": as_json(e)}}
        for i, e in ASKED
    ]
    message = {"role": "assistant", "content": None, "tool_calls": calls}
    choice = {"index": 0, "finish_reason": stop, "message": message}
    return {"id": "r", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}


def responses_reply(stop="completed"):
    output = [{"type": "reasoning", "id": "rs", "summary": []}] + [
        {
            "type": "function_call",
            "id": "fc",
            "call_id": i,
            "name": "track",
            "arguments": as_json(e),
        }
        for i, e in ASKED
    ]
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "model": "m"}
    return settings | {
        "id": "r",
        "object": "response",
        "created_at": 0,
        "status": stop,
        "output": output,
    }


def anthropic_reply(stop="tool_use"):
    content = [{"type": "text", "text": "Let me see."}] + [
        {"type": "tool_use", "id": i, "name": "track", "input": {"order": e}} for i, e in ASKED
    ]
    about = {"id": "r", "model": "m", "usage": {"input_tokens": 1, "output_tokens": 1}}
    return about | {"type": "message", "role": "assistant", "content": content, "stop_reason": stop}


def gemini_reply(stop="STOP"):
    parts = [{"functionCall": {"id": i, "name": "track", "args": {"order": e}}} for i, e in ASKED]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": stop}]}


def bedrock_reply(stop="tool_use"):
    uses = [{"toolUse": {"toolUseId": i, "name": "track", "input": {"order": e}}} for i, e in ASKED]
    return {"output": {"message": {"role": "assistant", "content": uses}}, "stopReason": stop}


def mcp_reply():
    return [
        {"jsonrpc": "2.0", "id": i, "method": "tools/call"}
        | {"params": {"name": "track", "arguments": {"order": e}}}
        for i, e in ASKED
    ]


def as_json(order):
    return f'{{"order": "{order}"}}'


REPLIES = {
    "openai": (chat_reply, chat.ChatCompletion, ["choices", 0, "message", "tool_calls"]),
    "openai-strict": (chat_reply, chat.ChatCompletion, []),
    "responses": (responses_reply, responses.Response, ["output"]),
    "anthropic": (anthropic_reply, anthropic.Message, ["content"]),
    "gemini": (gemini_reply, gemini.GenerateContentResponse, ["candidates", 0, "content", "parts"]),
    "bedrock": (bedrock_reply, dict, ["output", "message", "content"]),
    "mcp": (mcp_reply, list[mcp.JSONRPCRequest], []),
}
SDK_TYPES = {
    "openai": (chat.ChatCompletionFunctionToolParam, chat.ChatCompletionToolMessageParam),
    "openai-strict": (chat.ChatCompletionFunctionToolParam, chat.ChatCompletionToolMessageParam),
    "responses": (responses.FunctionToolParam, responses.response_input_param.FunctionCallOutput),
    "anthropic": (anthropic.ToolParam, anthropic.ToolResultBlockParam),
    "gemini": (gemini.FunctionDeclaration, gemini.Content),
    "mcp": (mcp.Tool, mcp.CallToolResult),
}


def round_trip(kind, value):
    """What the SDK would send: a key that it does not know is lost or refused."""
    adapter = TypeAdapter(kind)
    parsed = adapter.validate_python(value)
    return adapter.dump_python(parsed, mode="json", by_alias=True, exclude_unset=True)


@pytest.mark.parametrize("dialect", SDK_TYPES)
def test_the_sdk_takes_our_definitions_and_results(box, dialect):
    definition_type, result_type = SDK_TYPES[dialect]
    [definition] = box.schemas(dialect)
    assert round_trip(definition_type, definition) == definition
    results = box.dispatch(REPLIES[dialect][0](), dialect)
    if dialect == "anthropic":
        [message] = results
        assert message["role"] == "user"
        results = message["content"]
    assert [round_trip(result_type, result) for result in results] == results


def test_botocore_takes_our_definitions_and_results(box):
    [message] = box.dispatch(bedrock_reply(), "bedrock")
    converse = Session().get_service_model("bedrock-runtime").operation_model("Converse")
    tools = {"tools": box.schemas("bedrock")}
    validate_parameters(
        {"modelId": "m", "messages": [message], "toolConfig": tools}, converse.input_shape
    )
    assert [block["toolResult"].get("status") for block in message["content"]] == [None, "error"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_calls_are_found_in_any_part_of_an_object_or_a_dict(box, dialect):
    make, kind, path = REPLIES[dialect]
    for part in (make(), TypeAdapter(kind).validate_python(make())):
        parts = [part]
        for step in path:
            part = part[step] if isinstance(part, dict | list) else getattr(part, step)
            parts += [] if step in ("choices", "candidates") else [part]
        for part in parts:
            found = [(call.id, call.tool, call.cut_off) for call in box.calls(part, dialect)]
            assert found == [("c1", "track", False), ("c2", "track", False)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_results_come_back_in_order(box, dialect):
    reply = REPLIES[dialect][0]()
    messages = box.dispatch(reply, dialect)
    assert re.search(r"shipped.*not_found", str(messages))
    assert asyncio.run(box.adispatch(reply, dialect)) == messages


@pytest.mark.parametrize(
    ("dialect", "stop", "cut_off"),
    [
        ("openai", "length", [False, True]),
        ("openai", "stop", [False, False]),
        ("responses", "incomplete", [False, True]),
        ("anthropic", "max_tokens", [False, True]),
        ("anthropic", "schema_enforcement_failed", [True, True]),
        ("gemini", "MAX_TOKENS", [False, True]),
        ("gemini", "MALFORMED_FUNCTION_CALL", [True, True]),
        ("bedrock", "model_context_window_exceeded", [False, True]),
        ("bedrock", "malformed_tool_use", [True, True]),
    ],
)
def test_a_cut_off_call_is_marked(box, dialect, stop, cut_off):
    make, kind, _ = REPLIES[dialect]
    for reply in (make(stop), TypeAdapter(kind).validate_python(make(stop))):
        assert [call.cut_off for call in box.calls(reply, dialect)] == cut_off


def test_a_cut_off_call_is_answered_but_not_run(box, api):
    reply = chat_reply("length")
    reply["choices"][0]["message"]["tool_calls"].pop()
    [message] = box.dispatch(reply, "openai")
    assert message["tool_call_id"] == "c1"
    assert message["content"].startswith("Error")
    assert api.seen == []


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "reply",
    [
        None,
        "Hello.",
        {"role": "assistant", "name": "bot", "content": "Hello.", "tool_calls": None},
        {"choices": []},
        {"candidates": [{"finishReason": "SAFETY"}]},
        [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}],
    ],
)
def test_a_reply_without_calls_needs_no_messages(box, reply, dialect):
    assert box.dispatch(reply, dialect) == []


def test_missing_ids_are_invented_only_where_needed(box):
    ollama = {"message": {"tool_calls": [{"function": {"name": "track", "arguments": {}}}] * 2}}
    ids = [call.id for call in box.calls(ollama, "openai")]
    assert all(re.fullmatch(r"[a-z0-9]{9}", call_id) for call_id in ids)
    assert len(set(ids)) == 2
    assert ids == [message["tool_call_id"] for message in box.dispatch(ollama, "openai")]
    [message] = box.dispatch([gemini.FunctionCall(name="track", args={})], "gemini")
    assert message["parts"][0]["functionResponse"].keys() == {"name", "response"}


def test_a_reply_in_another_dialect_is_an_error(box):
    with pytest.raises(ValueError, match="`responses` dialect, not `openai`"):
        box.calls(responses_reply(), "openai")


@pytest.mark.parametrize("reason", ["length", "model_length", "sensitive", "abort", "error"])
def test_no_call_of_an_unfinished_chat_reply_runs(load, api, reason):
    box = load({"purge": {"http": "DELETE /logs"}}, approve=True)
    call = {"id": "c1", "type": "function", "function": {"name": "purge", "arguments": ""}}
    reply = {"choices": [{"finish_reason": reason, "message": {"tool_calls": [call]}}]}
    [message] = box.dispatch(reply, "openai")
    assert "cut off" in message["content"]
    assert not api.seen
