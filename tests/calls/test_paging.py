"""Reading on through pages shows every row once."""

import re

import pytest

from reach_manifest import Limits
from tests.servers import Reply

ROWS = [{"id": f"row{n:03}", "note": "x" * 40} for n in range(1, 96)]
INTEGER = {"type": "integer", "optional": True}


def by_link(seen):
    page = int(seen.query.get("page", 1))
    more = {"link": f'</other?page={page + 1}>; rel="next", </?page=10>; rel="last"'}
    return Reply(ROWS[page * 10 - 10 : page * 10], headers=more if page < 10 else {})


def by_url(seen):
    start = int(seen.query.get("start", 0))
    return {
        "results": ROWS[start : start + 10],
        "next": f"?start={start + 10}" if start < 90 else None,
    }


def by_number(seen):
    page = int(seen.query.get("page", 1))
    return ROWS[page * 10 - 10 : page * 10]


def by_cursor(seen):
    start = int(seen.query.get("after", "row0")[3:])
    return {"data": ROWS[start : start + 10], "has_more": start < 90}


STYLES = {
    "link": (by_link, {"paginate": {"next": "link"}}),
    "url": (by_url, {"paginate": {"items": "results", "next": "{{ data.next }}"}}),
    "number": (
        by_number,
        {
            "params": {"page": INTEGER},
            "paginate": {"param": "page", "next": "{{ args.page + 1 if data }}"},
        },
    ),
    "cursor": (
        by_cursor,
        {
            "paginate": {
                "items": "data",
                "param": "after",
                "next": "{{ data.data[-1].id if data.has_more }}",
            }
        },
    ),
    "summary": (
        by_link,
        {
            "paginate": {"next": "link"},
            "summary": "{% for r in data %}{{ r.id }} {{ r.note }}\n{% endfor %}",
        },
    ),
}


def read_all(toolbox):
    shown, arguments = [], {}
    for _ in range(30):
        result = toolbox().call("t", arguments)
        assert result.ok, result.text
        shown += re.findall(r"row\d+", result.text)
        if not (more := re.search(r"skip_rows=(\d+)", result.text)):
            return shown
        arguments = {"skip_rows": int(more[1])}
    raise AssertionError("the reading never ends")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("budget", [900, 8000])
@pytest.mark.parametrize("same_process", [True, False])
def test_every_row_is_shown_once(api, load, style, budget, same_process):
    answer, keys = STYLES[style]
    api.answer(answer)

    def fresh():
        return load({"t": {"http": "GET /", **keys}}, limits=Limits(text_chars=budget))

    box = fresh()
    assert read_all(lambda: box if same_process else fresh()) == [row["id"] for row in ROWS]


def test_a_bookmark_saves_reading_earlier_pages_for_its_own_caller(api, load):
    api.answer(by_link)
    box = load({"t": {"http": "GET /", "paginate": {"next": "link", "max_pages": 2}}})
    first = box.bind(caller="alice").call("t")
    assert (first.data, first.caveats) == (ROWS[:20], ("More pages follow.",))
    for caller in ("alice", "bob"):
        assert box.bind(caller=caller).call("t", {"skip_rows": 20}).data == ROWS[20:40]
    assert [seen.query.get("page", "1") for seen in api.seen] == list("12341234")


def test_a_page_that_fails_keeps_the_rows_before_it(api, load):
    api.answer(by_link, Reply({}, 400))
    result = load({"t": {"http": "GET /", "paginate": {"next": "link"}}}).call("t")
    assert result.data == ROWS[:10]
    assert "could not be read" in result.text
    assert "skip_rows=10" in result.text


def test_a_next_link_stays_on_the_origin(api, other_api, load):
    api.answer(Reply(ROWS[:2], headers={"link": f"<{other_api.url}/>; rel=next"}))
    result = load({"t": {"http": "GET /", "paginate": {"next": "link"}}}).call("t")
    assert "There may be more rows" in result.text
    assert not other_api.seen


def test_a_page_that_leads_to_itself_is_read_once(api, load):
    api.answer(Reply(ROWS[:2], headers={"link": "</>; rel=next"}))
    assert load({"t": {"http": "GET /", "paginate": {"next": "link"}}}).call("t").data == ROWS[:2]


def test_a_list_that_is_left_out_is_empty(api, load):
    api.answer({"code": 0, "data": {"has_more": False}})
    tool = {"http": "GET /", "paginate": {"next": "link", "items": "data.items"}}
    assert "the answer is empty" in load({"t": tool}).call("t").text


