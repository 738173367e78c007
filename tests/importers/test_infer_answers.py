"""Paging and failure flags, inferred from a document and judged from what a model reads."""

import re

import pytest

from reach_manifest import Toolbox
from reach_manifest.importers.answers import looks_like_a_read, schema_of
from tests.importers.specs import INTEGER, TEXT, body, every_text, obj, one, param
from tests.servers import Reply

ROWS = [{"id": f"r{n:02}"} for n in range(23)]
SIZE = 10


def document(shape, *parameters, headers=(), route="GET /sacks", **operation):
    answer = {"description": "Done.", "headers": {name: {} for name in headers}}
    if shape is not None:
        answer["content"] = {"*/*": {"schema": shape}}
    return one(route, parameters=list(parameters), responses={"200": answer}, **operation)


def number(name, **more):
    return param(name, schema=INTEGER, **more)


class Page:
    """What an API knows of the page that starts at a row."""

    def __init__(self, start, url=""):
        self.start, self.end = start, start + SIZE
        self.rows, self.more = ROWS[start : self.end], self.end < len(ROWS)
        self.token = f"t{self.end}" if self.more else None
        self.url = f"{url}/sacks?at=t{self.end}" if self.more else None


def by_page(first):
    return lambda given: max(int(given) - first, 0) * SIZE


def by_token(given):
    return int(given[1:])


def by_id(given):
    return int(given[1:]) + 1


STYLES = {
    "pages from 1": ([number("page")], by_page(1), lambda p: p.rows),
    "pages from 0, unsaid": ([number("page"), number("size")], by_page(0), lambda p: p.rows),
    "pages as text": ([param("pageNo"), param("pageSize")], by_page(1), lambda p: {"rows": p.rows}),
    "PageHelper": (
        [number("pageNum"), number("pageSize")],
        by_page(1),
        lambda p: {"data": {"list": p.rows, "navigatepageNums": [1, 2], "hasNextPage": p.more}},
    ),
    "Elasticsearch": (
        [number("from"), number("size")],
        int,
        lambda p: {"took": 3, "hits": {"total": 23, "hits": p.rows}},
    ),
    "SCIM": (
        [number("startIndex", description="The 1-based index of the first result.")],
        lambda given: int(given) - 1,
        lambda p: {"schemas": ["urn:x"], "totalResults": 23, "Resources": p.rows},
    ),
    "a count of this page": ([number("offset")], int, lambda p: {"count": 10, "items": p.rows}),
    "HAL": (
        [],
        by_token,
        lambda p: {"_embedded": {"sacks": p.rows}, "_links": {"next": {"href": p.url}}},
    ),
    "Hydra": (
        [],
        by_token,
        lambda p: {"hydra:member": p.rows, "hydra:view": {"hydra:next": p.url}},
    ),
    "Relay": (
        [param("after")],
        by_token,
        lambda p: {
            "nodes": p.rows,
            "pageInfo": {"startCursor": "t0", "endCursor": f"t{p.end}", "hasNextPage": p.more},
        },
    ),
    "Feishu": (
        [param("page_token")],
        by_token,
        lambda p: {"data": {"items": p.rows, "page_token": f"t{p.end}", "has_more": p.more}},
    ),
    "Kubernetes": (
        [param("continue")],
        by_token,
        lambda p: {"items": p.rows, "metadata": {"continue": p.token}},
    ),
    "HubSpot": (
        [param("after")],
        by_token,
        lambda p: {"results": p.rows, "paging": {"next": {"after": p.token}}},
    ),
    "Airtable": ([param("offset")], by_token, lambda p: {"records": p.rows, "offset": p.token}),
    "a cursor by any name": (
        [param("position")],
        by_token,
        lambda p: {"entries": p.rows, "next_position": p.token},
    ),
    "a page by any name": ([number("ye", description="当前页码")], by_page(1), lambda p: p.rows),
    "Shopify": ([param("since_id"), number("limit")], by_id, lambda p: {"orders": p.rows}),
    "the last id": ([param("after")], by_id, lambda p: {"data": p.rows, "has_more": p.more}),
}


