import json

import pytest

from reach_manifest import documents
from tests.servers import Reply

TEXT = {"type": "string", "optional": True}
PARAMS = {"q": TEXT, "n": {"type": "number", "optional": True}, "tags": {"optional": True}}
FORM = {"http": "POST /a", "content_type": "application/x-www-form-urlencoded"}
UPLOAD = {
    "http": "POST /a",
    "content_type": "multipart/form-data",
    "params": {"q": TEXT, "file": {"type": "string", "format": "binary"}},
}


@pytest.fixture
def write(api, tmp_path):
    def write(tools, **keys):
        manifest = {"reach": 1, "name": "shop", "base_url": f"{api.url}/v1"} | keys
        (path := tmp_path / "shop.json").write_text(json.dumps(manifest | {"tools": tools}))
        return path

    return write


@pytest.fixture
def run(cli, write):
    def run(example, tool=None, *options, **keys):
        entry = {"http": "GET /a", "params": PARAMS, "examples": [example]} | (tool or {})
        return cli("test", write({"get_a": entry}, **keys), *options)

    return run


@pytest.mark.parametrize(
    ("tool", "args", "request_", "passes"),
    [
        ({}, {"q": "a b", "n": 1}, "GET /v1/a?n=1&q=a+b", True),
        ({}, {"q": "三亚 +8"}, "get /v1/a?q=%E4%B8%89亚%20+8", True),
        ({}, {"q": "a&n=1"}, "GET /v1/a?q=a&n=1", False),
        ({}, {"q": "a"}, "GET /a?q=a", False),
        ({}, {"q": "a", "n": 1}, "GET /v1/a?q=a", False),
        ({}, {"tags": ["a", "b"]}, "GET /v1/a?tags=b&tags=a", False),
        ({"http": "GET /a/{q}", "params": {"q": {}}}, {"q": "x/é"}, "GET /v1/a/x%2fé", True),
        ({"http": "GET /a/{q}", "params": {"q": {}}}, {"q": "x/y"}, "GET /v1/a/x/y", False),
        ({"http": "GET https://b.test/a"}, {}, "GET https://b.test/a", True),
        ({"http": "GET https://b.test/a"}, {}, "GET /a", True),
        ({"http": "GET https://b.test/a"}, {}, "GET https://c.test/a", False),
        ({"http": "POST /a"}, {"q": "a", "n": 5.0}, {"body": {"n": 5, "q": "a"}}, True),
        ({"http": "POST /a"}, {"n": 1}, {"body": '{"n":1}'}, True),
        ({"http": "POST /a"}, {"n": 1}, {"body": {"n": True}}, False),
        ({"http": "POST /a"}, {"n": 1}, {"body": {"n": "1"}}, False),
        ({"http": "POST /a"}, {}, {"headers": {"Content-Type": "application/json"}}, True),
        ({}, {}, {"headers": {"X-A": "1"}}, False),
        (FORM, {"q": "a b", "n": 1}, {"body": "n=1&q=a%20b"}, True),
        (FORM, {"q": "a b", "n": 1}, {"body": {"n": 1, "q": "a b"}}, True),
        (UPLOAD, {"q": "é", "file": "a.txt"}, {"body": {"q": "é", "file": "a.txt"}}, True),
    ],
)
def test_requests_are_compared_by_meaning(run, api, tool, args, request_, passes):
    done = run({"args": args, "request": request_}, tool)
    assert done.exit_code == (not passes), done.stdout
    assert ("The request differs" in done.stdout) != passes
    assert api.seen == []


def test_a_failure_shows_its_place_and_a_diff(run):
    example = {"ask": "Hi", "request": "POST /v1/a", "response": {"id": 7}, "says": ["7", "eight"]}
    done = run(example, {"summary": "Order {{ data.id }}"})
    lines = [line.strip() for line in done.stdout.splitlines()]
    assert lines[0].startswith("FAIL get_a #1  Hi  (")
    assert {"- POST /v1/a", "+ GET /v1/a", "- eight", "+ Order 7"} <= set(lines)
    assert (done.exit_code, done.stderr) == (1, "1 failed.\n")


FAIL_WHEN = {"fail_when": {"if": "{{ data.error }}", "message": "{{ data.error }}"}}