def test_wrong_items_fail_and_name_the_lists(api, load):
    api.answer({"rows": [1], "others": [2]})
    result = load({"t": {"http": "GET /", "paginate": {"next": "link", "items": "typo"}}}).call("t")
    assert result.outcome == "tool_failed"
    assert "such as rows, others" in result.text


@pytest.mark.parametrize("answer", [{"rows": [1], "others": [2]}, {"id": 1, "tags": [1]}, "text"])
def test_an_inferred_rule_never_fails_a_read(api, load, answer):
    api.answer(answer)
    rule = {"next": "{{ data.next.href }}", "items": "typo", "inferred": True}
    assert load({"t": {"http": "GET /", "paginate": rule}}).call("t").data == answer


@pytest.mark.parametrize(
    "answer",
    [
        Reply([1, 2], headers={"x-total-count": "2"}),
        Reply([1, 2], headers={"link": "</?page=1>; rel=first"}),
        {"rows": [1, 2], "has_more": False},
    ],
)
def test_a_counted_rule_ends_where_the_answer_says_so(api, load, answer):
    api.answer(answer)
    rule = {"param": "page", "next": "{{ args.page + 1 }}", "max_pages": 1}
    assert load({"t": {"http": "GET /", "paginate": rule}}).call("t").caveats == ()


def test_a_default_rule_invents_no_rows_for_one_record(api, load):
    api.answer(record := {"id": 7, "labels": []})
    result = load({"t": {"http": "GET /"}}, {"defaults": {"paginate": {"next": "link"}}}).call("t")
    assert (result.data, result.text) == (record, "id: 7\nlabels: []")


def test_what_stands_beside_the_rows_is_merged_and_no_stale_cursor_shown(api, load):
    api.answer(
        {"data": [1], "included": ["a"], "errors": [], "next": "?after=c1"},
        {"data": [2], "included": ["a", "b"], "errors": ["late"], "next": "?after=c2"},
    )
    rule = {"next": "{{ data.next }}", "max_pages": 2}
    result = load({"t": {"http": "GET /", "paginate": rule}}).call("t")
    assert result.text.startswith("data: [1, 2]\nincluded: [a, b]\nerrors: [late]\n[Note")


def test_a_limit_is_a_limit(api, load):
    api.answer(by_link)
    tool = {"http": "GET /", "params": {"limit": INTEGER}, "paginate": {"next": "link"}}
    result = load({"t": tool}).call("t", {"limit": 3})
    assert (result.data, len(api.seen)) == (ROWS[:3], 1)
    assert "skip_rows=3" in result.text


@pytest.mark.parametrize("max_pages", [1, 20])
def test_an_api_that_repeats_its_last_page_repeats_no_row(api, load, max_pages):
    api.answer(lambda seen: ROWS[:10] if seen.query.get("page", "1") == "1" else ROWS[10:15])
    keys = STYLES["number"][1]
    box = load(
        {"t": keys | {"http": "GET /", "paginate": keys["paginate"] | {"max_pages": max_pages}}}
    )
    assert read_all(lambda: box) == [row["id"] for row in ROWS[:15]]


def test_a_numeric_cursor_leads_past_an_empty_page(api, load):
    api.answer({"rows": [1], "next": 7}, {"rows": [], "next": 9}, {"rows": [2]})
    tool = {"http": "GET /", "paginate": {"param": "after", "next": "{{ data.next }}"}}
    assert load({"t": tool}).call("t").data == {"rows": [1, 2]}


def test_an_offset_starts_at_zero_whatever_its_name(api, load):
    api.answer(lambda seen: ROWS[:25][int(seen.query.get("pageOffset", 0)) :][:10])
    rule = {"param": "pageOffset", "next": "{{ args.pageOffset+data|length }}"}
    box = load({"t": {"http": "GET /", "params": {"pageOffset": INTEGER}, "paginate": rule}})
    assert box.call("t", {"skip_rows": 5.0}).data == ROWS[5:25]


def test_the_rows_stay_where_the_first_page_had_them(api, load):
    api.answer({"rows": [1], "next": "?p=2"}, {"rows": [2], "warnings": ["slow"]})
    tool = {"http": "GET /", "paginate": {"next": "{{ data.next }}"}}
    assert load({"t": tool}).call("t").data["rows"] == [1, 2]


