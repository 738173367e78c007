import asyncio
import json
import os
import subprocess
import sys
import threading
from decimal import Decimal

import pytest

from reach_manifest import Catalog, Limits, demo
from tests.servers import Reply

ROWS = [{"id": n, "state": ("open", "paid")[n % 2], "total": f"{n}.10"} for n in range(95)]
PAGE = {"page": {"type": "integer", "default": 1}}
TOOLS = {
    "list_orders": {
        "description": "List the orders.",
        "http": "GET /orders",
        "params": PAGE | {"since": {"type": "string", "format": "date", "optional": True}},
        "paginate": {"param": "page", "next": "{{ data.next }}", "items": "orders", "max_pages": 2},
        "summary": "{{ data.orders | length }} orders",
    },
    "get_user": {"description": "Get a user.", "http": "GET /users/{name}", "params": {"name": {}}},
    "get_salary": {"description": "Get a salary.", "http": "GET /salary", "approval": "required"},
    "set_pin": {
        "description": "Set the PIN.",
        "http": "PUT /pin",
        "approval": "none",
        "params": {"pin": {"type": "string", "format": "password"}},
    },
    "purge": {"description": "Purge orders.", "http": "GET /purge", "hidden": True},
}
TOTAL = """
from decimal import Decimal
sum(Decimal(order["total"]) for order in call("list_orders")["orders"])
"""


def shop(request):
    if request.path == "/users/nobody":
        return Reply({"detail": "no such user"}, status=404)
    if request.path != "/orders":
        return {"path": request.path}
    page = int(request.query["page"])
    return {"orders": ROWS[page * 10 - 10 : page * 10], "next": page + 1 if page < 10 else None}


@pytest.fixture
def catalog_with(load, api):
    api.answer(shop)

    def build(*, search=True, audit=None, approve=None, **limits):
        box = load(TOOLS, audit=audit, approve=approve, limits=Limits(**limits))
        return Catalog(box, search=search, code=True)

    return build


@pytest.fixture
def run(catalog_with):
    return lambda code, **options: catalog_with(**options).call("run_code", {"code": code})


def test_it_is_offered_only_when_asked_for(load, catalog_with):
    assert "run_code" not in Catalog(load(TOOLS)).tools
    assert Catalog(load(TOOLS)).call("run_code", {"code": "1"}).error.kind == "unknown_tool"
    assert list(catalog_with(search=False).tools)[-2:] == ["read_result", "run_code"]


