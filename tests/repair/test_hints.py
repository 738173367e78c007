"""An `inferred` schema's format, unit and wire format help, and never block."""

import pytest

from tests.repair.probe import REFUSED, check, read, toolbox


def hint(type="string", **keywords):
    return {"type": type, "inferred": True, **keywords}


DAY = hint(format="date")
COMPACT = hint(format="date", wire_format="%Y%m%d")
EUROPEAN = hint(format="date", wire_format="%d/%m/%Y")
EPOCH = hint("integer", format="date-time", wire_format="unix")
YESTERDAY = 1799107200


@pytest.mark.parametrize(
    ("schema", "given", "want"),
    [
        (DAY, "yesterday", "2027-01-05"),
        (DAY, "2027/1/5", "2027-01-05"),
        (hint(format="date-time"), "2027-01-05", "2027-01-05T00:00:00+00:00"),
        (COMPACT, "yesterday", "20270105"),
        (COMPACT, "2027-01-05", "20270105"),
        (COMPACT, 20270105, "20270105"),
        (COMPACT | {"pattern": "^[0-9]{8}$"}, "昨天", "20270105"),
        (COMPACT | {"type": "integer"}, "2027-01-05", 20270105),
        (EUROPEAN, "2027-04-03", "03/04/2027"),
        (hint(wire_format="%Y-%m-%d %H:%M"), "2027-01-05T09:00:00+01:00", "2027-01-05 08:00"),
        (EPOCH, "yesterday", YESTERDAY),
        (EPOCH, str(YESTERDAY), YESTERDAY),
        (EPOCH | {"type": "string"}, "2027-01-05T00:00:00Z", str(YESTERDAY)),
        (hint("number", format="int64", wire_format="unix_ms"), "2027-01-05", YESTERDAY * 1000),
        (hint("integer", unit="second"), "2 hours", 7200),
        (hint(unit="second"), "2 hours", "7200"),
        ({"type": "array", "items": DAY}, ["today", "latest"], ["2027-01-06", "latest"]),
        ({"type": "array", "items": DAY}, "today", ["2027-01-06"]),
        ({"anyOf": [DAY, {"type": "null"}]}, "today", "2027-01-06"),
        ({"properties": {"on": COMPACT}}, {"on": "today", "n": 1}, {"on": "20270106", "n": 1}),
    ],
)
def test_what_a_hint_can_read_is_repaired_once(schema, given, want):
    result = check({"x": schema}, {"x": given})
    assert repr(result.arguments) == repr({"x": want})
    assert result.repairs
    assert check({"x": schema}, result.arguments).repairs == ()


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        *((DAY, text) for text in ("latest", "", "30d", "0000-00-00", "2027-01-05", "2027-01")),
        *((DAY, text) for text in ("now-1d", "-7d", "-7days", "now+1M-1d")),
        (DAY, "2027-01-01..2027-01-31"),
        (DAY | {"examples": ["2020-01-01T10:00:00"]}, "2027-01-05T09:30:00"),
        (DAY | {"examples": ["today"]}, "today"),
        (DAY | {"enum": ["today", "yesterday"]}, "yesterday"),
        (DAY | {"maxLength": 9}, "yesterday"),
        (hint(format="date-time"), "2027-01-05T09:30:00Z"),
        (hint(format="uuid"), "me"),
        (hint(unit="second"), "90"),
        (EUROPEAN, "03/04/2027"),
        (EPOCH, 0),
        (EPOCH | {"type": "string"}, str(YESTERDAY)),
        ({"anyOf": [DAY, {"type": "string"}]}, "today"),
        ({"type": "array", "items": DAY, "uniqueItems": True}, ["today", "2027-01-06"]),
    ],
)
def test_any_other_valid_value_goes_out_as_it_came(schema, given):
    result = check({"x": schema}, {"x": given})
    assert (result.arguments, result.repairs) == ({"x": given}, ())


@pytest.mark.parametrize("schema", [DAY, COMPACT, EPOCH])
@pytest.mark.parametrize("given", ["Friday", "03/04/2027", "next week", "10 days"])
def test_ambiguous_words_are_refused(schema, given):
    assert read(schema, given) is REFUSED


def test_a_hint_is_not_shown_as_a_rule():
    [tool] = toolbox({"x": COMPACT}).schemas("mcp")
    assert "format" not in tool["inputSchema"]["properties"]["x"]


def test_a_parameter_may_be_given_by_its_wire_name():
    params = {
        "city": {"type": "string", "wire": "城市"},
        "top": {"type": "integer", "wire": "$top"},
    }
    result = check(params, {"城市": "上海", "$top": 5})
    assert result.arguments == {"city": "上海", "top": 5}
    assert [repair.given for repair in result.repairs] == ["城市", "$top"]
    assert not check(params, {"城市": "上海", "city": "北京", "top": 5}).ok


def test_a_wire_name_that_is_shared_or_fixed_stays_unknown():
    params = {
        "old": {"type": "string", "wire": "id", "in": "query", "optional": True},
        "new": {"type": "string", "wire": "id", "optional": True},
        "key": {"wire": "api-key", "value": "k"},
    }
    assert not check(params, {"id": "1"}).ok
    assert not check(params, {"api-key": "1"}).ok
