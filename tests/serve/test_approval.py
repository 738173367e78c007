import asyncio
import time
from datetime import timedelta

import pytest
from mcp import Client, MCPError, types

from reach_manifest.serve import McpServer
from tests.conftest import NOW
from tests.serve.hosts import ID, KEY, SHOP, User, begin, finish, sent, text

pytestmark = pytest.mark.anyio

ONE = {"id": 1}
DROP = {"a": {"call": "drop_order", "args": ONE}}
TOOLS = SHOP | {
    "waived": SHOP["drop_order"] | {"approval": "none"},
    "guarded": SHOP["add_order"] | {"approval": "required"},
    "mild_chain": {"description": "Tidy.", "effect": "write", "steps": DROP},
    "reading_chain": {"description": "Tidy.", "effect": "read", "steps": DROP},
}
# The name that is called, its arguments, and whether the user is asked.
CASES = [
    ("get_order", ONE, False),
    ("add_order", ONE, False),
    ("waived", ONE, False),
    ("drop_order", ONE, True),
    ("get_wages", {}, True),
    ("guarded", ONE, True),
    ("mild_chain", {}, True),
    ("reading_chain", {}, True),
    ("Add-Order", ONE, True),
    ("call_read_tool", {"name": "get_order", "arguments": ONE}, False),
    ("call_read_tool", {"name": "get_wages"}, True),
    ("call_change_tool", {"name": "add_order", "arguments": ONE}, True),
]


@pytest.mark.parametrize(("name", "arguments", "asks"), CASES)
@pytest.mark.parametrize("action", ["accept", "decline"])
async def test_who_is_asked(load, api, mode, name, arguments, asks, action):
    server, user = McpServer(load(TOOLS), search=name.startswith("call_")), User(action)
    async with Client(server, mode=mode, elicitation_callback=user) as client:
        result = await client.call_tool(name, arguments)
    runs = action == "accept" or not asks
    assert (len(user.asked), len(api.seen), result.is_error) == (asks, runs, not runs)
    assert runs or "(denied)" in text(result)


@pytest.mark.parametrize(("name", "arguments", "asks"), CASES)
@pytest.mark.parametrize("allowed", [False, True])
async def test_a_client_that_cannot_ask(load, api, mode, name, arguments, asks, allowed):
    server = McpServer(load(TOOLS), search=name.startswith("call_"), allow_unasked=allowed)
    async with Client(server, mode=mode) as client:
        result = await client.call_tool(name, arguments)
    runs = allowed or not asks
    assert (len(api.seen), result.is_error) == (runs, not runs)
    assert runs or "--allow-unasked" in text(result)


async def test_a_client_with_no_forms_cannot_ask(load, api, mode):
    urls = types.ElicitationCapability(url=types.UrlElicitationCapability())
    options = {"elicitation_callback": User(), "elicitation_capabilities": urls}
    async with Client(McpServer(load(SHOP)), mode=mode, **options) as client:
        assert "cannot be asked" in text(await client.call_tool("drop_order", ONE))
    assert sent(api) == []


async def test_a_client_that_can_ask_is_asked_even_when_others_need_not_be(load, api, mode):
    server = McpServer(load(SHOP), allow_unasked=True)
    async with Client(server, mode=mode, elicitation_callback=User("cancel")) as client:
        assert (await client.call_tool("drop_order", ONE)).is_error
    assert sent(api) == []


async def test_a_question_that_fails_approves_nothing(load, api):
    async def broken(context, params):
        return types.ErrorData(code=-32603, message="no window")

    server = McpServer(load(SHOP), allow_unasked=True)
    async with Client(server, mode="legacy", elicitation_callback=broken) as client:
        assert "needs_approval" in text(await client.call_tool("drop_order", ONE))
    assert sent(api) == []


@pytest.mark.parametrize(
    ("verdict", "name", "asks", "runs"),
    [
        (True, "drop_order", False, True),
        (False, "add_order", False, False),
        (None, "drop_order", True, True),
    ],
)
async def test_the_toolboxs_own_approve_comes_first(load, api, mode, verdict, name, asks, runs):
    server, user = McpServer(load(SHOP, approve=lambda call: verdict)), User()
    async with Client(server, mode=mode, elicitation_callback=user) as client:
        await client.call_tool(name, ONE)
    assert (len(user.asked), len(api.seen)) == (asks, runs)


