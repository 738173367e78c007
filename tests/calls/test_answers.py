"""Any answer becomes data, and what is missing or damaged in it is said."""

import gzip
import random
import time
import zlib

import brotli
import httpx
import pytest
import zstandard

from reach_manifest import Limits, ManifestError
from tests.servers import Reply

READ, CHANGE = {"http": "GET /"}, {"http": "POST /"}


def typed(kind, body):
    return Reply(body.encode() if isinstance(body, str) else body, headers={"content-type": kind})


@pytest.fixture
def call(api, load):
    def call(answer, tool=READ, **options):
        api.answer(answer)
        return load({"t": tool}, approve=True, **options).call("t")

    return call


@pytest.mark.parametrize(
    ("kind", "body", "keys", "data"),
    [
        ("text/csv", '\ufeffid,name\r\n007,"a, b"\r\n', {}, [{"id": "007", "name": "a, b"}]),
        ("text/csv", "a;b\n1,5;2\n", {}, [{"a": "1,5", "b": "2"}]),
        ("text/csv", "a\n1\n\n2\n", {}, [{"a": "1"}, {"a": ""}, {"a": "2"}]),
        ("text/tab-separated-values", "a, b\n1, 2\n", {}, [{"a, b": "1, 2"}]),
        ("text/csv", "a,a\n1,2\n", {}, [{"a": "1", "a (2)": "2"}]),
        ("text/tab-separated-values", 'a\tb\n5" disk\tx\n', {}, [{"a": '5" disk', "b": "x"}]),
        ("application/x-ndjson", '{"a": 1}\n\n{"a": 2}\n', {}, [{"a": 1}, {"a": 2}]),
        ("application/json", '{"a": 1}\n{"a": 2}', {"parse": "ndjson"}, [{"a": 1}, {"a": 2}]),
        ("text/xml", '<r n="1"><i>x</i></r>', {}, {"r": {"@n": "1", "i": "x"}}),
        ("text/xml", "<r><i>x</i></r>", {"lists": ["i"]}, {"r": {"i": ["x"]}}),
        (
            "text/xml",
            '<?xml version="1.0" encoding="gbk"?><r>键</r>'.encode("gbk"),
            {},
            {"r": "键"},
        ),
        ("text/xml", "<r>x</r>", {"parse": "text"}, "<r>x</r>"),
        (
            "text/event-stream",
            ': hi\n\ndata: {"a": 1}\n\n',
            {},
            [{"event": "message", "data": {"a": 1}}],
        ),
        ("application/json", '["键"]'.encode("gbk"), {"charset": "gb2312"}, ["键"]),
        ("text/plain; charset=iso-8859-1", b"\x80 5", {}, "€ 5"),
        ("text/html", '{"a": 1}', {}, {"a": 1}),
    ],
)
def test_formats(call, kind, body, keys, data):
    result = call(typed(kind, body), READ | keys)
    assert (result.data, result.caveats) == (data, ())


@pytest.mark.parametrize(
    ("kind", "body", "data", "said"),
    [
        ("application/json", '["a\\ud83d", 1]', ["a\ufffd", 1], "Half of a character"),
        ("application/json", '{"mean": NaN}', {"mean": "NaN"}, "NaN is no number"),
        ("application/json", '["键"]'.encode("gbk"), ["\ufffd\ufffd"], "may need `charset`"),
        ("text/csv", "a,b\n1\n", "a,b\n1\n", "line 2 does not have the 2 cells"),
        ("text/csv", "42\n", "42\n", "no line of column names"),
        ("text/xml", "<r>", "<r>", "could not be read as XML"),
    ],
)
def test_damage_is_said(call, kind, body, data, said):
    result = call(typed(kind, body))
    assert result.data == data
    assert said in result.text
    assert said in result.caveats[0]


def test_entities_are_never_expanded(call):
    body = '<!DOCTYPE r [<!ENTITY a "boom">]><r>&a;</r>'
    assert call(typed("text/xml", body), READ | {"parse": "xml"}).outcome == "upstream"


def test_an_answer_that_is_not_in_the_declared_format_fails_a_read_but_no_change(call):
    page = typed("text/html", "<p>Down</p>")
    assert call(page, READ | {"parse": "json"}).outcome == "upstream"
    change = call(page, CHANGE | {"parse": "json"})
    assert change.ok
    assert "The change was made" in change.caveats[0]


def test_too_many_records_are_refused_before_they_are_built(call):
    assert call([[]] * 300, limits=Limits(response_records=200)).outcome == "too_large"
    assert call(["[[{"] * 300, limits=Limits(response_records=200)).ok


