"""Credentials reach their own origin, and nothing else."""

import asyncio
import json
import logging
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from urllib.parse import parse_qsl

import httpx
import pytest

from tests.servers import HANG_UP, Reply

SECRET = "s3cr/et+value=1"
TOOL = {"t": {"http": "GET /x"}}
BEARER = {"type": "bearer", "token": "${API_TOKEN}"}
IN_QUERY = {"type": "api_key", "token": "${API_TOKEN}", "in": "query", "name": "key"}
OAUTH = {
    "type": "oauth2",
    "token_url": "/token",
    "client_id": "me",
    "client_secret": "${API_TOKEN}",
}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)


def issuing(api, *, refuse=(), lifetime=3600):
    """Answers /token with token-number-1, -2 and so on."""
    numbers = count(1)

    def answer(seen):
        if seen.path == "/token":
            time.sleep(0.05)
            return {"access_token": f"token-number-{next(numbers)}", "expires_in": lifetime}
        return Reply({}, 401) if seen.headers["authorization"].endswith(refuse) else {}

    api.answer(answer)


def logins(api):
    return [seen for seen in api.seen if seen.path == "/token"]


@pytest.mark.parametrize(
    ("auth", "header", "expected"),
    [
        (BEARER, "authorization", f"Bearer {SECRET}"),
        (
            {"type": "basic", "username": "张", "password": "p"},
            "authorization",
            "Basic " + b64encode("张:p".encode()).decode(),
        ),
        (
            {"type": "api_key", "token": "k", "name": "Authorization", "prefix": "token "},
            "authorization",
            "token k",
        ),
        ({"type": "api_key", "token": "k", "name": "sid", "in": "cookie"}, "cookie", "sid=k"),
        ([BEARER, {"type": "api_key", "token": "k", "name": "X-Key"}], "x-key", "k"),
        ({"type": "bearer", "token": "${UNSET:-}"}, "authorization", None),
        ("none", "authorization", None),
    ],
)
def test_static_credentials(api, load, auth, header, expected):
    assert load(TOOL, {"auth": auth}).call("t").ok
    assert api.seen[0].headers[header] == expected


def test_a_missing_variable_is_named(api, load):
    result = load(TOOL, {"auth": {"type": "bearer", "token": "${NOT_SET}"}}).call("t")
    assert result.error.kind == "auth"
    assert "NOT_SET" in result.text
    assert "NO_URL" in load(TOOL, {"base_url": "${NO_URL}"}).call("t").text
    assert not api.seen


def test_a_refusal_names_the_optional_variable_that_is_not_set(api, load, monkeypatch):
    api.answer(Reply({}, status=401))
    box = load(TOOL, {"auth": {"type": "bearer", "token": "${MAY_BE_SET:-}"}})
    assert "A credential was not sent: set MAY_BE_SET." in box.call("t").error.message
    monkeypatch.setenv("MAY_BE_SET", "a-wrong-token")
    result = box.call("t")
    assert result.error.kind == "auth"
    assert "MAY_BE_SET" not in result.text


def test_the_callers_auth_replaces_the_manifests(api, load):
    class Signer(httpx.Auth):
        def auth_flow(self, request):
            request.headers["authorization"] = "Signed first-attempt"
            if (yield request).status_code == 401:
                request.headers["authorization"] = "Signed second-attempt"
                yield request

    api.answer(Reply({}, 401), lambda seen: {"echo": seen.headers["authorization"]})
    assert load(TOOL, {"auth": BEARER}, auth=Signer()).call("t").data == {"echo": "Signed ***"}
    assert load(TOOL, {"auth": BEARER}, auth=IN_QUERY).call("t").data == {"echo": None}


class TokenFetcher(httpx.Auth):
    def __init__(self, url):
        self.url = url

    def auth_flow(self, request):
        answer = yield httpx.Request("POST", f"{self.url}/token", content=SECRET)
        token = answer.raise_for_status().json()["token"]
        request.url = request.url.copy_add_param("access_token", token)
        yield request


def test_a_signers_own_request_goes_to_its_own_host(api, other_api, load):
    other_api.answer(Reply({"token": "from-the-signer"}, headers={"x-note": "é"}))
    api.answer(lambda seen: seen.query)
    result = load(TOOL, auth=TokenFetcher(other_api.url)).call("t")
    assert result.data == {"access_token": "***"}
    assert [[seen.path for seen in s.seen] for s in (other_api, api)] == [["/token"], ["/x"]]


def test_a_signers_success_is_not_the_changes(api, load):
    box = load({"t": {"http": "POST /x"}}, auth=TokenFetcher(api.url), approve=True)
    api.answer({"token": "from-the-signer"}, HANG_UP)
    assert box.call("t").error.kind == "outcome_unknown"
    api.answer({"error": "no token today"})
    assert box.call("t").error.kind == "auth"


