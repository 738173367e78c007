"""Repair guided by the schema, and what counts as valid."""

import json

import pytest

from reach_manifest.repair import match_names, pattern_problem, problems
from tests.repair.probe import REFUSED, check, read

INTEGER, STRING, BOOLEAN = ({"type": name} for name in ("integer", "string", "boolean"))
DATE = STRING | {"format": "date"}
COMING = DATE | {"prefer": "future"}
EMAIL = STRING | {"format": "email"}
UUID = "123e4567-e89b-42d3-a456-426614174000"
STATE = {
    "enum": {"in_progress": "Being packed", "closed": "Finished"},
    "aliases": {"已关闭": "closed", "done": "closed"},
}


def many(items, **more):
    return {"type": "array", "items": items, **more}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def closed(required=(), **properties):
    return record(required, **properties) | {"additionalProperties": False}


CAT = record(["kind"], kind={"const": "cat"}, age=INTEGER)
DOG = record(["kind"], kind={"const": "dog"}, age=STRING, tame=BOOLEAN)
BY_MODE = record(mode={"enum": ["count", "flag"]}) | {
    "if": {"properties": {"mode": {"const": "count"}}},
    "then": record(value=INTEGER),
    "else": record(value=BOOLEAN),
}


@pytest.mark.parametrize(
    ("schema", "given", "want"),
    [
        (STATE, "Closed", "closed"),
        (STATE, " In Progress", "in_progress"),
        (STATE, "inProgress", "in_progress"),
        (STATE, "已关闭", "closed"),
        (STATE, "DONE", "closed"),
        (STATE, "being packed", "in_progress"),
        (STATE, "close", REFUSED),
        ({"enum": ["m", "M", "ab", "AB"]}, "Ab", REFUSED),
        ({"enum": ["created"]}, "-created", REFUSED),
        ({"enum": ["15", "1-5"]}, "1.5", REFUSED),
        ({"enum": ["1m", "1h"]}, "1M", REFUSED),
        ({"enum": ["1m", "1h"]}, "1H", "1h"),
        ({"enum": ["S", "M"]}, "m", "M"),
        ({"enum": ["mW", "kW"]}, "MW", REFUSED),
        ({"enum": ["MB", "GB"]}, "Mb", REFUSED),
        ({"enum": ["MB", "GB"]}, "mb", "MB"),
        ({"enum": ["UTC-8"]}, "UTC8", REFUSED),
        ({"enum": ["T+1", "T-1"]}, "T1", REFUSED),
        ({"enum": ["sha-256"]}, "SHA256", "sha-256"),
        (EMAIL, "Ann Lee <ann@example.com>", "ann@example.com"),
        (EMAIL, "Bob <bob@example.com>, Eve <eve@example.com>", REFUSED),
        (EMAIL, "bob@example.com\r\nBcc: Eve <eve@example.com>", REFUSED),
        (STRING | {"format": "uuid"}, "{" + UUID.replace("-", "") + "}", UUID),
        (many(INTEGER), "1,000, 2,000", [1000, 2000]),
        (many(INTEGER), "1,200; 3,400", [1200, 3400]),
        (many(INTEGER), "1,200, 3,400", REFUSED),
        (many(INTEGER), "1,000,2,000", REFUSED),
        (many(INTEGER), "1，000，2，000", REFUSED),
        (many(INTEGER), "[1,000, 2,000]", REFUSED),
        (many(INTEGER), "(1, 2)", [1, 2]),
        (many(STRING), json.dumps('["a", "b"]'), ["a", "b"]),
        (many(COMING), "Fri, Jan 15; Fri, Jan 22", ["2027-01-15", "2027-01-22"]),
        (many(COMING), "Fri, Jan 15", ["2027-01-15"]),
        (many(COMING), "tomorrow, Friday", ["2027-01-07", "2027-01-08"]),
        (many(COMING), "March 3rd, 4th", REFUSED),
        (many(COMING), ["下周一", "周三"], REFUSED),
        ({"enum": ["C"]}, "c++", REFUSED),
        ({"enum": [1, 2]}, "二", 2),
        ({"enum": [1, 2]}, True, REFUSED),
        ({"enum": ["1", "true"]}, True, "true"),
        (BOOLEAN, "False", False),
        (BOOLEAN, "是", True),
        (BOOLEAN, 0, False),
        (BOOLEAN, 2, REFUSED),
        (BOOLEAN, "", REFUSED),
        (STRING, " 007 ", " 007 "),
        (STRING, ["a"], "a"),
        (STRING, ["a", "b"], REFUSED),
        (STRING, {"a": 1}, REFUSED),
        (STRING, None, REFUSED),
        (STRING | {"maxLength": 2}, "ab ", REFUSED),
        (STRING | {"pattern": r"^A\d+$"}, " Ａ１２\n", "A12"),
        (STRING | {"format": "uri"}, "https://example.com/中", "https://example.com/%E4%B8%AD"),
        (INTEGER | {"maximum": 5}, 6, REFUSED),
        ({"type": ["integer", "null"]}, "None", None),
        (many(INTEGER), "[1, '2']", [1, 2]),
        (many(INTEGER), 1, [1]),
        (many(INTEGER), "1, 2", [1, 2]),
        (many(INTEGER), "1,200", REFUSED),
        (many(INTEGER), [1, None], REFUSED),
        (many(STRING), "bug", ["bug"]),
        (many(STRING), "bug,urgent", REFUSED),
        (many(STRING, maxItems=2), "a,b,c", REFUSED),
        (many(STRING), '["bug", "urg', REFUSED),
        (many(STRING), "", REFUSED),
        (many(STRING), "null", REFUSED),
        (many(STATE), "done、in progress", ["closed", "in_progress"]),
        (many(many(INTEGER)), [1, 2], REFUSED),
        (many(STRING) | {"enum": [["a", "b"]]}, "c", REFUSED),
        (many(CAT), '{"kind": "Cat"}', [{"kind": "cat"}]),
        (many(record(age=INTEGER)), {"items": [{"age": 1}]}, REFUSED),
        (many(BOOLEAN, prefixItems=[INTEGER]), ["1", "1"], [1, True]),
        (many(INTEGER, uniqueItems=True), [1, "1"], REFUSED),
        (many(record(on=DATE)), [{"on": "tomorrow"}], [{"on": "2027-01-07"}]),
        (closed(user_id=INTEGER), {"userId": "1"}, {"user_id": 1}),
        (closed(user_id=INTEGER), {"userId": 1, "user_id": 2}, REFUSED),
        (closed(user_id=INTEGER), {"userId": 1, "UserID": 2}, REFUSED),
        (closed(a=INTEGER), {"a": None}, {}),
        (closed(a=INTEGER), {"b": None}, REFUSED),
        (closed(a=INTEGER), {"a": ""}, REFUSED),
        (closed(a={"type": ["integer", "null"]}), {"a": None}, {"a": None}),
        (record(a=INTEGER, b=INTEGER), {"A": 1, "b": "2"}, {"A": 1, "b": 2}),
        (record(["a"], a=INTEGER), {"A": 1}, {"a": 1}),
        (record() | {"additionalProperties": INTEGER}, {"k": "1"}, {"k": 1}),
        (record() | {"additionalProperties": INTEGER}, {"k": None}, REFUSED),
        (record() | {"patternProperties": {"^is_": BOOLEAN}}, {"is_a": "no"}, {"is_a": False}),
        ({"allOf": [record(a=INTEGER), record(b=BOOLEAN)]}, "{a: '1', b: 1}", {"a": 1, "b": True}),
        (BY_MODE, {"mode": "Count", "value": "1"}, {"mode": "count", "value": 1}),
        (BY_MODE, {"mode": "flag", "value": "1"}, {"mode": "flag", "value": True}),
        ({"oneOf": [CAT, DOG]}, {"kind": "Cat", "age": "3"}, {"kind": "cat", "age": 3}),
        ({"oneOf": [CAT, DOG]}, {"kind": "dog", "age": 3}, {"kind": "dog", "age": "3"}),
        ({"anyOf": [INTEGER, {"type": "number"}]}, "3", 3),
        ({"oneOf": [INTEGER, {"type": "number"}]}, 3, REFUSED),
        ({"oneOf": [INTEGER, {"type": "number"}]}, "3.5", 3.5),
        (BOOLEAN, "Y", True),
        ({"enum": ["paid"]}, '"paid"', "paid"),
        (many(STRING), '"a"', ['"a"']),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1, "b": 2}, REFUSED),
        ({"anyOf": [INTEGER, BOOLEAN]}, "1", REFUSED),
        ({"anyOf": [INTEGER, many(INTEGER)]}, "5", 5),
        ({"anyOf": [INTEGER, many(INTEGER)]}, "100,200", REFUSED),
        ({"anyOf": [STRING, many(INTEGER)]}, ["5"], [5]),
        ({"anyOf": [INTEGER | {"maximum": 5}, STRING]}, 6, REFUSED),
        ({"type": ["integer", "array"], "items": INTEGER}, "5", 5),
    ],
)
def test_one_reading_or_none(schema, given, want):
    assert repr(read(schema, given)) == repr(want)