@pytest.mark.parametrize(("parameters", "start_of", "answer"), STYLES.values(), ids=STYLES)
def test_every_row_is_read_once(api, parameters, start_of, answer):
    name = parameters[0]["name"] if parameters else "at"
    api.answer(lambda r: answer(Page(start_of(r.query[name]) if r.query else 0, api.url)))
    box = Toolbox.load(document(schema_of(answer(Page(0))), *parameters), base_url=api.url)
    assert re.findall(r"r\d\d", every_text(box, "act")) == [row["id"] for row in ROWS]
    assert len(api.seen) <= 5


def test_a_link_header_that_only_a_description_mentions():
    cursor = param("after", description="A cursor, as given in the Link header.")
    tool = Toolbox.load(document(schema_of(ROWS), cursor)).tools["act"]
    assert tool.action.paginate.next == "link"


def test_a_cursor_in_a_header(api):
    def answer(request):
        page = Page(by_token(request.query.get("cursor", "t0")))
        return Reply(page.rows, headers={"X-Next-Cursor": page.token or ""})

    api.answer(answer)
    paged = document(schema_of(ROWS), param("cursor"), headers=["X-Next-Cursor"])
    assert len(re.findall(r"r\d\d", every_text(Toolbox.load(paged, base_url=api.url), "act"))) == 23


@pytest.mark.parametrize("shape", [None, obj(data={"type": "object"}), obj(name=TEXT)])
def test_rows_that_the_document_does_not_show_are_found_in_the_answer(api, shape):
    api.answer(lambda r: {"data": {"list": Page(by_page(1)(r.query.get("page", 1))).rows}})
    box = Toolbox.load(document(shape, number("page"), number("limit")), base_url=api.url)
    assert len(re.findall(r"r\d\d", every_text(box, "act"))) == 23
    api.answer({"name": "One sack."})
    assert box.call("act").data == {"name": "One sack."}


@pytest.mark.parametrize(
    ("parameters", "answer"),
    [
        ([number("page", description="The page of the PDF to render.")], ROWS),
        ([number("page")], {"title": "Rye", "notes": ROWS}),
        ([number("offset", description="In bytes."), number("limit")], ROWS),
        ([number("offset", description="相对UTC的时区偏移")], ROWS),
        ([number("start", description="A Unix time."), number("limit")], ROWS),
        ([number("from")], ROWS),
        ([number("from", description="The sender."), number("limit")], ROWS),
        ([number("page", description="The Facebook Page whose posts to list.")], ROWS),
        ([number("offset", description="Carbon credits to buy.")], ROWS),
        ([param("since_id"), param("max_id"), number("limit")], ROWS),
        ([param("after", description="A date, as YYYY-MM-DD.")], {"data": ROWS, "has_more": True}),
        ([param("cursor", description="Where the caret is.")], ROWS),
        ([param("skip", schema={"type": "boolean"}), number("limit")], ROWS),
        ([param("token"), number("limit")], {"token": "t", "items": ROWS}),
        ([number("page"), number("per_page")], {"teams": ROWS, "users": ROWS}),
    ],
)
def test_a_look_alike_is_not_paged(parameters, answer):
    tool = Toolbox.load(document(schema_of(answer), *parameters)).tools["act"]
    assert "skip_rows" not in tool.params


def test_a_post_is_never_taken_for_a_read():
    fields = obj(offset=INTEGER, limit=INTEGER)
    searching = document(schema_of(ROWS), route="POST /sacks/filter", requestBody=body(fields))
    tool = Toolbox.load(searching).tools["act"]
    assert tool.needs_approval
    assert "skip_rows" not in tool.params


