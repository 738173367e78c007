"""Every way in which an API fails ends in a `Result`, and no change is sent twice."""

import asyncio
import gzip
import socket
import ssl
import time
import tracemalloc
import zlib

import pytest
import trustme

from reach_manifest import Limits
from tests.servers import HANG_UP, Api, Reply

READ, CHANGE = {"http": "GET /"}, {"http": "POST /"}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("reach_manifest.http.exchange._FIRST_PAUSE", 0.002)


@pytest.fixture
def call(load):
    return lambda tool, **options: load({"t": tool}, approve=True, **options).call("t")


def drip():
    for _ in range(100):
        yield b" "
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (400, "rejected", 1),
        (401, "auth", 1),
        (403, "auth", 1),
        (404, "not_found", 1),
        (413, "too_large", 1),
        (429, "rate_limited", 3),
        (500, "upstream", 3),
        (503, "upstream", 3),
    ],
)
def test_a_status_gives_its_kind_and_the_apis_own_words(api, call, status, kind, attempts):
    api.answer(Reply({"error": {"message": "库存不足"}}, status))
    result = call(READ)
    assert (result.error.kind, len(api.seen)) == (kind, attempts)
    assert "库存不足" in result.error.message
    assert result.text.endswith(result.error.hint)


def test_errors_add_the_next_step(api, call):
    api.answer(Reply({"message": "shipped"}, 409), Reply({}, 422))
    tool = READ | {"errors": {409: "Ask for a return.", "4xx": "Give up."}}
    assert [call(tool).error.hint for _ in range(2)] == ["Ask for a return.", "Give up."]


def test_an_error_page_loses_its_markup_and_is_bounded(api, call):
    page = b"<html><style>p{}</style><h1>Bad thing</h1>" + b"<p>words</p>" * 9999
    api.answer(Reply(page, 400, {"content-type": "text/html"}))
    text = call(READ).text
    assert "Bad thing words" in text
    assert len(text) < 2000


def test_fail_when_takes_the_first_match_and_its_kind_drives_retries(api, call):
    rules = [
        {"if": "{{ data.errcode == 45009 }}", "kind": "rate_limited"},
        {"if": "{{ data.errcode }}", "message": "{{ data.errmsg }}", "hint": "Check the id."},
    ]
    api.answer({"errcode": 45009}, {"errcode": 7, "errmsg": "no such user"}, {"errcode": 0})
    error = call(CHANGE | {"fail_when": rules}).error
    assert (error.kind, error.hint, len(api.seen)) == ("rejected", "Check the id.", 2)
    assert error.message.startswith("no such user")
    assert call(CHANGE | {"fail_when": rules}).ok


@pytest.mark.parametrize("fault", [HANG_UP, Reply({}, 502), Reply({}, 429)])
def test_a_read_is_tried_again(api, call, fault):
    api.answer(fault, {"n": 1})
    assert call(READ).data == {"n": 1}


def test_retries_follow_the_effect_and_not_the_method(api, call):
    api.answer(HANG_UP)
    assert call(CHANGE | {"effect": "read"}).error.kind == "unreachable"
    assert call(READ | {"effect": "write"}).error.kind == "outcome_unknown"
    assert call(READ | {"retry": 0}).error.kind == "unreachable"
    assert [seen.method for seen in api.seen] == ["POST"] * 3 + ["GET"] * 2


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (HANG_UP, "outcome_unknown"),
        (Reply({}, 504), "outcome_unknown"),
        (Reply({}, 302, {"location": "/login"}), "auth"),
        (Reply({}, 302, {"location": "/orders"}), "outcome_unknown"),
        (Reply({}, 302, {"location": "http://[bad"}), "outcome_unknown"),
        (Reply({}, 302), "outcome_unknown"),
        (Reply({}, 408), "outcome_unknown"),
        (Reply({}, 500), "upstream"),
        (Reply({}, 503, {"retry-after": "0"}), "upstream"),
    ],
)
def test_a_change_that_may_have_happened_is_not_sent_again(api, call, method, fault, kind):
    api.answer(fault, {})
    result = call({"http": f"{method} /"})
    assert (result.error.kind, len(api.seen)) == (kind, 1)
    assert "check" in result.error.hint.lower()


def test_a_change_that_was_turned_away_is_sent_again(api, call):
    api.answer(Reply({}, 429), {})
    assert call(CHANGE).ok


