"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from docs.generate import commands_page
from reach_manifest.demo import DemoApi

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
RUNNABLE = {
    f"{path.name}-{number}": code
    for path, text in PAGES.items()
    for number, code in enumerate(re.findall(r"(?s)<!-- run -->\n```python\n(.*?)```", text))
}


def block(text, language):
    """The first one from the hand-written manifest on. What stands above that needs a Gitea."""
    return re.search(rf"(?s)```{language}\n(.*?)```", text[text.index("```yaml") :])[1]


@pytest.mark.parametrize("code", RUNNABLE.values(), ids=RUNNABLE)
def test_an_example_runs(code, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "manifests", tmp_path / "manifests")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, "example", "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_first_example_gives_what_it_shows(cli, readme, tmp_path, monkeypatch):
    text = PAGES[ROOT / readme]
    monkeypatch.chdir(tmp_path)
    Path("shop.yaml").write_text(block(text, "yaml"), "utf-8")
    command, _, shown = block(text, "console").partition("\n")
    with DemoApi() as api:
        printed = cli(*shlex.split(command)[2:], "--base-url", api.url).stdout
    assert re.sub(r"\d{4}-\d\d-\d\d", "2027-01-01", printed) == shown


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_readmes_python_runs(api, readme, tmp_path, monkeypatch, capsys):
    text = PAGES[ROOT / readme]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REACH_MODEL_URL", api.url)
    api.answer({"choices": [{"message": {"content": "Two orders."}, "finish_reason": "stop"}]})
    with DemoApi() as shop:
        manifest = block(text, "yaml").replace("http://127.0.0.1:8765", shop.url)
        Path("shop.yaml").write_text(manifest, "utf-8")
        exec(block(text, "python"), {})
    printed = capsys.readouterr().out
    assert "A1005|paid" in printed
    assert printed.endswith("Two orders.\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[page])
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    unlisted = [
        p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in PAGES[ROOT / "README.md"]
    ]
    assert unlisted == []


def test_the_page_of_commands_is_current():
    assert PAGES[ROOT / "docs/commands.md"] == commands_page(), "run `make docs`"