@pytest.mark.parametrize(("union", "also"), [("anyOf", []), ("oneOf", ["b"])])
def test_a_recursive_union_is_repaired_at_any_depth(union, also):
    node = {"$ref": "#/schemas/Node"}
    forms = [INTEGER, record(["a"], a=node), record(also, a=node, b=STRING), many(node)]

    def nested(value):
        for _ in range(60):
            value = {"a": value}
        return value

    schemas = {"Node": {union: forms}}
    assert read(node, nested("5"), schemas=schemas) == nested(5)
    assert read(node, nested("five or six"), schemas=schemas) is REFUSED


def test_text_is_matched_to_names_by_an_enums_rules():
    names = ["Bug", "bug", "Needs review", "1m"]
    found = [match_names(text, names) for text in ("bug", "BUG", "needs-review", "1M")]
    assert found == [["bug"], ["Bug", "bug"], ["Needs review"], []]


@pytest.mark.parametrize(
    ("format", "table"),
    [
        (
            "country-code",
            {
                "DE": "Germany|德国|de|DEU",
                "US": "the United States|U.S.A.",
                "GB": "UK",
                "CI": "Cote d'Ivoire|Ivory Coast",
                REFUSED: "Korea|XX|EU|N/A|",
            },
        ),
        (
            "currency-code",
            {"USD": "usd|US dollars|美元", "EUR": "€|euros", REFUSED: "$|dollar|peso|ABC|all"},
        ),
        (
            "language-tag",
            {
                "de": "German|德语|deu|DE",
                "en": "EN",
                "zh-Hans-CN": "zh_hans_cn",
                REFUSED: "jp|en-UK|auto|KR|UK|BR|TW",
            },
        ),
        (
            "time-zone",
            {
                "Asia/Shanghai": "asia/shanghai|北京时间",
                "America/New_York": "New York|Eastern Time",
                "Europe/Paris": "France",
                "UTC": "utc",
                "Etc/GMT+8": "etc/gmt+8",
                REFUSED: "United States|CST|UTC+8|GMT+8|gmt-5|Davis|Petersburg|localtime"
                "|../etc/passwd",
            },
        ),
    ],
)
def test_a_name_becomes_its_code(format, table):
    schema = STRING | {"format": format}
    for code, texts in table.items():
        for text in texts.split("|"):
            assert read(schema, text) == code, text
        assert code is REFUSED or problems(code, schema, {}) == []


