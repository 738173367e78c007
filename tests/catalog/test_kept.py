import re
import time

import pytest

from reach_manifest import Catalog, Limits

BUDGET = 1000
ROWS = [{"id": f"row{n}.", "total": n, "memo": f"第{n}单" * 5} for n in range(120)]
TOOLS = {
    "list_orders": {"description": "List the orders.", "http": "GET /orders"},
    "close_day": {"description": "Close the day.", "http": "POST /close", "approval": "none"},
}


@pytest.fixture(params=["memory", "redis"])
def store(request):
    return request.getfixturevalue("redis").url if request.param == "redis" else None


@pytest.fixture
def catalog_with(load):
    def build(store=None, **bounds):
        box = load(TOOLS, store=store, limits=Limits(text_chars=BUDGET, **bounds))
        return Catalog(box, search=False)

    return build


@pytest.fixture
def keep(api):
    """`keep(catalog, data)`: have the API answer with `data`, and give the kept result's id."""

    def call(catalog, data, tool="list_orders"):
        api.answer(data)
        text = catalog.call(tool).text
        assert len(text) <= BUDGET
        found = re.search(r"call read_result with id=(\w+)", text)
        return found and found[1]

    return call


def is_kept(catalog, key):
    return catalog.call("read_result", {"id": key}).ok


@pytest.mark.parametrize(
    ("data", "query"),
    [
        (ROWS, ""),
        ({"count": 120, "items": ROWS}, "items"),
        ({row["id"]: row["memo"] for row in ROWS}, ""),
    ],
    ids=["list", "envelope", "map"],
)
def test_reading_on_sees_everything_once(catalog_with, keep, api, data, query):
    catalog = catalog_with()
    key, seen, skip = keep(catalog, data), [], 0
    while skip is not None:
        text = catalog.call("read_result", {"id": key, "query": query, "skip": skip}).text
        assert len(text) <= BUDGET
        seen += re.findall(r"row\d+\.", text)
        skip = (found := re.search(r"skip=(\d+)", text)) and int(found[1])
    assert seen == [row["id"] for row in ROWS]
    assert len(api.seen) == 1


def test_a_long_text_is_read_by_characters(catalog_with, keep):
    catalog = catalog_with()
    key = keep(catalog, {"body": "a" * 2000 + "the end"}, "close_day")
    rest = catalog.call("read_result", {"id": key, "query": "body", "skip": 2000})
    assert rest.text == "the end\n[Note: This covers characters 2001 to 2007 of 2007.]"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"query": "sum([].total)"}, "7140"),
        ({"query": "[?total > `117`].id"}, "[row118., row119.]"),
        ({"query": "[?total == 3]"}, "in backticks"),
        ({"query": '[?id != "row1."]'}, "Write text as 'open'"),
        ({"query": '[?contains(id, "row1")]'}, "Write text as 'open'"),
        ({"query": "[?late == true]"}, "in backticks"),
        ({"query": """length([?id != 'a="b"'])"""}, "120"),
        ({"query": "[].名称"}, "in double quotes"),
        ({"query": "[?total > `500`]"}, "Nothing matched"),
        (
            {"query": "length([?totl > `5`])"},
            "a field `totl`, where there is an object with id, total",
        ),
        ({"query": "sum(total)"}, "a field `total`, where there is a list"),
        ({"query": "[?total > `5`][0]"}, "a list, where there is an object"),
        ({"query": "length([0][?total])"}, "a list, where there is an object"),
        ({"query": "[1].memo[0:3]"}, "第1单"),
        ({"query": "[1].memo[900:]"}, "That text is empty"),
        ({"query": "[500]"}, "null"),
        ({"query": "[?"}, "query failed"),
        ({"query": "sum(@)"}, "only numbers can be added up"),
        ({"query": "[@, @] | " * 60 + "to_string(@)"}, "builds more than"),
        ({"query": "(" * 499 + "@" + ")" * 499}, "query failed"),
        ({"skip": 120}, "only 120 rows"),
        ({"id": "r0"}, "No result has this id"),
    ],
)
def test_queries(catalog_with, keep, arguments, told):
    catalog = catalog_with()
    assert told in catalog.call("read_result", {"id": keep(catalog, ROWS)} | arguments).text


def test_links_stay_out_until_they_are_asked_for(catalog_with, keep, api):
    catalog = catalog_with()
    key = keep(catalog, [row | {"url": f"{api.url}/{row['total']}"} for row in ROWS])
    assert api.url not in catalog.call("read_result", {"id": key, "skip": 50}).text
    assert catalog.call("read_result", {"id": key, "query": "[50].url"}).text == f"{api.url}/50"


