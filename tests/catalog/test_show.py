import json
import random

import pytest
import yaml

from reach_manifest import Catalog, Limits, Toolbox

WORDS = "Only those rows whose field is one of these values, compared exactly and in order. " * 2
SCHEMAS = {
    "Test": {"properties": {"any_": {"type": "array", "items": {}, "description": WORDS}}},
    "Tree": {"properties": {"label": {"description": WORDS}, "parent": {"$ref": "#/schemas/Tree"}}},
}


def nullable(schema):
    return {"anyOf": [schema, {"type": "null"}], "optional": True}


def group(number):
    fields = {f"field_{n}": {"$ref": "#/schemas/Test"} for n in range(8)}
    fields["own.name"] = {"type": "string", "pattern": f"^g{number}$"}
    return nullable({"type": "object", "properties": fields, "description": WORDS})


@pytest.fixture
def show(load):
    def run(params, budget=2000, keys=None, **arguments):
        tool = {"description": "Find runs.", "http": "POST /runs", "params": params} | (keys or {})
        box = load({"find": tool}, {"schemas": SCHEMAS}, limits=Limits(text_chars=budget))
        result = Catalog(box).call("show_tool", {"name": "find"} | arguments)
        assert len(result.text) <= budget
        return json.loads(result.text) if result.ok else result.text

    return run


LARGE = {f"filter_{n}": group(n) for n in range(8)} | {"limit": {"type": "integer", "maximum": 9}}


def test_a_large_tool_names_every_argument_and_says_how_to_see_more(show):
    shown = show(LARGE)
    arguments = shown["arguments"]
    assert [*arguments["properties"]] == [*LARGE]
    assert (arguments["properties"]["limit"], arguments["required"]) == (LARGE["limit"], ["limit"])
    assert "schema" in show(LARGE, part=shown["note"].split()[-1])


@pytest.mark.parametrize(
    ("part", "held"),
    [
        ("filter_3.field_7.any_", WORDS.strip()),
        ("arguments.filter_3.own.name", "^g3$"),
        ("tree.parent.parent.label", WORDS.strip()),
        ("rows[].id", "uuid"),
        ("either.b", "boolean"),
        ("either.0", "integer"),
    ],
)
def test_one_part_is_shown_in_full(show, part, held):
    params = LARGE | {
        "tree": {"$ref": "#/schemas/Tree"},
        "rows": {"type": "array", "items": {"properties": {"id": {"format": "uuid"}}}},
        "either": {
            "anyOf": [
                {"properties": {"a": {"type": "integer"}}},
                {"properties": {"b": {"type": "boolean"}}},
            ]
        },
    }
    shown = show(params, part=part)
    assert held in json.dumps(shown["schema"])
    assert "note" not in shown


@pytest.mark.parametrize(
    ("part", "told"),
    [("filter_1.feld_2", "Did you mean `field_2`"), ("limit.x", "no fields"), ("x", "filter_0")],
)
def test_a_part_that_is_not_there(show, part, told):
    assert told in show(LARGE, part=part)


def test_a_recursive_part_is_written_out_once(show):
    shown = show({"tree": {"$ref": "#/schemas/Tree"}}, part="tree")
    assert shown["schema"]["properties"]["parent"] == "…"
    assert shown["note"].endswith(" tree.parent")


def test_an_enum_too_long_for_any_result_can_be_read_on(load):
    params = {"zone": {"enum": [f"Zone/{n}" for n in range(2000)]}}
    catalog = Catalog(load({"get": {"description": "Get it.", "http": "GET /", "params": params}}))
    assert json.loads(catalog.call("show_tool", {"name": "get"}).text)["note"].endswith(" zone")
    key = catalog.call("show_tool", {"name": "get", "part": "zone"}).text.split("id=")[1][:13]
    assert catalog.call("read_result", {"id": key, "query": "schema.enum[-1]"}).text == "Zone/1999"


@pytest.mark.parametrize("seed", range(10))
def test_any_schema_fits_with_all_its_names(show, seed):
    chance = random.Random(seed)

    def schema(depth):
        words = {"description": WORDS[: chance.randrange(1, 170)]}
        match chance.randrange(6) if depth else 0:
            case 0:
                return words | {"enum": [f"v{n}" for n in range(chance.choice([1, 50]))]}
            case 1:
                return {"$ref": f"#/schemas/{chance.choice([*SCHEMAS])}"}
            case 2:
                return words | {"type": "array", "items": schema(depth - 1)}
            case 3:
                return {"anyOf": [schema(depth - 1), {"type": "null"}]}
        return words | {"properties": {f"f{n}": schema(depth - 1) for n in range(4)}}

    params = {f"p{n}": schema(4) | {"optional": True} for n in range(20)}
    assert [*show(params, chance.randrange(800, 8000))["arguments"]["properties"]] == [*params]


