"""What a document says only in prose, judged by the value that reaches the API."""

import json

import pytest

from reach_manifest import Toolbox
from tests.conftest import NOW
from tests.importers.specs import INTEGER, TEXT, array, body, converted, obj, one, param, ref, rules

YESTERDAY = 1799107200
REFUSED = object()


def sent(name, schema, description, value, **options):
    document = one("GET /grain", parameters=[param(name, schema=schema, description=description)])
    box = Toolbox.load(document, clock=lambda: NOW, **options).bind(timezone="UTC")
    [argument] = box.tools["act"].params
    result = box.check("act", {argument: value})
    return result.arguments[argument] if result.ok else REFUSED


def entry(name, schema, description):
    document = one("GET /grain", parameters=[param(name, schema=schema, description=description)])
    [found] = converted(document).data["tools"]["act"]["params"].values()
    return found


@pytest.mark.parametrize(
    ("name", "schema", "description", "expected"),
    [
        ("day", TEXT, "As YYYY-MM-DD.", "2027-01-05"),
        ("from", TEXT, "date format: dd/MM/yyyy", "05/01/2027"),
        ("rd", TEXT, "A date in the form of MM/DD/YY.", "01/05/27"),
        ("beginTime", TEXT, "开始时间，格式yyyy-MM-dd HH:mm:ss", "2027-01-05 00:00:00"),
        ("日期", TEXT, "格式：yyyy年MM月dd日", "2027年01月05日"),
        ("date", TEXT, "In format Y-m-d H:i:s", "2027-01-05 00:00:00"),
        ("since", TEXT, "ISO 8601: `YYYY-MM-DDTHH:MM:SSZ`.", "2027-01-05T00:00:00Z"),
        ("since", TEXT, "yyyy-MM-dd'T'HH:mm:ss.SSSZ", "2027-01-05T00:00:00.000+0000"),
        ("since", TEXT, "yyyy-MM-dd'T'HH:mm:ssXXX", "2027-01-05T00:00:00+00:00"),
        ("since", TEXT, "An RFC 3339 timestamp.", "2027-01-05T00:00:00+00:00"),
        ("since", TEXT, "An ISO 8601 date.", "2027-01-05"),
        ("since", TEXT, "For example 2015-12-31T23:59:00", "2027-01-05T00:00:00"),
        ("since", TEXT | {"example": "20190202"}, "", "20270105"),
        ("since", TEXT | {"example": "22/04/1983"}, "", "05/01/2027"),
        ("since", TEXT | {"format": "dateTime"}, "", "2027-01-05T00:00:00+00:00"),
        ("since", TEXT | {"format": "dd-mm-yyyy"}, "", "05-01-2027"),
        ("since", {"anyOf": [TEXT, {"type": "null"}]}, "As YYYY-MM-DD.", "2027-01-05"),
        ("days", array(TEXT), "Dates, as YYYYMMDD.", ["20270105"]),
        ("startDate", TEXT, "", "2027-01-05"),
        ("since", INTEGER, "A Unix timestamp.", YESTERDAY),
        ("since", INTEGER | {"format": "unix-time"}, "", YESTERDAY),
        ("since", INTEGER, "Milliseconds since the epoch.", YESTERDAY * 1000),
        ("start", INTEGER, "开始时间戳，单位毫秒", YESTERDAY * 1000),
        ("start", INTEGER | {"example": 1418556452651}, "A timestamp.", YESTERDAY * 1000),
        ("start", TEXT, "Start time, as an epoch timestamp.", str(YESTERDAY)),
        ("day", INTEGER, "日期 yyyyMMdd", 20270105),
        # What the document leaves open is not guessed.
        ("start", INTEGER, "A timestamp.", REFUSED),
        ("start", INTEGER, "Nanoseconds since the Unix epoch.", REFUSED),
        ("epochs", INTEGER, "How many epochs to train for.", REFUSED),
        ("start", TEXT, "As YYYY-MM-DD HH:MM:SS, in UTC.", "yesterday"),
        ("q", TEXT, "Words, or a date such as created:>YYYY-MM-DD.", "yesterday"),
        ("version", TEXT | {"example": "2020-01-01"}, "", "yesterday"),
        ("release_date", TEXT, "Sort by release date.", "yesterday"),
        ("candidate", TEXT, "", "yesterday"),
    ],
)
def test_yesterday_is_spelled_as_the_api_wants(name, schema, description, expected):
    assert sent(name, schema, description, "yesterday") == expected


