"""The seams for a program's own code, and the surface that a toolbox and a catalog share."""

import asyncio
import json
import re
import threading
from dataclasses import replace

import pytest

import reach_manifest
from reach_manifest import Catalog, Failure, Toolbox
from reach_manifest.authoring.lint import lint
from tests.servers import Reply

TOOLS = {
    "get": {"http": "GET /things", "params": {"n": {"type": "integer"}}},
    "add": {"http": "POST /things"},
    "both": {"steps": {"first": {"call": "get", "args": {"n": 1}}}},
}


@pytest.fixture(params=["call", "acall"])
def call(request):
    if request.param == "call":
        return lambda box, *given: box.call(*given)
    return lambda box, *given: asyncio.run(box.acall(*given))


def test_middleware_wraps_each_checked_and_approved_call(load, api, call):
    seen = []

    def layer(name):
        async def middleware(call, proceed):
            await asyncio.sleep(0)
            seen.append((name, call.tool, call.arguments))
            result = await proceed(call)
            return replace(result, text=f"{name}({result.text})")

        return middleware

    box = load(TOOLS, middleware=[layer("outer"), layer("inner")])
    assert call(box, "get", {"n": "5"}).text == "outer(inner(ok: true))"
    assert seen == [("outer", "get", {"n": 5}), ("inner", "get", {"n": 5})]
    assert call(box, "get", {"n": "many"}).outcome == "invalid_arguments"
    assert call(box, "add").outcome == "needs_approval"
    assert len(seen) == 2
    assert call(box, "both").ok
    assert [tool for _, tool, _ in seen[2:]] == ["both", "both", "get", "get"]


def test_middleware_sees_a_failure_as_a_result_and_may_try_a_read_again(load, api, call):
    async def again(call, proceed):
        result = await proceed(call)
        return result if result.ok else await proceed(call)

    api.answer(Reply({}, 404), {"id": 1}, Reply({}, 404))
    box = load(TOOLS, middleware=[again], approve=True)
    assert call(box, "get", {"n": 1}).data == {"id": 1}
    with pytest.raises(RuntimeError, match="only once"):
        call(box, "add")
    assert [seen.method for seen in api.seen] == ["GET", "GET", "POST"]


def test_arguments_that_middleware_changes_are_checked_and_audited(load, api, call):
    async def double(call, proceed):
        n = call.arguments["n"]
        return await proceed(replace(call, arguments={"n": n * 2 if n else "none"}))

    records = []
    box = load(TOOLS, middleware=[double], audit=records.append)
    assert call(box, "get", {"n": 4}).ok
    assert call(box, "get", {"n": 0}).outcome == "invalid_arguments"
    assert [seen.query for seen in api.seen] == [{"n": "8"}]
    assert records[0]["arguments"] == {"n": 8}


def test_middleware_can_refuse_or_give_up_on_a_call(load, api, call):
    release = threading.Event()
    api.answer(lambda _: release.wait(20) and {})

    async def impatient(call, proceed):
        try:
            return await asyncio.wait_for(proceed(call), 0.05)
        except TimeoutError:
            raise Failure("timeout", "Too slow for us.") from None

    assert "Too slow for us." in call(load(TOOLS, middleware=[impatient]), "get", {"n": 1}).text
    release.set()


def test_filters_belong_to_their_toolbox(load, api):
    tools = {"get": {"http": "GET /", "summary": "{{ data.ok | shout }}"}}
    assert load(tools, filters={"shout": lambda v: f"{v}!"}).call("get").text == "True!"
    assert load(tools, filters={"shout": lambda v: f"{v}?"}).call("get").text == "True?"
    assert "shout" in load(tools).call("get").text
    source = [{"reach": 1, "name": "shop", "base_url": api.url, "tools": tools}]
    assert "invalid-template" in {found.rule for found in lint(source).diagnostics}
    assert not lint(source, filters=["shout"]).count("error")


def test_a_format_checks_and_repairs_at_any_depth(load):
    def sku(text):
        found = re.fullmatch(r"(?i)([a-z]{2})-?(\d+)", text)
        return found and f"{found[1].upper()}-{found[2]}"

    skus = {"type": "array", "items": {"type": "string", "format": "sku"}}
    box = load({"get": {"http": "GET /", "params": {"skus": skus}}}, formats={"sku": sku})
    result = box.check("get", {"skus": ["KB-1", "kb2"]})
    assert (result.arguments, len(result.repairs)) == ({"skus": ["KB-1", "KB-2"]}, 1)
    assert "sku" in box.check("get", {"skus": ["keyboard"]}).error.message


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_a_catalog_has_the_members_of_a_toolbox_and_neither_shows_its_plumbing(load):
    box = load(TOOLS)
    assert public(box) == {
        *("load", "bind", "tools", "settings", "diagnostics", "schemas", "search", "tool"),
        *("call", "acall", "check", "preview", "calls", "messages", "dispatch", "adispatch"),
        *("adapt", "close"),
    }
    assert public(Catalog(box)) == public(box) | {"box", "searches", "resolve"}
    assert dir(reach_manifest) == sorted(reach_manifest.__all__)


