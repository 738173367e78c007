"""`reach-manifest serve`, as hosts and operators start it."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from tests.serve.hosts import (
    LEGACY,
    MODERN,
    SERVE,
    TOKENS,
    User,
    connect,
    sent,
    text,
    wait_until,
)
from tests.servers import free_port

pytestmark = pytest.mark.anyio

SECRET = "0123456789abcdef"


def audited():
    return [json.loads(line) for line in Path(os.environ["REACH_AUDIT"]).read_text().splitlines()]


async def test_stdio(shop_file, api, mode, capfd):
    words = ["-c", '"$@"; echo "exit $?" >&2', "sh", *SERVE, shop_file()]
    command = StdioServerParameters(command="sh", args=words, env=os.environ | {"USER": "carol"})
    user, transport = User(), stdio_client(command, errlog=sys.stderr)
    async with Client(transport, mode=mode, elicitation_callback=user) as client:
        assert client.protocol_version == ("2025-11-25" if mode == LEGACY else "2026-07-28")
        assert (await client.list_tools()).tools[0].name == "get_order"
        assert not (await client.call_tool("drop_order", {"id": "7"})).is_error
    assert (sent(api), len(user.asked)) == (["DELETE /orders/7"], 1)
    last = audited()[-1]
    assert (last["caller"], last["tool"], last["outcome"]) == ("carol", "drop_order", "ok")
    assert capfd.readouterr().err == "Serving 5 tools at stdin and stdout\nexit 0\n"


def test_stdout_holds_only_protocol_and_a_signal_cancels_the_calls(monkeypatch):
    program = """
import asyncio, atexit, os, sys
from reach_manifest import Toolbox
from reach_manifest.serve import McpServer, run_stdio

box = Toolbox.load(audit=os.environ["REACH_AUDIT"])

@box.tool(effect="read")
async def wait() -> None:
    "Wait."
    await asyncio.sleep(60)

@box.tool(effect="read")
def chatter() -> str:
    "Talk."
    print("printed" + sys.stdin.read())
    os.write(1, b"written\\n")
    atexit.register(print, "at exit")
    return "好"

run_stdio(McpServer(box))
"""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
    requests = [
        ("initialize", hello | {"clientInfo": {"name": "test", "version": "1"}}),
        ("tools/call", {"name": "wait"}),
        ("tools/call", {"name": "chatter"}),
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], encoding="utf-8", **pipes) as server:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
        _, answer = (json.loads(server.stdout.readline()) for _ in range(2))
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0
        assert json.loads(server.stdout.read())["error"]["message"] == "Connection closed"
        assert server.stderr.read() == "printed\nwritten\nat exit\n"
    assert answer["result"] == {"content": [{"type": "text", "text": "好"}], "isError": False}
    assert [record["outcome"] for record in audited()] == ["ok", "cancelled"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_stop_lets_the_calls_under_way_finish(cli, shop_file, api, tmp_path):
    release, port = threading.Event(), free_port()
    api.answer(lambda request: release.wait(20) and {"state": "placed"})
    clients = tmp_path / "clients"
    clients.write_text(f"# the team\n\nalice = {TOKENS['alice']}\r\nbob={TOKENS['bob']}\n")
    url = f"http://127.0.0.1:{port}/mcp"

    async def order(caller, mode):
        async with connect(url, caller, mode=mode) as client:
            await client.list_tools()
            return text(await client.call_tool("add_order", {"id": 1}))

    async def stop_during_orders():
        wait_until(lambda: is_listening(port))
        orders = asyncio.gather(order("alice", MODERN), order("bob", LEGACY))
        try:
            await asyncio.to_thread(wait_until, lambda: len(api.seen) == 2)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.sleep(0.7)  # the SDK's streams look for a stop twice a second
        release.set()
        assert not is_listening(port)
        return await orders

    before = signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor() as thread:
        answers = thread.submit(asyncio.run, stop_during_orders())
        ran = cli("serve", shop_file(), "--http", "--port", port, "--clients", clients)
    assert answers.result() == ["state: placed"] * 2
    assert (ran.exit_code, ran.stderr) == (0, f"Serving 5 tools at {url}\n")
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_second_ctrl_c_cancels_the_calls_with_no_traceback(cli, shop_file, api):
    release, port = threading.Event(), free_port()

    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        wait_until(lambda: not is_listening(port))
        os.kill(os.getpid(), signal.SIGINT)
        release.wait(20)

    async def look():
        wait_until(lambda: is_listening(port))
        async with connect(f"http://127.0.0.1:{port}/mcp") as client:
            await client.call_tool("get_order", {"id": 1})

    api.answer(interrupt)
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, look())
        ran = cli("serve", shop_file(), "--http", "--port", port)
    release.set()
    assert (ran.exit_code, audited()[-1]["outcome"]) == (0, "cancelled")
    assert "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("args", "environment", "says"),
    [
        (["--port", "80"], {}, "--port needs --http"),
        (["--http", "--host", "0.0.0.0"], {}, "0.0.0.0 needs a token for each client"),
        (["--http", "--host", ""], {}, "needs a token for each client"),
        (["--http", "--allow-host", "mcp.test"], {}, "mcp.test needs a token for each client"),
        (["--http"], {"REACH_CLIENTS": ""}, "REACH_CLIENTS names no client"),
        (["--http"], {"REACH_CLIENTS": "alice=short"}, "REACH_CLIENTS:1: expected NAME=TOKEN"),
        (["--http"], {"REACH_CLIENTS": f"\n{SECRET}=="}, "REACH_CLIENTS:2: expected NAME=TOKEN"),
        (["--http"], {"REACH_CLIENTS": f"a={SECRET},b={SECRET}"}, "the same token"),
        ([], {"REACH_SEAL_KEY": SECRET}, "at least 32 characters"),
        (["--store", f"mysql://:{SECRET}@127.0.0.1"], {}, "a URL such as redis://"),
    ],
)
def test_a_bad_setup_does_not_start(cli, shop_file, monkeypatch, args, environment, says):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    ran = cli("serve", shop_file(), *args)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert says in ran.stderr
    assert SECRET not in ran.stderr


def test_replicas_do_not_start_without_their_key_or_their_store(cli, shop_file, redis):
    args = "serve", shop_file(), "--http", "--store"
    assert "REACH_SEAL_KEY" in cli(*args, redis.url).stderr
    redis.stop()
    ran = cli(*args, redis.url.replace("//", f"//:{SECRET}@"))
    assert "The store cannot be used" in ran.stderr
    assert SECRET not in ran.stderr


def test_a_port_in_use_is_said(cli, shop_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", shop_file(), "--http", "--port", taken.getsockname()[1])
    assert ran.exit_code == 1
    assert "in use" in ran.stderr


@pytest.mark.parametrize("missing", ["mcp", "prometheus_client"])
def test_without_the_extra_it_says_how_to_install(shop_file, missing):
    hide = f"import sys; sys.modules[{missing!r}] = None"
    program = f"{hide}; from reach_manifest.cli import main; main()"
    ran = subprocess.run(
        [sys.executable, "-c", program, "serve", shop_file()], capture_output=True, text=True
    )
    assert (ran.returncode, ran.stdout) == (1, "")
    assert ran.stderr.endswith('pip install ".[mcp]"\n')
    assert "Traceback" not in ran.stderr
