import asyncio
import json
import threading

import httpx
import pytest

from reach_manifest import Agent
from reach_manifest.agent import Usage
from tests.servers import HANG_UP, Reply

TEA = '{"item": "tea"}'
KEY = "sk-very-secret"


def sse(*events):
    lines = (f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode() for event in events)
    return Reply(b": hello\n\n" + b"".join(lines), headers={"content-type": "text/event-stream"})


def call(arguments=TEA, **more):
    return {"id": "a", "function": {"name": "get_stock", "arguments": arguments}} | more


def chat(reason="stop", tokens=5, **message):
    choice = {"message": {"role": "assistant"} | message, "finish_reason": reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": tokens}}


def delta(reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": reason}]}


def piece(text, index=0):
    return {"index": index, "id": "", "function": {"name": "", "arguments": text}}


def claude(reason, *content):
    return {"content": content, "stop_reason": reason}


def claude_stream(reason, *fragments):
    def more(index, **fields):
        return {"type": "content_block_delta", "index": index, "delta": {"type": "d"} | fields}

    start = {"type": "content_block_start"}
    usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": 1}
    return sse(
        {"type": "message_start", "message": {"content": [], "usage": usage}},
        start | {"index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        more(0, thinking="Hm."),
        more(0, signature="sig"),
        {"type": "ping"},
        start | {"index": 1, "content_block": USE | {"input": {}}},
        *(more(1, partial_json=text) for text in fragments),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}},
    )


OK = chat(content="Done.")
USE = {"type": "tool_use", "id": "a", "name": "get_stock", "input": {"item": "tea"}}
ITEM = {"type": "function_call", "call_id": "a", "name": "get_stock", "arguments": TEA}
SAID = {"type": "message", "phase": "final", "content": [{"type": "output_text", "text": "Done."}]}


def test_a_chat_turn_goes_back_as_it_came(served, other_api):
    first = chat(reasoning_content="", tool_calls=[call(extra_content={"google": {"s": "1"}})])
    run = served("openai", first, OK).run("Go")
    sent = other_api.seen[1].json
    assert sent["messages"][2] == first["choices"][0]["message"]
    assert set(sent) == {"model", "messages", "tools"}
    assert run.usage == Usage(20, 10)


@pytest.mark.parametrize(
    "fragments",
    [
        [call("", index=0), call("", id="b", index=1), piece(TEA, 1), piece("{"), piece(TEA[1:])],
        [call(), {"extra_content": {"s": "1"}}, call(id="b")],
        [call(index=0), call(id="b", index=0)],
        [call(id=""), call(id="")],
        [call(index=0), call(index=1)],
        [call(id=None, index=0), call(id=None, index=0)],
        [call(part, id=None, index=n) for n in (0, 1) for part in ("{", TEA[1:], "")],
        [call({"item": "tea"}, index=0), call("{'item': 'tea'}", id="b", index=1)],
    ],
    ids=[
        "interleaved",
        "no index",
        "one index",
        "no ids",
        "one id",
        "whole",
        "renamed",
        "not JSON text",
    ],
)
def test_streamed_calls_are_told_apart(served, api, other_api, fragments):
    deltas = [delta(tool_calls=[fragment], reasoning_content="x") for fragment in fragments]
    first = sse({"choices": []}, *deltas, delta("stop"), {"usage": {"prompt_tokens": 3}})
    last = sse(delta(content="好\u2028"), delta(content="的"), delta("stop"))
    *events, done = served("openai", first, last).stream("Go")
    assert [seen.query["item"] for seen in api.seen] == ["tea", "tea"]
    assert [event.text for event in events if event.text] == ["好\u2028", "的"]
    turn, *results = other_api.seen[1].json["messages"][2:]
    ids = [each["id"] for each in turn["tool_calls"]]
    assert ids == [result["tool_call_id"] for result in results]
    assert len(set(filter(None, ids))) == 2
    assert turn["reasoning_content"] == "x" * len(fragments)
    assert done.run.usage.input_tokens == 3


def test_a_stream_may_end_with_done_alone(served):
    reply = sse(delta(content="Done."))
    reply.body += b"data: [DONE]\n\n"
    assert [*served("openai", reply).stream("Go")][-1].run.answer == "Done."


@pytest.mark.parametrize(
    ("text", "shown", "calls"),
    [
        ('<think>a</think>\n<tool_call>get_stock(item="tea")</tool_call>', "Done.", 1),
        ('get_stock(item="tea")', "Done.", 1),
        ("<think>Which tea?</think>\n\nGreen tea.", "Green tea.", 0),
        ("[1] says so.", "[1] says so.", 0),
        ("get some", "get some", 0),
    ],
)
def test_a_stream_shows_no_thinking_and_no_markup(served, api, text, shown, calls):
    first = sse(*(delta(content=letter) for letter in text), delta("stop"))
    events = list(served("openai", first, OK).stream("Go"))
    assert ("".join(event.text for event in events), len(api.seen)) == (shown, calls)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"total_tokens": 915}, Usage(10, 905)),
        ({"total_tokens": 15, "prompt_cache_hit_tokens": 8}, Usage(10, 5, 8)),
    ],
)
def test_usage_as_each_provider_reports_it(served, usage, expected):
    run = served("openai", OK | {"usage": OK["usage"] | usage}, max_tokens=50).run("Go")
    assert (run.stop, run.usage) == ("answered", expected)