def test_a_change_that_never_left_is_no_mystery(call):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = call(CHANGE, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert result.error.kind == "unreachable"


def test_an_idempotency_key_is_one_a_call(api, call):
    tool = CHANGE | {"retry": {"idempotency_key": "Idempotency-Key"}}
    api.answer(HANG_UP, {}, HANG_UP, Reply({}, 409))
    assert call(tool).ok
    assert call(tool).error.kind == "outcome_unknown"
    first, again, second, _ = (seen.headers["idempotency-key"] for seen in api.seen)
    assert first == again != second


def test_a_change_that_succeeded_stays_a_success(api, call):
    api.answer(
        Reply(b'{"id"', 201, {"content-length": "99", "connection": "close"}),
        Reply(b"x" * 2000, 201),
        {},
        Reply(b"", 303, {"location": "/result"}),
        Reply({}, 500),
    )
    results = [
        call(CHANGE),
        call(CHANGE, limits=Limits(response_bytes=1000)),
        call(CHANGE | {"summary": "{{ data.missing }}"}),
        call(CHANGE),
    ]
    assert all(result.ok for result in results)
    assert [seen.method for seen in api.seen] == ["POST"] * 4 + ["GET"]


@pytest.mark.parametrize("headers", [{}, {"location": "http://[bad"}, {"location": "app://done"}])
def test_303_means_done_wherever_it_points(api, call, headers):
    api.answer(Reply(b"", 303, headers))
    assert "The change was made" in call(CHANGE).text
    assert len(api.seen) == 1


def test_trouble_with_a_changes_result_does_not_repeat_the_change(api, call):
    api.answer(Reply(b"", 303, {"location": "/result"}), {"busy": True})
    result = call(CHANGE | {"fail_when": [{"if": "{{ data.busy }}", "kind": "rate_limited"}]})
    assert result.error.kind == "outcome_unknown"
    assert [seen.method for seen in api.seen] == ["POST", "GET"]


@pytest.mark.parametrize(
    ("first", "kind"), [(HANG_UP, "outcome_unknown"), (Reply({}, 500), "upstream")]
)
def test_a_later_refusal_does_not_hide_an_earlier_attempt(api, call, first, kind):
    api.answer(first, Reply({}, 429, {"retry-after": "3600"}))
    error = call(CHANGE | {"retry": {"idempotency_key": "Idempotency-Key"}}).error
    assert (error.kind, "check" in error.hint.lower()) == (kind, True)


def test_an_idempotency_key_may_be_a_parameter(api, call):
    tool = CHANGE | {"params": {"uuid": {"value": None}}, "retry": {"idempotency_key": "uuid"}}
    api.answer(HANG_UP, {})
    assert call(tool).ok
    assert call(tool).ok
    first, again, second = (seen.json["uuid"] for seen in api.seen)
    assert first == again != second
    assert "uuid" not in api.seen[0].headers


def test_retry_after_is_obeyed(api, call):
    arrivals = []
    busy = Reply({}, 429, {"retry-after": "0.2"})
    api.answer(lambda _: arrivals.append(time.monotonic()) or (busy if len(arrivals) == 1 else {}))
    assert call(READ).ok
    assert arrivals[1] - arrivals[0] >= 0.2


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize("wait", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_past_the_deadline_is_refused_at_once(api, call, status, wait):
    api.answer(Reply({}, status, {"retry-after": wait}))
    result = call(READ)
    assert (result.error.kind, len(api.seen)) == ("rate_limited", 1)
    assert "asks to wait" in result.text


def test_the_deadline_covers_a_dripping_answer(api, call):
    api.answer(lambda _: Reply(drip()))
    assert call(READ | {"timeout": 0.3}).error.kind == "timeout"


def test_a_change_that_times_out_is_unknown(api, call):
    api.answer(lambda _: time.sleep(1) or {})
    assert call(CHANGE | {"timeout": 0.3}).error.kind == "outcome_unknown"


@pytest.mark.parametrize(
    ("reply", "data"),
    [
        (Reply(b"", 204), None),
        (Reply(b"plain words", headers={"content-type": "text/plain"}), "plain words"),
        (Reply(b'{"a": 1}', headers={"content-type": "text/html"}), {"a": 1}),
        (Reply(b'\xef\xbb\xbf{"a": 1}'), {"a": 1}),
        (Reply(b"{broken"), "{broken"),
        (Reply(b"[" * 5000 + b"]" * 5000), "[" * 5000 + "]" * 5000),
        (
            Reply(
                '["键盘"]'.encode("gbk"), headers={"content-type": "application/json; charset=GBK"}
            ),
            ["键盘"],
        ),
        (Reply(b"hi", headers={"content-type": "text/plain; charset=zlib"}), "hi"),
        (Reply(b"hi", headers={"content-type": "text/plain; charset=idna"}), "hi"),
        (
            Reply("hi".encode("utf-16"), headers={"content-type": "text/plain; charset=utf-16"}),
            "hi",
        ),
        (
            Reply(b"PK\0\xff", headers={"content-type": "application/vnd.ms-excel;charset=UTF-8"}),
            b"PK\0\xff",
        ),
        (
            Reply(
                gzip.compress(b"[1,", mtime=0) + gzip.compress(b"2]", mtime=0),
                headers={"content-encoding": "gzip"},
            ),
            [1, 2],
        ),
        (Reply(zlib.compress(b"[1]"), headers={"content-encoding": "deflate"}), [1]),
        (Reply(b"\x89PNG", headers={"content-type": "image/png"}), b"\x89PNG"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_answers_of_every_kind(api, call, reply, data):
    api.answer(reply)
    result = call(READ)
    assert (result.ok, result.data) == (True, data)
    assert result.text


def test_json_that_stops_short_is_said_to(api, call):
    api.answer(Reply(iter([b'[{"id": 1}, {"i'])))
    assert "may be incomplete" in call(READ).text


def test_a_url_that_is_too_long_is_the_arguments_fault(load):
    box = load({"t": READ | {"params": {"q": {"type": "string"}}}})
    assert box.call("t", {"q": "x" * 70_000}).error.kind == "invalid_arguments"


def test_decompression_is_bounded(api, call):
    bomb = gzip.compress(b"0" * 50_000_000)
    api.answer({}, Reply(bomb, headers={"content-encoding": "gzip"}))
    call(READ)
    tracemalloc.start()
    result = call(READ, limits=Limits(response_bytes=1_000_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.error.kind == "too_large"
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip, " * 5, gzip.compress(b"1")),
        ("gzip", gzip.compress(b"[1, 2]")[:-9]),
        ("gzip", gzip.compress(b"") * 1000),
    ],
    ids=["stacked", "cut short", "endless members"],
)
def test_a_doubtful_encoding_is_refused(api, call, encoding, body):
    api.answer(Reply(body, headers={"content-encoding": encoding}))
    assert call(READ).error.kind == "upstream"


@pytest.mark.parametrize(("size", "ok"), [(1000, True), (1001, False)])
def test_the_size_limit_is_exact(api, call, size, ok):
    api.answer(Reply(b"1" * size))
    assert call(READ, limits=Limits(response_bytes=1000)).ok is ok


def test_no_cookie_is_kept(api, load):
    api.answer(Reply({}, headers={"set-cookie": "session=alice"}))
    box = load({"t": READ})
    assert box.call("t").ok
    assert box.call("t").ok
    assert "cookie" not in api.seen[1].headers


def test_a_proxy_comes_from_the_environment(api, other_api, call, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", other_api.url)
    assert call(READ).ok
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert call(READ).ok
    assert [seen.target for seen in other_api.seen + api.seen] == [f"{api.url}/", "/"]


def test_a_ca_bundle_comes_from_the_environment(call, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = Api()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        url = server.url.replace("http", "https")
        refused = call(CHANGE, base_url=url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert call(CHANGE, base_url=url).ok
    assert refused.error.kind == "unreachable"
    assert "certificate" in refused.text
    assert len(server.seen) == 1


def test_a_connection_that_the_server_closed_meanwhile_is_not_used(api, load):
    api.idle_seconds = 0.05
    box = load({"t": CHANGE}, approve=True)

    async def with_a_busy_loop():
        first = await box.acall("t")
        time.sleep(0.3)
        return first.ok and (await box.acall("t")).ok

    assert asyncio.run(with_a_busy_loop())


def test_bytes_after_an_answer_never_become_the_next_one(api, load):
    def stray():
        yield b"[1]"
        time.sleep(0.05)
        yield b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\n[9]"

    api.answer(Reply(stray(), headers={"content-length": "3", "connection": "keep-alive"}), [2])
    box = load({"t": READ})
    assert box.call("t").data == [1]
    time.sleep(0.3)
    assert box.call("t").data == [2]
