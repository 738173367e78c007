import os

import pytest

from reach_manifest import Agent

DAY = {"type": "string", "format": "date"}
TOOLS = {
    "get_stock": {
        "description": "Get an item's stock.",
        "http": "GET /stock",
        "params": {"item": {"type": "string"}, "count": {"type": "integer", "default": 1}},
        "examples": [{"ask": "Are there 2 teas?", "args": {"item": "tea", "count": 2}}],
    },
    "book": {"description": "Book a day.", "http": "POST /bookings", "params": {"day": DAY}},
}


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    for name in list(os.environ):
        is_ours = name.startswith(("REACH_MODEL", "OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_"))
        if is_ours or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setattr("reach_manifest.agent.client._FIRST_PAUSE", 0.001)


@pytest.fixture
def tools():
    return TOOLS


@pytest.fixture
def box(load):
    return load(TOOLS)


@pytest.fixture
def served(box, other_api):
    """`served(protocol, *answers)`: an agent whose model is `other_api`."""

    def make(protocol, *answers, model="m", **options):
        other_api.answer(*answers)
        return Agent(box, model, base_url=f"{other_api.url}/v1", protocol=protocol, **options)

    return make
