"""A user's OAuth sign-in lasts: through rotation, restarts, and several processes at once."""

import asyncio
import json
import signal
import subprocess
import sys
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
import redis as redis_client

from reach_manifest import Caller, Toolbox
from tests.serve.hosts import wait_until
from tests.servers import Reply

CLIENT = {"type": "oauth2", "token_url": "/token", "client_id": "shop"}
SEEDED = CLIENT | {"refresh_token": "refresh-token-0"}
BROWSER = CLIENT | {"authorize_url": "/authorize?prompt=consent", "scopes": ["read"]}


class Provider:
    """Takes each refresh token once, and only its newest access token."""

    def __init__(self):
        self.issued = self.reuses = 0
        self.lifetime, self.pause = 3600, 0

    def __call__(self, seen):
        if seen.path != "/token":
            is_newest = seen.headers["authorization"] == f"Bearer access-token-{self.issued}"
            return Reply({"ok": is_newest}, 200 if is_newest else 401)
        self.form = dict(parse_qsl(seen.body.decode()))
        if "code" not in self.form and self.form["refresh_token"] != f"refresh-token-{self.issued}":
            self.reuses += 1
            return Reply({"error": "invalid_grant"}, 400)
        self.issued += 1
        time.sleep(self.pause)
        names = ("access_token", "refresh_token")
        tokens = {name: f"{name.replace('_', '-')}-{self.issued}" for name in names}
        return tokens | {"expires_in": self.lifetime}


@pytest.fixture
def provider(api):
    api.answer(provider := Provider())
    return provider


@pytest.fixture
def source(api, tmp_path):
    def write(auth):
        tools = {"t": {"http": "GET /me"}}
        manifest = {"reach": 1, "name": "m", "base_url": api.url, "auth": auth, "tools": tools}
        (path := tmp_path / "m.json").write_text(json.dumps(manifest))
        return path

    return write


@pytest.fixture
def login(cli, monkeypatch):
    """Runs the command, with a browser that comes back with `reply`. Gives what it was asked."""

    def login(path, *options, reply={"code": "one-time-code"}):  # noqa: B006
        asked = {}

        def browse(url):
            asked.update(parse_qsl(urlsplit(url).query))
            for state in ("another page's", asked["state"]):
                httpx.get(asked["redirect_uri"], params=reply | {"state": state})

        monkeypatch.setattr("webbrowser.open", browse)
        return cli("login", path, *options), asked

    return login


def test_a_rotated_token_survives_a_restart(provider, source):
    provider.lifetime = 1
    assert all(Toolbox.load(source(SEEDED)).call("t").ok for _ in range(3))
    assert (provider.issued, provider.reuses) == (3, 0)


def test_processes_never_spend_the_same_token(provider, source):
    provider.pause = 0.5
    command = [sys.executable, "-m", "reach_manifest.cli", "call", source(SEEDED), "t"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert (provider.issued, provider.reuses) == (1, 0)


def test_a_cancelled_call_does_not_lose_the_new_token(provider, source):
    provider.pause, box = 0.3, Toolbox.load(source(SEEDED))

    async def cancel_then_call():
        call = asyncio.create_task(box.acall("t"))
        while not (provider.issued or call.done()):
            await asyncio.sleep(0.01)
        call.cancel()
        return await box.acall("t")

    assert asyncio.run(cancel_then_call()).ok
    assert provider.reuses == 0


def test_login_with_pkce_and_logout(provider, source, login, cli, tmp_path):
    path = source(BROWSER)
    assert "reach-manifest login" in Toolbox.load(path).call("t").text
    done, asked = login(path)
    challenge = urlsafe_b64encode(sha256(provider.form["code_verifier"].encode()).digest())
    assert (done.exit_code, asked["code_challenge"]) == (0, challenge.decode().rstrip("="))
    assert (asked["scope"], asked["prompt"]) == ("read", "consent")
    assert Toolbox.load(path).call("t").ok
    assert provider.issued == 1
    assert "Signed out" in cli("logout", path).stderr
    assert Toolbox.load(path).call("t").outcome == "auth"
    kept = tmp_path / "state/reach-manifest/store.sqlite"
    assert b"refresh-token" not in kept.read_bytes()


def test_a_refusal_in_the_browser_is_told(provider, source, login):
    done, _ = login(source(BROWSER), reply={"error": "access_denied"})
    assert (done.exit_code, provider.issued) == (1, 0)
    assert "access_denied" in done.stderr


def test_tokens_in_redis_are_sealed(provider, source, login, redis, cli, monkeypatch):
    path = source(BROWSER)
    assert "REACH_SEAL_KEY" in cli("login", path, "--store", redis.url).stderr
    monkeypatch.setenv("REACH_SEAL_KEY", "k" * 32)
    assert login(path, "--store", redis.url)[0].exit_code == 0
    assert Toolbox.load(path, store=redis.url).call("t").ok
    with redis_client.from_url(redis.url) as client:
        assert all(b"-token-" not in client.get(key) for key in client.keys())  # noqa: SIM118
    monkeypatch.setenv("REACH_SEAL_KEY", "x" * 32)
    assert "another REACH_SEAL_KEY" in Toolbox.load(path, store=redis.url).call("t").text


def test_each_users_token_is_exchanged_and_never_sent_on(api, source):
    def answer(seen):
        subject = dict(parse_qsl(seen.body.decode())).get("subject_token", "")
        return {"access_token": f"upstream-for-{subject[:3]}"} if subject else {}

    api.answer(answer)
    placed = {"subject_token": "{{ caller.token }}", "in": "query", "name": "token"}
    box = Toolbox.load(source(CLIENT | placed))
    for name in ("ann", "ben", "ann"):
        assert box.bind(caller=Caller(name, token=f"{name}-own-token")).call("t").ok
    sent = [seen.target for seen in api.seen if seen.path == "/me"]
    assert sent == [f"/me?token=upstream-for-{name}" for name in ("ann", "ben", "ann")]
    assert [box.bind(caller=who).call("t").outcome for who in ("eve", None)] == ["auth", "auth"]
    assert len(api.seen) == 5


@pytest.mark.parametrize("field", ["token", "_token"])
def test_no_other_expression_sees_the_callers_token(api, load, field):
    box = load({"t": {"http": "GET /"}}, {"headers": {"X-User": f"{{{{ caller.{field} }}}}"}})
    assert box.bind(caller=Caller("ann", token="ann-own-token")).call("t").outcome == "auth"
    assert not api.seen


def test_a_spent_token_is_not_tried_after_a_passing_fault(api, provider, source):
    provider.lifetime, path = 1, source(SEEDED)
    Toolbox.load(path).call("t")
    api.answer(Reply({}, 400), provider)
    assert [Toolbox.load(path).call("t").ok for _ in range(2)] == [False, True]
    assert provider.reuses == 0


def test_ctrl_c_does_not_lose_the_new_token(provider, source):
    provider.pause, path = 0.5, source(SEEDED)
    command = [sys.executable, "-m", "reach_manifest.cli", "call", path, "t"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: provider.issued)
        process.send_signal(signal.SIGINT)
    assert Toolbox.load(path).call("t").ok
    assert provider.reuses == 0