def test_a_fields_name_stays_text_in_an_expression(api, monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    holder = 'x"] ~ 7 * 7 }} ${SECRET} {{ ["'
    api.answer({holder: {"items": ROWS[:1], "next_cursor": "t1"}}, {holder: {"items": []}})
    shape = schema_of({holder: {"items": ROWS, "next_cursor": ""}})
    every_text(Toolbox.load(document(shape, param("cursor")), base_url=api.url), "act")
    assert [request.query for request in api.seen] == [{}, {"cursor": "t1"}]


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("page", [ROWS, ROWS[:SIZE], ROWS[SIZE:]]),  # with no page named, it gives every row
        ("since_id", [ROWS, ROWS[:-1], ROWS[:-2]]),  # the newest come first
    ],
)
def test_paging_stops_where_it_leads_back_to_the_first_rows(api, name, answers):
    api.answer(*answers)
    box = Toolbox.load(document(schema_of(ROWS), number("limit"), param(name)), base_url=api.url)
    assert re.findall(r"r\d\d", every_text(box, "act")) == [row["id"] for row in ROWS]


@pytest.mark.parametrize("total", [0, 3])
def test_a_total_below_the_rows_of_one_page_does_not_end_the_list(api, total):
    pages = [{"total": total, "rows": ROWS[start : start + SIZE]} for start in range(0, 40, SIZE)]
    api.answer(*pages)
    shape = document(schema_of(pages[0]), number("page"), number("size"))
    text = every_text(Toolbox.load(shape, base_url=api.url), "act")
    assert re.findall(r"r\d\d", text) == [row["id"] for row in ROWS]


def flag(description):
    return {"type": "boolean", "description": description}


def envelope(code):
    return obj(code=INTEGER | {"description": code}, msg=TEXT, data={"type": "object"})


@pytest.mark.parametrize(
    ("shape", "fine", "failed"),
    [
        (envelope("状态码，0表示成功，非0表示失败"), {"code": 0}, {"code": 500}),
        (envelope("错误码，非 0 表示失败"), {"code": "0"}, {"code": 99}),
        (envelope("返回标记：成功标记=0，失败标记=1"), {"code": 0}, {"code": 1}),
        (envelope("200 on success, 500 on failure"), {"code": 200}, {"code": 0}),
        (envelope("1成功 2部分成功 0不成功"), {"code": 2}, {"code": 0}),
        (envelope("0 成功，1 处理中，2 失败"), {"code": 1}, {"code": 2}),
        (envelope("200: OK, 202: accepted, 500: processing error"), {"code": 202}, {"code": 500}),
        (obj(ok=flag("Whether the request succeeded"), msg=TEXT), {"ok": True}, {"ok": False}),
        (obj(ok={"type": "boolean"}, msg=TEXT), {"rows": [1]}, {"ok": False}),
    ],
)
def test_a_stated_failure_flag_fails_the_call(api, shape, fine, failed):
    api.answer(fine, failed | {"msg": "库存不足"})
    box = Toolbox.load(document(shape), base_url=api.url)
    assert box.call("act").ok
    result = box.call("act")
    assert (result.outcome, "库存不足" in result.text) == ("rejected", True)


@pytest.mark.parametrize(
    "shape",
    [
        envelope("状态码"),
        obj(id=INTEGER, success={"type": "boolean"}, message=TEXT),
        obj(ok=flag("Whether the name is free"), message=TEXT),
    ],
)
def test_a_flag_that_is_not_stated_or_is_a_records_is_left_alone(shape):
    assert Toolbox.load(document(shape)).tools["act"].fail_when == ()


@pytest.mark.parametrize(
    ("name", "path", "description", "expected"),
    [
        ("read_flow_runs", "/flow_runs/filter", "Read Flow Runs", True),
        ("pageUsingPOST", "/user/page", "分页查询用户", True),
        ("queryDatabase", "/databases/{id}/query", "Query a database", True),
        ("createFilter", "/filter", "Create a filter", False),
        ("eventRead", "/events/{id}/read", "Mark an event as read", False),
        ("getToken", "/oauth/token", "Get a token", False),
        ("code", "/sms", "获取验证码", False),
    ],
)
def test_which_posts_look_like_reads(name, path, description, expected):
    assert looks_like_a_read(name, {"http": f"POST {path}", "description": description}) == expected
