"""The tutorial, and the READMEs' first screen, do on a real Gitea what they show."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from mcp import Client, StdioServerParameters

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent


@pytest.fixture(scope="module")
def variables(forge):
    origin, token = forge
    headers = {"authorization": f"token {token}"}
    with httpx.Client(base_url=f"{origin}/api/v1", headers=headers) as api:
        api.post("/user/repos", json={"name": "shop"})
        api.post("/repos/alice/shop/labels", json={"name": "bug", "color": "#cc0000"})
        for number in range(45):
            api.post("/repos/alice/shop/issues", json={"title": f"Problem {number}"})
    return {"GITEA": origin, "OWNER": "alice", "REPO": "shop", "REACH_GITEA_KEY": token}


def blocks(page):
    return re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"))


def run_session(session, folder, variables):
    """Run each command. Its output has the lines shown, in order, where `…` is anything."""
    environment = os.environ | variables | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", session):
        options = {"cwd": folder, "env": environment, "text": True, "stderr": subprocess.STDOUT}
        printed = subprocess.check_output(command, shell=True, **options)
        lines = (
            ".*".join(map(re.escape, " ".join(line.split()).split("…")))
            for line in shown.splitlines()
        )
        printed_lines = (" ".join(line.split()) for line in printed.splitlines())
        for line in lines:
            assert any(re.fullmatch(line, each) for each in printed_lines), (line, printed)


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_readmes_first_screen(variables, tmp_path, readme):
    language, session = blocks(readme)[0]
    assert language == "console"
    run_session(session, tmp_path, variables)


def test_the_tutorial(variables, tmp_path):
    for language, text in blocks("docs/tutorial.md"):
        if language == "console":
            run_session(text, tmp_path, variables)
        elif language == "yaml":
            with (tmp_path / "gitea.yaml").open("a", encoding="utf-8") as manifest:
                manifest.write(text)
        elif language == "json":
            text = text.replace("/path/to/gitea", f"{tmp_path}/gitea").replace(
                "/path/to", str(PROGRAMS)
            )
            server = json.loads(text.replace("your-token", variables["REACH_GITEA_KEY"]))
            server = server["mcpServers"]["gitea"]
            server["env"]["XDG_STATE_HOME"] = str(tmp_path)

    async def as_a_host():
        async with Client(StdioServerParameters(**server)) as client:
            arguments = {"owner": "alice", "repo": "shop", "since": "last week"}
            return (await client.call_tool("list_issues", arguments)).content[0].text

    assert "46|open|Printer jam" in asyncio.run(as_a_host())
