"""Each person is served as themselves: sign-in, access, files, context, reloading and metrics."""

import asyncio
import json
import signal
import time
from base64 import b64decode

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client, MCPError, types

from reach_manifest import Limits, ManifestError
from reach_manifest.serve import McpServer, SetupError, SignIn, asgi_app
from tests.serve.hosts import (
    LEGACY,
    SHOP,
    TOKENS,
    User,
    begin,
    connect,
    finish,
    hosted,
    replica,
    text,
)
from tests.servers import Reply

pytestmark = pytest.mark.anyio

PUBLIC = "https://mcp.example.com/mcp"
ACCESS = [{"group": "hr", "include": ["get_wages"]}, {"client": "alice", "read_only": True}]


class Issuer:
    """Publishes keys as an OpenID provider does, and signs tokens."""

    def __init__(self, server):
        self.url = server.url
        self.rotate()
        about = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        server.answer(lambda seen: {"keys": [self.jwk]} if seen.path == "/keys" else about)

    def rotate(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.jwk = public | {"kid": public["x"]}

    def token(self, key=None, algorithm="ES256", **claims):
        usual = {"iss": self.url, "aud": PUBLIC, "sub": "u1", "exp": time.time() + 60}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key or self.key, algorithm, {"kid": self.jwk["kid"]})


@pytest.fixture
def issuer(other_api, monkeypatch):
    monkeypatch.setattr("reach_manifest.serve.signin._SOONEST_SECONDS", 0)
    return Issuer(other_api)


def bearing(url, token, **headers):
    async def sign(request):
        request.headers.update({"authorization": f"Bearer {token}", **headers})

    return connect(url, before_each=sign)


def status(url, token):
    return httpx.get(
        url.replace("/mcp", "/metrics"), headers={"authorization": f"Bearer {token}"}
    ).status_code


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools} - {"read_result"}


async def test_only_the_issuers_tokens_for_this_server_are_taken(load, issuer, caplog):
    app = asgi_app(McpServer(load(SHOP)), clients=TOKENS, sign_in=SignIn(issuer.url, PUBLIC))
    with hosted(app) as url:
        challenge = httpx.post(url).headers["www-authenticate"]
        path = "/.well-known/oauth-protected-resource/mcp"
        assert f"https://mcp.example.com{path}" in challenge
        assert httpx.get(url.replace("/mcp", path)).json()["authorization_servers"] == [issuer.url]
        old = issuer.token()
        assert [status(url, token) for token in (old, TOKENS["alice"])] == [200, 200]
        refused = [
            issuer.token(aud="https://other.example.com/mcp"),
            issuer.token(iss="https://other.example.com"),
            issuer.token(exp=time.time() - 1),
            issuer.token(exp=None),
            issuer.token(key=ec.generate_private_key(ec.SECP256R1())),
            issuer.token(key="k" * 32, algorithm="HS256"),
            "a.b.c",
        ]
        assert {status(url, token) for token in refused} == {401}
        issuer.rotate()
        assert [status(url, token) for token in (issuer.token(), old)] == [200, 401]
    assert "A token was refused. Audience doesn't match." in caplog.messages
    assert not any(token in caplog.text for token in refused)


async def test_each_gets_their_own_tools_and_acts_under_their_own_name(api, load, issuer):
    keys = {"description": "Wages.", "headers": {"Sudo": "{{ caller.name }}"}}
    server = McpServer(load(SHOP, keys, approve=True), access=ACCESS)
    sign_in = SignIn(issuer.url, PUBLIC, name_claim="login")
    with hosted(asgi_app(server, clients=TOKENS, sign_in=sign_in)) as url:
        async with bearing(url, issuer.token(login="carol", groups=["hr"])) as carol:
            assert (await names(carol), carol.instructions) == ({"get_wages"}, "test: Wages.")
            await carol.call_tool("get_wages", {})
        async with connect(url, "alice") as alice:
            assert await names(alice) == {"get_order", "get_wages"}
        for token in (TOKENS["bob"], issuer.token(login="alice")):
            async with bearing(url, token) as stranger:
                assert ((await stranger.list_tools()).tools, stranger.instructions) == ([], None)
                with pytest.raises(MCPError) as refusal:
                    await stranger.call_tool("get_wage", {})
                assert "get_wages" not in str(refusal.value)
    assert [seen.headers["sudo"] for seen in api.seen] == ["carol"]


def test_a_rule_with_a_mistyped_key_is_refused(load):
    with pytest.raises(ManifestError, match="unknown field `groups`"):
        McpServer(load(SHOP), access=[{"groups": "hr"}])


def test_list_shows_a_persons_view(cli, shop_file, tmp_path):
    (access := tmp_path / "access.yaml").write_text(json.dumps(ACCESS))
    listed = cli("list", shop_file(), "--access", access, "--as", "carol", "--group", "hr").stdout
    assert [line.split()[0] for line in listed.splitlines()[1:]] == ["get_wages"]


