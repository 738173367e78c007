"""JMESPath on decimal strings, as a manifest's `select` and as a model's query."""

import random
import re
from decimal import Decimal

import pytest

from reach_manifest import Catalog, Limits

AMOUNTS = ["69.58", "500.00", "1200.10", "-3.20", "0.10"]
DATA = {
    "rows": [{"id": n, "amount": amount, "late": n > 2} for n, amount in enumerate(AMOUNTS)],
    "formatted": ["1,200.10", "69.58"],
    "priced": ["$1200", "$69"],
    "gaps": ["N/A", "69.58", "1200.10"],
    "names": ["bo", "7", "al"],
    "days": ["2026-12-31", "2027-01-02"],
    "times": ["2027-01-02T09:00:00+08:00", "2027-01-02T02:00:00Z", "2027-01-02T02:00:00.5Z"],
    "written": ["31/12/2026", "02/01/2027"],
    "mailed": ["Thu, 31 Dec 2026 10:00:00 GMT", "Sat, 02 Jan 2027 10:00:00 GMT"],
    "issues": [{"state": "open", "user": {"name": "li"}, "tags": [{"name": "bug"}], "ok": "true"}],
    "versions": ["1.1", "1.10"],
    "floats": [0.1, 0.2],
    "long": ["12345678901234567890123456789012.34", "0.01"],
    "padding": "x" * 2000,
}
TOOL = {"description": "Get the report.", "http": "GET /report"}


@pytest.fixture
def query(load, api):
    def run(expression, data=DATA):
        api.answer(data)
        catalog = Catalog(load({"get": TOOL}, limits=Limits(text_chars=1000)), search=False)
        key = re.search(r"id=(\w+)", catalog.call("get").text)[1]
        return catalog.call("read_result", {"id": key, "query": expression})

    return run


@pytest.fixture
def select(load, api):
    api.answer(DATA)
    return lambda expression: load({"get": TOOL | {"select": expression}}).call("get")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("rows[?amount > '500'].id", "[2]"),
        ("rows[?amount >= `500`].id", "[1, 2]"),
        ("rows[?amount == `69.58`].id", "[0]"),
        ("rows[?id == '3'].id", "[3]"),
        ("rows[?contains(['1', '4'], id)].id", "[1, 4]"),
        ("sum(rows[].amount)", "1766.58"),
        ("sum(rows[1:3].to_number(amount))", "1700.10"),
        ("sum(floats)", "0.3"),
        ("sum(long)", "12345678901234567890123456789012.35"),
        ("avg(rows[1:3].amount)", "850.05"),
        ("sort_by(rows, &amount)[].id", "[3, 4, 0, 1, 2]"),
        ("[max_by(rows, &amount).id, min_by(rows, &amount).id]", "[2, 3]"),
        ("[max(rows[].amount), min(rows[].amount)]", '["1200.10", "-3.20"]'),
        ("sort(names)", '["7", al, bo]'),
        ("names[?@ > 'b']", "[bo]"),
        ("days[?@ >= '2027']", "[2027-01-02]"),
        ("versions[?contains(['1.1'], @)]", '["1.1"]'),
        ("days[0][:4]", "2026"),
        ("length(times[?@ > '2027-01-02T09:30:00+08:00'])", "2"),
        ("length(times[?@ == '2027-01-02T01:00:00Z'])", "1"),
        ("length(times[?@ < '2027-01-02 03:00'])", "2"),
        ("length(times[?@ >= '2027-01-02' && '2027-01-03' > @])", "3"),
        ("[min(times), max(times)]", "[2027-01-02T09:00:00+08:00, 2027-01-02T02:00:00.5Z]"),
        ("length(issues[?state == 'closed' || user == `null` || tags == `[]`])", "0"),
        ("length(issues[?contains(tags[].name, 'bug')])", "1"),
    ],
)
def test_right(query, select, expression, text):
    assert query(expression).text == select(expression).text == text


@pytest.mark.parametrize(
    "expression",
    [
        "formatted[?@ > '500']",
        "sum(formatted[].to_number(@))",
        "sum(formatted)",
        "max(priced)",
        "priced[?@ > '$500']",
        "gaps[?@ > '500']",
        "gaps[?@ > `500`]",
        "sort(gaps)",
        "max(written)",
        "written[?@ > '2027-01-01']",
        "sort(mailed)",
        "sum(rows[].late)",
        "to_array(&rows)",
    ],
)
def test_refused(query, select, expression):
    assert query(expression).error.kind == "invalid_arguments"
    assert "select failed" in select(expression).text


@pytest.mark.parametrize(
    ("expression", "told"),
    [
        ("rows[?amount == '500']", "one number but two texts"),
        ("rows[?late == 'true']", "where there is true"),
        ("issues[?ok == `true`]", "where there is the text 'true'"),
        ("issues[?state != 'Open']", "where there is the text 'open'"),
        ("issues[?contains(['OPEN', 'NEW'], state)]", "'OPEN'"),
        ("issues[?user == 'li']", "an object with name"),
        ("issues[?tags == 'bug']", "a list"),
        ("issues[?contains(tags, 'bug')]", "an object with name"),
        ("times[?@ == '2027-01-02']", "starts_with"),
        ("times[?@ <= '2027-01-02']", "lies within"),
        ("days[?'2026-12' < @]", "lies within"),
    ],
)
def test_a_models_comparison_that_only_the_spelling_would_fail_is_refused(query, expression, told):
    result = query(f"length({expression})")
    assert result.error.kind == "invalid_arguments"
    assert told in result.text


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_numbers_and_decimal_strings_agrees_with_decimal(query, seed):
    chance = random.Random(seed)
    values = [
        Decimal(chance.randint(-(10**7), 10**7)).scaleb(-chance.randrange(4)) for _ in range(300)
    ]
    data = [chance.choice([str, float])(value) for value in values]
    assert Decimal(query("sum(@)", data).text) == sum(values)
    assert [Decimal(str(value)) for value in query("sort(@)", data).data] == sorted(values)
    assert query(f"length([?@ < '{values[0]}'])", data).data == sorted(values).index(values[0])
