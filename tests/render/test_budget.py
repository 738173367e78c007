import random
import re

import pytest

from reach_manifest.core.result import Note, Rows

ROWS = [{"id": f"row{n}.", "text": f"{n} " * 20 + "end"} for n in range(300)]


def test_a_list_is_cut_at_whole_rows_and_its_neighbours_survive(show):
    data = {"items": ROWS, "cursor": "abc"}
    rendered = show(data, budget=2000)
    *_, last_row, cursor, told = rendered.text.splitlines()
    shown = int(re.search(r"showing (\d+) of 300 rows of `items`", told)[1])
    assert last_row.strip() == "|".join(ROWS[shown - 1].values())
    assert (cursor, rendered.data, rendered.truncated) == ("cursor: abc", data, True)
    assert len(rendered.text) > 1600


@pytest.mark.parametrize(
    ("data", "told"),
    [
        ("line\n" * 9999, r"line\n\[Note: Cut to fit, showing the first \d+ characters"),
        ({"id": 1, "a b": "x" * 9999}, r'\d+ of 9999 characters of `"a b"`'),
        ([{"t": "x" * 9999}] * 2, r"1 of 2 rows; \d+ of 9999 characters of `\[0\].t`"),
        ({f"k{n}": n for n in range(9999)}, r"(\d+) of 9999 fields \(not k\1, "),
    ],
    ids=["text", "field", "row", "map"],
)
def test_every_cut_is_told(show, data, told):
    rendered = show(data, budget=1000)
    assert re.search(told, rendered.text)
    assert rendered.truncated


def test_a_long_summary_is_cut_and_says_so(show):
    rendered = show(ROWS, summary="{{ data | table }}", budget=1000)
    assert re.search(r"end\n\[Note: Cut to fit", rendered.text)


def test_a_cut_change_is_not_to_be_repeated(show):
    assert "do not repeat" in show(ROWS, effect="write").text


def test_very_deep_data_is_cut(show):
    data = 1
    for _ in range(5000):
        data = {"a": [data]}
    assert show(data).truncated


def test_what_cannot_be_printed_fails_no_call(show):
    assert "The call succeeded" in show({"n": 10**5000}).text


def test_rows_that_select_filters_away_are_an_empty_answer(show):
    rendered = show(ROWS, select="[?id=='x']", rows=Rows(path=(), skipped=0, more=False))
    assert "the answer is empty" in rendered.text


def anything(rng, depth=4):
    kind = rng.randrange(5) if depth else 0
    width = rng.choice([0, 1, 2, 3, 9])
    if kind in (1, 2):
        return [anything(rng, depth - 1) for _ in range(width)]
    if kind in (3, 4):
        return {
            rng.choice("abc.|\n") * rng.choice([1, 2, 300]): anything(rng, depth - 1)
            for _ in range(width)
        }
    return rng.choice([None, 1.5, 10**50, "", "中\n" * rng.choice([1, 99, 999]), "\ud800"])


def test_any_data_keeps_to_any_budget_and_keeps_its_notes(show):
    rng = random.Random(6)
    for _ in range(500):
        budget = rng.choice([0, 1, 40, 500, 2000])
        rendered = show(anything(rng), budget=budget, notes=(Note("Saved as a.pdf."),))
        rendered.text.encode()
        if budget >= 500:
            assert "[Note: Saved as a.pdf.]" in rendered.text
            assert rendered.truncated == ("Cut to fit" in rendered.text)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"select": "page.items[].{id: id, text: text}"},
        {"summary": "{% for r in data.page.items %}{{ r.id }} {{ r.text }}\n{% endfor %}"},
        {"summary": "{{ data.page.items | table }}"},
        {"summary": "{{ data.nope }}"},
    ],
)
@pytest.mark.parametrize("budget", [700, 3000])
@pytest.mark.parametrize("beside", ["", "x" * 9000], ids=["alone", "crowded"])
def test_reading_on_sees_every_row_once(show, keys, budget, beside):
    rows = [*ROWS[:30], {"id": "row999.", "text": "long " * 2000}, *ROWS[30:90]]
    seen, skipped = [], 0
    while skipped is not None:
        fetched = rows[skipped : skipped + 40]
        text = show(
            {"beside": beside, "page": {"items": fetched}},
            rows=Rows(path=("page", "items"), skipped=skipped, more=skipped + 40 < len(rows)),
            budget=budget,
            **keys,
        ).text
        seen += re.findall(r"row\d+\.", text)
        found = re.search(r"skip_rows=(\d+)", text)
        assert not found or int(found[1]) > skipped
        skipped = found and int(found[1])
    assert seen == [row["id"] for row in rows]


@pytest.mark.parametrize(
    ("rows", "skipped", "more", "told"),
    [
        ([1], 5, True, "rows 6 to 6. For more, call again with the same arguments and skip_rows=6"),
        ([1], 5, False, "the last ones"),
        ([], 5, False, "no rows after the first 5"),
        ([], 0, True, "held no rows, but more follow"),
    ],
)
def test_the_end_of_paging(show, rows, skipped, more, told):
    rendered = show(rows, rows=Rows(path=(), skipped=skipped, more=more))
    assert told in rendered.text
    assert not rendered.truncated