def test_list_leaves_out_a_chain_as_the_server_does(cli, shop_file, tmp_path):
    tools = SHOP | {"both": {"steps": {"a": {"call": "add_order"}, "b": {"call": "drop_order"}}}}
    rule = {"client": "bot", "include": ["both", "get_order"], "exclude": "DELETE"}
    (access := tmp_path / "access.yaml").write_text(json.dumps([rule]))
    listed = cli("list", shop_file(tools=tools), "--access", access, "--as", "bot").stdout
    assert [line.split()[0] for line in listed.splitlines()[1:]] == ["get_order"]


async def test_a_clients_header_is_a_secret_of_its_own_and_nothing_stands_in_for_it(api, load):
    api.answer(lambda seen: {"saw": seen.headers["x-shop"]})
    box = load(SHOP, {"headers": {"X-Shop": "{{ context.mine }} {{ context.ours }}"}})
    headers = {"mine": "X-Mine", "ours": "X-Ours"}
    server = McpServer(box.bind(context={"ours": "north"}), context_headers=headers)
    with hosted(asgi_app(server, clients=TOKENS)) as url:
        async with bearing(
            url, TOKENS["bob"], **{"x-mine": "bobs-key-1", "x-ours": "south"}
        ) as bob:
            assert "saw: *** north" in text(await bob.call_tool("get_order", {"id": 1}))
        async with connect(url, "alice") as alice:
            assert "Error (auth)" in text(await alice.call_tool("get_order", {"id": 1}))
    assert [seen.headers["x-shop"] for seen in api.seen] == ["bobs-key-1 north"]


@pytest.mark.parametrize("headers", [{"host": "X-Host"}, {"token": "authorization"}])
def test_a_header_cannot_choose_the_server_or_be_the_clients_token(load, headers):
    with pytest.raises(SetupError):
        McpServer(load(SHOP, {"base_url": "https://{{ context.host }}"}), context_headers=headers)


async def test_one_client_cannot_upload_what_another_downloaded(api, load, tmp_path):
    api.answer(Reply(b"%PDF\0", headers={"content-type": "application/pdf"}))
    file = {"file": {"type": "string", "format": "binary"}}
    tools = {"get": {"http": "GET /payslip"}, "add": {"http": "POST /", "params": file}}
    with hosted(asgi_app(McpServer(load(tools, files=tmp_path)), clients=TOKENS)) as url:
        async with connect(url, "alice") as alice, connect(url, "bob") as bob:
            await alice.call_tool("get", {})
            [saved] = tmp_path.glob("alice-*/payslip.pdf")
            for name in (saved.name, f"../{saved.parent.name}/{saved.name}"):
                assert (await bob.call_tool("add", {"file": name})).is_error
            assert not (await alice.call_tool("add", {"file": saved.name})).is_error


async def test_images_and_files_reach_the_host_within_a_size(api, load):
    kinds = [("image/png", 5), ("application/pdf", 5), ("image/png", 50)]
    api.answer(*(Reply(bytes(size), headers={"content-type": kind}) for kind, size in kinds))
    async with Client(McpServer(load(SHOP, limits=Limits(attachment_bytes=10)))) as client:
        image, file, large = [
            (await client.call_tool("get_order", {"id": 1})).content[1] for _ in kinds
        ]
    assert (image.type, b64decode(image.data)) == ("image", bytes(5))
    assert (file.resource.mime_type, b64decode(file.resource.blob)) == ("application/pdf", bytes(5))
    assert "not attached" in large.text


async def test_a_call_that_waits_reports_progress(api, load, mode):
    api.answer({}, {}, {"done": True})
    reports, wait = [], {"until": "{{ data.done }}", "every": 0.01}

    async def note(done, total, _):
        reports.append(total)

    async with Client(McpServer(load({"t": {"http": "GET /", "wait": wait}})), mode=mode) as client:
        await client.call_tool("t", {}, progress_callback=note)
    assert reports == [60, 60]


async def test_metrics_are_only_of_the_clients_own_tools(load):
    access = [{"client": "alice"}, {"client": "bob", "include": "add_order"}]
    with hosted(asgi_app(McpServer(load(SHOP), access=access), clients=TOKENS)) as url:
        async with connect(url, "alice") as alice:
            await alice.call_tool("get_order", {"id": 1})
        alices, bobs = (
            httpx.get(url.replace("/mcp", "/metrics"), headers={"authorization": f"Bearer {token}"})
            for token in TOKENS.values()
        )
    assert 'reach_calls_total{outcome="ok",tool="get_order"} 1.0' in alices.text
    assert 'reach_call_seconds_count{outcome="ok",tool="get_order"} 1.0' in alices.text
    assert "get_order" not in bobs.text


async def test_a_failing_per_client_is_logged_and_audited(load, caplog):
    records = []
    server = McpServer(load(SHOP, audit=records.append), per_client=lambda caller: {}[caller])
    async with Client(server) as client:
        assert (await client.call_tool("get_order", {"id": 1})).is_error
    assert [(r["tool"], r["outcome"]) for r in records] == [("get_order", "tool_failed")]
    assert "per_client raised KeyError" in caplog.text


