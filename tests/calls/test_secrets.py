"""A secret is found in no text, log, state or recording, and nothing else is masked."""

import json
import logging
import random
import string
from base64 import b64decode

import pytest

from reach_manifest import Toolbox
from tests.servers import Reply

READ = {"t": {"http": "GET /"}}
LOGIN = {"type": "login", "http": "POST /login", "token": "{{ data.token }}"}
OAUTH = {"type": "oauth2", "token_url": "/login", "client_id": "shop"}
# Every place where a secret can be given, with `${V}` for it.
PLACES = [
    {"auth": {"type": "bearer", "token": "${V}"}},
    {"auth": {"type": "bearer", "token": "{{ context.mine }}"}},
    {"auth": {"type": "bearer", "token": "${file:mounted}"}},
    {"auth": {"type": "basic", "username": "ann", "password": "${V}"}},
    {"auth": {"type": "basic", "username": "${V}"}},
    {"auth": {"type": "basic", "username": "${V}", "password": "api_token"}},
    {"auth": {"type": "basic", "username": "${V}", "password": "any filler"}},
    *(
        {"auth": {"type": "api_key", "token": "${V}", "in": where, "name": "k"}}
        for where in ("header", "query", "cookie")
    ),
    {"auth": OAUTH | {"client_secret": "${V}"}},
    {"auth": OAUTH | {"client_secret": "${V}", "client_auth": "body"}},
    {"auth": OAUTH | {"refresh_token": "${V}"}},
    {"auth": OAUTH | {"subject_token": "{{ context.mine }}"}},
    {"auth": LOGIN | {"params": {"pass": "${V}"}}},
    {"auth": LOGIN | {"http": "GET /login", "params": {"corpsecret": "${V}"}}},
    {"headers": {"X-Pass": "${V}"}},
    {"headers": {"Authorization": "Custom {{ context.mine }}"}},
    {"headers": {"X-Shop": "${file:mounted}"}},
    {"headers": {"X-Shop": "${V}"}, "secret": ["X-Shop"]},
    {"defaults": {"params": {"code": {"value": "${V}"}}}, "secret": ["V"]},
    {"defaults": {"params": {"code": {"value": "${V}", "format": "password"}}}},
    {"defaults": {"params": {"given": {"type": "string", "format": "password"}}}},
    {"defaults": {"params": {"given": {"type": "string"}}}, "secret": ["given"]},
]


def echo(seen):
    sent = {name.lower(): value for name, value in seen.headers.items()}
    scheme, _, pair = sent.get("authorization", "").partition(" ")
    basic = b64decode(pair).decode() if scheme == "Basic" else ""
    return {"saw": [seen.target, *sent.values(), seen.body.decode(), basic, *seen.query.values()]}


@pytest.mark.parametrize("seed", range(len(PLACES) * 3))
def test_a_planted_secret_is_found_nowhere(api, cli, tmp_path, monkeypatch, caplog, seed):
    chance, keys = random.Random(seed), PLACES[seed % len(PLACES)]
    core = "".join(chance.choices(string.ascii_letters, k=chance.randint(8, 30))) + "7"
    secret = core + chance.choice(["", "/+=", "&x y", '"<'])
    monkeypatch.setenv("V", secret)
    (tmp_path / "mounted").write_text(f"{secret}\n")
    status, login_status = chance.choice([(200, 200), (200, 200), (422, 200), (200, 400)])
    logins = []

    def answer(seen):
        if seen.path != "/login":
            return Reply([echo(seen), *logins], status)
        logins[:] = [echo(seen)]
        return Reply(
            echo(seen) | dict.fromkeys(("token", "access_token"), "issued-1"), login_status
        )

    api.answer(answer)
    manifest = {"reach": 1, "name": "m", "base_url": api.url, "tools": READ} | keys
    (path := tmp_path / "m.json").write_text(json.dumps(manifest))
    arguments = {"given": secret} if "given" in str(keys) else {}
    caplog.set_level(logging.DEBUG)
    box = Toolbox.load(path, audit=tmp_path / "log").bind(context={"mine": secret})
    results = [box.call("t", arguments), box.preview("t", arguments)]
    words = [path, "t", "--args", json.dumps(arguments), "--context", f"mine={secret}"]
    printed = [cli("call", *words, option).output for option in ("--record", "--json")]

    assert any(core in str(echo(seen)) for seen in api.seen)
    seen = [repr(box), repr(box.tools["t"]), caplog.text, *printed]
    seen += [f"{result!r} {result.as_dict()} {result.headers}" for result in results]
    files = [tmp_path / "log", *(tmp_path / "state").rglob("*.jsonl")]
    assert [text for text in (*seen, *(file.read_text() for file in files)) if core in text] == []


