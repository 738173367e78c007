import copy

import pytest

from reach_manifest.core import jsondata
from reach_manifest.documents import from_data
from reach_manifest.importers import convert
from tests.importers.specs import INTEGER, TEXT, array, body, converted, obj, one, ref, rules, spec


def field(schema, **options):
    return one(requestBody=body(obj("x", x=schema)), **options)


def translated(schema, **options):
    return converted(field(schema, **options)).data["tools"]["act"]["params"]["x"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (TEXT | {"nullable": True}, {"type": ["string", "null"]}),
        (
            TEXT | {"x-nullable": True, "enum": ["a"]},
            {"type": ["string", "null"], "enum": ["a", None]},
        ),
        (INTEGER | {"minimum": 1, "exclusiveMinimum": True}, INTEGER | {"exclusiveMinimum": 1}),
        (INTEGER | {"maximum": "9", "exclusiveMaximum": False}, INTEGER | {"maximum": 9}),
        (
            INTEGER | {"default": "10", "example": 3},
            INTEGER | {"server_default": 10, "examples": [3]},
        ),
        (INTEGER | {"default": "all", "example": 0, "minimum": 1}, INTEGER | {"minimum": 1}),
        (TEXT | {"format": "date", "example": "YYYY-MM-DD"}, TEXT | {"format": "date"}),
        (TEXT | {"enum": [1, "1", 2]}, TEXT | {"enum": ["1", "2"]}),
        (INTEGER | {"enum": ["1", "2"]}, INTEGER | {"enum": [1, 2]}),
        ({"const": True}, {"type": "boolean", "enum": [True]}),
        ({"type": "Long", "xml": {}, "x-internal": 1, "title": "Row Id"}, INTEGER),
        ({"type": "file"}, TEXT | {"format": "binary"}),
        (TEXT | {"title": "订单号"}, TEXT | {"description": "订单号"}),
        (TEXT | {"pattern": "/^a+$/"}, TEXT | {"pattern": "^a+$"}),
        (TEXT | {"pattern": r"^\p{L}+$"}, TEXT | {"pattern": r"^\p{L}+$"}),
        ({"type": "array"}, array({})),
        (array(TEXT) | {"enum": ["a"]}, array(TEXT | {"enum": ["a"]})),
        (array([TEXT, INTEGER]), array({}) | {"prefixItems": [TEXT, INTEGER]}),
        (obj(a=TEXT | {"required": True}), obj("a", a=TEXT)),
        (obj("id", "a", id=TEXT | {"readOnly": True}, a=TEXT), obj("a", a=TEXT)),
        ({"additionalProperties": INTEGER}, {"additionalProperties": INTEGER}),
        ({"oneOf": [TEXT, INTEGER]}, {"anyOf": [TEXT, INTEGER]}),
        ({"allOf": [obj("a", a=TEXT), obj("b", b=TEXT)]}, obj("a", "b", a=TEXT, b=TEXT)),
        ({"allOf": [INTEGER | {"maximum": 5}, {"maximum": 9}]}, INTEGER | {"maximum": 5}),
    ],
)
def test_a_schema_is_put_right(written, expected):
    assert translated(written) == expected


@pytest.mark.parametrize(
    "written",
    [
        {"enum": [1, 2], "x-enum-descriptions": ["Rye", "Oat"]},
        {"enum": [1, 2], "x-enumDescriptions": {"2": "Oat", "1": "Rye"}},
        {"enum": [1, 2], "x-enum-varnames": ["Rye", "Oat"]},
        {
            "enum": [1, 2],
            "x-ms-enum": {
                "values": [{"value": 1, "name": "Rye"}, {"value": 2, "description": "Oat"}]
            },
        },
        {"oneOf": [{"const": 1, "title": "Rye"}, {"enum": [2], "description": "Oat"}]},
    ],
)
def test_enum_meanings(written):
    assert translated(written) == INTEGER | {"enum": {"1": "Rye", "2": "Oat"}}


def test_meanings_that_a_map_would_garble_are_described():
    assert translated({"enum": [1, "b"], "x-enumNames": ["One", "Bee"]}) == {
        "type": ["integer", "string"],
        "enum": [1, "b"],
        "description": "1: One\nb: Bee",
    }


@pytest.mark.parametrize(
    ("written", "rule", "expected"),
    [
        (TEXT | {"pattern": "(["}, "invalid-pattern", TEXT),
        (TEXT | {"pattern": "((a{2000}){2000}){2000}"}, "invalid-pattern", TEXT),
        ({"type": "Grain"}, "invalid-schema", {}),
        (TEXT | {"maxLength": -1}, "invalid-schema", TEXT),
        (INTEGER | {"enum": ["a"]}, "invalid-schema", TEXT | {"enum": ["a"]}),
        (ref("Gone") | {"description": "Kept."}, "broken-reference", {"description": "Kept."}),
    ],
)
def test_what_cannot_be_checked_is_said(written, rule, expected):
    conversion = converted(field(written))
    assert conversion.data["tools"]["act"]["params"]["x"] == expected
    assert set(rules(conversion)) == {rule}