@pytest.mark.parametrize(
    ("tool", "example", "passes"),
    [
        ({"errors": {"409": "Wait."}}, {"status": 409, "says": "Wait."}, True),
        ({}, {"status": 409, "says": "Wait."}, False),
        ({}, {"status": 429, "response_headers": {"Retry-After": 20}, "says": "20 s"}, True),
        ({}, {"status": 404, "args": {"n": "many"}}, False),
        (FAIL_WHEN, {"response": {"error": "no"}, "says": "no"}, False),
        (FAIL_WHEN, {"response": {"error": "no"}, "says": "no", "fails": "rejected"}, True),
        (FAIL_WHEN, {"response": {}, "fails": "rejected"}, False),
        ({"summary": "{{ data.nmae }}"}, {"response": {"name": "a"}, "says": "a"}, False),
        ({"select": "nmae"}, {"response": {"name": "a"}}, False),
        ({"summary": "{{ data.name }}"}, {"request": "GET /v1/a"}, True),
        ({"paginate": {"next": "link", "items": "rows"}}, {"response": {"a": [1]}}, False),
        (
            {"paginate": {"param": "p", "next": "{{ args.p + 1 }}"}, "summary": "{{ data }}"},
            {"response": [1, 2], "says": "[1,2]"},
            True,
        ),
    ],
)
def test_how_a_call_ends(run, tool, example, passes):
    done = run(example, tool)
    assert done.exit_code == (not passes), done.stdout


def test_it_needs_no_variable_login_or_context_and_reads_none(run, monkeypatch):
    monkeypatch.setenv("SHOP", "real")
    login = {"type": "login", "http": "POST /login", "token": "{{ data.token }}", "in": "query"}
    values = {"a": "${SHOP}", "b": "${UNSET:-2}", "c": "{{ context.user }}", "d": "{{ context.n }}"}
    done = run(
        {"context": {"n": 4}, "request": "GET /api/a?a=${SHOP}&b=2&c=context.user&d=4"},
        {"params": {name: {"value": value} for name, value in values.items()}},
        base_url="${SHOP_URL}/api",
        auth=login | {"params": {"secret": "${SHOP_SECRET}"}},
        headers={"X-Key": "${SHOP_KEY}"},
        rate_limit="1/year",
    )
    assert done.stderr == "1 passed.\n", done.stdout


def test_steps_are_answered_by_the_examples_of_their_tools(cli, write):
    prices = [{"args": {"q": q}, "response": {"price": n}} for q, n in (("tea", 3), ("jam", 5))]
    steps = {name: {"call": "get_price", "args": {"q": name}} for name in ("jam", "tea")}
    total = {"expression": "{{ steps.jam.price }} * 10 + {{ steps.tea.price }}"}
    tools = {
        "get_price": {"http": "GET /price", "hidden": True, "params": PARAMS, "examples": prices},
        "calculate": {
            "builtin": "calculate",
            "examples": [{"args": {"expression": "6 * 7"}, "says": "42"}],
        },
        "get_total": {
            "steps": steps | {"sum": {"call": "calculate", "args": total}},
            "examples": [{"request": "GET /v1/price?q=jam", "says": "53"}],
        },
    }
    done = cli("test", write(tools, prefix="shop"))
    assert done.stderr == "4 passed.\n", done.stdout


def test_python_that_may_reach_outside_is_not_run(cli, write, tmp_path):
    (tmp_path / "job.py").write_text("def run(): raise SystemExit")
    examples = [{}, {"response": {"rows": 3}, "says": "3 rows"}]
    tool = {"python": "job:run", "allow": {"write": ["."]}, "summary": "{{ data.rows }} rows"}
    done = cli("test", write({"build": tool | {"examples": examples}}))
    assert done.stderr == "1 passed, 1 skipped.\n", done.stdout


def test_live_runs_only_reads(cli, write, api):
    api.answer({"name": "today"})
    recorded = {"response": {"name": "then"}, "says": "then"}
    tools = {
        "get_a": {"http": "GET /a", "examples": [recorded, {"says": "today"}, {"says": "other"}]},
        "get_b": {"http": "GET /b", "approval": "required", "examples": [{}]},
        "set_c": {"http": "PUT /c", "approval": "none", "examples": [{}]},
        "get_d": {"steps": {"c": {"call": "set_c"}}, "effect": "read", "examples": [{}]},
    }
    assert cli("test", write(tools), "--live").stderr == "2 passed, 1 failed, 3 skipped.\n"
    assert [seen.path for seen in api.seen] == ["/v1/a"] * 3


