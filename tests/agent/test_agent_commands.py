import json
import os
import pty
import shutil
import subprocess
import sys
from datetime import timedelta
from itertools import count as counting
from pathlib import Path

import pytest

from reach_manifest import Agent, Call, ScriptedModel
from reach_manifest.authoring.evaluate import evaluate
from tests.conftest import NOW


def says(text):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def calls(name, **arguments):
    call = {"id": "a", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"choices": [{"message": {"tool_calls": [call]}}]}


@pytest.fixture
def source(tmp_path, api, tools):
    path = tmp_path / "shop.json"
    path.write_text(json.dumps({"reach": 1, "name": "shop", "base_url": api.url, "tools": tools}))
    return path


@pytest.fixture
def model(other_api):
    return "--model", "m", "--model-url", other_api.url


def test_run_shows_calls_and_repairs_and_prints_the_answer(cli, source, model, other_api):
    other_api.answer(calls("get_stock", item="tea", count="2"), says("Two\x1b[2J."))
    done = cli("run", source, "Tea?", *model)
    assert (done.exit_code, done.stdout) == (0, "Two\\u001b[2J.\n")
    assert 'get_stock {"item":"tea","count":2}\n  ~ count' in done.stderr


def test_with_code_a_model_may_compute_over_results(cli, source, model, api, other_api):
    api.answer({"left": 21})
    other_api.answer(calls("run_code", code="call('get_stock', item='a')['left'] * 2"), says("Ok."))
    assert cli("run", source, "Twice?", "--code", *model).exit_code == 0
    assert "42" in other_api.seen[1].json["messages"][-1]["content"]


def test_a_paused_conversation_is_private_and_goes_on(cli, source, model, api, other_api, tmp_path):
    other_api.answer(calls("book", day="2027-03-01"), says("Booked."), says("March."))
    assert (cli("run", source, "Book it", *model).exit_code, api.seen) == (1, [])
    [saved] = tmp_path.glob("state/*/conversations/*/*")
    assert saved.stat().st_mode & 0o077 == 0
    done = cli("run", source, "--continue", "--yes", input="When?\n")
    assert (done.exit_code, done.stdout, len(api.seen)) == (0, "Booked.\nMarch.\n", 1)
    assert other_api.seen[-1].json["messages"][1]["content"] == "Book it"


@pytest.mark.parametrize("name", ["m", "qwen3"])
def test_a_conversation_stays_on_its_server(cli, source, model, other_api, name):
    other_api.answer(says("Hi."))
    cli("run", source, "Hello", *model)
    assert cli("run", source, "More", "--continue", "--model", name).stdout == "Hi.\n"
    assert other_api.seen[1].json["model"] == name


def test_a_pause_prints_no_password(cli, source, model, other_api):
    source.write_text(source.read_text().replace('"date"', '"password"'))
    other_api.answer(calls("book", day="open-sesame"))
    done = cli("run", source, "Book it", "--json", *model)
    assert json.loads(done.stdout)["pending"][0]["arguments"] == {"day": "***"}
    assert "open-sesame" not in done.stdout + done.stderr


def test_the_progress_lines_show_no_secret_of_an_answer(cli, source, model, api, other_api):
    api.answer({"client_secret": "issued-secret", "left": 21})
    other_api.answer(calls("get_stock", item="tea"), says("Ok."))
    said = cli("run", source, "Tea?", *model).stderr
    assert ("issued-secret" in said, "21" in said) == (False, True)


@pytest.mark.parametrize(("keys", "outcome"), [(b"y\n", "ok"), (b"\x04", "denied")])
def test_the_question_is_the_tools_own_and_leaving_it_is_a_no(
    source, model, api, other_api, tmp_path, keys, outcome
):
    confirming = '"confirm": "Take {{ args.day }}?", "http": "POST'
    source.write_text(source.read_text().replace('"http": "POST', confirming))
    other_api.answer(calls("book", day="2027-03-01"), says("Booked."))
    log, file = tmp_path / "log", tmp_path / "talk.json"
    command = [sys.executable, "-m", "reach_manifest.cli", "run", source, "Book it", *model]
    command += ["--audit", log, "--conversation", file]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, keys)
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Take 2027-03-01?" in done.stderr
    record = json.loads(log.read_text().splitlines()[-1])
    assert (record["outcome"], record["arguments"]) == (outcome, {"day": "2027-03-01"})
    assert (done.returncode == 0, bool(api.seen)) == (outcome == "ok", outcome == "ok")
    assert json.loads(file.read_text())["state"] is None