def test_constraints_beside_a_reference_count_from_3_1():
    options = {"schemas": {"Count": INTEGER}}
    assert converted(field(ref("Count") | {"maximum": 3}, **options)).data["schemas"] == {
        "Count": INTEGER
    }
    modern = converted(field(ref("Count") | {"maximum": 3}, version="3.1.0", **options))
    assert modern.data["schemas"] == {"Count": INTEGER | {"maximum": 3}}


def test_only_the_schemas_that_tools_reach_are_kept():
    schemas = {"Used": array(ref("Deep")), "Deep": TEXT, "Answer": TEXT, "Id": TEXT}
    document = field(obj(a=ref("Used"), id=ref("Id") | {"readOnly": True}), schemas=schemas)
    assert list(converted(document).data["schemas"]) == ["Deep", "Used"]


@pytest.mark.parametrize(
    "level",
    [
        lambda below: obj(a=below, b=below),
        lambda below: {"allOf": [below, below, obj(a=TEXT)]},
        lambda below: obj(**{n: {"allOf": [below, obj(c=TEXT)]} for n in "ab"}),
        lambda below: {"oneOf": [below, array(below)]},
    ],
)
def test_a_schema_used_twice_at_each_level_does_not_multiply(level):
    schemas = {f"L{n}": level(ref(f"L{n + 1}")) for n in range(60)} | {"L60": obj(z=TEXT)}
    document = field(ref("L0"), schemas=schemas)
    assert len(jsondata.encode(converted(document).data)) < 4 * len(jsondata.encode(document))


def test_a_long_chain_of_references_needs_no_recursion():
    schemas = {f"L{n}": obj(next=ref(f"L{(n + 1) % 3000}")) for n in range(3000)}
    assert len(converted(field(ref("L0"), schemas=schemas)).data["schemas"]) == 3000


def test_inheritance_is_followed_only_so_far():
    schemas = {f"L{n}": {"allOf": [ref(f"L{n + 1}"), obj(**{f"f{n}": TEXT})]} for n in range(99)}
    conversion = converted(one(requestBody=body(ref("L0")), schemas=schemas | {"L99": obj()}))
    assert "f20" in conversion.data["tools"]["act"]["params"]
    assert rules(conversion) == ["invalid-schema"]


def test_checking_the_example_of_a_union_that_holds_itself_ends():
    schemas = {"Loop": {"anyOf": [ref("Loop")] * 30 + [TEXT]}}
    assert translated(ref("Loop") | {"example": "a"}, schemas=schemas)["examples"] == ["a"]


@pytest.mark.parametrize(
    ("schema", "refused", "taken"),
    [
        ({"type": "integer", "multipleOf": 10}, 25, 30),
        ({"type": "string", "format": "ipv4"}, "localhost", "192.0.2.1"),
        ({"type": "string", "format": "date"}, "2025-02-30", "2025-02-28"),
        ({"type": "string", "pattern": "^[0-9]+$"}, "12\n", "12"),
    ],
)
def test_an_example_is_judged_as_an_argument_would_be(schema, refused, taken):
    assert translated(schema | {"examples": [refused, taken]})["examples"] == [taken]


def test_a_large_parent_and_a_large_field_are_written_once():
    zones = TEXT | {"enum": [f"Zone/{n}" for n in range(200)]}
    schemas = {"Base": obj(zone=zones, **{f"inherited{n}": TEXT for n in range(30)})}
    schemas |= {f"C{n}": {"allOf": [ref("Base"), obj(own=TEXT)]} for n in range(9)}
    paths = {
        f"/{n}": {"post": {"requestBody": body(obj(zone=zones, child=ref(f"C{n}")))}}
        for n in range(9)
    }
    text = jsondata.dumps(converted(spec(paths, schemas=schemas)).data)
    assert (text.count("inherited29"), text.count("Zone/199")) == (1, 2)


def test_the_document_is_left_as_it_was():
    grade = {"enum": [1, 2], "x-enumNames": ["A", "B"], "example": 9}
    document = from_data(field({"allOf": [ref("A"), obj(g=grade)]}, schemas={"A": obj(g=grade)}))
    before = copy.deepcopy(document.data)
    assert convert(document).data == convert(document).data
    assert document.data == before
