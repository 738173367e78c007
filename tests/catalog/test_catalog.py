import asyncio
import json

import pytest

from reach_manifest import Call, Catalog, Limits
from reach_manifest.providers import DIALECTS, estimate_tokens
from reach_manifest.toolbox import batches

ID = {"id": {"type": "string", "description": "The order's id."}}
TOOLS = {
    "list_orders": {
        "description": "List the orders placed since a day.",
        "http": "GET /orders",
        "tags": ["orders"],
        "params": {"since": {"type": "string", "format": "date", "optional": True}},
    },
    "cancel_order": {
        "description": "Cancel an order.",
        "http": "DELETE /orders/{id}",
        "params": ID,
    },
    "get_salary": {"description": "Get a salary.", "http": "GET /salary", "approval": "required"},
    "purge": {"description": "Purge orders.", "http": "GET /purge", "hidden": True},
}
CANCEL = {"name": "cancel_order", "arguments": {"id": "A1"}}


@pytest.fixture
def catalog(load):
    return Catalog(load(TOOLS))


def test_find_show_and_call(catalog, api):
    found = catalog.call("find_tools", {"query": "cancel an order"})
    assert "cancel_order|destructive|[id]|Cancel an order." in found.text
    assert "purge" not in found.text
    shown = json.loads(catalog.call("show_tool", {"name": "cancel_order"}).text)
    assert (shown["call_through"], shown["arguments"]["required"]) == ("call_change_tool", ["id"])
    sloppy = {"name": "listOrders", "arguments": '{"since": "yesterday"}'}
    result = asyncio.run(catalog.acall("call_read_tool", sloppy))
    assert result.arguments == {"name": "list_orders", "arguments": {"since": "2027-01-05"}}
    assert [seen.target for seen in api.seen] == ["/orders?since=2027-01-05"]


def test_finding_nothing_says_so(catalog):
    assert "No tool matches" in catalog.call("find_tools", {"query": "zebra"}).text


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "told"),
    [
        ("call_read_tool", CANCEL, "invalid_arguments", "call_change_tool"),
        ("call_read_tool", CANCEL | {"name": "cancelOrder"}, "invalid_arguments", "a change"),
        ("call_change_tool", CANCEL, "needs_approval", "cancel_order"),
        ("call_change_tool", {"name": "cancel_order"}, "invalid_arguments", "`cancel_order`"),
        ("call_read_tool", {"name": "get_salary"}, "needs_approval", "get_salary"),
        ("call_read_tool", {"name": "purge"}, "unknown_tool", "find_tools"),
        ("show_tool", {"name": "list_order"}, "unknown_tool", "Did you mean `list_orders`"),
        ("cancel_order", {"id": "A1"}, "unknown_tool", "through call_change_tool"),
        ("find_tools", {}, "invalid_arguments", "query"),
    ],
)
def test_refusals_send_nothing(catalog, api, tool, arguments, kind, told):
    result = catalog.call(tool, arguments)
    assert (result.error.kind, result.tool, api.seen) == (kind, tool, [])
    assert told in result.text


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        (CANCEL | {"arguments": {"pin": "s3same"}}, "invalid_arguments"),
        ({"name": "nope", "arguments": {"pin": "s3same"}}, "unknown_tool"),
        ({"name": "list_orders", "arguments": "s3same"}, "invalid_arguments"),
        ('["s3same"', "invalid_arguments"),
        ("s3same", "invalid_arguments"),
    ],
)
def test_a_refusal_is_audited_without_its_arguments(load, arguments, outcome):
    records = []
    Catalog(load(TOOLS, audit=records.append)).bind(caller="ann").call("call_read_tool", arguments)
    [record] = records
    assert (record["tool"], record["caller"]) == ("call_read_tool", "ann")
    assert record["outcome"] == outcome
    assert "s3same" not in str(record)