def test_an_empty_answer_is_said_to_be(cli, source, model, other_api):
    other_api.answer(says(""))
    assert "answer is empty" in cli("run", source, "Tea?", *model).stderr


def test_a_failed_save_leaves_the_file_as_it_was(
    cli, source, model, other_api, tmp_path, monkeypatch
):
    other_api.answer(says("Hi."))
    file = tmp_path / "talks" / "talk.json"
    cli("run", source, "Hello", "--conversation", file, *model)
    before = file.read_bytes()

    def no_room(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", no_room)
    done = cli("run", source, "More", "--conversation", file, *model)
    assert (done.exit_code, "No space left" in done.stderr) == (1, True)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_the_first_format_still_opens(cli, source, model, api, other_api, tmp_path):
    file = shutil.copy(Path(__file__).parent / "conversation-v1.json", tmp_path)
    other_api.answer(says("Booked."))
    assert cli("run", source, "--conversation", file, "--yes", *model).stdout == "Booked.\n"
    assert [seen.json for seen in api.seen] == [{"day": "2027-01-07"}]


RIGHT = Call(tool="get_stock", arguments={"item": "tea", "count": 2})


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (RIGHT, "right"),
        (Call(tool="get_stock", arguments={"item": "tea", "count": "2"}), "repaired"),
        (Call(tool="get_stock", arguments={"item": "tea"}), "wrong"),
        ([RIGHT, Call(tool="book", arguments={"day": "today"})], "wrong"),
        (Call(tool="get_stock"), "refused"),
        ("Which tea?", "no_call"),
        ('get_stock(item="tea", count=2)', "repaired"),
    ],
)
def test_eval_judges_and_runs_nothing(box, api, reply, verdict):
    [trial] = evaluate(Agent(box.bind(approve=True), ScriptedModel(reply)))
    assert (trial.verdict, api.seen) == (verdict, [])


@pytest.mark.parametrize(("effect", "verdict"), [("read", "right"), ("write", "wrong")])
def test_eval_faults_a_change_that_is_made_twice(load, tools, effect, verdict):
    box = load({"get_stock": tools["get_stock"] | {"effect": effect}})
    assert evaluate(Agent(box, ScriptedModel([RIGHT, RIGHT])))[0].verdict == verdict


def test_eval_reads_a_relative_time_once_for_the_example_and_the_reply(load, tools):
    since = {"type": "string", "format": "date-time", "default": "1 hour ago"}
    tool = tools["get_stock"] | {"params": tools["get_stock"]["params"] | {"since": since}}
    minutes = counting()
    box = load({"get_stock": tool}, clock=lambda: NOW + timedelta(minutes=next(minutes)))
    assert evaluate(Agent(box, ScriptedModel(RIGHT)))[0].verdict == "right"


def test_eval_lets_a_model_search_the_catalog(load, tools, api):
    box = load(tools | {f"t{n}": {"description": "Pad.", "http": f"GET /{n}"} for n in range(50)})
    model = ScriptedModel(
        Call(tool="find_tools", arguments={"query": "stock"}),
        Call(tool="call_read_tool", arguments={"name": RIGHT.tool, "arguments": RIGHT.arguments}),
    )
    assert ([trial.verdict for trial in evaluate(Agent(box, model))], api.seen) == (["right"], [])


def test_eval_keeps_the_answers_from_the_model(served, other_api):
    evaluate(served("anthropic", {"content": []}, model="claude-x"))
    assert b"input_examples" not in other_api.seen[0].body


@pytest.mark.parametrize(
    ("count", "code", "row"), [("2", 0, "0.0% 100.0% 0"), (3, 1, "0.0% 0.0% 1")]
)
def test_eval_fails_below_the_minimum(cli, source, model, other_api, count, code, row):
    other_api.answer(calls("get_stock", item="tea", count=count))
    done = cli("eval", source, "--min", "0.95", "--now", "2027-01-06", *model)
    assert done.exit_code == code
    assert f"get_stock 1 {row}" in " ".join(done.stdout.split())


@pytest.mark.parametrize("text", ["[]", '{"version": 1, "model": {}, "messages": [], "state": 1}'])
def test_a_damaged_conversation_is_named_and_left_alone(cli, source, model, tmp_path, text):
    (file := tmp_path / "talk.json").write_text(text)
    done = cli("run", source, "--conversation", file, *model)
    assert (done.exit_code, file.read_text()) == (1, text)
    assert "talk.json: This is not a saved conversation" in done.stderr