def test_a_later_page_without_rows_is_not_taken_for_the_end(api, load):
    api.answer(by_link, Reply(b"Down for maintenance", headers={"content-type": "text/html"}))
    result = load({"t": {"http": "GET /", "paginate": {"next": "link"}}}).call("t")
    assert result.data == ROWS[:10]
    assert "There may be more rows" in result.text


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ('</a>; rel="prev", </b?f=x;y,z>; title="More"; REL="last next"', "/b?f=x;y,z"),
        ("</a>; rel=next-archive, </b?q=键>; rel=next", "/b?q=%E9%94%AE"),
    ],
)
def test_link_headers(api, load, link, target):
    api.answer(Reply([1], headers={"link": link.encode().decode("latin-1")}), [2])
    assert load({"t": {"http": "GET /", "paginate": {"next": "link"}}}).call("t").data == [1, 2]
    assert api.seen[1].target == target


def test_going_on_after_the_list_was_read_anew_says_that_it_had_changed(api, load):
    rule = {"next": "link", "max_pages": 1}
    box = load({"t": {"http": "GET /", "paginate": rule}})
    api.answer(
        *(Reply(ROWS[n : n + 5], headers={"link": "</?after=x>; rel=next"}) for n in (0, 5, 10))
    )
    box.call("t")
    box.call("t")
    assert "rows may be missed" in box.call("t", {"skip_rows": 5}).caveats[0]


@pytest.mark.parametrize("count", [3, 9])
def test_a_total_that_is_the_pages_own_length_is_checked(api, load, count):
    def answer(seen):
        rows = [*range(count)][int(seen.query.get("page", 1)) * 3 - 3 :][:3]
        return {"total": len(rows), "rows": rows}

    api.answer(answer)
    rule = {"param": "page", "next": "{{ args.page + 1 }}", "max_pages": 1 if count == 3 else 5}
    result = load({"t": {"http": "GET /", "paginate": rule}}).call("t")
    assert (result.data["rows"], result.caveats) == ([*range(count)], ())


def test_a_reading_that_starts_midway_is_not_said_to_fall_short(api, load):
    api.answer(Reply(ROWS[:5], headers={"x-total-count": "45"}))
    tool = {"http": "GET /", "params": {"page": INTEGER}, "paginate": {"next": "link"}}
    assert load({"t": tool}).call("t", {"page": 9}).caveats == ()


@pytest.mark.parametrize(
    ("page", "first", "said"),
    [
        (1, {}, "rows 1 to 10 of 95. For more"),
        (2, {}, "rows 1 to 10, counted from the given `page`. For more"),
        (10, {}, "rows 1 to 5, counted from the given `page`, the last ones."),
        (1, {"minimum": 0}, "rows 1 to 10, counted from the given `page`. For more"),
    ],
)
def test_rows_of_a_chosen_page_are_placed_in_the_whole_list(api, load, page, first, said):
    api.answer(lambda seen: Reply(by_number(seen), headers={"x-total-count": "95"}))
    rule = {"param": "page", "next": "{{ args.page + 1 if data | length == 10 }}", "max_pages": 1}
    tool = {"http": "GET /", "params": {"page": INTEGER | first}, "paginate": rule}
    assert said in load({"t": tool}).call("t", {"page": page}).text


def test_page_1_is_not_taken_for_the_start_of_pages_that_were_inferred(api, load):
    api.answer(lambda seen: ROWS[:15][int(seen.query["page"]) * 10 :][:10])  # they count from 0
    rule = {"param": "page", "next": "{{ args.page + 1 if data | length == 10 }}", "inferred": True}
    tool = {"http": "GET /", "params": {"page": INTEGER}, "paginate": rule}
    text = load({"t": tool}).call("t", {"page": 1}).text
    assert "rows 1 to 5, counted from the given `page`" in text


def test_skipping_past_the_end_tells_how_many_rows_there_are(api, load):
    api.answer(by_link)
    tool = {"http": "GET /", "paginate": {"next": "link"}}
    assert "no rows after the first 95." in load({"t": tool}).call("t", {"skip_rows": 400}).text


def test_a_cut_summary_keeps_its_footer_and_says_what_that_is_of(api, load):
    api.answer(by_link)
    summary = "{% for r in data %}{{ r.id }} {{ r.note }}\n{% endfor %}Total: {{ data | length }}"
    tool = {"http": "GET /", "paginate": {"next": "link", "max_pages": 20}, "summary": summary}
    text = load({"t": tool}, limits=Limits(text_chars=900)).call("t").text
    assert "Total: 95\n" in text
    assert "from the rows is of rows 1 to 95" in text
