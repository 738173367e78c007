"""A model may give a name where the API wants an id."""

import pytest

from reach_manifest import Agent, Call, ManifestError, ScriptedModel
from tests.servers import Reply

LABELS = [
    [{"id": 1, "name": "bug"}, {"id": 2, "name": "2027"}],
    [{"id": 3, "name": "Good First"}, {"id": 4, "name": "twin"}, {"id": 5, "name": "twin"}],
]
LOOKUP = {"call": "labels", "args": {"repo": "{{ args.repo }}"}, "match": "name", "value": "id"}
REPO = {"repo": {"type": "string", "default": "shop"}}


def tools(label, **keys):
    return {
        "labels": {
            "http": "GET /{repo}/labels",
            "params": REPO,
            "hidden": True,
            "paginate": {"next": "link", "max_pages": 1},
        }
        | keys,
        "tag": {"http": "POST /{repo}/tag", "params": REPO | {"label": label | {"lookup": LOOKUP}}},
    }


INTEGER = tools({"type": "integer", "minimum": 1})


@pytest.fixture(autouse=True)
def labels(api):
    def answer(seen):
        if seen.method == "POST":
            return {}
        more = {} if seen.query else {"link": "<?page=2>; rel=next"}
        return Reply(LABELS[bool(seen.query)], headers=more)

    api.answer(answer)


@pytest.mark.parametrize(
    ("given", "sent", "requests"),
    [
        ("BUG", 1, 3),
        ("#bug", 1, 3),
        ("good-first", 3, 3),
        ("2027", 2, 3),
        ("9", 9, 3),
        (2027, 2027, 1),
    ],
)
def test_a_name_becomes_its_id(api, load, given, sent, requests):
    result = load(INTEGER, approve=True).call("tag", {"label": given})
    assert (api.seen[-1].json, len(api.seen)) == ({"label": sent}, requests)
    assert result.arguments == {"label": sent}
    assert bool(result.repairs) == isinstance(given, str)


def test_the_model_is_told_when_digits_named_nothing(load):
    result = load(INTEGER, approve=True).call("tag", {"label": "2028"})
    assert 'nothing is named "2028", so it was taken as an id' in result.text


def test_an_at_sign_is_for_people_and_an_alias_needs_no_row(api, load):
    people = tools({"type": "integer", "aliases": {"nobody": 0}})
    people["tag"]["params"]["assignee"] = people["tag"]["params"].pop("label")
    for given, sent in (("@bug", 1), ("nobody", 0)):
        assert load(people, approve=True).call("tag", {"assignee": given}).ok
        assert api.seen[-1].json == {"assignee": sent}


def test_names_and_ids_mix_in_a_list(api, load):
    box = load(tools({"type": "array", "items": {"type": "integer"}}), approve=True)
    assert 'looked up "bug" as 1' in box.call("tag", {"label": ["bug", 4, "7"]}).text
    assert api.seen[-1].json == {"label": [1, 4, 7]}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("twin", "any of 4 (twin)"),
        ("bugs", 'The names are "bug"'),
        *((name, "nothing is named") for name in ("four", "三", "2.0", "@bug")),
        (0, "wanted"),
    ],
)
def test_none_or_several_is_a_refusal_with_the_candidates(api, load, given, said):
    result = load(INTEGER, approve=True).call("tag", {"label": given})
    assert (result.outcome, said in result.text) == ("invalid_arguments", True)
    assert all(seen.method == "GET" for seen in api.seen)


def test_a_name_is_not_matched_in_a_part_of_the_list(api, load):
    api.answer(Reply(LABELS[0], headers={"link": "<?page=2>; rel=next"}), Reply({}, 403))
    assert (
        "could not be looked up" in load(INTEGER, approve=True).call("tag", {"label": "bug"}).text
    )


def test_the_person_approves_the_id(load):
    asked = []
    load(INTEGER, approve=asked.append).call("tag", {"label": "bug"})
    calls = [Call(tool="tag", arguments={"label": name}) for name in ("bug", "2027")]
    run = Agent(load(INTEGER), ScriptedModel(calls, "Done.")).run("Tag it.")
    assert [call.arguments["label"] for call in (*asked, *run.pending)] == [1, 1, 2]


def test_the_schema_invites_a_name_and_a_check_sends_nothing(api, load):
    box = load(INTEGER)
    [tool] = box.schemas("mcp")
    label = tool["inputSchema"]["properties"]["label"]
    assert (label["type"], "name" in label["description"]) == (["integer", "string"], True)
    for result in (box.check("tag", {"label": "bug"}), box.preview("tag", {"label": "bug"})):
        assert 'label: "bug" is still to be looked up' in result.text
    assert not api.seen


def test_a_lookup_must_be_a_read(load):
    with pytest.raises(ManifestError, match="must be a read"):
        load(tools({"type": "integer"}, approval="required"))


def test_each_lookup_waits_for_the_ids_that_it_reads(api, load):
    def looked_up(within):
        args = {"in": f"{{{{ args.{within} }}}}"} if within else {}
        return {"type": "integer", "lookup": {"call": "find", "args": args}}

    api.answer(lambda seen: [{"id": int(seen.query.get("in", 0)) + 1, "name": "a"}])
    params = {"card": looked_up("list"), "list": looked_up("board"), "board": looked_up(None)}
    find = {"http": "GET /", "params": {"in": {"type": "integer", "optional": True}}}
    box = load({"find": find, "get": {"http": "GET /{board}/{list}/{card}", "params": params}})
    assert box.call("get", dict.fromkeys(params, "a")).ok
    assert api.seen[-1].path == "/1/2/3"


def test_a_name_is_told_from_an_id_by_the_programs_own_format(api, load):
    api.answer([{"id": "SKU-1", "name": "Blue mug"}], {})
    sku = {"type": "string", "format": "sku", "lookup": {"call": "skus"}}
    tools = {"skus": {"http": "GET /skus"}, "stock": {"http": "GET /", "params": {"sku": sku}}}
    box = load(tools, formats={"sku": lambda text: text if text.startswith("SKU-") else None})
    assert box.call("stock", {"sku": "Blue mug"}).ok
    assert api.seen[-1].query == {"sku": "SKU-1"}


def test_a_manifests_include_keeps_the_tool_that_a_lookup_calls(api, load):
    box = load(tools({"type": "integer"}, hidden=False), {"include": ["tag"]}, approve=True)
    assert list(box.tools) == ["tag"]
    assert box.call("tag", {"label": "bug"}).arguments == {"label": 1}