def test_oauth2_sends_client_credentials(api, load):
    issuing(api)
    assert load(TOOL, {"auth": OAUTH | {"scopes": ["a", "b"]}}).call("t").ok
    login, request = api.seen
    assert dict(parse_qsl(login.body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "a b",
    }
    assert (
        login.headers["authorization"] == "Basic " + b64encode(b"me:s3cr%2Fet%2Bvalue%3D1").decode()
    )
    assert request.headers["authorization"] == "Bearer token-number-1"


def test_a_token_is_fetched_once_by_many_threads_and_loops(api, load):
    issuing(api)
    box = load(TOOL, {"auth": OAUTH})

    async def several():
        return all(r.ok for r in await asyncio.gather(*(box.acall("t") for _ in range(10))))

    jobs = [lambda: box.call("t").ok, lambda: asyncio.run(several())] * 4
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(lambda job: job(), jobs))
    assert len(logins(api)) == 1


def test_a_refused_token_is_renewed_once(api, load):
    issuing(api, refuse=("-1",))
    assert load({"t": {"http": "POST /x"}}, {"auth": OAUTH}, approve=True).call("t").ok
    issuing(api, refuse=("-1", "-2"))
    assert load(TOOL, {"auth": OAUTH}).call("t").error.kind == "auth"
    assert [seen.path for seen in api.seen] == ["/token", "/x"] * 4


def test_a_token_that_has_run_out_is_not_used(api, load):
    issuing(api, lifetime=0)
    box = load(TOOL, {"auth": OAUTH})
    assert box.call("t").ok
    assert box.call("t").ok
    assert len(logins(api)) == 2


def test_each_credential_has_its_own_token(api, load):
    issuing(api)
    box = load(TOOL, {"auth": OAUTH | {"client_id": "{{ context.client }}"}})
    for client in ("alice", "bob", "alice"):
        assert box.bind(context={"client": client}).call("t").ok
    used = [seen.headers["authorization"][-1] for seen in api.seen if seen.path == "/x"]
    assert used == ["1", "2", "1"]


def test_login_with_errors_in_the_body(api, load):
    auth = {
        "type": "login",
        "http": "GET /token",
        "params": {"corpid": "c", "corpsecret": "${API_TOKEN}"},
        "token": "{{ data.access_token }}",
        "in": "query",
        "name": "access_token",
    }
    tool = {"http": "GET /x", "fail_when": [{"if": "{{ data.errcode == 42001 }}", "kind": "auth"}]}
    api.answer({"access_token": "old"}, {"errcode": 42001}, {"access_token": "new"}, {"errcode": 0})
    assert load({"t": tool}, {"auth": auth}).call("t").ok
    assert api.seen[0].query == {"corpid": "c", "corpsecret": SECRET}
    assert api.seen[3].target == "/x?access_token=new"

    api.answer({"errmsg": f"bad secret {SECRET}"})
    result = load({"t": tool}, {"auth": auth}).call("t")
    assert result.error.kind == "auth"
    assert "bad secret ***" in result.text


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize(
    "auth", [BEARER, IN_QUERY, {"type": "basic", "username": "u", "password": "${API_TOKEN}"}]
)
def test_an_echoed_secret_is_shown_nowhere(api, load, caplog, auth, status):
    caplog.set_level(logging.DEBUG, logger="reach_manifest")
    api.answer(
        lambda seen: Reply(
            {"url": seen.target, "headers": dict(seen.headers), "raw": SECRET}, status
        )
    )
    records = []
    box = load(TOOL, {"auth": auth}, audit=records.append)
    result = box.call("t")
    shown = json.dumps([result.as_dict(), records, caplog.text, repr(result), repr(box.tools)])
    assert "***" in result.text
    assert "s3cr" not in shown
    assert b64encode(f"u:{SECRET}".encode()).decode() not in shown


def test_passwords_and_secrets_in_context_are_masked(api, load):
    api.answer(lambda seen: seen.json)
    params = {
        "pin": {"type": "string", "format": "password"},
        "t": {"value": "{{ context.token }}"},
    }
    box = load({"t": {"http": "POST /", "params": params}}, approve=True)
    result = box.bind(context={"token": "of-the-user"}).call("t", {"pin": "hunter2"})
    assert api.seen[0].json == {"pin": "hunter2", "t": "of-the-user"}
    assert (result.data, result.arguments) == ({"pin": "***", "t": "***"}, {"pin": "***"})


