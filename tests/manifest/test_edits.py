"""`edits`, `only_params` and `infer`: few lines for a large API."""

import json

import pytest

from reach_manifest import ManifestError, Toolbox
from reach_manifest.authoring.lint import lint
from tests.importers.specs import INTEGER, TEXT, array, body, every_text, obj, param, spec


@pytest.fixture(params=["linked", "imported"])
def manifest(request, api, cli, tmp_path):
    """Writes a manifest that links a document, or one that was imported from it, with more keys."""
    version = param("X-Api-Version", "header")
    fields = obj("name", name=TEXT, sort=TEXT, since=TEXT | {"description": "As YYYYMMDD."})
    fields["properties"] |= {"offset": INTEGER, "limit": INTEGER}
    answer = {"200": {"description": "", "content": {"*/*": {"schema": array(obj(id=TEXT))}}}}
    search = {"parameters": [version], "requestBody": body(fields), "responses": answer}
    paths = {f"/{name}/filter": {"post": search | {"operationId": name}} for name in ("a", "b")}
    paths["/a"] = {"post": {"operationId": "add", "tags": ["Risky"]}}
    (tmp_path / "api.json").write_text(json.dumps(spec(paths, servers=[{"url": api.url}])))
    path, link = tmp_path / "m.json", ["--link"] * (request.param == "linked")
    report = cli("import", tmp_path / "api.json", "-o", path, *link).stderr
    start = json.loads(path.read_text())

    def write(**keys):
        path.write_text(json.dumps(start | keys, indent=1))
        return path

    write.report, write.is_linked = report, bool(link)
    return write


linked_only = pytest.mark.parametrize("manifest", ["linked"], indirect=True)


def test_edits_apply_in_order_to_every_tool_that_they_match(api, manifest):
    edits = [
        {"match": "POST */filter", "effect": "read", "timeout": 5},
        {"match": ["b", "tag:risky"], "timeout": 9},
        {"match": "*", "params": {"X-Api-Version": {"value": "0.8"}}},
    ]
    box = Toolbox.load(manifest(edits=edits))
    assert [(tool.effect, tool.timeout) for tool in box.tools.values()] == [
        ("read", 5),
        ("read", 9),
        ("write", 9),
    ]
    assert box.call("a", {"name": "x"}).ok
    assert api.seen[0].headers["x-api-version"] == "0.8"
    assert box.tools["add"].params == {}


def test_the_edits_that_import_prints_make_paged_reads(api, manifest):
    import yaml

    printed = manifest.report.partition("add:\n")[2].partition("\nNo credentials")[0]
    [edit] = yaml.safe_load(printed)["edits"]
    assert edit["match"] == "POST */filter"
    api.answer(lambda r: [{"id": f"r{n}"} for n in range(5)][r.json.get("offset", 0) :][:2])
    box = Toolbox.load(manifest(edits=[edit | {"only_params": ["sort"]}]))
    assert list(box.tools["a"].schema["properties"]) == ["name", "sort", "skip_rows"]
    assert "r4" in every_text(box, "a", {"name": "x"})


@linked_only
def test_tools_come_after_edits_and_may_rename_the_paging_parameter(api, manifest):
    edits = [{"match": "a", "effect": "read", "description": "Edited.", "timeout": 5}]
    entry = {"operation": "a", "description": "Mine.", "params": {"skip": {"wire": "offset"}}}
    tool = Toolbox.load(manifest(edits=edits, tools={"find": entry})).tools["find"]
    assert (tool.description, tool.timeout, tool.action.paginate.param) == ("Mine.", 5, "skip")


@linked_only
def test_what_a_person_states_is_no_hint(manifest):
    stated = {"a": {"params": {"since": {"format": "date", "wire_format": "%d.%m.%Y"}}}}
    box = Toolbox.load(manifest(tools=stated), approve=True)
    assert not box.check("a", {"name": "x", "since": "latest"}).ok
    assert "05.01.2027" in box.preview("a", {"name": "x", "since": "2027-01-05"}).text
    assert box.check("b", {"name": "x", "since": "latest"}).ok


@linked_only
def test_inferred_paging_can_be_turned_off_for_one_tool(manifest):
    edits = [{"match": "POST */filter", "effect": "read"}, {"match": "a", "paginate": False}]
    tools = Toolbox.load(path := manifest(edits=edits)).tools
    assert ["skip_rows" in tools[name].params for name in "ab"] == [False, True]
    assert lint([path]).count("error") == 0


@linked_only
def test_infer_false_takes_the_document_as_it_is(manifest):
    box = Toolbox.load(manifest(infer=False, edits=[{"match": "a", "effect": "read"}]))
    assert "skip_rows" not in box.tools["a"].params
    assert box.check("a", {"name": "x", "since": "today"}).repairs == ()


@pytest.mark.parametrize(
    ("edit", "message", "place"),
    [
        ({"match": "ad"}, "`ad` matches no tool. Did you mean `add`?", '"match"'),
        ({"match": "*", "params": {"sorts": {}}}, "Did you mean `sort`?", '"sorts"'),
        ({"match": "*", "only_params": ["limt"]}, "Did you mean `limit`?", '"limt"'),
        ({"match": "*", "efect": "read"}, "Did you mean `effect`?", '"efect"'),
        ({"match": "*", "http": "GET /"}, "An edit cannot set `http`", '"http"'),
        ({"match": "a", "paginate": {"next": "link"}}, "say `effect: read`", '"paginate"'),
    ],
)
def test_a_faulty_edit_is_an_error_at_its_own_line(manifest, edit, message, place):
    path = manifest(edits=[edit])
    [found] = [each for each in lint([path]).diagnostics if each.severity == "error"]
    assert message in found.message
    assert place in path.read_text().split("\n")[found.line - 1]


@linked_only
def test_an_edit_gives_no_credentials_to_a_server_that_the_document_chooses(manifest):
    path = manifest(edits=[{"match": "a", "params": {"sort": {"value": "${KEY}"}}}])
    data = json.loads(path.read_text())
    del data["base_url"]
    path.write_text(json.dumps(data))
    with pytest.raises(ManifestError, match="State `base_url`"):
        Toolbox.load(path)


def test_match_belongs_only_in_edits():
    tools = {"a": {"http": "GET /a", "match": "*"}}
    with pytest.raises(ManifestError, match="belongs in an entry of `edits`"):
        Toolbox.load({"reach": 1, "name": "m", "tools": tools})
