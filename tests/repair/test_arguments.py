"""The argument string, tool names, Python values and limits."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from enum import StrEnum

import pytest

from reach_manifest import Toolbox
from reach_manifest.core.config import Limits
from tests.repair.probe import check, toolbox

PARAMS = {
    "note": {"type": "string"},
    "rush": {"type": "boolean", "optional": True},
    "extra": {"optional": True},
}
CALL = {"note": "it's: a, True，}", "rush": True}
TEXT = json.dumps(CALL, ensure_ascii=False)


@pytest.mark.parametrize(
    "given",
    [
        f"```json\n{TEXT}\n```",
        f"```{TEXT}```",
        repr(CALL),
        TEXT[:-1] + ",\n}",
        "｛“note”：“it's: a, True，}”，“rush”：true｝",
        "{note: 'it\\'s: a, True，}', /* why */ rush: true // so\n}",
        json.dumps(TEXT),
        json.dumps(json.dumps(TEXT)),
        [CALL],
        {"arguments": CALL},
        {"find_orders": CALL},
        {"type": "object", "additionalProperties": False, "properties": CALL},
        {"name": "find_orders", "arguments": TEXT},
    ],
)
def test_the_call_is_found_and_its_text_untouched(given):
    result = check(PARAMS, given)
    assert result.arguments == CALL
    assert len(result.repairs) == 1


@pytest.mark.parametrize("text", ["a\\b\n\t\"'", "\x00\x7f\u200b", "中😀\U000e0001", "// /* ```"])
def test_python_escapes(text):
    assert check(PARAMS, repr({"note": text})).arguments == {"note": text}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ('{"note": "a", "extra": 12', "cut off"),
        ('{"note": "a', "cut off"),
        ('{"note": "a"}{"note": "b"}', "More follows"),
        ('{"note": "a", "note": "b"}', '"note" is given twice'),
        ("{'note': 'a', 'extra': {k: 1, j: 2, k: 3}}", '"k" is given twice'),
        ('{"note": "a" "rush": true}', "malformed"),
        ('{"note": hello}', "malformed"),
        ('{"note": "C:\\dir\\new"}', "malformed"),
        ('{"note": "a", "extra": [,]}', "malformed"),
        ('{"note": "a", "extra": [1,,]}', "malformed"),
        ('{"note": "a", "extra": {,: 1}}', "malformed"),
        ('{"note": "a", "extra": NaN}', "finite"),
        ('{"note": "a", "extra": 1e999}', "finite"),
        ('{"note": "a", "extra": 1e-99999999}', "finite"),
        ('{"note": "\\ud800"}', "surrogate"),
        ("[1, 2]", "must be an object"),
        ([CALL, CALL], "must be an object"),
        ({"exclude": CALL}, "exclude: unknown name"),
        ({"name": "another_tool", "arguments": CALL}, "arguments: unknown name"),
        ({"note": "a", "extra": [{1, 2}]}, "`extra[0]` is a Python `set`"),
        ({"note": "a", "extra": {1: 2}}, "not a string"),
        ({"note": "a", "extra": Decimal("NaN")}, "finite"),
    ],
)
def test_broken_arguments_are_refused(given, says):
    error = check(PARAMS, given).error
    assert error.kind == "invalid_arguments"
    assert says in error.message


def test_no_beginning_of_a_call_passes():
    box, text = toolbox(PARAMS), '{"note": "a", "extra": [12, {"k": 3.5}], "rush": true}'
    assert not any(box.check("find_orders", text[:end]).ok for end in range(1, len(text)))


@pytest.mark.parametrize("given", [None, "", " ", "{}", "null", {}])
def test_no_arguments(given):
    result = check({"limit": {"type": "integer", "optional": True}}, given)
    assert (result.ok, result.arguments, result.repairs) == (True, {}, ())


def test_a_parameter_named_like_a_wrapper_is_kept():
    given = {"params": {"params": {}}}
    assert check({"params": {"type": "object"}}, given).arguments == given


def test_a_programmers_values_become_json():
    colour = StrEnum("Colour", ["red"]).red
    result = check(PARAMS, {"note": colour, "extra": (date(2027, 1, 2), Decimal("1.50"))})
    assert repr(result.arguments) == "{'note': 'red', 'extra': ['2027-01-02', 1.50]}"


def test_the_callers_object_is_neither_changed_nor_shared():
    given = {"NOTE": "a", "extra": [1]}
    check(PARAMS, given).arguments["extra"].append(2)
    assert given == {"NOTE": "a", "extra": [1]}


@pytest.mark.parametrize(
    "name",
    ["FindOrders", "find-orders", "functions.find_orders", "find_orders<|channel|>commentary"],
)
def test_a_tool_name_may_differ_in_case_and_separators(name):
    result = toolbox(PARAMS).check(name, CALL)
    assert (result.ok, result.tool, len(result.repairs)) == (True, "find_orders", 1)


def test_what_looks_like_a_namespace_may_be_part_of_the_name():
    def found(*names):
        tools = {name: {"description": "Probe.", "http": "GET /"} for name in names}
        manifest = {"reach": 1, "name": "sets", "base_url": "http://127.0.0.1:9", "tools": tools}
        result = Toolbox.load(manifest).check("functions.intersect", {})
        return result.tool if result.ok else result.outcome

    assert found("functions_intersect") == "functions_intersect"
    assert found("functions_intersect", "intersect") == "unknown_tool"


def test_a_near_tool_name_is_only_offered():
    error = toolbox(PARAMS).check("find_order", CALL).error
    assert (error.kind, error.hint) == ("unknown_tool", "Did you mean `find_orders`?")


def test_a_tool_name_may_lack_its_prefix_if_only_one_tool_fits():
    def service(prefix, *names):
        tools = {name: {"description": "Probe.", "http": "GET /"} for name in names}
        top = {"reach": 1, "name": prefix, "prefix": prefix, "base_url": "http://127.0.0.1:9"}
        return top | {"tools": tools}

    box = Toolbox.load(service("shop", "list_orders", "ping"), service("mail", "ping"))
    assert box.check("list_orders", {}).tool == "shop_list_orders"
    assert box.check("ping", {}).error.hint == "Did you mean `shop_ping` or `mail_ping`?"
    assert box.check("orders", {}).error.kind == "unknown_tool"


def test_limits():
    box = toolbox(PARAMS, limits=Limits(argument_bytes=1000, argument_depth=3))
    endless, doubled = [], [[0] * 100] * 100
    endless.append(endless)
    assert box.check("find_orders", {"note": "a" * 900, "extra": [[1]]}).ok
    for extra in ("a" * 1000, "中" * 400, [[[1]]], endless, doubled):
        assert box.check("find_orders", {"note": "", "extra": extra}).error.kind == "too_large"
    assert check(PARAMS, "[" * 100_000).error.kind == "too_large"


def test_valid_arguments_import_no_date_or_unit_library():
    script = """
import sys
from tests.repair.probe import check
params = {"day": {"type": "string", "format": "date"}, "load": {"type": "number", "unit": "kg"}}
assert check(params, {"day": "2027-01-02", "load": 2}).ok
assert not {"babel", "dateparser", "pint", "reach_manifest.repair.dates"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rpartition("tests")[0])