@pytest.mark.parametrize("encrypted", ["e", None])
def test_reasoning_goes_back_encrypted_or_not_at_all(served, other_api, encrypted):
    thought = {"type": "reasoning", "id": "rs", "summary": []}
    whole = thought | {"encrypted_content": encrypted}
    first = sse(
        *({"type": "response.output_item.done", "item": item} for item in (thought, ITEM)),
        {"type": "response.completed", "response": {"output": [whole, ITEM]}},
    )
    served("responses", first, {"output": [SAID]}, options={"reasoning_effort": "low"}).run("Go")
    sent = other_api.seen[1].json
    assert sent["input"][2:-1] == ([whole, ITEM] if encrypted else [ITEM])
    assert (sent["reasoning"], "reasoning_effort" in sent) == ({"effort": "low"}, False)


def test_a_gateway_that_refuses_caching_is_asked_without_it(served, other_api):
    refusal = Reply({"message": "cache_control: Extra inputs are not permitted"}, 400)
    agent = served("anthropic", refusal, claude("end_turn", {"type": "text", "text": "Done."}))
    assert agent.run("Go").answer == "Done."
    assert ["cache_control" in seen.json for seen in other_api.seen] == [True, False]


THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}


@pytest.mark.parametrize(
    ("protocol", "asking", "last", "overflow"),
    [
        ("openai", chat(tool_calls=[call()]), OK, "exceeds the available context size"),
        ("openai", chat(content='get_stock(item="tea")'), OK, "Range of input length should be"),
        ("responses", {"output": [ITEM]}, {"output": [SAID]}, "context_length_exceeded"),
        (
            "anthropic",
            claude("tool_use", THOUGHT, USE),
            claude("end_turn", {"type": "text", "text": "Done."}),
            "prompt is too long: 9 tokens > 8 maximum",
        ),
    ],
)
def test_a_full_context_loses_its_oldest_results(
    served, api, other_api, protocol, asking, last, overflow
):
    api.answer(*({"note": f"note-{n} " + "word " * 200} for n in range(4)))

    def model(seen):
        if seen.body.count(b"note-") > 3:
            return Reply({"error": {"message": overflow}}, 400)
        return asking if len(api.seen) < 4 else last

    *events, done = served(protocol, model).stream("Go")
    sent = other_api.seen[-1].body
    assert [n for n in range(4) if b"note-%d" % n in sent] == [2, 3]
    assert (sent.count(b"was dropped"), b"signature" in sent) == (2, False)
    assert done.run.answer == "Done."
    assert done.run.caveats == [event.text for event in events if event.kind == "retry"] != []
    assert "note-0" in done.run.results[0].text


def test_a_context_that_nothing_helps_keeps_its_history(served, api, other_api):
    api.answer({"note": "word " * 200})
    full = Reply({"error": {"code": "context_length_exceeded"}}, 400)
    run = served("openai", chat(tool_calls=[call()]), full).run("Go")
    assert (run.stop, len(other_api.seen), run.caveats) == ("model_error", 3, [])
    assert "word word" in run.messages[-1]["content"]