def test_a_catalog_checks_previews_and_adds_tools(load, api):
    with Catalog(load(TOOLS)) as catalog:
        wrapped = {"name": "get", "arguments": {"n": "5"}}
        assert catalog.check("call_read_tool", wrapped).arguments["arguments"] == {"n": 5}
        assert catalog.preview("call_read_tool", wrapped).text.startswith(
            f"GET {api.url}/things?n=5"
        )
        assert not catalog.check("call_read_tool", {"name": "add"}).ok

        @catalog.tool(effect="read")
        def weigh() -> int:
            """Weigh a parcel."""
            return 3

        assert catalog.search("weigh")[0].name == "weigh"
        assert catalog.call("call_read_tool", {"name": "weigh"}).text == "3"
    assert not api.seen


def test_an_operation_id_picks_a_tool_everywhere_and_a_miss_is_said(tmp_path, cli, caplog):
    paths = {"/r": {"delete": {"operationId": "repos/delete"}, "get": {"operationId": "repos/get"}}}
    document = {"openapi": "3.1.0", "servers": [{"url": "http://127.0.0.1:9"}], "paths": paths}
    (file := tmp_path / "api.json").write_text(json.dumps(document))
    cli("import", file, "-o", tmp_path / "api.yaml")
    for source in (document, tmp_path / "api.yaml"):
        assert list(Toolbox.load(source, exclude="repos/delete").tools) == ["repos_get"]
        assert list(Toolbox.load(source).bind(exclude=["repos/d*"]).tools) == ["repos_get"]
    assert not caplog.text
    box = Toolbox.load(document)
    assert [d.rule for d in box.bind(exclude="repo/delete").diagnostics] == ["unused-pattern"]
    assert "`repo/delete` matches no tool" in caplog.text
    assert not box.diagnostics


def test_calls_that_middleware_makes_at_once_keep_their_own_arguments(load, api, call):
    async def fan_out(call, proceed):
        results = await asyncio.gather(
            *(proceed(replace(call, arguments={"n": n})) for n in (1, 2))
        )
        return replace(results[0], text=" ".join(result.text for result in results))

    api.answer(lambda seen: seen.query)
    tool = TOOLS["get"] | {"summary": "{{ args.n }}={{ data.n }}"}
    assert call(load({"get": tool}, middleware=[fan_out]), "get", {"n": 0}).text == "1=1 2=2"


@pytest.mark.parametrize("alters", [True, False])
def test_what_middleware_has_altered_cannot_be_read_back(load, api, call, alters):
    async def redact(call, proceed):
        result = await proceed(call)
        return replace(result, text=result.text.replace("secret", "")) if alters else result

    api.answer([f"secret {n}" for n in range(3000)])
    result = call(Catalog(load(TOOLS, middleware=[redact]), search=False), "get", {"n": 1})
    assert ("read_result" in result.text) != alters


def test_middleware_leaves_a_tool_in_its_callers_thread_with_no_loop():
    async def middleware(call, proceed):
        return await proceed(call)

    box = Toolbox.load(middleware=[middleware])

    @box.tool(effect="read")
    def where() -> int:
        """Say which thread this is."""
        return asyncio.run(asyncio.sleep(0, threading.get_ident()))

    assert box.call("where").data == threading.get_ident()


def test_middleware_can_give_up_on_a_slow_call(load, api, call):
    async def impatient(call, proceed):
        try:
            return await asyncio.wait_for(proceed(call), 0.05)
        except TimeoutError:
            raise Failure("timeout", "Too slow.") from None

    api.answer(lambda _: threading.Event().wait(5))
    assert "Too slow" in call(load(TOOLS, middleware=[impatient]), "get", {"n": 1}).text


def test_a_change_that_middleware_refuses_too_late_is_said_to_be_made(load, call):
    async def late(call, proceed):
        await proceed(call)
        raise Failure("denied", "Against policy.")

    text = call(load(TOOLS, middleware=[late], approve=True), "add").text
    assert "The change was made" in text
    assert "Nothing was done" not in text
