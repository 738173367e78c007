import json
import subprocess
import sys

import pytest

from reach_manifest import Toolbox
from reach_manifest.documents import read
from tests.importers.specs import INTEGER, SERVER, TEXT, array, body, obj, param, ref, spec


def mill():
    paths = {
        "/sacks": {
            "get": {
                "operationId": "sacks/list",
                "summary": "List sacks.",
                "tags": ["sacks"],
                "parameters": [param("grain", schema=TEXT | {"enum": ["rye", "no"]})],
            },
            "post": {
                "operationId": "fill",
                "tags": ["sacks"],
                "requestBody": body(obj(sack=ref("Sack"))),
            },
        },
        "/wheel": {"delete": {"operationId": "stop", "security": [{"key": []}]}},
    }
    schemes = {
        "token": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
    }
    return spec(
        paths,
        schemas={"Sack": obj(kg=INTEGER, inner=array(ref("Sack")))},
        components={"securitySchemes": schemes},
        security=[{"token": []}],
    )


@pytest.fixture(autouse=True)
def document(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "api.json").write_text(json.dumps(mill()))
    return path


def test_import_writes_a_manifest_that_reads_well(cli, tmp_path):
    done = cli("import", "api.json", "-o", "my-mill.yaml", "--include", "tag:sacks")
    assert (done.exit_code, done.stdout) == (0, "")
    assert f"token (bearer token): REACH_MY_MILL_TOKEN will go to {SERVER}." in done.stderr
    assert "REACH_MY_MILL_KEY" not in done.stderr
    assert (
        (tmp_path / "my-mill.yaml").read_text()
        == """\
reach: 1
name: mill
base_url: https://api.example.com
auth: {type: bearer, token: '${REACH_MY_MILL_TOKEN}'}

tools:
  sacks_list:
    description: List sacks.
    http: GET /sacks
    operation_id: sacks/list
    tags: [sacks]
    params:
      grain: {type: string, enum: [rye, 'no'], optional: true}

  fill:
    description: POST /sacks
    http: POST /sacks
    tags: [sacks]
    params:
      sack: {$ref: '#/schemas/Sack', optional: true}

schemas:
  Sack:
    type: object
    properties:
      # Inferred: its name says so.
      kg: {type: integer, unit: kilogram, inferred: true}
      inner: {type: array, items: {$ref: '#/schemas/Sack'}}
"""
    )


@pytest.mark.parametrize(
    ("options", "tools"),
    [
        (["--include", "sacks/list"], ["sacks_list"]),
        (["--include", "GET /s*", "--include", "DELETE"], ["sacks_list", "stop"]),
        (["--exclude", "POST"], ["sacks_list", "stop"]),
    ],
)
@pytest.mark.parametrize("link", [[], ["--link"]])
def test_import_keeps_what_is_selected(cli, options, tools, link):
    assert cli("import", "api.json", "-o", "out/mill.json", *options, *link).exit_code == 0
    assert list(Toolbox.load("out/mill.json").tools) == tools
    assert "schemas" not in read("out/mill.json").data


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["api.json", "-o", "mill.yaml", "--include", "tag:sack"], "Did you mean `tag:sacks`?"),
        (["api.json", "-o", "mill.yaml", "--exclude", "*"], "No operation is left"),
        (["api.json", "-o", "mill.yaml", "--base-url", "localhost:3000"], "start with http://"),
        (["api.json", "-o", "mine.yaml/mill.yaml"], "Not a directory"),
        (["gone.json", "-o", "mill.yaml"], "No such file"),
        (["mine.yaml", "-o", "mill.yaml"], "Not an OpenAPI document"),
        (["api.json", "-o", "mine.yaml"], "Add --force"),
        (["api.json", "-o", "./api.json", "--force"], "would replace the document"),
    ],
)
def test_a_mistake_writes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "mine.yaml").write_text("reach: 1")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli("import", *arguments)
    assert done.exit_code == 1
    assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("is_required", [False, True])
def test_an_example_may_leave_out_only_an_optional_body(cli, tmp_path, is_required):
    operation = {"operationId": "fill", "responses": {"200": {"description": "Done."}}}
    operation["requestBody"] = body(array(TEXT)) | {"required": is_required}
    (tmp_path / "api.json").write_text(json.dumps(spec({"/sacks": {"post": operation}})))
    tool = {"params": {"body": {"optional": True}}, "examples": [{}]}
    manifest = {"reach": 1, "name": "mill", "openapi": "api.json", "tools": {"fill": tool}}
    (tmp_path / "mill.json").write_text(json.dumps(manifest))
    done = cli("test", "mill.json")
    assert (done.exit_code, "Missing" in done.stdout) == (is_required, is_required), done.stdout