EXAMPLES = [
    {"response": {"orders": [{"id": 1, "total": "9.50", "note": None}, {"id": 2, "total": "1.00"}]}}
]


@pytest.mark.parametrize(
    ("keys", "returns"),
    [
        ({}, None),
        ({"returns": "[int]", "examples": EXAMPLES}, "[int]"),
        ({"examples": EXAMPLES}, "{orders: [{id: int, total: decimal str, note?: null}]}"),
        ({"examples": EXAMPLES, "select": "orders[].id"}, "[int]"),
        ({"returns": "{a: int}", "select": "a"}, "what the JMESPath `a` picks from {a: int}"),
    ],
)
def test_what_a_manifests_tool_returns(show, keys, returns):
    assert show({}, keys=keys).get("returns") == returns


def document(response, schemas=None):
    operation = {"operationId": "get", "responses": {"404": {"description": ""}, "200": response}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Shop", "version": "1"},
        "servers": [{"url": "http://127.0.0.1:9"}],
        "paths": {"/orders": {"get": operation}},
        "components": {"schemas": schemas or {}},
    }


def as_json(**content):
    return {"description": "", "content": {"application/json": content}}


def returns_of(source):
    return Catalog.load(source).call("show_tool", {"name": "get"}).data.get("returns")


ORDER = {"$ref": "#/components/schemas/Order"}
COMPONENTS = {
    "Row": {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
    "Order": {
        "allOf": [{"$ref": "#/components/schemas/Row"}],
        "properties": {
            "state": {"enum": ["open", "paid"], "nullable": True},
            "pin": {"type": "string", "writeOnly": True},
            "a b": {"type": "object", "additionalProperties": {"type": "number"}},
        },
    },
    "Loop": {"allOf": [{"$ref": "#/components/schemas/Loop"}] * 3, "type": "integer"},
}


@pytest.mark.parametrize(
    ("response", "returns"),
    [
        (
            as_json(schema={"type": "array", "items": ORDER}),
            '[{id: int, state?: "open"|"paid"|null, "a b"?: {*: float}}]',
        ),
        (as_json(schema={"oneOf": [{"type": "integer"}, {"items": 7}]}), "int|[any]"),
        (as_json(schema={"type": "object"}, examples={"a": {"value": {"n": 1}}}), "{n: int}"),
        (as_json(schema={"$ref": "#/components/schemas/Loop"}), None),
        (as_json(schema={"$ref": "#/nowhere"}), None),
        ({"description": "", "content": {"text/csv": {"schema": ORDER}}}, None),
    ],
)
def test_what_a_documents_tool_returns(response, returns):
    assert returns_of(document(response, COMPONENTS)) == returns


def test_swagger_2_and_a_wide_answer():
    fields = {f"field_{n}": {"type": "string", "format": "date-time"} for n in range(80)}
    operation = {"operationId": "get", "responses": {"200": {"schema": {"properties": fields}}}}
    source = {"swagger": "2.0", "host": "127.0.0.1:9", "paths": {"/": {"get": operation}}}
    assert returns_of(source) == f"{{{', '.join(fields)}}}"


@pytest.mark.parametrize("options", [[], ["--link"]])
def test_an_imported_tool_returns_the_same(tmp_path, cli, options):
    source, output = tmp_path / "openapi.yaml", tmp_path / "shop.yaml"
    source.write_text(yaml.safe_dump(document(as_json(schema=ORDER), COMPONENTS)))
    assert cli("import", source, "-o", output, *options).exit_code == 0
    assert "id: int" in returns_of(output) == returns_of(source)


def test_listed_tools_say_what_they_return_only_for_code():
    box = Toolbox.load(document(as_json(schema={"type": "integer"})))
    told = [Catalog(box, search=False, code=code).schemas("mcp")[0] for code in (False, True)]
    assert [tool["description"] for tool in told] == [
        "GET /orders",
        "GET /orders\nIn code it returns int",
    ]
