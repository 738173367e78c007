import json
import re

import pytest

from reach_manifest import repair
from reach_manifest.core.config import Settings
from tests.repair.probe import check, toolbox

PASSWORD = {"type": "string", "format": "password", "minLength": 8, "pattern": "^[^!]*$"}


def test_a_refusal_lists_every_problem():
    line = {"type": "object", "properties": {"count": {"type": "integer", "minimum": 1}}}
    params = {
        "order_id": {"type": "string", "examples": ["A12345"]},
        "status": {"enum": {"paid": "Waiting to ship", "shipped": "On its way"}},
        "lines": {"type": "array", "items": line, "maxItems": 1},
        "weight": {"type": "number", "unit": "kg"},
    }
    given = {"status": "shiped", "lines": [{"count": 0}, {}], "weight": "5 km", "order": 1}
    error = check(params, given).error
    assert error.message.splitlines() == [
        "The arguments of `find_orders` are not valid.",
        '- status: got "shiped"; wanted one of "paid" (Waiting to ship), "shipped" (On its way). '
        'Did you mean "shipped"?',
        "- lines[0].count: got 0; wanted an integer (min 1). "
        "It is optional: leave it out unless the user asked for it.",
        '- lines: got [{"count":0},{}] (length 2); wanted a list (max items 1, '
        "each item an object).",
        '- weight: got "5 km"; wanted a number (unit: kg). That unit cannot be converted to kg.',
        "- order: unknown name. Did you mean `order_id`?",
        "- order_id: missing; wanted a string.",
    ]
    assert "ask the user" in error.hint


def test_a_union_is_refused_for_the_form_that_was_meant():
    forms = [
        {"properties": {"kind": {"const": "card"}}, "required": ["number", "expiry"]},
        {"properties": {"kind": {"const": "cash"}}},
    ]
    text = check({"pay": {"oneOf": forms}}, {"pay": {"kind": "card"}}).text
    assert "pay.number: missing" in text
    assert "cash" not in text


def test_forms_that_are_as_likely_are_all_named():
    either = {"type": "object", "anyOf": [{"required": ["email"]}, {"required": ["phone"]}]}
    text = check({"to": either}, {"to": {}}).text
    assert "Either: to.email: missing" in text
    assert "Or: to.phone: missing" in text


@pytest.mark.parametrize(
    ("schema", "given", "says"),
    [
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, 3, "must fit only one"),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1, "b": 2}, "only one"),
        ({"type": "number"}, "$19.99", "Give the number alone"),
        ({"type": "integer"}, "2.000", "decimals or thousands"),
        ({"type": "string", "format": "email"}, "me", "one email address"),
    ],
)
def test_a_refusal_says_why(schema, given, says):
    assert says in check({"x": schema}, {"x": given}).text


@pytest.mark.parametrize("format", ["date", "date-time", "time", "email", "uuid", "uri", "ipv4"])
def test_a_refusal_offers_no_value_to_copy(format):
    text = check({"x": {"type": "string", "format": format}}, {"x": "?"}).text
    today = " Today is Wednesday 2027-01-06 in UTC."
    assert (today in text) == format.startswith("date")
    assert not re.search(r"\d\d|example|@", text.replace(today, ""))


@pytest.mark.parametrize(
    ("given", "options", "offered"),
    [
        ("cancelled", ["canceled", "paid"], "canceled"),
        ("close", ["open", "closed"], "closed"),
        ("ascending", ["asc", "desc"], "asc"),
        ("in_progres", ["in_progress", "in_review"], "in_progress"),
        ("inactive", ["active", "banned"], None),
        ("descending", ["ascending", "random"], None),
        ("paid", ["not_paid", "void"], None),
        ("-created", ["created", "name"], None),
        ("5 minutes", ["45 minutes", "2 hours"], None),
        ("dontcare", ["Documentary", "Horror"], None),
    ],
)
def test_only_a_near_miss_is_offered(given, options, offered):
    text = check({"x": {"enum": options}}, {"x": given}).text
    assert re.findall('Did you mean "(.*)"', text) == ([offered] if offered else [])


