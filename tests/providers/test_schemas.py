import json
import random
import re

import pytest
from jsonschema import Draft202012Validator

from reach_manifest import Limits, Toolbox
from reach_manifest.core.config import Settings
from reach_manifest.providers import DIALECTS, estimate_tokens
from tests.providers.rules import assert_legal, parts

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def load(params=None, schemas=None, count=1, **keys):
    tool = {"description": "Do it.", "http": "POST /it", "params": params or {}, **keys}
    tools = {f"act{n or ''}": tool for n in range(count)}
    manifest = {"reach": 1, "name": "shop", "base_url": "http://127.0.0.1:9", "tools": tools}
    return Toolbox.load(manifest | {"schemas": schemas or {}})


def definition(box, dialect):
    [only] = box.schemas(dialect)
    assert_legal(only, dialect)
    return only


def root(box, dialect):
    return parts(definition(box, dialect))[2]


def warnings(box, rule):
    return [d.message for d in box.diagnostics if d.rule == rule]


def ref(name):
    return {"$ref": f"#/schemas/{name}"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.mark.parametrize(
    ("param", "description"),
    [
        (
            {"enum": {"paid": "Waiting to ship", "sent": "已发货"}},
            "paid: Waiting to ship; sent: 已发货.",
        ),
        (
            {"type": "string", "format": "time"},
            "Format: time, hh:mm:ss, with an offset if it has one.",
        ),
        ({"type": "number", "unit": "kg", "description": "Weight"}, "Weight. Unit: kg."),
        ({"type": "integer", "minimum": 1, "maximum": 50}, "Min 1. Max 50."),
        ({"type": "number", "exclusiveMinimum": 0}, "Above 0."),
        ({"type": "integer", "server_default": 30}, "Default: 30."),
        ({"type": "string", "description": "订单号。", "examples": ["A1"]}, "订单号。 Example: A1"),
        ({"type": "string", "examples": ["x" * 999, "short"]}, "Example: short"),
        ({"type": "boolean", "deprecated": True, "examples": [True]}, "Deprecated. Example: true"),
        ({"type": "string", "format": "binary"}, "Format: a file's name, not its content."),
        ({"type": "string", "title": "收件人"}, "收件人"),
        ({"type": "string", "title": "Delivery Date"}, "Delivery Date"),
    ],
)
def test_keywords_are_folded_into_the_description(param, description):
    assert root(load({"p": param}), "openai")["properties"]["p"]["description"] == description


@pytest.mark.parametrize(
    ("param", "text", "added"),
    [
        ({"type": "integer", "maximum": 100}, "Rows (max 100).", ""),
        ({"type": "integer", "maximum": 10}, "Rows (max 100).", " Max 10."),
        ({"type": "integer", "server_default": 3}, "Defaults to `3`.", ""),
        ({"type": "integer", "server_default": 3}, "默认为3。", ""),
        ({"type": "integer", "server_default": 3}, "3 is slow.", " Default: 3."),
        ({"type": "integer", "unit": "second"}, "The wait, in seconds.", ""),
        ({"type": "integer", "unit": "m"}, "The wait, in minutes.", " Unit: m."),
        ({"type": "string", "examples": ["main"]}, "A branch, such as `main`.", ""),
    ],
)
def test_a_description_says_each_fact_once(param, text, added):
    box = load({"p": param | {"description": text}})
    assert root(box, "openai")["properties"]["p"]["description"] == text + added


@pytest.mark.parametrize(
    ("listing", "left"),
    [
        (" Either `open` or `closed`.", ""),
        (" Can be one of: open, closed", ""),
        (" Either `open` or a date.", " Either `open` or a date."),
    ],
)
def test_a_description_does_not_list_the_enum_again(listing, left):
    box = load({"p": {"enum": ["open", "closed"], "description": f"The state.{listing}"}})
    assert root(box, "mcp")["properties"]["p"]["description"] == f"The state.{left}"


def test_a_local_model_is_told_which_arguments_to_leave_out():
    text = {"type": "string", "description": "Text."}
    box = load({"title": text, "body": text | {"optional": True}})
    shown = root(box, "openai")
    assert next(iter(shown)) == "properties"
    assert shown["properties"]["title"] == text
    assert shown["properties"]["body"]["description"] == "(Optional, omit unless needed) Text."
    assert "omit" not in json.dumps(root(box, "openai-strict"))  # which can leave nothing out


DUE = {
    "type": "string",
    "format": "date-time",
    "description": "When it is due. A timestamp in ISO 8601 format: `YYYY-MM-DDTHH:MM:SSZ`.",
    "examples": ["2012-10-09T23:39:01Z"],
}


@every_dialect
def test_a_date_is_asked_for_in_the_users_words(dialect):
    shown = root(load({"due": DUE}), dialect)["properties"]["due"]
    assert shown.keys() == {"type", "description"}
    assert shown["description"].startswith("When it is due. ")
    assert "words" in shown["description"]
    assert not re.search("2012|YYYY", shown["description"])


@pytest.mark.parametrize(("prefer", "words"), [("past", "ago"), ("future", "next")])
def test_the_sample_words_point_the_way_that_a_date_does(prefer, words):
    shown = root(load({"p": DUE | {"prefer": prefer}}), "mcp")["properties"]["p"]
    assert re.findall("ago|next", shown["description"]) == [words]


def test_a_server_for_others_asks_for_words_only_if_it_knows_their_zone():
    box = Toolbox(load({"due": DUE}).tools.values(), Settings(serves_others=True))
    shown = root(box, "openai")["properties"]["due"]
    assert shown["format"] == "date-time"
    assert shown["description"] == f"{DUE['description']} Example: 2012-10-09T23:39:01Z"
    assert "format" not in root(box.bind(timezone="Asia/Tokyo"), "openai")["properties"]["due"]


def test_an_inferred_epoch_is_shown_to_take_words_too():
    epoch = {"type": "integer", "wire_format": "unix", "inferred": True}
    assert root(load({"p": epoch}), "mcp")["properties"]["p"]["type"] == ["integer", "string"]


@every_dialect
def test_an_update_shows_no_default(dialect):
    state = {"type": "string", "server_default": "open"}
    params = {"state": state, "task": record(state=ref("State"))}
    assert "open" in json.dumps(load(params, {"State": state}).schemas(dialect))
    assert "open" not in json.dumps(root(load(params, {"State": state}, http="PATCH /it"), dialect))


def test_an_update_says_what_it_sends_unasked():
    box = load({"notify": {"type": "boolean", "default": True}}, http="PUT /it")
    shown = root(box, "responses")["properties"]["notify"]
    assert shown == {"type": "boolean", "description": "Left out, it becomes true."}


@every_dialect
def test_meanings_units_and_examples_survive_at_any_depth(dialect):
    state = {"type": "string", "enum": {"a": "Awaiting payment"}}
    line = record(weight={"type": "number", "unit": "kg", "examples": [2.5]}, state=ref("State"))
    params = {
        "state": {**ref("State"), "description": "Only these."},
        "lines": {"type": "array", "items": line, "optional": True},
    }
    shown = root(load(params, {"State": state}), dialect)["properties"]
    assert shown["state"]["description"] == "Only these. a: Awaiting payment."
    fields = shown["lines"]["items"]["properties"]
    assert fields["weight"]["description"] == "Unit: kg. Example: 2.5"
    assert fields["state"]["description"] == "a: Awaiting payment."


def test_what_tells_a_model_nothing_is_dropped():
    count = {"type": "integer", "format": "int32", "maximum": 2**31 - 1, "title": "Count"}
    params = {"count": count, "name": {"type": "string", "minLength": 0}, "shop": {"value": "a"}}
    shown = root(load(params), "mcp")["properties"]
    assert shown == {"count": {"type": "integer"}, "name": {"type": "string"}}


@every_dialect
def test_a_password_shows_no_default_and_no_example(dialect):
    secret = {"type": "string", "format": "password", "default": "hunter2", "examples": ["hunter2"]}
    box = load({"pin": secret}, examples=[{"ask": "Log in.", "args": {"pin": "hunter2"}}])
    assert "hunter2" not in json.dumps(box.schemas(dialect))


@every_dialect
def test_definitions_are_fresh_and_share_nothing(dialect):
    box = load({"a": ref("Tag"), "b": ref("Tag")}, {"Tag": {"enum": ["x"]}}, count=2)
    before = json.dumps(box.schemas(dialect))
    first, second = (parts(d)[2]["properties"] for d in box.schemas(dialect))
    first["a"]["enum"].append("y")
    assert first["b"]["enum"] == second["a"]["enum"] == ["x"]
    assert json.dumps(box.schemas(dialect)) == before


@every_dialect
def test_shared_and_recursive_schemas_appear_once(dialect):
    schemas = {f"L{n}": record(left=ref(f"L{n + 1}"), right=ref(f"L{n + 1}")) for n in range(40)}
    schemas["L40"] = record(top=ref("L0"), marker={"type": "string", "description": "The end."})
    text = json.dumps(root(load({"tree": ref("L0")}, schemas), dialect))
    assert text.count("The end.") == 1
    assert len(text) < 10_000


@pytest.mark.parametrize("dialect", ["openai-strict", "mcp"])
def test_a_web_of_schemas_is_cut_and_still_checked(dialect):
    rng = random.Random(0)
    schemas = {
        f"S{n}": record(**{f"f{k}": ref(f"S{rng.randrange(600)}") for k in range(8)})
        for n in range(600)
    }
    box = load({"body": ref("S0")}, schemas)
    assert len(json.dumps(box.schemas(dialect))) < 250_000
    assert "act" in warnings(box, "schema-cut")[0]
    small = Toolbox(box.tools.values(), Settings(limits=Limits(shared_schema_bytes=1000)))
    assert len(json.dumps(small.schemas(dialect))) < 5000
    assert not box.check("act", {"body": {"f0": {"f0": {"f0": {"f0": {"f0": [1, 2]}}}}}}).ok


@pytest.mark.parametrize(
    ("dialect", "param", "keyword", "sentence", "bad"),
    [
        ("openai-strict", {"type": "string", "maxLength": 2}, "maxLength", "Max length 2.", "abc"),
        ("openai-strict", {"type": "string", "format": "uri"}, "format", "Format: uri.", "a b"),
        ("openai-strict", {"type": "string", "not": {"const": "x"}}, "not", '{"const":"x"}', "x"),
        ("openai-strict", {"type": "string", "pattern": "^(?!x)"}, "pattern", "/^(?!x)/", "x"),
        ("openai", {"type": "string", "pattern": r"^\p{Lu}"}, "pattern", r"/^\p{Lu}/", "1"),
        ("gemini", {"type": "array", "maxItems": 1}, "maxItems", "Max items 1.", [1, 2]),
    ],
)
def test_a_moved_constraint_is_said_reported_and_checked(dialect, param, keyword, sentence, bad):
    box = load({"p": param})
    shown = root(box, dialect)["properties"]["p"]
    assert keyword not in shown
    assert sentence in shown["description"]
    [message] = warnings(box, "constraint-moved")
    assert f"`{keyword}`" in message
    assert "act.p" in message
    assert box.check("act", {"p": bad}).error.kind == "invalid_arguments"


@pytest.mark.parametrize(
    ("param", "cause"),
    [
        ({"type": "object", "additionalProperties": {"type": "string"}}, "a map"),
        ({"type": "object"}, "a map"),
        ({"type": ["string", "null"], "optional": True}, "both optional and nullable"),
        (record(a={"anyOf": [{"type": "string"}, {"type": "null"}]}), "optional and nullable"),
        ({"type": "array"}, "any type"),
        ({"type": "array", "prefixItems": [{"type": "number"}]}, "a tuple"),
        ({"type": "integer", "enum": list(range(1001))}, "1,000 enum values"),
        (ref("Pet"), "without end"),
    ],
)
def test_what_strict_mode_cannot_say_goes_out_non_strict(param, cause):
    pet = {**record(name={"type": "string"}), "oneOf": [ref("Cat")]}
    box = load({"p": param}, {"Pet": pet, "Cat": {"allOf": [ref("Pet")]}})
    function = definition(box, "openai-strict")["function"]
    assert function["strict"] is False
    assert function["parameters"] == root(box, "openai")
    [message] = warnings(box, "not-strict")
    assert cause in message


def test_a_strict_call_leaves_fields_out_with_null():
    schemas = {
        "Base": record(["id"], id={"type": "integer"}),
        "Node": {"allOf": [ref("Base"), record(next=ref("Node"), kind={"enum": ["a", "b"]})]},
    }
    params = {"node": ref("Node"), "note": {"type": "string", "optional": True}}
    box = load(params, schemas)
    function = definition(box, "openai-strict")["function"]
    sent = {"node": {"id": 1, "next": {"id": 2, "next": None, "kind": "a"}, "kind": None}}
    sent["note"] = None
    assert function["strict"] is True
    Draft202012Validator(function["parameters"]).validate(sent)
    assert box.check("act", sent).arguments == {"node": {"id": 1, "next": {"id": 2, "kind": "a"}}}


@pytest.mark.parametrize(
    ("param", "good", "bad"),
    [
        ({"allOf": [{"enum": ["a", "b", 1]}, {"enum": ["b", True]}]}, "b", 1),
        ({"const": 2}, 2, 3),
        ({"oneOf": [{"type": "string"}, record(["a"], a={"type": "integer"})]}, {"a": 1}, {}),
        (record(a={"type": "integer"}) | {"oneOf": [{"required": ["a"]}]}, {"a": 1}, {"b": 1}),
    ],
)
def test_composition_stays_strict(param, good, bad):
    function = definition(load({"p": param}), "openai-strict")["function"]
    validator = Draft202012Validator(function["parameters"])
    assert function["strict"] is True
    assert validator.is_valid({"p": good})
    assert not validator.is_valid({"p": bad})


def random_schema(rng, depth=2):
    kind = rng.randrange(8 if depth else 3)
    if kind < 3:
        bounded = {"type": "integer", "maximum": rng.randrange(3)}
        return [bounded, {"type": ["string", "null"]}, {"enum": ["x", 1]}][kind]
    inner = [random_schema(rng, depth - 1) for _ in range(2)]
    if kind == 3:
        return ref(rng.choice("AB")) | rng.choice([{}, {"required": ["b"]}])
    if kind == 4:
        return {rng.choice(["allOf", "allOf", "anyOf", "oneOf"]): inner}
    if kind == 5:
        return {"type": "array", "items": inner[0]}
    closed = rng.choice([{}, {"additionalProperties": False}])
    fields = dict(zip(rng.sample("abc", 2), inner, strict=True))
    return record(rng.sample(list(fields), rng.randrange(2)), **fields) | closed


def random_value(rng, depth=2):
    kind = rng.randrange(4 if depth else 1)
    if kind < 2:
        return [random_value(rng, depth - 1)] if kind else rng.choice([0, 1, 2, "x", "y", None])
    return {key: random_value(rng, depth - 1) for key in rng.sample("abc", rng.randrange(3))}


@pytest.mark.parametrize("seed", range(40))
def test_compiling_changes_no_verdict(seed):
    rng = random.Random(seed)
    shared = {name: record(a=random_schema(rng), b=random_schema(rng)) for name in "AB"}
    param = {"allOf": [random_schema(rng) for _ in range(rng.randrange(1, 3))]}
    box = load({"p": param}, shared)
    definition(box, "openai-strict")
    original = Draft202012Validator({"properties": {"p": param}, "schemas": shared})
    compiled = Draft202012Validator(root(box, "anthropic"))
    for _ in range(40):
        arguments = {"p": random_value(rng)}
        assert compiled.is_valid(arguments) == original.is_valid(arguments)


def test_anthropic_gets_only_the_examples_that_fit():
    days = ["2027-01-02", "yesterday", "2027-01-02"]
    examples = [{"ask": "Which orders?", "args": {"day": day}} for day in days]
    box = load({"day": {"type": "string", "format": "date"}}, examples=examples)
    assert definition(box, "anthropic")["input_examples"] == [{"day": "2027-01-02"}]
    assert warnings(box, "example-dropped")


@pytest.mark.parametrize(
    ("effect", "read_only", "destructive"),
    [("read", True, False), ("write", False, True), ("destructive", False, True)],
)
def test_mcp_annotations_follow_the_effect(effect, read_only, destructive):
    annotations = definition(load(effect=effect), "mcp")["annotations"]
    assert annotations == {"readOnlyHint": read_only, "destructiveHint": destructive}


def test_a_long_description_is_cut_only_where_it_must_be():
    box = load(description="One sentence. " * 100)
    assert parts(definition(box, "openai"))[1].endswith("sentence.…")
    assert parts(definition(box, "anthropic"))[1].count("sentence") == 100
    assert len(warnings(box, "description-cut")) == 1


def test_a_deprecated_operation_says_so():
    operation = {"summary": "List pets.", "deprecated": True, "responses": {}}
    document = {"openapi": "3.1.0", "info": {}, "paths": {"/pets": {"get": operation}}}
    box = Toolbox.load(document, base_url="http://127.0.0.1:9")
    assert parts(definition(box, "gemini"))[1] == "Deprecated. List pets."


def test_many_tools_give_few_warnings_that_say_what_to_do():
    box = load({"p": {"type": "string", "maxLength": 9}}, count=129)
    assert len(box.schemas("openai-strict")) == 129
    assert "and 121 more" in warnings(box, "constraint-moved")[0]
    assert "`include`" in warnings(box, "too-many-tools")[0]


def test_an_unknown_dialect_lists_the_right_ones():
    with pytest.raises(ValueError, match=r"openai, openai-strict.*Did you mean `anthropic`"):
        load().schemas("antropic")


def test_a_chinese_character_costs_more_than_a_letter():
    assert estimate_tokens("订单" * 50) > 2 * estimate_tokens("ab" * 50) > 0
    assert estimate_tokens({"名": 1}) == estimate_tokens('{"名":1}')
