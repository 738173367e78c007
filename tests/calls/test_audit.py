"""One record for each call, with nothing secret in it."""

import asyncio
import json
import logging
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from reach_manifest import Catalog
from tests.servers import Reply

TOOLS = {
    "get": {"http": "GET /", "params": {"n": {"type": "integer", "optional": True}}},
    "put": {
        "http": "PUT /",
        "params": {"pin": {"format": "password", "optional": True}, "extra": {"optional": True}},
    },
}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_record_tells_the_whole_call(load, caplog):
    caplog.set_level(logging.INFO, "reach_manifest.audit")
    records = []
    load(TOOLS, audit=records.append).bind(caller="alice").call("get", '{"n": "3"}')
    (record,) = records
    assert json.loads(caplog.messages[0]) == record
    assert record.pop("duration_ms") >= 0
    assert record.pop("id")
    assert record == {
        "version": 1,
        "parent": None,
        "call_id": None,
        "time": "2027-01-06T10:00:00.000+00:00",
        "caller": "alice",
        "tool": "get",
        "effect": "read",
        "outcome": "ok",
        "status": 200,
        "approved_by": None,
        "given": '{"n": "3"}',
        "arguments": {"n": 3},
        "repairs": ['n: read "3" as 3'],
        "result": "ok: true",
    }


def test_refused_and_cancelled_calls_are_recorded(api, load):
    records = []
    box = load(TOOLS, audit=records.append)
    for name, arguments in [("nothing", {}), ("get", {"n": object()}), ("put", {})]:
        box.call(name, arguments)
    api.answer(lambda _: time.sleep(1) or {})
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(box.acall("get"), 0.1))
    outcomes = [record["outcome"] for record in json.loads(json.dumps(records))]
    assert outcomes == ["unknown_tool", "invalid_arguments", "needs_approval", "cancelled"]


def test_an_async_function_gets_a_cancelled_calls_record_on_its_own_loop(api, load):
    api.answer(lambda _: time.sleep(1) or {})

    async def main():
        loop, heard = asyncio.get_running_loop(), asyncio.Queue()

        async def keep(record):
            call.cancel()  # again, as anyio does
            await asyncio.sleep(0.01)
            await heard.put((record["outcome"], asyncio.get_running_loop() is loop))

        call = asyncio.create_task(load(TOOLS, audit=keep).acall("get"))
        loop.call_later(0.05, call.cancel)
        return await asyncio.wait_for(heard.get(), 5)

    assert asyncio.run(main()) == ("cancelled", True)


def test_nothing_that_a_model_writes_keeps_a_call_out_of_the_log(load, tmp_path):
    box = load(TOOLS, audit=tmp_path / "log", approve=True)
    box.call("\ud83d")
    box.call("get", {"n": 10**5000})
    box.bind(caller="\udcff").call("put")
    outcomes = [record["outcome"] for record in lines(tmp_path / "log")]
    assert outcomes == ["unknown_tool", "invalid_arguments", "started", "ok"]


def test_a_change_is_noted_in_a_private_file_before_it_is_sent(api, load, tmp_path):
    log = tmp_path / "new" / "audit.jsonl"
    api.answer(lambda _: [record["outcome"] for record in lines(log)])
    assert load(TOOLS, audit=log, approve=True).call("put").data == ["started"]
    started, finished = lines(log)
    assert (started["id"], finished["outcome"]) == (finished["id"], "ok")
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_log_that_fails_stops_a_change_and_loses_no_result(api, load, tmp_path, caplog):
    box = load(TOOLS, audit=tmp_path, approve=True)
    assert box.call("put").error.kind == "tool_failed"
    assert not api.seen
    assert box.call("get").ok
    assert "was not written" in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        {"pin": "hunter2"},
        {"PIN": "hunter2", "unknown": 1},
        {"extra": {"apiKey": "hunter2"}},
        '{"pin": "hunter2"}',
        "{'pin': 'a\\' hunter2', 'unknown': 1}",
        '{"pin": "hunter2',
        json.dumps(json.dumps({"pin": "hunter2", "unknown": 1})),
    ],
)
def test_secret_arguments_are_masked_however_they_come(load, arguments):
    records = []
    load(TOOLS, audit=records.append, approve=True).call("put", arguments)
    assert "hunter2" not in json.dumps(records)