def test_a_short_secret_does_not_garble_other_words(api, load):
    api.answer({"title": "the latest contest", "echo": "test"})
    result = load(TOOL, {"auth": {"type": "bearer", "token": "test"}}).call("t")
    assert result.data == {"title": "the latest contest", "echo": "***"}


def test_what_only_describes_a_secret_is_not_masked(api, load):
    honest = {"issue": "PROJ-12", "kind": "Bearer bond", "price": 7200, "size": "X"}
    token = {"access_token": "token-1", "token_type": "Bearer", "refresh_token_expires_in": 7200}
    api.answer(token, honest)
    box = load(TOOL, {"auth": OAUTH}).bind(context={"project_key": "PROJ"})
    assert box.call("t").data == honest
    basic = {"type": "basic", "username": "the-real-key", "password": "X"}
    api.answer(honest | {"user": "the-real-key"})
    assert load(TOOL, {"auth": basic}).call("t").data == honest | {"user": "***"}


def test_repairs_and_caveats_are_masked(api, load):
    tool = {
        "http": "GET /x",
        "params": {"q": {"type": "string"}},
        "paginate": {"next": "link"},
        "fail_when": [{"if": "{{ data.error }}", "message": "{{ data.error }}"}],
    }
    api.answer(Reply([1], headers={"link": "<?page=2>; rel=next"}), {"error": f"bad {SECRET}"})
    result = load({"t": tool}, {"auth": BEARER}).call("t", f"{{'q': '{SECRET}'}}")
    assert result.repairs
    assert "bad ***" in result.caveats[0]
    assert "s3cr" not in repr(result)


def test_a_second_host_gets_only_its_own_credentials(api, other_api, load):
    tools = {
        "plain": {"http": f"GET {other_api.url}/a"},
        "own": {"http": f"GET {other_api.url}/b", "auth": {"type": "bearer", "token": "theirs"}},
        "home": {"http": f"GET {api.url}/c"},
    }
    box = load(tools, {"auth": BEARER, "headers": {"X-Tenant": "acme"}})
    assert all(box.call(name).ok for name in tools)
    sent = [(s.headers["authorization"], s.headers["x-tenant"]) for s in other_api.seen + api.seen]
    assert sent == [(None, None), ("Bearer theirs", None), (f"Bearer {SECRET}", "acme")]


def test_redirects_stay_on_the_origin_or_lose_the_credentials(api, other_api, load):
    keys = {"auth": [BEARER, IN_QUERY], "headers": {"X-Tenant": "acme"}}
    away = Reply(b"", 302, {"location": f"{other_api.url}/file"})
    api.answer(Reply(b"", 301, {"location": "/moved"}), away)
    assert load(TOOL, keys).call("t").error.kind == "denied"
    assert (api.seen[1].path, api.seen[1].query) == ("/moved", {"key": SECRET})
    assert not other_api.seen

    assert load(TOOL, keys | {"allow": {"hosts": ["127.0.0.1"]}}).call("t").ok
    (seen,) = other_api.seen
    assert (seen.target, seen.headers["authorization"], seen.headers["x-tenant"]) == (
        "/file",
        None,
        None,
    )


@pytest.mark.parametrize("location", ["/x", "file:///etc/hostname", "http://[bad"])
def test_endless_or_strange_redirects_end_in_a_result(api, load, location):
    api.answer(Reply(b"", 307, {"location": location}))
    assert not load({"t": {"http": "GET /x", "retry": 0}}).call("t").ok
    assert len(api.seen) == (6 if location == "/x" else 1)


def test_a_login_gets_the_manifests_headers_and_may_answer_with_a_cookie(api, other_api, load):
    signed_in = Reply(b"", 302, {"location": "/", "set-cookie": "sid=session-value; Path=/"})
    auth = {"type": "login", "token": "{{ cookies.sid }}", "in": "cookie", "name": "sid"}
    for server in (api, other_api):
        server.answer(lambda seen: signed_in if seen.path == "/login" else {})
    for server in (api, other_api):
        keys = {"auth": auth | {"http": f"POST {server.url}/login"}, "headers": {"X-Shop": "north"}}
        assert load(TOOL, keys).call("t").ok
        assert api.seen[-1].headers["cookie"] == "sid=session-value"
    assert [server.seen[0].headers["x-shop"] for server in (api, other_api)] == ["north", None]


def test_a_flag_in_a_logins_answer_masks_nothing(api, load):
    api.answer({"token": "abcdefgh1", "must_change_password": 0}, product := {"price": "0.50"})
    auth = {"type": "login", "http": "POST /login", "token": "{{ data.token }}"}
    assert load(TOOL, {"auth": auth}).call("t").data == product