@pytest.mark.parametrize(
    ("name", "schema", "description", "value"),
    [
        ("day", TEXT, "As YYYY-MM-DD, or `latest`.", "latest"),
        ("day", TEXT, "As dd/MM/yyyy.", "03/04/2027"),
        ("day", TEXT | {"example": "2020-01-01T10:00"}, "As YYYY-MM-DD.", "2027-01-05T09:30"),
        ("startDate", TEXT, "", "03/04/2027"),
        ("start", TEXT, "As YYYY-MM-DD[THH:MM].", "2027-01-05T09:30"),
        ("start", TEXT, "As YYYY-MM-DD, with or without a time.", "2027-01-05 09:30"),
        ("startDate", TEXT, "", "2027-01-05 00:00:00"),
        ("start", TEXT, "In ISO 8601.", "2027-01-05"),
        ("start", TEXT, "As YYYY-MM-DD or YYYY-MM-DD HH:MM.", "2027-01-05"),
        ("start", TEXT, "As yyyy-MM-ddTHH:mm:ss.SSSZ.", "2027-01-05T09:30:00.123Z"),
        ("state", TEXT, "状态（0正常 1停用）", "2"),
        ("since", INTEGER, "A Unix timestamp.", 5),
        ("country", TEXT | {"format": "country-code"}, "", "EU-WIDE"),
        ("currency", TEXT, "An ISO 4217 code, in lowercase.", "usd"),
        ("state", INTEGER, "0-禁用 1-启用", 7),
    ],
)
def test_a_value_that_the_document_allows_goes_out_as_it_came(name, schema, description, value):
    assert sent(name, schema, description, value) == value


@pytest.mark.parametrize(
    ("name", "description", "given", "expected"),
    [
        ("timeout", "How long to wait, in seconds.", "2 hours", 7200),
        ("timeout", "Time (minutes) to wait.", "2 hours", 120),
        ("ttl", "有效期，单位：毫秒", "3秒", 3000),
        ("keep", "The number of days to keep it.", "2 weeks", 14),
        ("delayMs", "", "2 s", 2000),
        ("radius", "In meters.", "2 km", 2000),
        ("radius", "In miles or kilometers.", "2 km", REFUSED),
        ("speed", "In meters per second.", "2 km", REFUSED),
        ("state", "状态 0-禁用 1-启用", "启用", 1),
        ("state", "订单状态：0->待付款；1->待发货；2->已发货", "待发货", 1),
        ("mode", "0=none (default), 1=random, 2=balanced", "None", 0),
        ("count", "From 1 - 20 items, 0 - 5 pages.", "items", REFUSED),
    ],
)
def test_units_and_codes_of_a_number(name, description, given, expected):
    assert sent(name, INTEGER, description, given) == expected


@pytest.mark.parametrize(
    ("values", "description", "meanings", "rest"),
    [
        (["d", "o"], "* `d` - Draft\n* `o` - Overdue", ["Draft", "Overdue"], None),
        ([0, 1], "状态（0正常 1停用）", ["正常", "停用"], "状态"),
        ([1, 2], "Kind: 1=Rye, 2=Oats. Ask first.", ["Rye", "Oats"], "Kind\nAsk first."),
        (
            ["a", "b"],
            "One of:\n- **a**: Ground, and\nthen sieved.\n- **b**: Whole.\nMore may come.",
            ["Ground, and then sieved.", "Whole."],
            "One of\nMore may come.",
        ),
    ],
)
def test_a_list_in_prose_gives_an_enum_its_meanings(values, description, meanings, rest):
    found = entry("kind", {"enum": values}, description)
    assert (list(found["enum"].values()), found.get("description")) == (meanings, rest)
    assert sent("kind", {"enum": values}, description, meanings[1]) == values[1]