def test_responses_items_go_back_whole(served, other_api):
    items = [{"type": "reasoning", "encrypted_content": "e"}, SAID, ITEM]
    first = sse(
        {"type": "response.output_item.added", "item": {"type": "reasoning"}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    )
    assert served("responses", first, {"output": [SAID]}).run("Go").answer == "Done."
    sent = other_api.seen[1].json
    assert (sent["input"][2:5], sent["input"][5]["call_id"], sent["store"]) == (items, "a", False)


def test_anthropic_thinking_pauses_and_discarded_replies(served, api, other_api):
    run = served(
        "anthropic",
        claude("schema_enforcement_failed", USE),
        claude_stream("tool_use", "", '{"item":', '"tea"}'),
        claude("pause_turn", {"type": "text", "text": "Wait."}),
        claude("end_turn", {"type": "text", "text": "Done."}),
    ).run("Go")
    sent = other_api.seen[-1]
    assert (run.answer, len(api.seen), run.usage) == ("Done.", 1, Usage(10, 7, 9))
    assert (sent.path, set(sent.json) - {"model", "tools", "messages"}) == (
        "/v1/messages",
        {"system", "max_tokens", "cache_control"},
    )
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    assert sent.json["messages"][1]["content"] == [thinking, USE]
    assert [message["role"] for message in sent.json["messages"]] == ["user", "assistant"] * 2


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("openai", chat("length", tool_calls=[call()])),
        ("openai", chat("length", content="Half")),
        ("openai", chat("model_length", tool_calls=[call()])),
        ("openai", chat("tool_calls", tokens=50, tool_calls=[call()])),
        ("responses", {"status": "incomplete", "output": [ITEM]}),
        ("responses", {"status": "completed", "output": [ITEM], "usage": {"output_tokens": 50}}),
        ("anthropic", claude("model_context_window_exceeded", USE)),
        ("anthropic", claude_stream("max_tokens", '{"item": "te')),
    ],
)
def test_a_cut_off_call_is_never_run(served, api, protocol, reply):
    assert (served(protocol, reply, max_tokens=50).run("Go").stop, api.seen) == ("cut_off", [])


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("openai", chat("tool_calls", content="Let me look.")),
        ("anthropic", claude("tool_use", {"type": "text", "text": "Let me look."})),
    ],
)
def test_a_call_that_the_server_lost_is_asked_for_again(served, other_api, protocol, reply):
    run = served(protocol, reply).run("Go")
    assert len(other_api.seen) == 2
    assert "announced a call" in run.caveats[0]


@pytest.mark.parametrize(("model", "keeps_pattern"), [("claude-x", True), ("qwen3:8b", False)])
def test_only_claude_gets_schemas_that_a_local_server_fails_on(
    load, other_api, model, keeps_pattern
):
    params = {"id": {"type": "string", "pattern": r"^\w+$"}}
    box = load({"get": {"description": "Get.", "http": "GET /", "params": params}})
    other_api.answer(claude("end_turn", {"type": "text", "text": "Hi."}))
    Agent(box, model, base_url=other_api.url, protocol="anthropic").run("Go")
    sent = other_api.seen[0].json["tools"][0]["input_schema"]["properties"]["id"]
    assert ("pattern" in sent, r"\\w" in str(sent)) == (keeps_pattern, True)


def test_a_turn_that_ends_in_thought_is_not_sent_back(served, other_api):
    thought = claude("max_tokens", {"type": "thinking", "thinking": "Hm"})
    agent = served("anthropic", thought, claude("end_turn", {"type": "text", "text": "Done."}))
    assert agent.resume(agent.run("Go").state).answer == "Done."
    assert [message["role"] for message in other_api.seen[1].json["messages"]] == ["user"] * 2


def test_arguments_that_came_as_an_object_go_back_as_text(served, other_api):
    served("openai", chat(tool_calls=[call({"item": "茶"})]), OK).run("Go")
    assert other_api.seen[1].json["messages"][2]["tool_calls"] == [call('{"item":"茶"}')]


def test_broken_arguments_are_refused_and_not_replayed(served, api, other_api):
    run = served("openai", chat("tool_calls", tool_calls=[call('{"item": "te')]), OK).run("Go")
    assert (run.results[0].error.kind, api.seen) == ("invalid_arguments", [])
    assert other_api.seen[1].json["messages"][2]["tool_calls"] == [call("{}")]