def test_force_replaces_a_file(cli, tmp_path):
    (tmp_path / "mill.yaml").write_text("old")
    assert cli("import", "api.json", "-o", "mill.yaml", "--force").exit_code == 0
    assert len(Toolbox.load("mill.yaml").tools) == 3


def test_files_named_in_chinese_do_not_share_variables(cli):
    for name in ("订单.yaml", "库存.yaml"):
        cli("import", "api.json", "-o", name)
    assert read("订单.yaml").data["auth"] != read("库存.yaml").data["auth"]


@pytest.mark.parametrize("link", [[], ["--link"]])
def test_an_imported_url_sends_each_tool_its_credentials(cli, api, tmp_path, monkeypatch, link):
    api.answer(mill() | {"servers": [{"url": "/v1"}]}, {})
    done = cli("import", f"{api.url}/docs/api.json", "-o", "mill.yaml", *link)
    assert f"REACH_MILL_KEY will go to {api.url}." in done.stderr
    assert (tmp_path / "mill.openapi.json").exists() == bool(link)
    monkeypatch.setenv("REACH_MILL_TOKEN", "t0ken")
    monkeypatch.setenv("REACH_MILL_KEY", "k3y")
    box = Toolbox.load("mill.yaml", approve=True)
    assert box.call("sacks_list", {}).ok
    assert box.call("stop", {}).ok
    assert [(s.path, s.headers["authorization"], s.headers["x-key"]) for s in api.seen[1:]] == [
        ("/v1/sacks", "Bearer t0ken", None),
        ("/v1/wheel", None, "k3y"),
    ]


@pytest.mark.parametrize("link", [[], ["--link"]])
@pytest.mark.parametrize("replaces_servers", [False, True])
def test_an_operations_own_server_is_the_same_when_linked(cli, api, link, replaces_servers):
    own = f"{api.url}/up" if replaces_servers else "/up"
    api.answer(spec({"/a": {"get": {"servers": [{"url": own}]}}}, servers=[{"url": "/v1"}]), {})
    options = ["--base-url", f"{api.url}/mine"] if replaces_servers else []
    cli("import", f"{api.url}/api.json", "-o", "mill.yaml", *options, *link)
    assert Toolbox.load("mill.yaml").call("get_a", {}).ok
    assert api.seen[-1].path == ("/mine/a" if replaces_servers else "/up/a")


def test_a_secret_in_a_documents_url_is_not_shown(cli, api):
    api.answer({"not": "a document"})
    url = api.url.replace("://", "://miller:hunter2@")
    done = cli("import", f"{url}/api.json?key=hunter2", "-o", "mill.yaml")
    assert done.stderr.startswith(f"{api.url}/api.json:1:1: error: Not an OpenAPI document")


@pytest.mark.parametrize(
    ("words", "key", "sent"),
    [
        ('Put "token" followed by a space first.', "k3y", "token k3y"),
        ('Put "token" followed by a space first.', "token k3y", "token k3y"),
        ("Send `Bearer <key>`.", "k3y", "Bearer k3y"),
        ("Send `Bearer <key>` or `Token <key>`.", "k3y", "k3y"),
        ("Your Bearer token.", "k3y", "k3y"),
    ],
)
def test_a_stated_prefix_is_sent_once(cli, api, document, monkeypatch, words, key, sent):
    scheme = {"type": "apiKey", "in": "header", "name": "Authorization", "description": words}
    more = {"components": {"securitySchemes": {"key": scheme}}, "security": [{"key": []}]}
    document.write_text(json.dumps(spec({"/a": {"get": {}}}, **more)))
    cli("import", "api.json", "-o", "mill.yaml", "--base-url", api.url)
    monkeypatch.setenv("REACH_MILL_KEY", key)
    assert Toolbox.load("mill.yaml").call("get_a", {}).ok
    assert api.seen[0].headers["authorization"] == sent


def test_import_says_when_a_key_is_the_whole_header(cli, document):
    paths = {"/a": {"get": {"parameters": [param("Authorization", "header")]}}}
    document.write_text(json.dumps(spec(paths)))
    assert "set `prefix`" in cli("import", "api.json", "-o", "mill.yaml").stderr