def test_a_setting_is_hidden_from_dry_runs_and_logs_but_alters_no_data(api, load, monkeypatch):
    monkeypatch.setenv("SHOP", "north")
    api.answer(answer := {"shop": "north"})
    records = []
    box = load(READ, {"headers": {"X-Shop": "${SHOP}"}}, audit=records.append)
    assert box.call("t").data == answer
    assert "north" not in box.preview("t").text + json.dumps(records)
    shown = load(READ, {"headers": {"X-Shop": "${SHOP}"}, "not_secret": ["SHOP"]})
    assert "north" in shown.preview("t").text


def test_a_weak_password_alters_no_text_and_no_user_name(api, load):
    api.answer(answer := {"login": "admin", "bio": "The admin of this site"})
    auth = {"type": "basic", "username": "admin", "password": "admin"}
    assert load(READ, {"auth": auth}).call("t").data == answer


def test_a_secret_that_the_api_issues_reaches_the_program_alone(api, load):
    api.answer(answer := {"access_token": "issued-1", "id_card": {"no": 4711}, "page_token": "p2"})
    result = load(READ, {"secret": ["id_card"]}).call("t")
    assert result.data == answer
    assert result.text.startswith("access_token: ***\nid_card: {no: ***}\npage_token: p2\n[Note")
    assert "issued-1" in load(READ, {"not_secret": ["access_token"]}).call("t").text


@pytest.mark.parametrize("parse", [{}, {"parse": "text"}])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/xml", b"<user><name>ann</name><password>hunter2</password></user>"),
        ("text/csv", b"name,password\nann,hunter2\n"),
    ],
)
def test_a_password_in_xml_or_csv_stays_out_of_the_log(api, load, kind, body, parse):
    api.answer(Reply(body, headers={"content-type": kind}))
    records = []
    assert load({"t": READ["t"] | parse}, audit=records.append).call("t").ok
    assert "hunter2" not in json.dumps(records)


def test_a_mistyped_proxy_does_not_show_its_password(load, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "htp://ann:hunter2@127.0.0.1:port")
    result = load(READ).call("t")
    assert "HTTP_PROXY" in result.text
    assert "hunter2" not in result.text


def test_a_mounted_secret_is_read_again_and_a_missing_one_named(api, load, tmp_path):
    file = tmp_path / "密钥"
    box = load(READ, {"auth": {"type": "bearer", "token": f"${{file:{file}}}"}})
    assert "密钥: No such file" in box.call("t").text
    for token in ("first-token", "second-token"):
        file.write_bytes(f"\ufeff{token}\r\n".encode())
        box.call("t")
        assert api.seen[-1].headers["authorization"] == f"Bearer {token}"


def test_names_in_settings_and_in_a_logins_answer_alter_no_data(api, load, monkeypatch):
    monkeypatch.setenv("DB", "analytics_2026")
    login = {
        "auth": {"client_token": "issued-token", "user": "alice.smith"},
        "password_changed_at": "2026-03-01",
    }
    answer = {"owner": "alice.smith", "day": "2026-03-01", "db": "analytics_2026"}
    api.answer(Reply(login, headers={"set-cookie": "username=alice.smith"}), answer)
    keys = {"auth": LOGIN | {"token": "{{ data.auth.client_token }}"}, "headers": {"X-Db": "${DB}"}}
    assert load(READ, keys).call("t").data == answer


def test_a_flag_is_no_secret_and_a_declared_field_always_is(api, load):
    flags = {"must_change_password": "1", "has_api_key": "false"}
    api.answer(Reply(flags | {"age": 42, "pay": -8.5, "Паспорт": "x"}, headers={"x-pin": "4711"}))
    tool = READ["t"] | {"keep_headers": ["x-pin"]}
    result = load({"t": tool}, {"secret": ["age", "pay", "Паспорт", "x-pin"]}).call("t")
    assert result.text.partition("\n[")[0].endswith('"false"\nage: ***\npay: ***\nПаспорт: ***')
    assert "4711" not in result.text + str(result.headers)


def test_a_chain_passes_on_a_secret_that_a_step_selected_and_does_not_show_it(api, load):
    api.answer({"password": "hunter-22"}, {})
    use = {"http": "GET /", "params": {"p": {"type": "string"}}}
    steps = {"a": {"call": "get"}, "b": {"call": "use", "args": {"p": "{{ steps.a }}"}}}
    tools = {"get": READ["t"] | {"select": "password"}, "use": use, "t": {"steps": steps}}
    assert "hunter" not in load(tools).call("t").text
    assert api.seen[1].query == {"p": "hunter-22"}