def test_thousands_of_invalid_values_are_refused():
    assert read(many(INTEGER), ["1"] * 2_000) == [1] * 2_000
    assert "Thousands of values" in check({"x": many(INTEGER)}, {"x": ["1"] * 20_000}).text


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"format": "date"}, "2028-02-29", "2027-02-29"),
        ({"format": "date-time"}, "2027-01-02T03:04:05Z", "2027-01-02T03:04:05"),
        ({"format": "time"}, "09:30:00", "24:30:00"),
        ({"format": "duration"}, "PT1H0.5S", "P1DT"),
        ({"format": "email"}, "a@example.com", "a.example.com"),
        ({"format": "uuid"}, "123e4567-e89b-42d3-a456-426614174000", "123e4567"),
        ({"format": "uri"}, "https://example.com/", "example com"),
        ({"format": "ipv4"}, "192.0.2.1", "192.0.2.256"),
        ({"format": "ipv6"}, "2001:db8::1", "2001:db8:::1"),
        ({"pattern": "^[0-9]+$"}, "12", "12\n"),
        ({"pattern": r"^\d[\d]$"}, "12", "1２"),
        ({"pattern": r"^[\w-.$]+\$$"}, "a-.$$", "中$"),
        ({"pattern": r"^(?=\p{L})(?<c>.)\k<c>\u{1F600}$"}, "中中😀", "11😀"),
        ({"multipleOf": 0.01}, 1070468.14, 1.005),
        ({"maximum": 2**64}, 2**64, 2**64 + 1),
    ],
)
def test_validation_alone(schema, valid, invalid):
    assert problems(valid, schema, {}) == []
    assert len(problems(invalid, schema, {})) == 1