@pytest.mark.parametrize(
    ("fault", "requests", "says"),
    [
        *((Reply(status=status), 3, str(status)) for status in (408, 409, 429, 500, 529)),
        (HANG_UP, 3, "broke"),
        (Reply(status=429, headers={"retry-after-ms": "1", "retry-after": "999"}), 3, "429"),
        (Reply(status=429, headers={"retry-after": "999"}), 1, "wait 999 s"),
        (Reply(status=429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "wait"),
        *((Reply(status=429, headers={"retry-after": s}), 3, "429") for s in ("nan", "-1", "soon")),
        (
            Reply([{"error": {"message": "Slow", "details": [{"retryDelay": "999s"}]}}], 429),
            1,
            "Slow. It asks to wait 999 s",
        ),
        (Reply(status=500, headers={"x-should-retry": "false"}), 1, "500"),
        (Reply({"error": {"code": "insufficient_quota"}}, 429), 1, "quota"),
        (Reply({"error": {"message": f"Bad key {KEY}"}}, 401), 1, "Bad key ***"),
        (Reply({"error": {"message": "Tools with reasoning_effort"}}, 400), 1, "`responses`"),
        (Reply(status=307, headers={"location": "/elsewhere"}), 1, "307"),
        (chat("abort", tool_calls=[call()]), 3, "unfinished"),
        (chat("insufficient_system_resource", content="Half"), 3, "unfinished"),
        (Reply(b"<html>"), 1, "not a reply"),
        (sse({"error": {"message": "Overloaded"}}), 3, "Overloaded"),
        (Reply(b'event: error\ndata: {"message": "Bad"}\n\n', headers=sse().headers), 3, "Bad"),
        (sse(delta(tool_calls=[call()])), 3, "stream ended"),
        (sse(delta(content="Half")), 1, "stream ended"),
    ],
)
def test_faults_are_retried_where_that_helps(served, other_api, fault, requests, says):
    agent = served("openai", chat(tool_calls=[call()]), fault, api_key=KEY)
    run = [*agent.stream("Go")][-1].run
    assert (run.stop, len(run.results), len(other_api.seen)) == ("model_error", 1, 1 + requests)
    assert says in run.reason
    assert KEY not in run.reason + run.state
    other_api.answer(OK)
    assert agent.resume(run.state).answer == "Done."


@pytest.mark.parametrize(
    ("model", "cap"), [("gpt-5", "max_completion_tokens"), ("q", "max_tokens")]
)
def test_the_token_limit_has_the_name_that_the_model_takes(served, other_api, model, cap):
    served("openai", OK, model=model, max_tokens=99).run("Go")
    assert other_api.seen[0].json[cap] == 99


OPENAI, LOCAL, AZURE = "https://api.openai.com/v1", "http://127.0.0.1:9/a", "https://r.azure.com"
CLAUDE = "https://api.anthropic.com"


@pytest.mark.parametrize(
    ("variables", "options", "start", "key"),
    [
        ({}, {"model": "gpt-5"}, OPENAI, "Bearer OPENAI"),
        ({}, {"model": "deepseek-flash"}, "https://api.deepseek.com/chat", "Bearer DEEPSEEK"),
        ({}, {"model": "claude-x"}, "https://api.anthropic.com/v1/messages", "ANTHROPIC"),
        ({}, {"model": "gpt-5.5"}, f"{OPENAI}/chat", "Bearer OPENAI"),
        *(
            ({}, {"model": name}, f"{OPENAI}/responses", "Bearer OPENAI")
            for name in ("gpt-5.6-sol", "gpt-6.2-astra", "gpt-5.1-codex", "o3-pro")
        ),
        ({}, {"model": "gpt-6", "protocol": "openai"}, f"{OPENAI}/chat", "Bearer OPENAI"),
        ({}, {"base_url": f"{LOCAL}/responses"}, f"{LOCAL}/responses", ""),
        ({"GOOGLE_API_KEY": "G"}, {"model": "gemini-x"}, "https://generativelanguage", "Bearer G"),
        (
            {"GEMINI_API_KEY": "G", "GOOGLE_GEMINI_BASE_URL": LOCAL},
            {"model": "gemini-x"},
            f"{LOCAL}/v1beta/openai/chat",
            "Bearer G",
        ),
        (
            {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "T"},
            {"model": "claude-x"},
            CLAUDE,
            "Bearer T",
        ),
        ({}, {"model": "ft:gpt-5:acme"}, OPENAI, "Bearer OPENAI"),
        ({}, {"base_url": CLAUDE}, f"{CLAUDE}/v1/messages", "ANTHROPIC"),
        ({}, {"model": "claude-x", "protocol": "openai"}, f"{CLAUDE}/v1/chat", "Bearer ANTHROPIC"),
        ({}, {"base_url": LOCAL}, LOCAL, ""),
        ({}, {"base_url": LOCAL, "protocol": "anthropic"}, LOCAL, ""),
        ({}, {"base_url": "http://api.openai.com/v1"}, "http://api", ""),
        ({"OPENAI_BASE_URL": LOCAL}, {}, LOCAL, "Bearer OPENAI"),
        ({"OPENAI_BASE_URL": LOCAL}, {"base_url": f"{LOCAL}b"}, LOCAL, ""),
        ({"OPENAI_BASE_URL": LOCAL}, {"base_url": OPENAI}, OPENAI, ""),
        ({"REACH_MODEL_URL": LOCAL}, {}, LOCAL, ""),
        (
            {"AZURE_OPENAI_ENDPOINT": AZURE},
            {"base_url": f"{AZURE}/openai/deployments/d?api-version=1"},
            f"{AZURE}/openai/deployments/d/chat/completions?api-version=1",
            "AZURE_OPENAI",
        ),
    ],
)
def test_a_key_goes_only_to_its_provider(box, monkeypatch, variables, options, start, key):
    keys = {f"{name}_API_KEY": name for name in ("OPENAI", "DEEPSEEK", "ANTHROPIC", "AZURE_OPENAI")}
    for name, value in (keys | variables).items():
        monkeypatch.setenv(name, value)
    seen = []
    mock = httpx.MockTransport(lambda request: seen.append(request) or httpx.Response(400))
    Agent(box, **{"model": "m"} | options, transport=mock).run("Go")
    assert str(seen[0].url).startswith(start)
    sent = (seen[0].headers.get(name, "") for name in ("authorization", "x-api-key", "api-key"))
    assert "".join(sent) == key


@pytest.mark.parametrize(
    ("endpoint", "version", "model", "target"),
    [
        ("", "", "m", "/openai/v1/chat/completions"),
        ("/gateway/", "", "m", "/gateway/openai/v1/chat/completions"),
        ("", "2025-01-01", "gpt-6-sol", "/openai/v1/responses"),
        ("", "2025-01-01", "m", "/openai/deployments/m/chat/completions?api-version=2025-01-01"),
        ("/openai/v1?api-version=1", "2", "m", "/openai/v1/chat/completions"),
        ("/openai?api-version=1", "", "gpt-6-sol", "/openai/responses?api-version=1"),
        (
            "/openai/deployments/d",
            "2",
            "gpt-6",
            "/openai/deployments/d/chat/completions?api-version=2",
        ),
    ],
)
@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
def test_azures_routes(box, other_api, monkeypatch, variable, endpoint, version, model, target):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", other_api.url + endpoint)
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    monkeypatch.setenv(variable, KEY)
    Agent(box, model).run("Go")
    [seen] = other_api.seen
    assert seen.target == target
    if "api-version" in target and variable.endswith("KEY"):
        assert seen.headers["api-key"] == KEY
    else:
        assert seen.headers["authorization"] == f"Bearer {KEY}"


def test_an_organization_goes_only_with_its_key(box, api, other_api, monkeypatch):
    for name, value in {"BASE_URL": api.url, "API_KEY": KEY, "ORG_ID": "org-1"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    Agent(box, "m").run("Go")
    Agent(box, "m", base_url=other_api.url).run("Go")
    assert [s.seen[0].headers["openai-organization"] for s in (api, other_api)] == ["org-1", None]


@pytest.mark.parametrize("key", [KEY, None])
@pytest.mark.parametrize("model", ["glm-4", "deepseek-ai/DeepSeek-V3", "qwen3:8b", "gpt-oss-20b"])
def test_nothing_is_sent_on_a_guess(box, monkeypatch, model, key):
    for name in ("OPENAI", "DEEPSEEK", "DASHSCOPE"):
        monkeypatch.setenv(f"{name}_API_KEY", name)
    with pytest.raises(ValueError, match="which server"):
        Agent(box, model, api_key=key)


@pytest.mark.parametrize("awaited", [False, True])
def test_text_comes_as_it_is_written_and_leaving_hangs_up(served, awaited):
    hung_up = threading.Event()

    def endless():
        try:
            while not hung_up.wait(0.005):
                yield sse(delta(content="la")).body
        finally:
            hung_up.set()

    agent = served("openai", lambda _: Reply(endless(), headers=sse().headers))

    async def first():
        event = await anext(events := agent.astream("Go"))
        await events.aclose()
        return event

    assert (asyncio.run(first()) if awaited else next(agent.stream("Go"))).text == "la"
    assert hung_up.wait(5)