def test_the_code_of_a_string_is_found_by_its_meaning():
    assert sent("state", TEXT, "状态（0正常 1停用）", "停用") == "1"


def test_inference_can_be_turned_off(cli, tmp_path):
    assert sent("day", TEXT, "As YYYY-MM-DD.", "yesterday", infer=False) == "yesterday"
    document = one("GET /", parameters=[param("day", description="As YYYY-MM-DD.")])
    (source := tmp_path / "api.json").write_text(json.dumps(document))
    for link in ([], ["--link"]):
        cli("import", source, "-o", tmp_path / "m.yaml", "--no-infer", "--force", *link)
        assert Toolbox.load(tmp_path / "m.yaml").check("act", {"day": "today"}).repairs == ()
    assert "day=today" in cli("call", source, "act", "day=today", "--dry-run", "--no-infer").stdout


def test_prose_that_only_mentions_values_is_left_alone():
    found = entry("sort", {"enum": ["asc", "desc"]}, "Either asc or desc. Default: asc")
    assert (found["enum"], found["description"][-3:]) == (["asc", "desc"], "asc")


def test_a_date_with_an_open_week_is_settled_by_the_name():
    day = TEXT | {"format": "date"}
    assert sent("created_after", day, "", "Friday") == "2027-01-01"
    assert sent("day", day, "", "Friday") is REFUSED
    box = Toolbox.load(one(requestBody=body(obj(due_date=day))), clock=lambda: NOW)
    assert box.check("act", {"due_date": "Friday"}).arguments == {"due_date": "2027-01-08"}


def test_hints_reach_shared_and_nested_schemas():
    schemas = {"Span": obj(start=TEXT | {"description": "The first date, as yyyyMMdd."})}
    document = one(requestBody=body(obj(spans=array(ref("Span")))), schemas=schemas)
    box = Toolbox.load(document, clock=lambda: NOW).bind(timezone="UTC")
    result = box.check("act", {"spans": [{"start": "yesterday"}]})
    assert result.arguments == {"spans": [{"start": "20270105"}]}


@pytest.mark.parametrize("infer", [True, False])
def test_prose_that_contradicts_the_format_is_said(infer):
    schema = TEXT | {"format": "date-time"}
    parameter = param("from", schema=schema, description="As dd-MM-yyyy.")
    conversion = converted(one("GET /grain", parameters=[parameter]), infer=infer)
    assert rules(conversion) == ["contradicted-format"]
    assert "dd-MM-yyyy" in conversion.diagnostics[0].message
    assert ("wire_format" in conversion.data["tools"]["act"]["params"]["from"]) == infer


def test_the_layout_of_an_example_that_its_format_refuses_is_kept():
    schema = TEXT | {"format": "date-time", "example": "2020-01-01 10:00:00"}
    assert sent("at", schema, "", "2027-01-05 09:30:00") == "2027-01-05 09:30:00"
    assert sent("at", schema, "", "yesterday 9:30am") == "2027-01-05 09:30:00"


def test_an_iso_example_does_not_overrule_the_other_iso_format():
    schema = TEXT | {"format": "date", "example": "2020-01-01T10:00:00.000Z"}
    assert sent("on", schema, "", "yesterday") == "2027-01-05"
    assert rules(converted(one("GET /", parameters=[param("on", schema=schema)]))) != []


def test_a_format_that_became_a_hint_is_still_told_to_the_model():
    assert entry("on", TEXT | {"format": "dd/mm/yyyy"}, "")["description"] == "Format: dd/mm/yyyy."