def test_an_unknown_charset_is_a_mistake_in_the_manifest(load):
    with pytest.raises(ManifestError, match="Unknown charset `gkb`"):
        load({"t": READ | {"charset": "gkb"}})


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("UTF-8", b"[1]"),
        ("none", b"[1]"),
        ("deflate", zlib.compress(b"[1]", wbits=-15)),
        ("gzip, gzip", gzip.compress(gzip.compress(b"[1]"))),
        ("br", brotli.compress(b"[1]")),
        ("zstd", zstandard.compress(b"[") + zstandard.compress(b"1]")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_encodings(call, encoding, body):
    assert call(Reply(body, headers={"content-encoding": encoding})).data == [1]


@pytest.mark.parametrize(
    ("encoding", "compress"), [("br", brotli.compress), ("zstd", zstandard.compress)]
)
def test_every_encoding_is_bounded_and_must_be_whole(call, encoding, compress):
    body, headers = compress(b"1" * 300_000), {"content-encoding": encoding}
    result = call(Reply(body, headers=headers), limits=Limits(response_bytes=1000))
    assert result.outcome == "too_large"
    assert call(Reply(body[:-2], headers=headers), READ | {"retry": 0}).outcome == "upstream"


def test_an_endless_stream_keeps_the_events_that_came(call):
    def events():
        yield b"data: one\n\ndata: tw"
        time.sleep(2)

    result = call(typed("text/event-stream", events()), READ | {"timeout": 0.4})
    assert result.data == [{"event": "message", "data": "one"}]
    assert "had not ended" in result.caveats[0]


@pytest.mark.parametrize(
    ("body", "headers", "said"),
    [
        ([1, 2], {"link": '</?page=2>; rel="next"'}, "Link header"),
        ([1, 2], {"x-total-count": "45"}, "2 of 45 rows"),
        ([1, 2], {"content-range": "0-1/45"}, "2 of 45 rows"),
        ({"count": 45, "next": "/?page=2", "results": [1, 2]}, {}, "2 of 45 rows"),
        ({"data": [1, 2], "has_more": True}, {}, "`has_more`"),
        ({"members": [1], "response_metadata": {"next_cursor": "abc"}}, {}, "`next_cursor`"),
        ({"data": {"x": {"nodes": [1], "pageInfo": {"hasNextPage": True}}}}, {}, "`hasNextPage`"),
        ({"rows": [1], "truncated": False, "next": "100"}, {}, "`next`"),
        ({"query": "tea", "total": 45, "results": [1, 2]}, {}, "2 of 45 rows"),
        ({"id": "b1", "resourceType": "Bundle", "total": 45, "entry": [1]}, {}, "1 of 45 rows"),
        ({"id": "r1", "next_cursor": "abc", "members": [1]}, {}, "`next_cursor`"),
        ({"hits": {"total": {"value": 9}, "hits": [1]}}, {}, "1 of 9 rows"),
    ],
)
def test_more_rows_are_said_with_no_paging_declared(call, body, headers, said):
    for keys in ({}, {"summary": "Some rows."}):
        result = call(Reply(body, headers=headers), READ | keys)
        assert said in result.caveats[0]
        assert said in result.text


@pytest.mark.parametrize(
    "body",
    [
        {"id": 7, "total": 189, "lines": [1, 2]},
        {"customer": "Li", "total": 189, "lines": [1, 2]},
        {"title": "Dune", "pages": 303, "authors": ["Herbert"]},
        {"count": 2, "next": None, "results": [1, 2]},
        {"data": [1], "has_more": False, "next_cursor": "abc"},
    ],
)
def test_a_whole_answer_has_no_caveat(call, body):
    assert call(body).caveats == ()


def test_status_and_headers(call):
    headers = {"ETag": "v7", "Location": "/jobs/9", "Set-Cookie": "session=abcdefgh"}
    result = call(Reply(b"", 202, headers), CHANGE | {"keep_headers": ["ETag"]})
    assert (result.status, result.headers["Etag"]) == (202, "v7")
    assert result.headers["set-cookie"] == "***"
    assert "Location: /jobs/9" in result.text
    assert "Etag: v7" in result.text
    assert call(Reply({}, 404)).status == 404


def test_a_step_reads_an_earlier_ones_headers(api, load):
    api.answer(Reply({}, headers={"etag": "v7"}), {})
    version = {"version": {"type": "string", "in": "header", "wire": "If-Match"}}
    steps = {
        "a": {"call": "get"},
        "b": {"call": "put", "args": {"version": "{{ answers.a.headers.ETag }}"}},
    }
    tools = {"get": READ, "put": {"http": "PUT /", "params": version}, "t": {"steps": steps}}
    assert load(tools, approve=True).call("t").ok
    assert api.seen[1].headers["if-match"] == "v7"


def test_base64(api, load):
    api.answer({"content": "6ZSu\n55uY"})
    tool = CHANGE | {
        "params": {"content": {"type": "string", "wire_format": "base64"}},
        "summary": "{{ data.content | b64decode }} {{ args.content | b64encode }}",
    }
    assert load({"t": tool}, approve=True).call("t", {"content": "键盘"}).text == "键盘 6ZSu55uY"
    assert api.seen[0].json == {"content": "6ZSu55uY"}


def test_sums_keep_their_digits(call):
    rows = ["12345678901234567890.10", "0.20"]
    result = call(rows, READ | {"summary": "{{ data | sum }} {{ data[0] + 1 }}"})
    assert result.text == "12345678901234567890.30 12345678901234567891.10"


@pytest.mark.parametrize("wrap", [lambda log: typed("text/plain", log), lambda log: {"log": log}])
def test_a_log_keeps_its_end(call, wrap):
    log = "".join(f"line {n}\n" for n in range(5000)) + "FAILED"
    result = call(wrap(log), READ | {"keep": "end"})
    assert result.truncated
    assert "FAILED" in result.text
    assert "line 1\\n" not in result.text
    assert "showing the last" in result.text


def test_a_rule_that_takes_text_for_data_does_not_pass(call):
    page = typed("text/html", "<p>Down for maintenance</p>")
    rule = {"fail_when": {"if": "{{ data.errcode != 0 }}"}, "retry": 0}
    assert call(page, READ | rule).outcome == "upstream"
    assert call(page, CHANGE | rule).outcome == "outcome_unknown"
    assert call(page, READ | {"select": "items"}).outcome == "tool_failed"
    summed = call(page, READ | {"summary": "{{ data | length }} orders"})
    assert "orders" not in summed.text
    assert "summary failed" in summed.caveats[0]


def test_a_chain_stops_after_a_change_whose_select_failed(api, load):
    api.answer({"rows": [None]})
    steps = {"a": {"call": "make"}, "b": {"call": "drop"}}
    tools = {"make": CHANGE | {"select": "sum(rows)"}, "drop": {"http": "DELETE /"}}
    result = load(tools | {"t": {"steps": steps}}, approve=True).call("t")
    assert "The step b was not run. Already done: a." in result.text
    assert len(api.seen) == 1


@pytest.mark.parametrize(
    "answer",
    [
        Reply([{"id": 1, "status": 409}], 207),
        {"data": None, "errors": [{"code": 409}]},
        {"status": "failed", "error": 409},
    ],
)
def test_the_receipt_does_not_call_a_failed_part_done(call, answer):
    text = call(answer, CHANGE | {"template": "done.j2"}).text
    assert "Done" not in text
    assert "409" in text


def test_a_sign_in_page_leads_to_a_new_login(api, load):
    tokens = iter(["stale-token", "fresh-token"])

    def answer(seen):
        if seen.path == "/session":
            return {"token": next(tokens)}
        if seen.path == "/login":
            return typed("text/html", '<input type="password">')
        is_fresh = "fresh" in seen.headers["authorization"]
        return [1] if is_fresh else Reply(b"", 302, {"location": "/login?next=/"})

    api.answer(answer)
    auth = {"type": "login", "http": "POST /session", "token": "{{ data.token }}"}
    assert load({"t": READ}, {"auth": auth}).call("t").data == [1]
    stale = {"type": "bearer", "token": "stale-token"}
    assert load({"t": READ}, {"auth": stale}).call("t").outcome == "auth"


@pytest.mark.parametrize(
    "headers",
    [
        {"x-ratelimit-reset": lambda: str(int(time.time()) + 90)},
        {"x-rate-limit-reset": lambda: str(int(time.time() + 90) * 1000)},
        {"x-ogw-ratelimit-reset": lambda: "90"},
        {"ratelimit": lambda: '"default";r=0;t=90'},
    ],
)
def test_a_limits_reset_is_told_and_not_hammered(api, call, headers):
    result = call(Reply({}, 429, {name: value() for name, value in headers.items()}))
    assert (result.outcome, len(api.seen)) == ("rate_limited", 1)
    assert "wait 90 s" in result.text or "wait 89 s" in result.text


def test_the_apis_word_on_retrying_is_taken(api, call):
    call(Reply({}, 500, {"stripe-should-retry": "false"}))
    assert len(api.seen) == 1


def test_xml_prose_keeps_its_order(call):
    result = call(typed("text/xml", '<r><p n="1">Do <b>not</b> take</p><q>x</q></r>'))
    assert result.data == {"r": {"p": {"@n": "1", "#text": "Do <b>not</b> take"}, "q": "x"}}


def test_a_total_that_may_be_money_is_not_said_to_be_rows(call):
    result = call({"items": [{"price": 50}, {"price": 70}], "total": 120})
    assert result.caveats == ()
    assert "If 120 is the number of rows" in result.text


def test_a_total_beside_an_offset_counts_rows_even_if_they_have_prices(call):
    result = call({"results": [{"price": 50}, {"price": 70}], "offset": 0, "total": 120})
    assert "it has 2 of 120 rows" in result.caveats[0]


def test_a_redirect_that_only_sounds_like_a_sign_in_is_followed(api, load):
    api.answer(Reply(b"", 303, {"location": "/projects/sso-migration"}), {"id": 1})
    assert load({"t": CHANGE}, approve=True).call("t").data == {"id": 1}


@pytest.mark.parametrize(("args", "sent"), [({}, 1), ({"limit": 2}, 2)])
def test_no_change_rests_on_a_part_of_a_list_unless_that_was_asked_for(api, load, args, sent):
    api.answer(Reply([1, 2], headers={"x-total-count": "45"}))
    find = READ | {"params": {"limit": {"type": "integer", "optional": True}}}
    steps = {
        "a": {"call": "find", "args": args},
        "b": {"call": "make", "if": "{{ 9 not in steps.a }}"},
    }
    load({"find": find, "make": CHANGE, "t": {"steps": steps}}, approve=True).call("t")
    assert len(api.seen) == sent


def test_a_step_is_not_run_without_what_an_earlier_one_did_not_find(api, load):
    api.answer({"users": []})
    drop = {"http": "DELETE /", "params": {"id": {"type": "integer", "optional": True}}}
    steps = {"a": {"call": "find"}, "b": {"call": "drop", "args": {"id": "{{ steps.a }}"}}}
    tools = {"find": READ | {"select": "users[0].id"}, "drop": drop, "t": {"steps": steps}}
    assert (load(tools, approve=True).call("t").outcome, len(api.seen)) == ("not_found", 1)


def test_a_long_list_inside_one_record_is_said_and_stops_no_chain(api, load):
    api.answer({"id": "ch_1", "refunds": {"data": [1], "has_more": True}})
    steps = {"a": {"call": "get"}, "b": {"call": "make"}}
    result = load({"get": READ, "make": CHANGE, "t": {"steps": steps}}, approve=True).call("t")
    assert result.ok
    assert "`refunds.data` is not the whole list" in result.caveats[0]


SAMPLES = {
    "application/json": b'{"next": "?p=2", "total": 3, "rows": [{"id": 1, "a": "\\ud83d"}, 1e9]}',
    "application/x-ndjson": b'{"a": 1}\n[2, NaN]\n',
    "text/csv; charset=gbk": b'a,"b"\r\n1,"x\n""y"\n',
    "text/xml": b'<?xml version="1.0"?><r xmlns:n="u"><n:i a="1">x<b>y</b></n:i><![CDATA[z]]></r>',
    "text/event-stream": b'event: a\nid: 1\nretry: 5\ndata: {"a": 1}\n\n',
}


@pytest.mark.parametrize("seed", range(20))
def test_any_damaged_answer_ends_in_a_result(load, seed):
    chance = random.Random(seed)

    def damaged(request):
        kind, body = chance.choice([*SAMPLES.items()])
        for _ in range(chance.randint(1, 4)):
            start, other = chance.randrange(len(body) + 1), chance.choice([*SAMPLES.values()])
            part = chance.choice(
                [b"", chance.randbytes(2), other[chance.randrange(len(other)) :][:9]]
            )
            body = body[:start] + part + body[start + chance.randint(0, 5) :]
        return httpx.Response(
            chance.choice([200, 200, 206, 422]), content=body, headers={"content-type": kind}
        )

    paged = READ | {"paginate": {"next": "{{ data.next }}"}, "summary": "{{ data | length }}"}
    records, transport = [], httpx.MockTransport(damaged)
    box = load(
        {"a": READ, "b": paged},
        {"defaults": {"retry": 0}},
        transport=transport,
        audit=records.append,
    )
    for _ in range(50):
        assert box.call(chance.choice("ab")).text.encode()
    assert len(records) == 50