def test_a_secret_that_the_api_echoed_cannot_be_queried(load, keep, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    auth = {"auth": {"type": "bearer", "token": "${SHOP_TOKEN}"}}
    catalog = Catalog(load(TOOLS, auth, limits=Limits(text_chars=BUDGET)), search=False)
    key = keep(catalog, [*ROWS, "hunter2hunter2"])
    assert catalog.call("read_result", {"id": key, "query": "reverse([-1])"}).data == "***"


def test_a_doubt_about_the_rows_is_repeated_with_each_query(catalog_with, keep):
    catalog = catalog_with()
    key = keep(catalog, {"items": [row | {"price": 5} for row in ROWS], "total": 600})
    text = catalog.call("read_result", {"id": key, "query": "length(items)"}).text
    assert "If 600 is the number of rows" in text


def test_a_result_is_private_to_its_caller(catalog_with, keep, store):
    catalog = catalog_with(store)
    key = keep(catalog.bind(caller="ann"), ROWS)
    readers = [catalog.bind(caller=caller) for caller in ("ann", "bob", None)]
    assert [is_kept(reader, key) for reader in readers] == [True, False, False]


@pytest.mark.parametrize(
    ("bounds", "kept"),
    [
        ({"caller_kept_results": 2, "kept_results": 3}, [True, False, False, True, True]),
        ({"caller_kept_bytes": 5000}, [True, False, False, True, True]),
        ({"kept_results": 3}, [False, False, True, True, True]),
        ({"kept_bytes": 5000}, [False, False, False, True, True]),
    ],
)
def test_the_oldest_results_make_room(catalog_with, keep, store, bounds, kept):
    catalog = catalog_with(store, **bounds)
    views = [catalog.bind(caller=f"{name} {bounds}") for name in ("ann", *["bob"] * 4)]
    keys = [keep(view, str(n) * 2000) for n, view in enumerate(views)]
    assert list(map(is_kept, views, keys)) == kept


def test_results_expire(catalog_with, keep, store):
    catalog = catalog_with(store, kept_seconds=0.01)
    key = keep(catalog, ROWS[1:])
    time.sleep(0.03)
    assert not is_kept(catalog, key)


def test_what_cannot_be_kept_is_not_promised(catalog_with, keep):
    assert keep(catalog_with(caller_kept_bytes=100), ROWS) is None


def test_replicas_share_results(catalog_with, keep, redis):
    assert is_kept(catalog_with(redis.url), keep(catalog_with(redis.url), ROWS))


def test_a_store_that_is_down_fails_no_call(catalog_with, api, redis):
    catalog = catalog_with(f"{redis.url}/999")  # a database that the server refuses
    api.answer(ROWS)
    assert "ask for less" in catalog.call("list_orders").text
    assert catalog.call("read_result", {"id": "r0"}).error.kind == "unreachable"


def paged(load, api, pages):
    """A catalog whose one tool reads two pages of 40 rows a call."""

    def answer(request):
        page = int(request.query["page"])
        return {
            "rows": ROWS[page * 40 - 40 : page * 40],
            "next": page + 1 if page < pages else None,
        }

    api.answer(answer)
    tool = TOOLS["list_orders"] | {
        "params": {"page": {"type": "integer", "default": 1}},
        "paginate": {"param": "page", "next": "{{ data.next }}", "items": "rows", "max_pages": 2},
    }
    return Catalog(load({"list_orders": tool}, limits=Limits(text_chars=BUDGET)), search=False)


@pytest.mark.parametrize(
    ("pages", "skip", "count", "told", "is_partial"),
    [
        (2, 0, 80, "rows 1 to 80.", False),
        (3, 0, 80, "rows 1 to 80, and more follow", True),
        (2, 30, 50, "rows 31 to 80, but not those before", True),
    ],
)
def test_a_query_of_a_paged_result_says_which_rows_it_covers(
    load, api, pages, skip, count, told, is_partial
):
    catalog = paged(load, api, pages)
    text = catalog.call("list_orders", {"skip_rows": skip}).text
    assert len(text) <= BUDGET
    assert re.search(r"skip_rows=\d+\.]", text)
    key = re.search(r"read_result with id=(\w+)\.]", text)[1]
    result = catalog.call("read_result", {"id": key, "query": "length(rows)"})
    assert (result.data, bool(result.caveats)) == (count, is_partial)
    assert told in result.text
