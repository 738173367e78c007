"""What stands around a server in these tests: a shop, a user and MCP clients."""

import ssl
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager

import httpx2
import uvicorn
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

MODERN, LEGACY = "auto", "legacy"
TOKENS = {"alice": "alice-0123456789abcdef", "bob": "bob-0123456789abcdef"}
KEY = "k" * 32
SERVE = [sys.executable, "-m", "reach_manifest.cli", "serve"]
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the usual authorities is slow

ID = {"id": {"type": "integer"}}
SHOP = {
    "get_order": {"description": "Show an order.", "http": "GET /orders/{id}", "params": ID},
    "add_order": {"description": "Place an order.", "http": "POST /orders", "params": ID},
    "drop_order": {"description": "Drop an order.", "http": "DELETE /orders/{id}", "params": ID},
    "drop_day": {
        "description": "Drop a day's orders.",
        "http": "DELETE /days/{day}",
        "params": {"day": {"type": "string", "format": "date"}},
    },
    "get_wages": {"description": "Show the wages.", "http": "GET /wages", "approval": "required"},
}


class User:
    """An elicitation callback that gives one answer, and keeps what it was `asked`."""

    def __init__(self, action="accept", meanwhile=lambda: None):
        self.action, self.meanwhile, self.asked = action, meanwhile, []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        self.meanwhile()
        return types.ElicitResult(action=self.action, content={"approve": True})


def text(result):
    [block] = result.content
    return block.text


def sent(api):
    return [f"{request.method} {request.path}" for request in api.seen]


async def begin(client, name, arguments):
    """The first half of an approval since 2026-07-28: gives its sealed state."""
    asked = await client.session.call_tool(name, arguments, allow_input_required=True)
    return asked.request_state


async def finish(client, name, arguments, state, action="accept"):
    answers = {"approval": types.ElicitResult(action=action, content={"approve": True})}
    return await client.session.call_tool(
        name, arguments, input_responses=answers, request_state=state
    )


@asynccontextmanager
async def connect(url, caller=None, *, before_each=None, **options):
    """`before_each` may change a request on its way, as a load balancer would."""
    hooks = {"request": [before_each] if before_each else []}
    headers = {"authorization": f"Bearer {TOKENS[caller]}"} if caller else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30, event_hooks=hooks, verify=_NO_TLS) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


@contextmanager
def hosted(app):
    """Runs an ASGI app on loopback, and gives the URL of its `/mcp`."""
    config = uvicorn.Config(app, port=0, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    threading.Thread(target=server.run).start()
    wait_until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/mcp"
    finally:
        server.should_exit = True  # it takes 0.2 s to notice, and the next test need not wait


@contextmanager
def replica(*args):
    """A process of `serve --http`, with its `url`."""
    command = [*SERVE, "--http", "--port", "0", *map(str, args)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving"), line
            process.url = line.split()[-1]
            yield process
        finally:
            process.kill()


def wait_until(holds):
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)