def test_diff_says_what_a_new_version_changes(cli, tmp_path):
    new = mill()
    sacks = new["paths"]["/sacks"]
    sacks["get"]["parameters"] = [
        param("grain", schema=TEXT | {"enum": ["rye", "oat"]}),
        param("since", required=True),
    ]
    sacks["post"] |= {"operationId": "fillSack", "deprecated": True}
    new["components"]["schemas"]["Sack"] = obj(
        "kg", kg={"type": "number"}, inner=array(ref("Sack"))
    )
    new["paths"] = {"/sacks": sacks, "/sails": {"get": {}}}
    (tmp_path / "new.json").write_text(json.dumps(new))
    done = cli("diff", "api.json", "new.json")
    assert (done.exit_code, done.stderr) == (1, "1 added, 2 changed, 1 removed.\n")
    assert done.stdout.splitlines() == [
        "+ get_sails  GET /sails",
        "~ fillSack  POST /sacks",
        "    renamed from fill",
        "    deprecated false -> true",
        "    sack.kg: now required",
        "    sack.kg: type integer -> number",
        "~ sacks_list  GET /sacks",
        "    since: added, required",
        '    grain: enum loses "no"',
        '    grain: enum gains "oat"',
        "- stop  DELETE /wheel",
    ]
    assert json.loads(cli("diff", "api.json", "new.json", "--json").stdout)[-1] == {
        "kind": "removed",
        "tool": "stop",
        "route": "DELETE /wheel",
        "details": [],
    }


def test_diff_is_quiet_when_nothing_changed(cli):
    done = cli("diff", "api.json", "api.json")
    assert (done.exit_code, done.stdout) == (0, "")


def test_diff_finds_a_fresh_import_level_with_its_document(cli):
    assert cli("import", "api.json", "-o", "fresh.yaml").exit_code == 0
    done = cli("diff", "fresh.yaml", "api.json")
    assert (done.exit_code, done.stdout) == (0, "")


def test_diff_names_a_change_to_an_id_that_is_looked_up(cli, tmp_path):
    for name, pattern in (("old", "^A"), ("new", "^B")):
        lookup = {"call": "sacks", "match": "name", "value": "id"}
        params = {"sack": TEXT | {"pattern": pattern, "lookup": lookup}}
        tools = {"sacks": {"http": "GET /sacks"}, "t": {"http": "GET /", "params": params}}
        manifest = {"reach": 1, "name": "m", "base_url": SERVER, "tools": tools}
        (tmp_path / f"{name}.json").write_text(json.dumps(manifest))
    done = cli("diff", "old.json", "new.json")
    assert done.stdout == "~ t  GET /\n    sack: the id's schema changed\n"


def test_diff_shows_no_secret(cli, tmp_path):
    for name in ("old", "new"):
        tool = {"http": "GET /", "params": {"key": {"value": f"{name}-secret"}}}
        auth = {"type": "bearer", "token": f"{name}-secret"}
        manifest = {"reach": 1, "name": "m", "base_url": SERVER, "auth": auth, "tools": {"t": tool}}
        (tmp_path / f"{name}.json").write_text(json.dumps(manifest))
    assert (
        cli("diff", "old.json", "new.json").stdout
        == "~ t  GET /\n    auth changed\n    key: value changed\n"
    )


@pytest.mark.parametrize("pattern", ["fill[1]", "tag:a[b]", "/sacks[]", "POST /sacks[]"])
def test_a_label_with_brackets_matches_itself(pattern):
    paths = {"/sacks[]": {"post": {"operationId": "fill[1]", "tags": ["a[b]"]}}, "/a": {"get": {}}}
    assert list(Toolbox.load(spec(paths), include=[pattern]).tools) == ["fill_1"]
    assert list(Toolbox.load(spec(paths), exclude=[pattern]).tools) == ["get_a"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["import", "URL", "--link", "-o", "new/deep/mill.yaml"],
        ["import", "URL", "--link", "-o", "mine.yaml", "--force"],
        ["init", "new/mill.yaml"],
        ["init", "mine.yaml", "--force"],
    ],
)
def test_a_failed_save_leaves_the_folder_as_it_was(api, tmp_path, arguments):
    """The manifest fits under the limit on a file's size, and the file beside it does not."""
    pytest.importorskip("resource")
    api.answer(mill() | {"x-padding": "rye " * 5000})
    (tmp_path / "mine.yaml").write_text("reach: 1")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*")}
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000));"
        "from reach_manifest.cli import main; main()"
    )
    words = (word.replace("URL", api.url) for word in arguments)
    done = subprocess.run([sys.executable, "-Bc", program, *words], capture_output=True, text=True)
    assert (done.returncode, "File too large" in done.stderr) == (1, True), done.stderr
    assert ".tmp" not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*")} == before