@pytest.mark.parametrize("search", [False, True])
async def test_what_was_approved_runs_after_midnight(load, api, mode, search):
    times = [NOW]
    server = McpServer(load(SHOP, clock=lambda: times[-1]), search=search)
    user = User(meanwhile=lambda: times.append(NOW + timedelta(days=1)))
    call = "drop_day", {"day": "昨天"}
    if search:
        call = "call_change_tool", {"name": call[0], "arguments": call[1]}
    async with Client(server, mode=mode, elicitation_callback=user) as client:
        result = await client.call_tool(*call)
    assert user.asked[0].endswith('\nday: "2027-01-05"')
    assert sent(api) == ["DELETE /days/2027-01-05"]
    assert text(result).count("2027-01-05") == 1


async def test_the_question_shows_what_will_be_sent_and_no_password(load, api, mode):
    params = ID | {
        "pin": {"type": "string", "format": "password"},
        "note": {"type": "string"},
        "long": {"type": "string"},
        "force": {"type": "boolean", "default": True},
    }
    user = User()
    note = "订\u3000单\nid: 2\u202e\u2060\xad\U000e0041"
    arguments = {"id": 1, "pin": "hunter2-hunter2", "note": note, "long": "x" * 2098}
    server = McpServer(load({"drop": SHOP["drop_order"] | {"params": params}}))
    async with Client(server, mode=mode, elicitation_callback=user) as client:
        await client.call_tool("drop", arguments)
    assert user.asked[0].splitlines() == [
        "Run drop? It may delete or overwrite something for good.",
        "force: true",
        "id: 1",
        'pin: "***"',
        'note: "订\u3000单' + r'\nid: 2\u202e\u2060\xad\U000e0041"',
        f'long: "{"x" * 1999}… (100 more characters are not shown)',
    ]
    assert api.seen[0].query["pin"] == "hunter2-hunter2"


async def test_one_yes_runs_one_call(load, api):
    records = []
    server = McpServer(load(SHOP, audit=records.append))
    async with Client(server, elicitation_callback=User()) as client:
        state = await begin(client, "drop_order", ONE)
        results = await asyncio.gather(*(finish(client, "drop_order", ONE, state) for _ in "abc"))
    assert sent(api) == ["DELETE /orders/1"]
    assert sum("used already" in text(result) for result in results) == 2
    assert sorted(r["outcome"] for r in records) == ["asked", "denied", "denied", "ok"]


async def test_a_no_cannot_become_a_yes(load, api):
    async with Client(McpServer(load(SHOP)), elicitation_callback=User()) as client:
        state = await begin(client, "drop_order", ONE)
        await finish(client, "drop_order", ONE, state, "decline")
        assert (await finish(client, "drop_order", ONE, state)).is_error
    assert sent(api) == []


async def test_a_yes_needs_its_own_unchanged_and_fresh_state(load, api, monkeypatch):
    async with Client(McpServer(load(TOOLS)), elicitation_callback=User()) as client:
        state = await begin(client, "drop_order", ONE)
        for call in [
            ("drop_order", {"id": 2}, state),
            ("guarded", ONE, state),
            ("drop_order", ONE, state[:-8]),
        ]:
            with pytest.raises(MCPError, match="Invalid or expired"):
                await finish(client, *call)
        with pytest.raises(RuntimeError, match="InputRequiredResult"):
            await finish(client, "drop_order", ONE, None)
        assert (await client.session.call_tool("drop_order", ONE, request_state=state)).is_error
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(MCPError, match="Invalid or expired"):
            await finish(client, "drop_order", ONE, state)
    assert sent(api) == []


async def test_without_a_store_only_the_server_that_asked_can_finish(load, api):
    first, second = (McpServer(load(SHOP), seal_key=KEY) for _ in "ab")
    async with Client(first, elicitation_callback=User()) as one, Client(second) as other:
        state = await begin(one, "drop_order", ONE)
        assert (await finish(other, "drop_order", ONE, state)).is_error
    assert sent(api) == []
