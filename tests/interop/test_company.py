"""Two people sign in at a real OpenID provider, and open issues on a real Gitea as themselves.

Their requests go in turn to two replicas on Redis, which are reloaded meanwhile.
"""

import asyncio
import itertools
import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from tests.real.conftest import forge  # noqa: F401
from tests.real.gitea import add_user
from tests.serve.hosts import KEY, replica
from tests.servers import free_port

pytestmark = pytest.mark.interop

ISSUES_EACH = 25
TITLE = {"title": {"type": "string"}}
TOOLS = {
    "open_issue": {"http": "POST /repos/alice/shop/issues", "params": TITLE},
    "list_branches": {"http": "GET /repos/alice/shop/branches"},
}
ACCESS = [{"group": "dev"}, {"group": "support", "include": ["open_issue"]}]


@pytest.fixture
def issuer():
    port, folder = free_port(), os.environ["REACH_INTEROP_FOLDER"]
    command = ["node", "provider.mjs", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as provider:
        try:
            assert any("ready" in line for line in provider.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            provider.kill()


def sign_in(name, url):
    """As a browser would: through the provider's forms, and back to the client."""
    with httpx.Client(follow_redirects=True) as browser:
        page = browser.get(url)
        while prompt := re.search(r'name="prompt" value="(\w+)"', page.text):
            page = browser.post(
                page.url, data={"prompt": prompt[1], "login": name, "password": "x"}
            )
        page.raise_for_status()


class InTurn(httpx2.AsyncHTTPTransport):
    """A load balancer."""

    def __init__(self, ports):
        super().__init__()
        self._ports = itertools.cycle(ports)

    async def handle_async_request(self, request):
        url = request.url.copy_with(port=next(self._ports))
        onward = httpx2.Request(request.method, url, headers=request.headers, stream=request.stream)
        return await super().handle_async_request(onward)


def test_a_company(forge, redis, issuer, tmp_path, monkeypatch):  # noqa: F811
    origin, token = forge
    gitea = {"base_url": f"{origin}/api/v1", "headers": {"authorization": f"token {token}"}}
    with httpx.Client(**gitea) as admin:
        admin.post("/user/repos", json={"name": "shop"}).raise_for_status()
    for name in ("carol", "dave"):
        add_user(forge, name)
    manifest = {
        "reach": 1,
        "name": "gitea",
        "base_url": gitea["base_url"],
        "auth": {"type": "bearer", "token": "${GITEA_TOKEN}"},
        "headers": {"Sudo": "{{ caller.name }}"},
        "tools": TOOLS,
    }
    (tmp_path / "gitea.json").write_text(json.dumps(manifest))
    (tmp_path / "access.yaml").write_text(json.dumps(ACCESS))
    monkeypatch.setenv("GITEA_TOKEN", token)
    monkeypatch.setenv("REACH_SEAL_KEY", KEY)
    ports = [free_port(), free_port()]
    public = f"http://127.0.0.1:{ports[0]}/mcp"
    options = [tmp_path / "gitea.json", "--access", tmp_path / "access.yaml", "--store", redis.url]
    options += ["--issuer", issuer, "--public-url", public, "--scope", "tools"]

    async def person(name, replicas):
        browsing = []

        async def open_url(url):
            browsing.append(asyncio.create_task(asyncio.to_thread(sign_in, name, url)))

        auth = BrowserAuth(name, open_url=open_url)
        async with (
            httpx2.AsyncClient(auth=auth, transport=InTurn(ports), timeout=30) as http,
            Client(streamable_http_client(public, http_client=http)) as client,
        ):
            tools = {tool.name for tool in (await client.list_tools()).tools}
            for number in range(ISSUES_EACH):
                opening = asyncio.create_task(client.call_tool("open_issue", {"title": name}))
                await asyncio.sleep(0.01)
                replicas[number % 2].send_signal(signal.SIGHUP)
                assert not (await opening).is_error
        return tools - {"read_result"}

    async def both(replicas):
        people = asyncio.gather(person("carol", replicas), person("dave", replicas))
        return await asyncio.wait_for(people, 90)

    with ExitStack() as stack:
        replicas = [stack.enter_context(replica(*options, "--port", port)) for port in ports]
        assert asyncio.run(both(replicas)) == [{*TOOLS}, {"open_issue"}]
        assert all("Reloaded" in process.stderr.readline() for process in replicas)
    with httpx.Client(**gitea) as admin:
        issues = admin.get("/repos/alice/shop/issues?limit=50").json()
    opened = sorted((issue["user"]["login"], issue["title"]) for issue in issues)
    assert opened == [("carol", "carol")] * ISSUES_EACH + [("dave", "dave")] * ISSUES_EACH
