import random
import subprocess
import sys

import pytest

from reach_manifest import Limits
from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock
from reach_manifest.expressions import (
    ExpressionError,
    MissingField,
    MissingVariable,
    analyse,
    bounded,
    escape,
    evaluate,
    expand,
    probe,
    render_template,
)

DATA = """{
    "items": [{"id": 1, "price": "2.50", "user": {"name": "李"}}, {"id": 2, "price": 19.90}],
    "price": "189.50", "none": null, "text": "a\\nb", "sly": "${HOME} {{ 1 + 1 }}"
}"""
SCOPE = {"data": jsondata.loads(DATA), "args": {"dollars": 19.99}}


def ignore(name, value):
    pass


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("{{ data.items[0].id }}", 1),
        ("{{ data.items[0].id }}\n", 1),
        ("#{{ data.items[0].id }}", "#1"),
        ("{{ data.items | map(attribute='id') }}", [1, 2]),
        ("{{ data.none }}", None),
        ("{{ null }}", None),
        ("{{ 1 if data.missing }}", None),
        ("a{{ 1 if false }}", "a"),
        ("{{ data.missing.deep | default(3) }}", 3),
        ("{{ data.missing or 'x' }}", "x"),
        ("{{ data.items[0].items() | length }}", 3),
        ("{{ data.price * 3 }}", 568.5),
        ("{{ args.dollars * 100 }}", 1999),
        ("{{ (args.dollars * 100) | round | int }}", 1999),
        ("{{ 2.675 | round(2) }}", 2.68),
        ("{{ data.price > 30 }}", True),
        ("{{ data.items | sum('price') }}", 22.4),
        ("{{ data.items | selectattr('price', 'gt', 3) | length }}", 1),
        ("{{ ['9.5', '100.00', 20] | max }}", "100.00"),
        ("{{ ['B', '10', 'a', '9'] | sort }}", ["9", "10", "a", "B"]),
        ("{{ (data.items | min(attribute='price')).id }}", 1),
        ("{{ data.items | sort(true, attribute='price,id') | map(attribute='id') }}", [2, 1]),
        ("{{ [] | max or 0 }}", 0),
        ("{{ '-2.5' | abs }}", 2.5),
        ("{{ ('{\"a\": [1]}' | fromjson).a }}", [1]),
        ("{{ 'x' | int(0) }}", 0),
        ("{{ '-' * 3 }}", "---"),
        ("{{ data.none }} {{ true }} {{ [1, 'é'] }}", 'null true [1,"é"]'),
        ("{{ 'is ' ~ false }}", "is false"),
        ("{{ [true, none] | join('/') }}", "true/null"),
        ("${{ data.items[1].price }}", "$19.90"),
        ("{{ '<' | tojson }}", '"<"'),
        ("{{ data.sly }}", "${HOME} {{ 1 + 1 }}"),
        ("${HOME}", "${HOME}"),
    ],
)
def test_evaluate(source, value):
    assert evaluate({"a": [source]}, SCOPE) == {"a": [value]}


@pytest.mark.parametrize(
    "source",
    [
        "{{ data.missing }}",
        "{{ data.keys }}",
        "{{ data.text.title }}",
        "{{ data.text.__class__ }}",
        "{{ data.none.deep }}",
        "{{ data.items[5].id }}",
        "{{ [data.missing] }}",
        "{{ data.missing + 1 }}",
        "{{ data.missing | length }}",
        "{{ data.missing.lower() }}",
        "id-{{ data.missing }}",
        "{% for row in data.missing %}{% endfor %}",
    ],
)
def test_a_missing_field_cannot_be_sent_but_can_be_probed(source):
    with pytest.raises(MissingField, match="is missing"):
        evaluate(source, SCOPE)
    assert probe(source, SCOPE) is None


@pytest.mark.parametrize(
    "condition",
    ["data.x > 30", "data.x.y != 0", "data.x not in [0]", "data.x | length < 1", "data.none < 1"],
)
def test_a_test_of_a_missing_field_is_false(condition):
    assert probe(f"{{{{ {condition} }}}}", SCOPE) is False
    assert probe(f"{{{{ {condition} or 'next' }}}}", SCOPE) == "next"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ a b }}", "line 1"),
        ("{{ 1 | nope }}", "nope"),
        ("{{ '2027' | date }}", "not a date"),
        ("{{ 'x' | fromjson }}", "not JSON"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ '1,299' * 3 }}", "not a number"),
        ("{{ '1,299' | float }}", "not a number"),
        ("{{ data.price + data.price }}", "unclear"),
        ("{{ data.items.pop() }}", "cannot be called"),
        ("{{ 9 ** 999999999 }}", "above"),
        ("{{ '-' * 10 ** 9 }}", "above"),
        ("{{ 'a' | center(10 ** 9) }}", "above"),
        ("{{ 'a'.zfill(10 ** 9) }}", "above"),
        ("{{ '%999999999d' % 1 }}", "above"),
        ("{{ '{:999999999}'.format(1) }}", "above"),
        ("{{ '{:{}}'.format(1, 999999999) }}", "width"),
        ("{{ '%*d' | format(999999999, 1) }}", "width"),
        ("{{ ('-' * 99999) | replace('-', '=' * 99999) }}", "builds more"),
        ("{{ ('-' * 99999).join(range(99999)) }}", "builds more"),
        ("{{ ('\\n' * 99999) | indent(99999) }}", "builds more"),
        ("{{ ['-' * 99999] * 99999 }}", "builds more"),
        (
            "{% set n = namespace(s='ab') %}"
            "{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "builds more",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "too deeply"),
    ],
)
def test_mistakes_and_excesses_are_clear_errors(source, message):
    with pytest.raises(ExpressionError, match=message):
        probe(source, SCOPE)


