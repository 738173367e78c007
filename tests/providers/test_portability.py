"""What llama.cpp, Ollama, vLLM and Moonshot can take, and what an MCP host may trust."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from reach_manifest import Toolbox

TEXT = {"type": "string"}
ADDRESS = {"$ref": "#/schemas/Address"}
SHARED = {
    "Address": {
        "type": "object",
        "properties": {name: TEXT | {"description": "As posted. " * 9} for name in ("city", "zip")},
    },
    "Tree": {"type": "object", "properties": {"left": {"$ref": "#/schemas/Tree"}}},
}


def load(params, schemas=SHARED, name="save", **keys):
    tools = {name: {"description": "Save it.", "http": "POST /it", "params": params, **keys}}
    manifest = {"reach": 1, "name": "t", "base_url": "http://127.0.0.1:9", "schemas": schemas}
    return Toolbox.load(manifest | {"tools": tools})


def shown(box, dialect="openai"):
    return box.schemas(dialect)[0]["function"]["parameters"]


@pytest.mark.parametrize(
    ("keyword", "value", "bad"),
    [
        *(("pattern", p, "!") for p in ("[0-9]+", r"^\d+$", "^a|b$", r"^a\/b$", "^[^!]$", "^a+?$")),
        ("pattern", "^(?=a).$", "b"),
        ("pattern", "^a{1,2000}$", "b"),
        ("maxLength", 2000, "a" * 2001),
        ("maxItems", 2000, [1] * 2001),
        ("minimum", -(10**19), -(10**20)),
        ("multipleOf", 5, 7),
        ("uniqueItems", True, [1, 1]),
        ("not", {"const": 1}, 1),
        ("propertyNames", {"maxLength": 1}, {"ab": 1}),
    ],
    ids=lambda value: str(value)[:14],
)
def test_what_no_grammar_takes_is_said_and_still_checked(keyword, value, bad):
    box = load({"p": {keyword: value}})
    assert shown(box)["properties"]["p"].keys() == {"description"}
    assert [d.rule for d in box.diagnostics if f"`{keyword}`" in d.message] == ["constraint-moved"]
    assert not box.check("save", {"p": bad}).ok


@pytest.mark.parametrize("pattern", ["^[A-Z]{2}$", r"^(?:ch|py)_[a-z0-9-]+\.?$"])
def test_a_simple_pattern_stays(pattern):
    assert shown(load({"p": TEXT | {"pattern": pattern}}))["properties"]["p"]["pattern"] == pattern


@pytest.mark.parametrize(("pattern", "is_kept"), [(r"\d", True), (r"^\x{41}$", False)])
def test_strict_mode_keeps_the_patterns_that_python_compiles(pattern, is_kept):
    box = load({"p": TEXT | {"pattern": pattern}})
    assert ("pattern" in shown(box, "openai-strict")["properties"]["p"]) == is_kept


def without_descriptions(node):
    if isinstance(node, dict):
        return {k: without_descriptions(v) for k, v in node.items() if k != "description"}
    return [*map(without_descriptions, node)] if isinstance(node, list) else node


@pytest.mark.parametrize(
    ("param", "expected"),
    [
        ({"const": "a"}, TEXT | {"enum": ["a"]}),
        ({"oneOf": [TEXT, {"type": "null"}]}, {"anyOf": [TEXT, {"type": "null"}]}),
        (TEXT | {"anyOf": [{"maxLength": 1}]}, {"anyOf": [TEXT | {"maxLength": 1}]}),
        (
            {"properties": {"a": TEXT}, "anyOf": [{"required": ["a"]}]},
            {"properties": {"a": TEXT}},
        ),
        (
            {"properties": {"a": TEXT}, "anyOf": [{"properties": {"b": TEXT}}]},
            {"properties": {"a": TEXT}, "additionalProperties": True},
        ),
        (
            {"properties": {"a": True, "c": False}, "required": ["b"]},
            {"properties": {"a": {}, "b": {}}, "required": ["b"]},
        ),
        ({"properties": {"名": TEXT}, "additionalProperties": True}, {"properties": {"名": TEXT}}),
        ({"type": "array", "prefixItems": [TEXT], "items": False}, {"type": "array", "items": {}}),
    ],
)
def test_a_shape_is_put_in_the_keywords_that_all_servers_keep(param, expected):
    schema = shown(load({"p": param}))
    assert without_descriptions(schema["properties"]["p"]) == expected
    assert "{}" not in json.dumps(schema)  # which llama.cpp takes for an object


def test_a_shared_schema_is_copied_until_it_recurs():
    schema = shown(load({"to": ADDRESS, "by": ADDRESS, "tree": {"$ref": "#/schemas/Tree"}}))
    to, by, tree = schema["properties"].values()
    assert to == by == SHARED["Address"] | {"properties": to["properties"]}
    assert tree["properties"]["left"]["description"] == "See Tree in $defs."
    assert list(schema["$defs"]) == ["Tree"]


def random_schema(rng, depth=2):
    leaves = [TEXT, {"const": 1}, {"type": "integer", "maximum": 1}, {"required": ["a"]}]
    if not depth:
        return rng.choice([*leaves, {"$ref": "#/schemas/A"}, {"$ref": "#/schemas/B"}])
    one, other = (random_schema(rng, rng.randrange(depth)) for _ in range(2))
    parts = [
        *({key: [one, other]} for key in ("allOf", "anyOf", "oneOf")),
        {"properties": {"a": one, "b": other}},
        {"properties": {"c": one}, "additionalProperties": rng.choice([False, other])},
        {"patternProperties": {"^a$": one}, "additionalProperties": False},
        {"prefixItems": [one], "items": other},
        {"not": one},
        one,
    ]
    return rng.choice(parts) | rng.choice(parts)


def random_value(rng, depth=2):
    kind = rng.randrange(4 if depth else 1)
    if kind < 2:
        return [random_value(rng, depth - 1)] if kind else rng.choice([1, 2, "x", None])
    return {key: random_value(rng, depth - 1) for key in rng.sample("abc", rng.randrange(3))}


@pytest.mark.parametrize("seed", range(60))
def test_no_valid_call_is_ruled_out(seed):
    rng = random.Random(seed)
    shared = {name: {"properties": {"a": random_schema(rng)}} for name in "AB"}
    param = random_schema(rng, 3)
    original = Draft202012Validator({"properties": {"p": param}, "schemas": shared})
    simplified = Draft202012Validator(shown(load({"p": param}, shared)))
    for arguments in ({"p": random_value(rng)} for _ in range(30)):
        assert simplified.is_valid(arguments) or not original.is_valid(arguments)


@pytest.mark.parametrize(
    ("name", "route", "only_adds"),
    [
        ("add_comment", "POST /issues/{id}/comments", True),
        ("createOrder", "POST /orders", True),
        ("add_label", "PUT /labels", False),
        ("create_customer", "POST /customers/{id}", False),
        ("create_or_update", "POST /orders", False),
        ("create_cancel", "POST /orders/{id}/cancel", False),
        ("ship", "POST /orders", False),
    ],
)
def test_only_a_tool_that_is_known_to_add_is_not_destructive(name, route, only_adds):
    box = load({"id": TEXT}, name=name, http=route)
    assert box.schemas("mcp")[0]["annotations"]["destructiveHint"] is not only_adds
