import pytest

from reach_manifest.core.config import Clock
from reach_manifest.core.result import Answer
from reach_manifest.core.tool import Http, Tool
from reach_manifest.render import render


@pytest.fixture
def show():
    """Render data as the answer of `GET /repos/{repo}/issues` at https://api.test."""

    def run(data, *, budget=8000, effect="read", select=None, summary=None, status=200, **answer):
        tool = Tool(
            name="probe",
            description="Probe.",
            effect=effect,
            needs_approval=False,
            action=Http(method="GET", path="/repos/{repo}/issues", base_url=None),
            params={},
            select=select,
            summary=summary,
        )
        rendered = render(
            tool,
            Answer(data=data, status=status, origin="https://api.test", **answer),
            scope={"args": {"repo": "shop"}, "context": {"user": "li"}},
            clock=Clock(),
            budget=budget,
        )
        assert len(rendered.text) <= budget
        return rendered

    return run
