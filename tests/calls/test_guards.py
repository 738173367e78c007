"""Approval, switches, files, rate limits, and views that share nothing."""

import asyncio

import pytest

from tests.servers import Reply

DAY = {"type": "string", "format": "date"}
TOOLS = {
    "get": {"http": "GET /"},
    "put": {"http": "PUT /", "params": {"day": DAY | {"optional": True}}},
    "drop": {"http": "DELETE /", "tags": ["admin"]},
}
UPLOAD = {
    "t": {
        "http": "PUT /",
        "content_type": "*/*",
        "params": {"file": {"in": "payload", "format": "binary"}},
    }
}


def kind(result):
    return result.error.kind if result.error else "ok"


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"http": "GET /"}, "ok"),
        ({"http": "GET /", "approval": "required"}, "needs_approval"),
        ({"http": "POST /"}, "needs_approval"),
        ({"http": "POST /", "approval": "none"}, "ok"),
        ({"http": "POST /", "effect": "read"}, "ok"),
        ({"http": "GET /", "enabled": False}, "denied"),
    ],
)
def test_what_runs_by_default(api, load, tool, expected):
    assert kind(load({"t": tool}).call("t")) == expected
    assert len(api.seen) == (expected == "ok")


@pytest.mark.parametrize(
    ("verdict", "expected"), [(True, "ok"), (False, "denied"), (None, "needs_approval")]
)
def test_approve_may_be_plain_or_async_under_either_driver(load, verdict, expected):
    async def later(call):
        await asyncio.sleep(0)
        return verdict

    for approve in (lambda call: verdict, later):
        box = load(TOOLS, approve=approve)
        assert kind(box.call("put")) == kind(asyncio.run(box.acall("put"))) == expected


def test_only_a_plain_yes_approves(api, load):
    with pytest.raises(TypeError, match="True, False or None"):
        load(TOOLS, approve=lambda call: "no").call("put")
    assert not api.seen


def test_what_is_approved_is_what_runs(api, load):
    asked = []

    def approve(call):
        asked.append((call.tool, dict(call.arguments), call.effect, call.caller))
        call.arguments["day"] = "1999-01-01"
        return True

    assert load(TOOLS, approve=approve).bind(caller=7).call("PUT", {"day": "yesterday"}).ok
    assert asked == [("put", {"day": "2027-01-05"}, "write", "7")]
    assert api.seen[0].json == {"day": "2027-01-05"}


def test_hidden_and_disabled_tools_are_not_offered(load):
    box = load({"a": {"http": "GET /", "hidden": True}, "b": {"http": "GET /", "enabled": False}})
    assert box.schemas("openai") == []
    assert kind(box.call("a")) == "unknown_tool"


def test_a_view_narrows_and_never_widens(load):
    box = load(TOOLS, approve=True)
    reader = box.bind(include="GET")
    assert list(reader.tools) == list(reader.bind(include="*").tools) == ["get"]
    assert kind(reader.call("drop")) == "unknown_tool"
    assert list(box.bind(exclude="tag:admin").tools) == ["get", "put"]
    assert list(box.bind(include=[]).tools) == []
    assert len(box.tools) == 3


def test_views_share_nothing(api, load):
    api.answer(lambda seen: {"user": seen.headers["x-user"], "day": seen.query["day"]})
    box = load(
        {"t": {"http": "GET /", "params": {"day": DAY}}},
        {"headers": {"X-User": "{{ context.user }}"}},
    )
    zones = {"Pacific/Kiritimati": "2027-01-07", "Pacific/Pago_Pago": "2027-01-05"}
    users = [(f"user{n}", list(zones)[n % 2]) for n in range(40)]

    async def everyone():
        views = (box.bind(context={"user": user}, timezone=zone) for user, zone in users)
        return await asyncio.gather(*(view.acall("t", {"day": "today"}) for view in views))

    answers = [result.data for result in asyncio.run(everyone())]
    assert answers == [{"user": user, "day": zones[zone]} for user, zone in users]
    assert kind(box.call("t", {"day": "today"})) == "auth"


def test_rate_limits_for_all_and_for_each_caller(api, load):
    limits = [{"limit": "3/minute"}, {"limit": "2/minute", "per": "caller"}]
    box = load(TOOLS, {"rate_limit": limits}, approve=True)
    calls = [("alice", "get"), ("alice", "put"), ("alice", "get"), ("bob", "get"), ("bob", "get")]
    results = [box.bind(caller=caller).call(tool) for caller, tool in calls]
    assert [kind(r) for r in results] == ["ok", "ok", "rate_limited", "ok", "rate_limited"]
    assert results[2].error.hint.startswith("Wait ")
    assert len(api.seen) == 3


def test_uploads_come_only_from_the_folder(api, load, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "a.pdf").write_bytes(b"%PDF")
    (tmp_path / "private").write_text("no")
    (folder / "link").symlink_to(tmp_path / "private")
    box = load(UPLOAD, approve=True, files=folder)
    names = ["../private", str(tmp_path / "private"), "link", "none", "a\0", "a.pdf"]
    kinds = [kind(box.call("t", {"file": name})) for name in names]
    assert kinds == ["denied"] * 3 + ["invalid_arguments"] * 2 + ["ok"]
    assert kind(box.bind(files=None).call("t", {"file": "a.pdf"})) == "denied"
    assert [(s.body, s.headers["content-type"]) for s in api.seen] == [(b"%PDF", "application/pdf")]


def test_a_download_is_saved_in_the_folder_and_replaces_nothing(api, load, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "report.pdf").symlink_to(tmp_path / "outside")
    headers = {
        "content-type": "application/pdf",
        "content-disposition": 'attachment; filename="../report.pdf"',
    }
    api.answer(Reply(b"%PDF", headers=headers))
    result = load(TOOLS, files=folder).call("get")
    assert "report-2.pdf" in result.text
    assert (folder / result.data["file"]).read_bytes() == b"%PDF"
    assert not (tmp_path / "outside").exists()
    assert "not saved" in load(TOOLS).call("get").text