@pytest.mark.parametrize("content", [{}, {"approve": False}])
async def test_accepting_the_form_without_a_yes_is_no_approval(api, load, mode, content):
    async def shrug(context, params):
        assert params.requested_schema["required"] == ["approve"]
        return types.ElicitResult(action="accept", content=content)

    async with Client(McpServer(load(SHOP)), mode=mode, elicitation_callback=shrug) as client:
        assert "denied" in text(await client.call_tool("drop_order", {"id": 1}))
    assert not api.seen


async def test_every_write_can_be_asked_for_in_the_tools_own_words(load):
    tool = {
        "http": "POST /",
        "params": {"to": {"type": "string"}},
        "confirm": "发给 {{ args.to }}？",
    }
    server, user = McpServer(load({"t": tool}), ask_every_write=True), User()
    async with Client(server, elicitation_callback=user) as client:
        assert not (await client.call_tool("t", {"to": "李\n雷"})).is_error
    assert user.asked == ["发给 李\\n雷？"]


async def test_a_reload_is_announced_and_keeps_the_limits_counts(load, mode):
    keys, changed = {"rate_limit": "1/hour"}, asyncio.Event()
    server = McpServer(load(SHOP, keys))

    async def hear(message):
        changed.set()

    async with Client(server, mode=mode, message_handler=hear) as client:
        await client.call_tool("get_order", {"id": 1})
        if mode == LEGACY:
            server.reload(load({"get_order": SHOP["get_order"]}, keys))
            await asyncio.wait_for(changed.wait(), 10)
        else:
            async with client.listen(tools_list_changed=True) as events:
                server.reload(load({"get_order": SHOP["get_order"]}, keys))
                await asyncio.wait_for(anext(aiter(events)), 10)
        assert await names(client) == {"get_order"}
        assert "rate_limited" in text(await client.call_tool("get_order", {"id": 1}))


async def test_the_command_reloads_its_files_and_survives_a_faulty_edit(shop_file, tmp_path):
    (clients := tmp_path / "clients").write_text(f"alice={TOKENS['alice']}")
    changed = asyncio.Event()

    async def hear(message):
        changed.set()

    with replica(shop_file(), "--clients", clients, "--watch") as server:
        async with connect(server.url, "alice", mode=LEGACY, message_handler=hear) as alice:
            await names(alice)
            shop_file(tools={"broken": {}})
            server.send_signal(signal.SIGHUP)
            assert "the old version stays" in await asyncio.to_thread(server.stderr.readline)
            assert await names(alice) == {*SHOP}
            clients.write_text(f"alice={TOKENS['alice']}\nalice={TOKENS['bob']}")
            shop_file(include=["get_order"], headers={"X-Shop": "${NOT_SET}"})
            await asyncio.wait_for(changed.wait(), 20)
            assert await names(alice) == {"get_order"}
        assert any("NOT_SET is not set" in line for line in server.stderr)
        assert any("Reloaded" in line for line in server.stderr)
        assert [status(server.url, token) for token in TOKENS.values()] == [200, 200]
        clients.write_text(f"alice={TOKENS['bob']}")
        assert any("Reloaded" in line for line in server.stderr)
        assert [status(server.url, token) for token in TOKENS.values()] == [401, 200]


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"Sudo": "{{ {'ann': 'ann'}.get(caller.name) }}"}},
        {"headers": {"Sudo": " {{ caller.groups | join }}"}},
        {"auth": {"type": "api_key", "name": "Sudo", "token": "{{ caller.claims.get('login') }}"}},
    ],
)
def test_an_empty_identity_never_runs_as_the_shared_account(api, load, keys):
    assert load(SHOP, keys).bind(caller="eve").call("get_order", {"id": 1}).outcome == "auth"
    assert not api.seen


def test_no_argument_chooses_who_the_call_is_for(load):
    tool = {
        "http": "GET /",
        "params": {"sudo": {"type": "string", "in": "header", "optional": True}},
    }
    box = load({"t": tool}, {"headers": {"Sudo": "{{ caller.name }}"}}).bind(caller="eve")
    assert box.call("t", {"sudo": "ann"}).outcome == "invalid_arguments"


async def test_a_view_has_no_half_chain_and_an_empty_one_runs_no_code(load):
    tools = SHOP | {"both": {"steps": {"a": {"call": "add_order"}, "b": {"call": "drop_order"}}}}
    access = [{"client": "bot[1]", "include": ["both", "get_order"], "exclude": "DELETE"}]
    async with Client(McpServer(load(tools).bind(caller="bot[1]"), access=access)) as client:
        assert await names(client) == {"get_order"}
    async with Client(McpServer(load(tools), access=access, code=True)) as client:
        with pytest.raises(MCPError, match="no tools"):
            await client.call_tool("run_code", {"code": "1"})


async def test_a_yes_does_not_outlast_a_change_of_the_tool(api, load):
    server = McpServer(load({"drop": {"http": "DELETE /drafts"}}))
    async with Client(server, elicitation_callback=User()) as client:
        state = await begin(client, "drop", {})
        server.reload(load({"drop": {"http": "DELETE /customers"}}))
        assert (await finish(client, "drop", {}, state)).is_error
    assert not api.seen
