"""What each release stored still opens. A folder here holds the files that it wrote."""

import json
import shutil
from pathlib import Path

import pytest

from reach_manifest import Agent, Toolbox

DONE = {
    "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}]
}


@pytest.fixture(autouse=True, params=["0.1.0"])
def stored(request, api, tmp_path, monkeypatch):
    """`api` plays both the shop and the model."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored"))
    monkeypatch.setenv("SHOP_URL", api.url)
    api.answer(DONE)


def refunds(api):
    return [seen.json for seen in api.seen if seen.path == "/refunds"]


def test_a_paused_state_resumes(api):
    agent = Agent(Toolbox.load("shop.yaml"), model="m", base_url=api.url)
    assert agent.resume(Path("state.json").read_text("utf-8"), {"c1": True}).answer == "Done."
    assert refunds(api) == [{"amount": 30}]


def test_a_saved_conversation_goes_on(api, cli):
    model = ("--model", "m", "--model-url", api.url)
    assert "Done." in cli("run", "shop.yaml", "--conversation", "talk.json", *model, "--yes").stdout
    assert refunds(api) == [{"amount": 30}]


def test_an_audit_log_is_read(cli):
    assert json.loads(cli("audit", "audit.jsonl", "--json").stdout)["refund"]["success_rate"] == 0.5
    assert cli("audit", "audit.jsonl", "--advise").exit_code == 0
