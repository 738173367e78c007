import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HEAD = "reach: 1\nname: shop\nbase_url: https://shop.example.com\n"
VAGUE = "  get_data: {http: GET /a, description: List the orders.}"


@pytest.fixture
def validate(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, name="shop.yaml"):
        Path(name).write_text(text, "utf-8")
        return cli("validate", name, *options)

    return run


def places(done):
    return [(found["line"], found["rule"]) for found in json.loads(done.stdout)]


def test_a_finding_shows_its_line_with_a_caret_under_wide_characters(validate):
    done = validate(
        f"""{HEAD}tools:
  list_orders:
    description: 列出订单。
    http: GET /orders
    summary: |
      Orders
      订单 {{{{ data | lenght }}}}
"""
    )
    assert done.exit_code == 1
    assert done.stdout == (
        "shop.yaml:10:20: error: Unknown filter `lenght`. Did you mean `length`? "
        "[invalid-template]\n"
        "  10 |       订单 {{ data | lenght }}\n"
        "     |                      ^\n\n"
    )
    assert done.stderr == "1 tool in 1 file: 1 error.\n"


def test_warnings_fail_only_under_strict(validate):
    text = f"{HEAD}tools:\n{VAGUE}\n"
    assert [validate(text, *more).exit_code for more in ([], ["--strict"])] == [0, 1]


def test_formats_for_machines(validate):
    text, name = f"{HEAD}tools:\n{VAGUE}\n", "a,b.yaml"
    (found,) = json.loads(validate(text, "--format", "json", name=name).stdout)
    message = found.pop("message")
    place = {"file": name, "line": 5, "column": 3}
    assert found == place | {"rule": "vague-name", "severity": "warning"}
    assert validate(text, "--format", "github", name=name).stdout == (
        f"::warning file=a%2Cb.yaml,line=5,col=3,title=vague-name::{message}\n"
    )
    (run,) = json.loads(validate(text, "--format", "sarif", name=name).stdout)["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2Cb.yaml"},
        "region": {"startLine": 5, "startColumn": 3},
    }
    assert validate(HEAD, "--format", "json").stdout == "[]\n"


def test_a_key_cannot_steer_a_terminal_or_a_workflow(validate):
    text = f'{HEAD}"a\\e[2J\\n::error::b": 1\n'
    for form in ("text", "github"):
        printed = validate(text, "--format", form).stdout
        assert "\x1b" not in printed
        assert "\n::" not in printed


@pytest.mark.parametrize(
    ("tools", "options", "left"),
    [
        (f"{VAGUE}  # reach-manifest: ignore vague-name", [], []),
        (f"  # reach-manifest: ignore plain-http, vague-name -- a reason\n{VAGUE}", [], []),
        (f"{VAGUE}\n# reach-manifest: ignore-file vague-name", [], []),
        (VAGUE, ["--ignore", "plain-http,vague-name"], []),
        (VAGUE, ["--only", "plain-http"], []),
        (f"{VAGUE}  # reach-manifest: ignore plain-http", [], [(5, "vague-name")]),
        (
            "  list_orders:  # reach-manifest: ignore undescribed-param\n"
            "    {http: GET /a, description: List all., params: {a: {type: string}}}\n"
            "  list_users: {http: GET /b, description: Name them., params: {a: {type: string}}}",
            [],
            [(7, "undescribed-param")],
        ),
        ("  a: 1  # reach-manifest: ignore invalid-value", [], [(5, "invalid-value")]),
        ("  a: 1", ["--ignore", "invalid-value"], [(5, "invalid-value")]),
    ],
)
def test_silencing(validate, tools, options, left):
    assert places(validate(f"{HEAD}tools:\n{tools}\n", "--format", "json", *options)) == left


def test_an_unknown_rule_is_wrong_usage(validate):
    done = validate(HEAD, "--ignore", "vague-names")
    assert (done.exit_code, "Did you mean `vague-name`?" in done.stderr) == (2, True)


def test_a_secret_is_never_printed(validate):
    text = f"{HEAD}auth: {{type: bearer, token: hunter2, colour: red}}\n"
    for form in ("text", "json", "github", "sarif"):
        printed = validate(text, "--format", form).stdout
        assert "secret-in-file" in printed
        assert "hunter2" not in printed


def test_a_fault_in_defaults_is_reported_once_where_it_is_written(validate):
    tools = "".join(
        f"  list_{n}: {{http: GET /{n}, description: All {n}.}}\n" for n in ("ab", "cd")
    )
    done = validate(f'{HEAD}defaults:\n  select: "a["\ntools:\n{tools}', "--format", "json")
    assert places(done) == [(5, "invalid-select")]