def test_secret_fields_of_an_answer_are_masked_in_the_log_alone(api, load):
    api.answer([{"name": "ci", "token": "abcdef123"}, {"name": "cd", "token": "ghijkl456"}])
    records = []
    assert "abcdef123" in load(TOOLS, audit=records.append).call("get").text
    assert records[0]["result"].endswith("name|token\nci|***\ncd|***")


@pytest.mark.parametrize(("tool", "field"), [("get", "密码"), ("get", "访问密钥"), ("put", "pin")])
def test_so_is_a_field_named_in_chinese_or_as_the_tools_own_password(api, load, tool, field):
    api.answer([{"name": "ci", field: "abcdef123"}, {"name": "cd", field: "ghijkl456"}])
    records = []
    assert load(TOOLS, audit=records.append, approve=True).call(tool).data[0][field] == "abcdef123"
    assert f"name|{field}\nci|***\ncd|***" in records[0]["result"]


def test_several_processes_share_one_file(tmp_path):
    script = (
        "import sys; from reach_manifest import Toolbox; box = Toolbox.load(audit=sys.argv[1])\n"
        "for _ in range(100): box.call('nothing', {'text': 'x' * 20_000})"
    )
    log = tmp_path / "audit.jsonl"
    writers = [subprocess.Popen([sys.executable, "-c", script, log]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(lines(log)) == 300


def test_the_command_line_keeps_a_log_and_reads_it(api, cli, tmp_path):
    manifest = tmp_path / "m.json"
    manifest.write_text(json.dumps({"reach": 1, "name": "m", "base_url": api.url, "tools": TOOLS}))
    api.answer({}, {}, Reply({}, 404))
    for words in (["n=1"], [], []):
        cli("call", manifest, "get", *words)
    cli("call", manifest, "put")
    figures = json.loads(cli("audit", "--json").stdout)["get"]
    assert (figures["calls"], figures["repaired"], figures["failures"]) == (3, 1, {"not_found": 1})
    assert "67%" in cli("audit", "--since", "1h").stdout
    failed = cli("audit", "--outcome", "failed", "--tool", "p*", "--last", "9", "--json").stdout
    assert json.loads(failed)["outcome"] == "needs_approval"
    assert cli("audit", "--since", "soon").exit_code == 2


def test_a_log_of_format_1_opens_despite_a_torn_line(cli):
    done = cli("audit", Path(__file__).with_name("audit-v1.jsonl"), "--last", "9")
    assert [line.split()[2:4] for line in done.stdout.splitlines()[1:]] == [
        ["cancel_order", "unfinished"],
        ["list_orders", "ok"],
    ]
    assert ":3: skipped" in done.stderr


def test_a_record_says_who_approved_and_may_leave_the_answer_out(load):
    records = []
    load(TOOLS, audit=records.append, audit_results=False, approve=True).call("put")
    assert [(r["approved_by"], r["status"], r["result"]) for r in records] == [
        ("program", 200, None)
    ]


def test_a_key_that_names_a_thing_is_kept_and_a_random_one_masked(load):
    records, keys = [], ["report-2026.csv", "9f8e7d6c5b4a39281706f5e4"]
    box = load(
        {"t": {"http": "GET /", "params": {"key": {"type": "string"}}}}, audit=records.append
    )
    for key in keys:
        box.call("t", {"key": key})
    assert [record["arguments"]["key"] for record in records] == [keys[0], "***"]


def test_many_secrets_are_all_masked(api, load):
    api.answer(lambda seen: [user["password"] for user in seen.json["users"]])
    records, users = [], [{"password": f"hunter-{n}"} for n in range(500)]
    tool = {"http": "PUT /", "params": {"users": {"type": "array"}}}
    load({"t": tool}, audit=records.append, approve=True).call("t", {"users": users})
    assert "hunter" not in json.dumps(records)


def test_a_record_after_a_torn_line_is_whole_and_the_last_are_read_from_the_end(
    load, cli, tmp_path
):
    (log := tmp_path / "log").write_text("junk\n" * 50_000 + '{"version": 1, "id')
    box = load(TOOLS, audit=log)
    for n in (1, 2):
        box.call("get", {"n": n})
    done = cli("audit", log, "--last", "2", "--json")
    assert [json.loads(line)["arguments"]["n"] for line in done.stdout.splitlines()] == [1, 2]
    assert done.stderr == ""


def test_advice_comes_from_refusals_and_the_calls_that_followed(load, cli, tmp_path):
    params = {
        "state": {"enum": ["open", "closed"]},
        "pin": {"type": "integer", "format": "password", "optional": True},
    }
    box = load({"list_issues": {"http": "GET /", "params": params}}, audit=tmp_path / "log")
    for slip in (
        {"state": "unresolved"},
        {"state": "unresolved"},
        {"status": "open", "pin": "hunter2"},
    ):
        box.call("list_issues", slip)
        box.call("list_issues", {"state": "open"})
    Catalog(box).call("find_tools", {"query": "zebra"})
    box.call("tickets")
    box.call("list_issues", {"state": "open"})
    printed = cli("audit", tmp_path / "log", "--advise").stdout
    edits = [yaml.safe_load(part)["list_issues"] for part in printed.strip().split("\n\n")]
    assert printed.startswith("# 2 calls")
    assert edits[0] == {"params": {"state": {"aliases": {"unresolved": "open"}}}}
    assert edits[-2:] == [{"tags": ["zebra"]}, {"tags": ["tickets"]}]
    assert "Also known as status" in printed
    assert "hunter2" not in printed + (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("calls", "edits"),
    [
        # A default that filled the gap, or a call about something else, shows nothing.
        ([{"n": 1, "state": "resolved"}, {"n": 1}], [{"state": {"aliases": {"resolved": "…"}}}]),
        (
            [{"n": 1, "state": "done"}, {"n": 2, "state": "open"}, '{"n": 1, "state": "closed"}'],
            [{"state": {"aliases": {"done": "closed"}}}],
        ),
        (
            [{"n": 1, "kinds": ["task", "defect"]}, {"n": 1, "kinds": ["task", "bug"]}],
            [{"kinds": {"aliases": {"defect": "bug"}}}],
        ),
        ([{}, {"n": 1}, {}, {"n": 2}], [{"n": {"description": "…"}}]),
        ([{}, {"n": 1}, {}, {"n": 1}], [{"n": {"default": 1}}]),
        ([{"id": 1}, {"n": 1}], [{"n": {"description": "… Also known as id."}}]),
        ([{"n": 1, "day": "Monday"}, {"n": 1, "day": "2027-01-04"}], [{"day": {"prefer": "past"}}]),
        ([{"n": 1, "day": "soon"}, {"n": 1, "day": "2027-01-07"}], [{"day": {"description": "…"}}]),
    ],
)
def test_advice_says_only_what_the_retries_show(load, cli, tmp_path, calls, edits):
    params = {
        "n": {"type": "integer"},
        "state": {"enum": ["open", "closed"], "default": "open"},
        "kinds": {"type": "array", "items": {"enum": ["bug", "task"]}, "optional": True},
        "day": {"type": "string", "format": "date", "optional": True},
    }
    box = load({"issues": {"http": "GET /", "params": params}}, audit=tmp_path / "log")
    for arguments in calls:
        box.call("issues", arguments)
    advice = json.loads(cli("audit", tmp_path / "log", "--advise", "--json").stdout)
    assert [each["edit"]["issues"]["params"] for each in advice] == edits
    [(name, keywords)] = edits[0].items()
    if "…" not in str(keywords):  # with the edit, the first call works
        edited = params | {name: params[name] | keywords}
        assert load({"issues": {"http": "GET /", "params": edited}}).check("issues", calls[0]).ok


def test_advice_names_a_tool_as_its_manifest_does(load, cli, tmp_path):
    box = load(TOOLS, {"prefix": "shop"}, audit=tmp_path / "log")
    for name, n in (("shop_get", "many"), ("fetch", 1), ("shop_get", 1)):
        box.call(name, {"n": n})
    advice = json.loads(cli("audit", tmp_path / "log", "--advise", "--json").stdout)
    assert [[*each["edit"]] for each in advice] == [["get"], ["get"]]