def test_nested_loops_run_out_of_time():
    loop = "{% for _ in range(99999) %}"
    with bounded(Limits(template_seconds=0.05)), pytest.raises(ExpressionError, match="runs for"):
        render_template(loop * 3 + "{% endfor %}" * 3, {})


def test_a_template_stops_at_its_limit():
    assert render_template("{% for n in range(99999) %}ab{% endfor %}", {}, limit=5) == "ababab"


@pytest.mark.parametrize(
    ("source", "value", "read"),
    [
        ("${KEY}", "{{ 1 }}${EMPTY}", ["KEY"]),
        ("${KEY} {{ 2 }}", "{{ 1 }}${EMPTY} 2", ["KEY"]),
        ("${EMPTY}", "", ["EMPTY"]),
        ("${EMPTY:-a:b}/${UNSET:-}", "a:b/", ["EMPTY", "UNSET"]),
        ("$${KEY} $KEY", "${KEY} $KEY", []),
        ("{{ data.sly }}", "${HOME} {{ 1 + 1 }}", []),
        ("{{ args.token or '${UNSET:-shared}' }}", "shared", ["UNSET"]),
        ("{{ args.dollars or '${UNSET}' }}", 19.99, []),
    ],
)
def test_expand(monkeypatch, source, value, read):
    monkeypatch.setenv("KEY", "{{ 1 }}${EMPTY}")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)
    seen = {}
    assert expand(source, SCOPE, seen.__setitem__) == value
    assert list(seen) == read


@pytest.mark.parametrize("source", ["${UNSET}", "{{ 1 }} ${UNSET}"])
def test_an_unset_variable_is_named(monkeypatch, source):
    monkeypatch.delenv("UNSET", raising=False)
    with pytest.raises(MissingVariable) as raised:
        expand(source, {}, ignore)
    assert raised.value.name == "UNSET"


def test_escape_round_trips_any_text():
    pieces = [*"${}%#\\\"'\r\n\t\0 中😀\u2028\ud800", "${HOME}", "{{", "}}", "{% raw %}", "$${"]
    rng = random.Random(6)
    for _ in range(400):
        text = "".join(rng.choices(pieces, k=rng.randrange(9)))
        assert expand(escape(text), {}, ignore) == text
    assert escape("costs $5 {each}") == "costs $5 {each}"


def test_plain_text_needs_no_jinja():
    script = (
        "import sys; from reach_manifest.expressions import escape, expand;"
        "escape('{{'); expand('${X:-1}', {}, print); assert 'jinja2' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ data.items | table('id', who='user.name') }}", "id|who\n1|李\n2|"),
        ("{{ [{'a': 'x|y'}, {'b': data.text}] | table }}", 'a|b\n"x|y"|\n|"a\\nb"'),
        ("{{ [] | table }}", "(no rows)"),
        ("{{ '1234.505' | money('usd') }}", "1,234.51 USD"),
        ("{{ 1999 | money('USD', minor=true) }}", "19.99 USD"),
        ("{{ 1999 | money('JPY', minor=true) }}", "1,999 JPY"),
        ("{{ '2027-01-01T20:00:00Z' | date }}", "2027-01-02"),
        ("{{ 1798833600000 | date('%d %H:%M') }}", "02 04:00"),
        ("{{ '20270101' | date }}", "2027-01-01"),
        ("{{ 20270101 | date }}", "2027-01-01"),
        ("{{ '20270101153000' | date('%d %H:%M') }}", "01 15:30"),
        ("{{ 202701011530 | date('%d %H:%M') }}", "01 15:30"),
        ("{{ -315619200000 | date }}", "1960-01-01"),
        ("{{ '' | line or 'none' }}", "none"),
        ("{{ data.none | trim }}", "null"),
        ("{{ '一二三四五六' | truncate(4) }}", "一二三…"),
        ("{{ data.text }}", "a\nb"),
        ("{% for t in [data.text] %}- {{ t }}{% endfor %}", "- a\n  > b"),
        ("{% for t in [1] %}{{ t ~ '\\n' ~ t }}{% endfor %}", "1\n1"),
    ],
)
def test_printing(source, text):
    assert render_template(source, SCOPE, clock=Clock(timezone="Asia/Shanghai")) == text


def test_analyse_finds_problems_and_fields():
    source = (
        "{% for row in args.rows %}{{ loop.index }} {{ row.id | tabel }}{% endfor %}\n"
        "{{ arg.x }} {{ steps['sky'].high is evn }} {{ args.get('y') }}"
    )
    found = analyse(source, {"args", "steps"})
    assert [(problem.line, problem.message) for problem in found.problems] == [
        (2, "Unknown name `arg`. Did you mean `args`?"),
        (1, "Unknown filter `tabel`. Did you mean `table`?"),
        (2, "Unknown test `evn`. Did you mean `even`?"),
    ]
    assert found.fields == (
        ("args", "rows", 1),
        ("loop", "index", 1),
        ("arg", "x", 2),
        ("steps", "sky", 2),
    )
    assert [problem.line for problem in analyse("a\n{% if %}", ()).problems] == [2]