def test_an_unknown_name_is_never_steered_to_a_wrong_one():
    params = {name: {"type": "integer", "optional": True} for name in ("min_price", "limit")}
    assert "Did you mean" not in check(params, {"max_price": 1}).text
    assert "limit`" not in check(params, {"limit": 1, "limits": 2}).text
    assert '- "": an empty name.' in check(params, {"": 1}).text


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer"},
        {"type": ["boolean", "null"]},
        {"type": "string", "format": "date"},
        {"enum": ["a", "b"]},
    ],
)
def test_empty_text_means_left_out_only_on_a_read(schema):
    optional = {"x": schema | {"optional": True}}
    result = check(optional, {"x": ""}, http="GET /")
    assert (result.ok, result.arguments, len(result.repairs)) == (True, {}, 1)
    assert not check(optional, {"x": ""}).ok
    assert not check({"x": schema}, {"x": ""}, http="GET /").ok


def test_a_refusal_holds_its_problems_as_data():
    params = {
        "id": {"type": "integer"},
        "state": {"enum": ["open"]},
        "day": {"type": "string", "format": "date"},
        "rush": {"type": "boolean"},
        "size": {"type": "integer", "maximum": 5},
        "pin": PASSWORD,
    }
    given = {"state": "live", "day": "soon", "rush": 7, "size": 6, "pin": "1", "key": "secret"}
    with pytest.raises(repair.InvalidArguments) as raised:
        repair.check(toolbox(params).tools["find_orders"], given, Settings())
    assert [(p.path, p.kind, p.given) for p in raised.value.problems] == [
        (("state",), "not_in_enum", "live"),
        (("day",), "wrong_date", "soon"),
        (("rush",), "wrong_type", 7),
        (("size",), "out_of_bounds", 6),
        (("pin",), "wrong_format", "[hidden]"),
        (("key",), "unknown_name", None),
        (("id",), "missing", None),
    ]


def test_a_refusal_is_short_and_printable():
    given = {f"\x1b[2J\n{n}" + "k" * 999: 1 for n in range(500)}
    message = check({"x": {"type": "integer"}}, {"x": "\x9b" * 99_999} | given).error.message
    assert len(message) < 8000
    assert [line.isprintable() for line in message.split("\n")] == [True] * 22


def test_only_a_reading_that_could_matter_is_notable():
    params = {
        "a": {"type": "integer"},
        "b": {"enum": ["on"]},
        "c": {"type": "number", "unit": "kg"},
    }
    repairs = check(params, {"a": "1", "b": "ON", "c": "3斤"}).repairs
    assert [(r.path, r.given, r.value) for r in repairs] == [
        ("a", "1", 1),
        ("b", "ON", "on"),
        ("c", "3斤", 1.5),
    ]
    assert [str(r) for r in repairs if r.notable] == ["c: read 3斤 as 1.5 (kg)"]


LOGIN = {"type": "object", "properties": {"key": PASSWORD, "ttl": {"type": "integer"}}}
OTHER = {"type": "object", "properties": {"key": {"type": "boolean"}}}


@pytest.mark.parametrize("secret", ["73519", "7351904826", 7351904826, "73519048!", ["7351904826"]])
@pytest.mark.parametrize(
    ("schema", "spoil"),
    [
        (PASSWORD, lambda secret: {"X": secret}),
        (PASSWORD, lambda secret: repr({"x": secret})),
        (PASSWORD, lambda secret: repr({"x": secret})[:-1]),
        (PASSWORD, lambda secret: {"arguments": {"x": secret}}),
        (PASSWORD, lambda secret: {"y": secret}),
        ({"type": "array", "items": PASSWORD}, lambda secret: {"x": secret}),
        (LOGIN, lambda secret: {"x": json.dumps({"key": secret})}),
        (LOGIN | {"minProperties": 2}, lambda secret: {"x": {"key": secret}}),
        ({"anyOf": [OTHER, LOGIN]}, lambda secret: {"x": {"key": secret}}),
    ],
)
def test_a_password_is_never_quoted(schema, spoil, secret):
    result = check({"x": schema}, spoil(secret))
    assert "73519" not in repr((result.repairs, result.error))