def test_many_findings_make_a_digest(validate):
    tools = {f"parcel{n}": {"http": f"GET /{n}", "description": f"No. {n}"} for n in range(100)}
    text = json.dumps({"reach": 1, "name": "a", "base_url": "https://a.test", "tools": tools})
    digest = validate(text, name="shop.json").stdout
    assert "100  name-without-verb" in digest
    assert len(digest) < 1000
    assert validate(text, "--all", name="shop.json").stdout.count("[name-without-verb]") == 100


def test_a_document_gets_the_same_rules_at_its_own_lines(validate):
    document = """openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://shop.example.com"}]
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List the newest orders.
      responses: {"200": {description: Orders}}
      parameters:
        - {name: buyer, in: query, schema: {type: string}}
        - name: page
          in: query
          description: The page.
          schema: {type: integer, default: first}
"""
    done = validate(document, "--format", "json", name="api.yaml")
    assert places(done) == [(11, "undescribed-param"), (15, "invalid-openapi")]
    (found,) = json.loads(validate(f"{HEAD}openapi: api.yaml\n", "--format", "json").stdout)
    assert (found["file"], found["line"]) == ("api.yaml", 11)
    quiet = f"{HEAD}openapi: api.yaml\n# reach-manifest: ignore-file undescribed-param\n"
    assert validate(quiet, "--strict").exit_code == 0


def test_it_runs_no_code_and_fetches_no_linked_document(validate, api):
    Path("job.py").write_text("run = open('ran', 'w').close()")
    tool = "tools: {build_report: {python: 'job:run', description: Build the weekly report.}}"
    assert validate(HEAD + tool, "--strict").exit_code == 0
    done = validate(f"{HEAD}openapi: {api.url}/api.json\n", "--format", "json")
    assert places(done) == [(4, "remote-document")]
    assert (api.seen, Path("ran").exists()) == ([], False)


@pytest.mark.parametrize("name", ["api.yaml", "sub/my-shop", "商店.yml", "2027.yaml", "null"])
def test_init_writes_a_manifest_that_passes(cli, tmp_path, name):
    assert cli("init", tmp_path / name).exit_code == 0
    assert cli("validate", tmp_path, "--strict").exit_code == 0
    assert cli("test", tmp_path).stderr == "2 passed.\n"
    (manifest,) = tmp_path.rglob("*.y*ml")
    schema = manifest.read_text("utf-8").splitlines()[0].partition("$schema=")[2]
    assert (manifest.parent / schema).read_text("utf-8") == cli("schema").stdout


def test_init_copies_a_shipped_manifest(cli, tmp_path):
    assert cli("init", tmp_path, "--from", "github").exit_code == 0
    for command in (["validate", "--strict"], ["test"]):
        assert cli(*command, tmp_path / "github.yaml").exit_code == 0
    assert "github_list_issues" in cli("list", tmp_path).stdout
    done = cli("init", tmp_path, "--from", "../github")
    assert (done.exit_code, "feishu, gitea, github" in done.stderr) == (2, True)


def test_init_replaces_nothing_unasked(cli, tmp_path):
    (mine := tmp_path / "api.yaml").write_text("mine")
    assert (cli("init", tmp_path).exit_code, mine.read_text()) == (1, "mine")
    assert cli("init", tmp_path, "--force").exit_code == 0
    assert "reach: 1" in mine.read_text()


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("validate --ignore vag", "plain,vague-name"),
        ("call api.yaml can", "plain,cancel_order"),
        ("init --from fei", "plain,feishu"),
    ],
)
def test_shell_completion(cli, tmp_path, words, offered):
    cli("init", tmp_path)
    asked = {
        "_REACH_MANIFEST_COMPLETE": "bash_complete",
        "COMP_WORDS": f"reach-manifest {words}",
        "COMP_CWORD": "3",
    }
    command = [sys.executable, "-m", "reach_manifest.cli"]
    printed = subprocess.check_output(command, env=os.environ | asked, cwd=tmp_path, text=True)
    assert printed.strip() == offered


def test_a_finding_that_repeats_is_shown_once_with_a_count(cli, tmp_path):
    version = {"version": {"type": "string", "in": "header"}}
    tools = {
        f"get_item_no{n}": {"description": f"Get item {n}.", "http": f"GET /{n}", "params": version}
        for n in range(100)
    }
    manifest = {"reach": 1, "name": "shop", "base_url": "https://shop.example.com", "tools": tools}
    (path := tmp_path / "shop.json").write_text(json.dumps(manifest, indent=1))
    for options in ([], ["--only", "undescribed-param"]):
        text = cli("validate", path, *options).stdout
        assert (text.count("[undescribed-param]"), "in 99 more places" in text) == (1, True)
    assert cli("validate", path, "--all").stdout.count("[undescribed-param]") == 100
