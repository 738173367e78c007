"""Each protocol, and real tools' schemas, on llama.cpp. The model is too small to prove more."""

import asyncio
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from reach_manifest import Agent, Toolbox
from reach_manifest.shipped import shipped_folder
from tests.servers import free_port

pytestmark = pytest.mark.live

ASK = "What is the weather in Paris?"
WEATHER = {
    "description": "Get the weather in a city.",
    "http": "GET /weather",
    "params": {"city": {"type": "string"}},
    "summary": "{{ data.sky }}",
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("llama") / "log"


@pytest.fixture(scope="module")
def llama(model, log):
    port = free_port()
    template, url = Path(__file__).with_name("tools.jinja"), f"http://127.0.0.1:{port}"
    command = ["llama-server", "-m", model, "--chat-template-file", template]
    command += f"--host 127.0.0.1 --port {port} -c 8192 -np 1 -t 1 -n 100 --temp 0".split()
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [*command, "--offline", "--no-ui"], stdout=output, stderr=output
        ) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while not is_up(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"{url}/v1"
        finally:
            server.kill()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


@pytest.fixture(params=["openai", "responses", "anthropic"])
def agent(llama, api, load, request):
    protocol = request.param
    api.answer({"sky": "sunny"})

    def make(tool=None, max_tokens=100):
        box = load({"get_weather": WEATHER | (tool or {})})
        return Agent(box, "smol", base_url=llama, protocol=protocol, max_tokens=max_tokens)

    return make


def assert_answered_from_the_call(run, api):
    assert (run.stop, run.reason) == ("answered", "")
    assert [seen.query for seen in api.seen] == [{"city": "Paris"}]
    assert "sunny" in run.answer
    assert run.usage.input_tokens > run.usage.output_tokens > 0


def test_whole(agent, api):
    assert_answered_from_the_call(agent().run(ASK), api)


def test_streamed(agent, api):
    *events, done = agent().stream(ASK)
    assert_answered_from_the_call(done.run, api)
    pieces = [event.text for event in events if event.kind == "text"]
    assert len(pieces) > 1
    assert "".join(pieces) == done.run.answer


def test_paused_and_resumed_in_asyncio(agent, api):
    paused = asyncio.run(agent({"effect": "write"}).arun(ASK))
    assert (paused.stop, api.seen) == ("needs_approval", [])
    resuming = agent({"effect": "write"}).aresume(paused.state, {paused.pending[0].id: True})
    assert_answered_from_the_call(asyncio.run(resuming), api)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_that_runs_into_the_token_limit_is_not_run(agent, api, streamed):
    short = agent(max_tokens=20)
    run = [*short.stream(ASK)][-1].run if streamed else short.run(ASK)
    assert (run.stop, api.seen) == ("cut_off", [])


def test_a_full_context_is_recognised(agent, api):
    first = agent().run(ASK)
    for message in first.messages:  # its result, wherever the protocol keeps that
        for part in [message, *(p for p in message.get("content") or () if isinstance(p, dict))]:
            for key in ("content", "output"):
                if part.get(key) == "sunny":
                    part[key] = "sunny, " * 9000
    run = agent().run(ASK, first.messages)
    assert (run.stop, len(run.caveats)) == ("answered", 1)


def test_each_protocol_sends_a_schema_that_has_a_grammar(agent, api, log):
    start = log.stat().st_size
    params = {"city": {"type": "string", "pattern": r"^\w+$"}}
    assert agent({"params": params}).run(ASK).results[0].ok
    assert b"grammar" not in log.read_bytes()[start:]


@pytest.mark.parametrize("pattern", ["^(a|)$", r"^([a-z0-9]{1,63}\.){1,127}[a-z]{2,63}$"])
def test_a_pattern_that_is_kept_has_a_grammar(llama, log, load, pattern):
    params = {"city": {"type": "string", "pattern": pattern}}
    tools = load({"get_weather": WEATHER | {"params": params}}).schemas("openai")
    assert grammar_faults(llama, log, tools) == []


def grammar_faults(llama, log, tools):
    """llama.cpp answers 400 to some schemas. For others it only logs, and drops the grammar."""
    start = log.stat().st_size
    body = {"messages": [{"role": "user", "content": ASK}], "tools": tools, "max_tokens": 1}
    body["chat_template_kwargs"] = {"names_only": True}
    answer = httpx.post(f"{llama}/chat/completions", json=body, timeout=300, trust_env=False)
    logged = log.read_bytes()[start:].decode(errors="replace").splitlines()
    return [line for line in logged if "grammar" in line] if answer.is_success else [answer.text]


@pytest.mark.parametrize(
    "path", sorted(shipped_folder("manifests").glob("*.yaml")), ids=lambda p: p.stem
)
def test_each_ready_made_manifest_has_a_grammar(llama, log, path):
    assert grammar_faults(llama, log, Toolbox.load(path).schemas("openai")) == []


def test_githubs_tools_have_a_grammar(llama, log, model):
    box = Toolbox.load(model.with_name("github.json"), base_url="http://127.0.0.1:9")
    tools = sorted(box.schemas("openai"), key=lambda tool: len(str(tool)))
    sample = tools[-40:] + random.Random(0).sample(tools[:-40], 40)
    assert grammar_faults(llama, log, sample) == []


@pytest.mark.parametrize(
    "param",
    [
        {"type": "string", "pattern": "[0-9]+"},
        {"type": "string", "pattern": r"^\w+$"},
        {"type": "string", "maxLength": 2000},
        {"type": "integer", "minimum": -(10**19)},
        {"type": "array", "items": True},
        {"type": "object", "properties": {"$ref": {"type": "string"}}},
        {"type": "object", "properties": {"]": {"type": "string"}}, "additionalProperties": True},
    ],
)
def test_a_schema_that_breaks_the_grammar_is_sent_so_that_it_does_not(llama, log, load, param):
    [tool] = load({"get_weather": WEATHER | {"params": {"city": param}}}).schemas("openai")
    assert grammar_faults(llama, log, [tool]) == []
    tool["function"]["parameters"]["properties"]["city"] = param
    assert grammar_faults(llama, log, [tool]) != []