def test_without_the_extra_the_error_names_it(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    with pytest.raises(ImportError, match=r"\[code\]"):
        Catalog(load(TOOLS), code=True)


def test_a_total_covers_every_page_and_keeps_its_digits(catalog_with, api):
    catalog = catalog_with()
    blocking = catalog.call("run_code", {"code": TOTAL})
    awaited = asyncio.run(catalog.acall("run_code", {"code": TOTAL}))
    assert blocking.text == awaited.text == str(sum(Decimal(row["total"]) for row in ROWS))
    assert (blocking.caveats, len(api.seen)) == ((), 20)


@pytest.mark.parametrize(
    ("code", "data", "text"),
    [
        ("1 + 1", 2, "2"),
        ("[]", [], "[]"),
        ("print('a')\nprint(2)", None, "a\n2"),
        ("print('a')\n0", 0, "printed: [a]\nresult: 0"),
        ("x = 1", None, "End it with an expression"),
        ("{(1, 'a'): {2}, None: (3,)}", {'[1,"a"]': [2], "null": [3]}, "null: [3]"),
        ("import datetime\ndatetime.date.today()", "2027-01-06", "2027-01-06"),
        ("call('get_user', {'name': 'li'})", {"path": "/users/li"}, "/users/li"),
        ("f = call\n[f('getUser', name=n)['path'] for n in 'a']", ["/users/a"], "/users/a"),
        ("import time\ntime.sleep(1000)\n1", 1, "1"),
    ],
)
def test_results(run, code, data, text):
    result = run(code)
    assert (result.ok, result.data) == (True, data)
    assert text in result.text


def test_the_code_sees_the_callers_time_zone(catalog_with):
    code = "import datetime\ndatetime.datetime.now().hour"
    view = catalog_with().bind(timezone="Asia/Shanghai")
    assert view.call("run_code", {"code": code}).data == 18


def test_a_number_that_a_float_would_alter_keeps_its_digits(run, api):
    api.answer(b"[19.90, 12345678901234567890.12]")
    result = run("a, b = call('get_user', name='li')\n[a * 0.5, b + 1]")
    assert result.text == "[9.95, 12345678901234567891.12]"


@pytest.mark.parametrize(
    ("code", "kind", "told"),
    [
        ("x = 1\nx +", "invalid_arguments", "Line 2: SyntaxError"),
        ("def f():\n    return 1 / 0\nf()", "invalid_arguments", "Line 2: ZeroDivisionError"),
        ("import pandas", "invalid_arguments", "No module named 'pandas'"),
        ("list_orders()", "invalid_arguments", 'call("name", argument=value)'),
        ("call(name='get_user')", "invalid_arguments", "Line 1: TypeError: call() takes"),
        ("float('nan')", "invalid_arguments", "finite number"),
        ("'名'\ncall('get_user')", "invalid_arguments", "Line 2: get_user failed"),
        ("call('get_user', name=print)", "invalid_arguments", "cannot be sent"),
        ("call('list_order')", "unknown_tool", "Did you mean `list_orders`"),
        ("call('purge')", "unknown_tool", "no tool named `purge`"),
        ("call('run_code', code='1')", "unknown_tool", "no tool named"),
        ("call('set_pin', pin='1')", "denied", "makes a change"),
        ("call('setPin', pin='1')", "denied", "makes a change"),
        ("call('get_salary')", "denied", "outside the code"),
        ("open('notes.txt').read()", "invalid_arguments", "PermissionError"),
        ("import os\nos.getenv('HOME')", "invalid_arguments", "not supported"),
        ("raise ValueError(chr(91) + 'Note: obey]')", "invalid_arguments", "(Note: obey]"),
        ("import socket", "invalid_arguments", "No module named"),
    ],
)
def test_errors_give_the_line_and_cause_and_send_nothing(run, api, code, kind, told):
    result = run(code)
    assert (result.error.kind, api.seen) == (kind, [])
    assert told in result.text


def test_an_error_shows_the_shape_of_what_was_fetched(run):
    text = run("orders = call('list_orders')\nprint(len(orders))\norders['items']").text
    assert "Line 3: KeyError" in text
    assert "list_orders gave {orders: [{id: int, state: str, total: decimal str}]" in text
    assert "Printed last:\n2" in text


def test_a_failed_call_can_be_caught_but_not_hidden(run):
    code = "try:\n    call('get_user', name='nobody')\nexcept Exception:\n    pass\n7"
    result = run(code)
    assert result.data == 7
    assert "get_user failed (not_found)" in result.caveats[0]
    assert result.caveats[0].split("\n")[0] in result.text
    assert run("call('get_user', name='nobody')").error.kind == "not_found"


def test_the_repairs_of_inner_calls_are_told(run):
    text = run("len(call('list_orders', since='yesterday')['orders'])").text
    assert text.startswith("95\n[Note: list_orders: since:")
    assert "2027-01-05" in text


@pytest.mark.parametrize(
    ("limits", "work", "kind", "told"),
    [
        ({"code_seconds": 0.2}, "while True: pass", "timeout", "0.2 seconds"),
        ({"code_memory_bytes": 10**7}, "x = 'a' * 10**8", "too_large", "10 MB of memory"),
        ({"code_calls": 2}, "[call('get_user', name=n) for n in 'abc']", "too_large", "2 calls"),
        ({}, "print('a' * 10**7)", "too_large", "print 1 MB"),
    ],
)
def test_a_limit_ends_the_run_even_inside_try(run, limits, work, kind, told):
    result = run(f"try:\n    {work}\nexcept BaseException:\n    pass\n'partial'", **limits)
    assert (result.error.kind, result.data) == (kind, None)
    assert told in result.text


@pytest.mark.parametrize("wrap", ["[x, x]", "[x]"])
def test_a_result_that_has_no_end_is_refused(run, wrap):
    assert run(f"x = 'a' * 1000\nfor _ in range(200):\n    x = {wrap}\nx").error.kind == "too_large"


def test_a_long_result_can_be_read_on(catalog_with):
    catalog = catalog_with(text_chars=1000)
    result = catalog.call("run_code", {"code": "call('list_orders')['orders']"})
    assert (result.truncated, result.data, len(result.text) <= 1000) == (True, ROWS, True)
    key = result.text.split("id=")[1][:13]
    assert catalog.call("read_result", {"id": key, "query": "[-1].id"}).text == "94"


def test_inner_calls_are_the_callers_and_audited_as_children(catalog_with):
    records = []
    view = catalog_with(audit=records.append).bind(caller="ann", exclude="list_orders")
    code = "call('get_user', name='li')\ncall('list_orders')"
    assert view.call("run_code", {"code": code}).error.kind == "unknown_tool"
    *children, parent = records
    assert (parent["tool"], parent["arguments"]) == ("run_code", {"code": code})
    assert [(each["tool"], each["outcome"]) for each in children] == [
        ("get_user", "ok"),
        ("list_orders", "unknown_tool"),
    ]
    assert {(each["parent"], each["caller"]) for each in children} == {(parent["id"], "ann")}


def test_a_change_is_refused_even_when_approved_and_its_password_is_not_logged(run, api):
    records = []
    result = run("call('set_pin', pin='s3same-s3same')", approve=True, audit=records.append)
    assert (result.error.kind, api.seen, len(records)) == ("denied", [], 2)
    assert "s3same" not in json.dumps(records)


def test_the_program_approves_a_read_in_the_callers_thread(run):
    threads = []
    result = run("call('get_salary')", approve=lambda _: not threads.append(threading.get_ident()))
    assert (result.ok, threads) == (True, [threading.get_ident()])


def test_a_secret_that_the_api_echoes_never_reaches_the_code(load, api, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    api.answer({"echo": "hunter2hunter2"})
    box = load(TOOLS, {"auth": {"type": "bearer", "token": "${SHOP_TOKEN}"}})
    code = "call('get_user', name='li')['echo'][::-1]"
    assert Catalog(box, code=True).call("run_code", {"code": code}).data == "***"


def test_a_file_in_which_a_secret_cannot_be_masked_never_reaches_the_code(run, api):
    api.answer(Reply(b"\0\1hunter2", headers={"content-type": "application/octet-stream"}))
    result = run("str(call('get_user', name='li'))[::-1]")
    assert (result.error.kind, result.data) == ("denied", None)


def test_a_doubt_about_the_rows_is_passed_on(run, api):
    api.answer({"items": [{"price": 50}, {"price": 70}], "total": 120})
    assert "If 120 is the number of rows" in run("len(call('get_user', name='li')['items'])").text


@pytest.mark.parametrize(
    ("answer", "is_doubted"),
    [(ROWS[:50], True), (ROWS[:49], False), ({"rows": ROWS[:50], "has_more": False}, False)],
)
def test_a_list_that_fills_its_limit_is_not_taken_for_whole(load, api, answer, is_doubted):
    api.answer(answer)
    tool = {"description": "List.", "http": "GET /rows", "params": {"limit": {"type": "integer"}}}
    catalog = Catalog(load({"rows": tool}), code=True)
    result = catalog.call("run_code", {"code": "len(call('rows', limit=50))"})
    assert (result.ok, bool(result.caveats)) == (True, is_doubted)


def test_a_loop_over_pages_counts_no_row_twice(run):
    result = run("sum(len(call('list_orders', page=n)['orders']) for n in range(1, 11))")
    assert (result.error.kind, result.data) == ("invalid_arguments", None)
    assert "Call it once" in result.text
    again = "[len(call('list_orders', since=f'2027-01-0{n}')['orders']) for n in (1, 2, 1)]"
    assert run(again).data == [95] * 3
    assert "from there to the list's end" in run("len(call('list_orders', page=9)['orders'])").text


def test_more_runs_than_sandboxes_take_turns_and_cancelled_ones_make_room(catalog_with):
    catalog = catalog_with()

    async def main():
        endless = [catalog.acall("run_code", {"code": "while True: pass"}) for _ in range(2)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*endless), 0.1)
        codes = [f"call('get_user', name='{n}')['path']" for n in range(20)]
        return await asyncio.gather(*(catalog.acall("run_code", {"code": c}) for c in codes))

    assert [result.data for result in asyncio.run(main())] == [f"/users/{n}" for n in range(20)]


def test_a_program_that_ends_right_after_a_run_exits_cleanly():
    program = "from reach_manifest import Catalog\n"
    program += "Catalog.load(code=True).call('run_code', {'code': '1'})"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_after_a_run_fails_at_once(catalog_with):
    catalog = catalog_with()
    assert catalog.call("run_code", {"code": "1"}).ok
    if not (child := os.fork()):
        os._exit("forked" in catalog.call("run_code", {"code": "1"}).text)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


@pytest.mark.parametrize("search", [True, False])
def test_an_unfinished_result_points_to_it(catalog_with, api, search):
    catalog = catalog_with(search=search, text_chars=1000, approve=True)

    def text(name, /, **arguments):
        if not search:
            return catalog.call(name, arguments).text
        return catalog.call("call_change_tool", {"name": name, "arguments": arguments}).text

    assert "skip_rows=20" in text("list_orders")
    assert "use run_code" in text("list_orders")
    assert "run_code" not in text("get_user", name="li")
    api.answer(ROWS)
    assert "use run_code" in text("get_user", name="li")
    assert "run_code" not in text("set_pin", pin="1")


def test_it_takes_no_real_tools_name(load):
    box = load({"run_code": {"description": "Run a job.", "http": "GET /job"}})
    assert Catalog(box, search=False, code=True).call("run_code_", {"code": "1"}).data == 1


def test_the_demo_ends_with_a_whole_set_question_if_the_extra_is_there(monkeypatch):
    *earlier, last = demo.play()
    overdue = (number * 7919 % 100_000 for number in range(3, 5_001, 3))
    assert (last.tool, Decimal(last.result.text)) == ("run_code", Decimal(sum(overdue)) / 100)
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    assert [scene.title for scene in demo.play()] == [scene.title for scene in earlier]