def test_the_limits_say_when_to_search(load):
    boxes = [load(TOOLS, limits=Limits(listed_tools=most)) for most in (2, 3)]
    assert [Catalog(box, search=None).searches for box in boxes] == [True, False]


def test_approval_sees_the_real_call_and_a_paused_one_can_be_run(catalog, api):
    paused = catalog.call("call_change_tool", CANCEL)
    real = catalog.resolve(Call(tool=paused.tool, arguments=paused.arguments, id="c1"))
    assert real == Call(tool="cancel_order", arguments={"id": "A1"}, id="c1")
    asked = []
    approving = catalog.bind(approve=lambda call: asked.append(call) or True)
    assert approving.call(paused.tool, paused.arguments).ok
    assert [(call.tool, call.effect) for call in asked] == [("cancel_order", "destructive")]
    assert [seen.method for seen in api.seen] == ["DELETE"]


def test_a_cut_off_call_is_never_run(catalog, api):
    call = {"id": "c", "function": {"name": "call_change_tool", "arguments": json.dumps(CANCEL)}}
    reply = {"choices": [{"finish_reason": "length", "message": {"tool_calls": [call]}}]}
    [message] = catalog.bind(approve=True).dispatch(reply)
    assert "cut off" in message["content"]
    assert not api.seen


def test_a_result_goes_back_under_the_name_that_was_called(catalog):
    call = {"name": "call_read_tool", "args": {"name": "list_orders"}}
    [message] = catalog.dispatch({"role": "model", "parts": [{"functionCall": call}]}, "gemini")
    assert message["parts"][0]["functionResponse"]["name"] == "call_read_tool"


def test_only_plain_reads_run_together(catalog):
    names = ["list_orders", "list_orders", "get_salary", "list_orders"]
    calls = [Call(tool="call_read_tool", arguments={"name": name}) for name in names]
    assert [len(batch) for batch in batches(catalog, calls)] == [2, 1, 1]


def test_a_view_with_only_reads_offers_no_change(catalog):
    view = catalog.bind(include="list_orders")
    assert list(view.tools) == ["find_tools", "show_tool", "call_read_tool", "read_result"]
    assert view.call("show_tool", {"name": "cancel_order"}).error.kind == "unknown_tool"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_cost_does_not_grow_with_the_api(load, dialect):
    tools = {
        f"drop_{n}": {"description": "Drop it.", "http": f"DELETE /{n}", "tags": [f"topic{n}" * 9]}
        for n in range(100)
    }
    assert estimate_tokens(Catalog(load(tools), search=None).schemas(dialect)) < 1000


def test_a_small_box_is_listed_with_a_reader_that_takes_no_tools_name(load, api):
    tools = {"read_result": {"description": "Read an exam's result.", "http": "GET /exam"}}
    catalog = Catalog(load(tools), search=None)
    assert list(catalog.tools) == ["read_result", "read_result_"]
    api.answer("x" * 9000)
    assert "call read_result_ with id=" in catalog.call("read_result").text


def test_a_long_schema_can_be_read_on(load):
    params = {f"p{n}": {"type": "string", "description": f"Part {n}."} for n in range(99)}
    tools = {"get": {"description": "Get it.", "http": "GET /", "params": params}}
    catalog = Catalog(load(tools, limits=Limits(text_chars=1000)))
    key = catalog.call("show_tool", {"name": "get"}).text.split("id=")[1][:13]
    rest = catalog.call("read_result", {"id": key, "query": "arguments.properties.p98"})
    assert "Part 98." in rest.text


def test_only_a_search_that_finds_nothing_is_audited(load):
    records = []
    catalog = Catalog(load(TOOLS, audit=records.append))
    for query in ("orders", "zebra"):
        catalog.call("find_tools", {"query": query})
    [record] = records
    assert (record["tool"], record["outcome"]) == ("find_tools", "ok")
    assert record["arguments"] == {"query": "zebra"}