@pytest.fixture
def linked(cli, write, tmp_path):
    order = {"id": {"type": "integer"}, "note": {"type": "string"}}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Order"}}}
    parameters = [
        {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
        {"name": "depth", "in": "query", "schema": {"type": "integer", "maximum": 3}},
        {"name": "expand", "in": "query", "style": "deepObject", "schema": {"type": "array"}},
    ]
    responses = {"200": {"description": "", "content": content}}
    operation = {"operationId": "get_order", "parameters": parameters, "responses": responses}
    document = {
        "openapi": "3.0.3",
        "info": {"title": "Shop", "version": "1"},
        "paths": {"/orders/{id}": {"get": operation}},
        "components": {
            "schemas": {"Order": {"type": "object", "required": [*order], "properties": order}}
        },
    }
    (tmp_path / "api.json").write_text(json.dumps(document))

    def run(example, edit=None, *options):
        tool = {"examples": [{"args": {"id": 7}} | example]} | (edit or {})
        return cli("test", write({"get_order": tool}, openapi="api.json"), *options)

    return run


@pytest.mark.parametrize(
    ("example", "edit", "fault"),
    [
        ({"response": {"id": 7, "note": ""}}, {}, ""),
        ({"response": {"id": 7}}, {}, ""),
        ({"response": {"order": 7}}, {}, "the response: 'id' is a required"),
        ({"response": {"id": "7"}}, {}, "the response at `id`: '7' is not of type 'integer'"),
        ({}, {"params": {"depth": {"value": 9}}}, "`depth`: 9 is greater than the maximum"),
    ],
)
def test_a_linked_document_judges_request_and_response(linked, example, edit, fault):
    done = linked(example, edit)
    assert (done.exit_code, fault in done.stdout) == (bool(fault), True), done.stdout
    assert "cannot read the style of expand" in done.stdout


def test_a_remote_document_is_not_fetched_offline(cli, write, api):
    done = cli("test", write({"get_a": {"examples": [{}]}}, openapi=f"{api.url}/api.json"))
    assert (done.stderr, api.seen) == ("1 skipped.\n", [])


def test_a_live_answer_must_be_whole(linked, api):
    api.answer({"id": 7})
    assert "'note' is a required property" in linked({}, {}, "--live").stdout


@pytest.mark.parametrize(
    "answer",
    [
        Reply({"rows": [*"abcdef"], "echo": "tok-12345", "session_token": "other-secret"}, 201),
        Reply({"message": "No such tok-12345"}, 404),
        Reply({"error": "no"}),
    ],
)
def test_a_recorded_example_passes_and_holds_no_secret(cli, write, api, monkeypatch, answer):
    monkeypatch.setenv("SHOP_TOKEN", "tok-12345")
    api.answer(answer)
    params = {"q": TEXT, "pin": TEXT | {"format": "password"}, "t": {"value": "${SHOP_TOKEN}"}}
    tool = {"http": "POST /a", "params": params, "select": "rows"} | FAIL_WHEN
    auth = {"type": "api_key", "token": "${SHOP_TOKEN}", "in": "query", "name": "key"}
    path = write({"set_a": tool}, auth=auth)
    printed = cli("call", path, "set_a", "q=é", "pin=pin-98765", "--record", "--yes").stdout
    assert [seen.query for seen in api.seen] == [{"key": "tok-12345"}]
    assert [s for s in ("tok-12345", "other-secret", "pin-98765") if s in printed] == []
    pasted = documents.parse(printed.encode(), "pasted").data
    assert pasted["examples"][0].keys() >= {"args", "request", "response", "says"}
    monkeypatch.delenv("SHOP_TOKEN")
    assert cli("test", write({"set_a": tool | pasted}, auth=auth)).stderr == "1 passed.\n"


def test_recording_keeps_answers_out_of_the_audit_log_when_asked(cli, write, api, tmp_path):
    api.answer({"salary": "ninety"})
    log, path = tmp_path / "log", write({"get_a": {"http": "GET /a"}})
    done = cli("call", path, "get_a", "--record", "--no-audit-results", "--audit", log)
    assert "ninety" in done.stdout
    assert "get_a" in log.read_text()
    assert "ninety" not in log.read_text()


def test_recording_a_change_needs_approval(cli, write, api):
    done = cli("call", write({"set_a": {"http": "POST /a"}}), "set_a", "--record")
    assert (done.exit_code, done.stdout, api.seen) == (1, "", [])


def test_recording_masks_what_looks_like_a_secret(cli, write, api):
    link = "https://files.test/a?id=order-2027&access_token={}&X-Amz-Signature={}"
    api.answer({"link": link.format("z9" * 8, "f0" * 8), "note": f"Use ghp_{'a' * 36}."})
    printed = cli("call", write({"get_a": {"http": "GET /a"}}), "get_a", "--record").stdout
    (example,) = documents.parse(printed.encode(), "pasted").data["examples"]
    assert example["response"] == {"link": link.format("***", "***"), "note": "Use ***."}


def test_a_pattern_that_picks_no_example_does_not_pass(run):
    assert run({"args": {}}, None, "--include", "get_b").exit_code == 1
