"""`login` against Gitea's own OAuth server."""

import json
import subprocess
import sys

import httpx

from reach_manifest import Toolbox
from tests.real.gitea import add_application, add_user, consent


def test_a_sign_in_outlasts_its_access_token(forge, tmp_path, cli, monkeypatch):
    origin, _ = forge
    add_user(forge, "carol")
    auth = {
        "type": "oauth2",
        "authorize_url": f"{origin}/login/oauth/authorize",
        "token_url": f"{origin}/login/oauth/access_token",
        "client_id": add_application(forge, "http://127.0.0.1/callback")["client_id"],
        "scopes": ["read:user"],
    }
    tools = {"me": {"http": "GET /user", "select": "login"}}
    manifest = {"reach": 1, "name": "g", "base_url": f"{origin}/api/v1", "auth": auth}
    (path := tmp_path / "gitea.json").write_text(json.dumps(manifest | {"tools": tools}))

    command = [sys.executable, "-m", "reach_manifest.cli", "login", path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as login:
        httpx.get(consent(origin, "carol", login.stdout.readline().strip())).raise_for_status()
        assert login.wait(30) == 0

    assert Toolbox.load(path).call("me").data == "carol"
    monkeypatch.setattr("reach_manifest.http.oauth.EARLY_SECONDS", 10**6)  # so each one refreshes
    assert [Toolbox.load(path).call("me").data for _ in range(2)] == ["carol", "carol"]
    cli("logout", path)
    assert Toolbox.load(path).call("me").outcome == "auth"