def test_validation_alone_repairs_nothing():
    shared = {"Pet": closed(["age"], age=INTEGER, tame=BOOLEAN)}
    assert problems({"Age": 1, "tame": None}, {"$ref": "#/schemas/Pet"}, shared) == [
        "Age: unknown name. Did you mean `age`?",
        "tame: got null; wanted true or false.",
        "age: missing; wanted an integer.",
    ]


def test_a_pattern_that_does_not_compile_checks_nothing():
    assert pattern_problem("^[a-z]+$") is None
    assert pattern_problem("([")
    assert problems("a", {"pattern": "(["}, {}) == []


@pytest.mark.parametrize(
    "pattern", ["^(a{9000}){9000}$", "(?:(?:[)]{99}b){99,}c){99}", "a{9999999}"]
)
def test_a_pattern_too_large_to_compile_is_a_refusal(pattern):
    assert "counted repeats" in pattern_problem(pattern)
    for schema in ({"pattern": pattern}, {"not": {"pattern": pattern}}):
        assert "takes too long" in check({"x": schema}, {"x": "a"}).text


def test_repeats_side_by_side_are_not_taken_for_nested_ones():
    assert read({"pattern": "^" + "([0-9]){64}" * 4 + ".{0,9999999}$"}, "7" * 256) == "7" * 256


@pytest.mark.parametrize("negated", [False, True])
def test_runaway_backtracking_is_a_refusal(negated):
    schema = {"pattern": "^(a|aa)+$"}
    result = check(
        {"x": many({"not": schema} if negated else schema)}, {"x": ["a" * 60 + "!"] * 99}
    )
    assert "takes too long" in result.text


def test_a_format_that_raises_a_value_error_refuses():
    assert read({"format": "sku"}, "kb1", formats={"sku": lambda text: str(int(text))}) is REFUSED


def test_a_format_needs_no_type_and_its_crash_is_a_result():
    assert read({"format": "sku"}, "kb1", formats={"sku": str.upper}) == "KB1"
    result = check({"x": {"format": "sku"}}, {"x": "kb1"}, formats={"sku": {}.__getitem__})
    assert (result.outcome, "`sku` raised KeyError" in result.text) == ("tool_failed", True)


@pytest.mark.parametrize(
    ("given", "want"),
    [(["todo", "done"], ["open", "closed"]), ("TODO", ["open"]), ("any", ["open", "closed"])],
)
def test_the_aliases_of_a_list_are_also_for_its_items(given, want):
    state = {"enum": ["open", "closed"], "aliases": {"done": "closed"}}
    aliases = {"todo": "open", "any": ["open", "closed"]}
    assert read(many(state) | {"aliases": aliases}, given) == want
