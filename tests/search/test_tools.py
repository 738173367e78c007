import re

import pytest

from reach_manifest import Toolbox

LIBRARY = {
    "find_titles": ("GET /search/books", "Full-text search."),
    "get_book": ("GET /books/{id}", "Get a book."),
    "book_covers": ("GET /books/{id}/images", "The cover images."),
    "list_shelves": ("GET /shelves", "All of them."),
    "drop_shelf": ("DELETE /shelves/{shelfId}", "Take it off the wall."),
    "list_loans": ("GET /loans", "What is borrowed."),
    "create_loan": ("POST /loans", "Borrow something."),
    "renew_loan": ("POST /loans/{loan_id}/renewals", "Extend the due date."),
    "edit_loan": ("PATCH /loans/{loan_id}", "Change its terms."),
    "whoami": ("GET /me", "The caller."),
    "pay_fine": ("POST /users/{user_id}/fines", "Pay a fine."),
}
SHOP = {
    "list_orders": ("GET /orders", "列出最近的订单。"),
    "cancel_order": ("DELETE /orders/{order_id}", "取消尚未发货的订单。"),
    "track": ("GET /orders/{order_id}/tracking", "查询包裹的物流轨迹。"),
    "get_stock": ("GET /stock", "查询商品库存。"),
    "get_weather": ("GET /weather", "查询城市的天气预报。"),
    "send_sms": ("POST /sms", "给客户发送短信。"),
}
ORDERS = {
    "create_order": ("POST /orders", "Open a new order."),
    "pay_order": ("POST /orders/{id}/pay", "Pay an order."),
    "list_orders": ("GET /orders", "List the orders, paid or still to pay."),
    "count_orders": ("POST /orders/count", "Say how many orders there are."),
}


def load(routes, **more):
    tools = {
        name: {
            "description": description,
            "http": route,
            "params": {key: {"type": "string"} for key in re.findall(r"\{(\w+)\}", route)},
        }
        for name, (route, description) in routes.items()
    }
    manifest = {"reach": 1, "name": "api", "base_url": "http://127.0.0.1:9", "tools": tools | more}
    return Toolbox.load(manifest)


def names(box, query, limit=10):
    return [tool.name for tool in box.search(query, limit=limit)]


@pytest.mark.parametrize(
    ("routes", "query", "first"),
    [
        (LIBRARY, "extending due dates", "renew_loan"),
        (LIBRARY, "loans", "list_loans"),
        (LIBRARY, "add a loan", "create_loan"),
        (LIBRARY, "remove a shelf", "drop_shelf"),
        (LIBRARY, "close the loan", "edit_loan"),
        (LIBRARY, "a photo", "book_covers"),
        (LIBRARY, "图片", "book_covers"),
        (LIBRARY, "get_book", "get_book"),
        (LIBRARY, "POST /loans", "create_loan"),
        (ORDERS, "list open orders", "list_orders"),
        (ORDERS, "open orders", "list_orders"),
        (ORDERS, "get the new orders to pay", "list_orders"),
        (ORDERS, "open an order", "create_order"),
        (ORDERS, "查看要支付的订单", "list_orders"),
        (ORDERS, "find Ann's order and pay it", "pay_order"),
        (ORDERS, "how many orders are there?", "count_orders"),
        (SHOP, "明天上海天气怎么样", "get_weather"),
        (SHOP, "帮我把订单A123取消掉", "cancel_order"),
        (SHOP, "我的快递到哪了", "track"),
        (SHOP, "还有多少库存", "get_stock"),
        (SHOP, "message the customer", "send_sms"),
    ],
)
def test_the_best_tool_comes_first(routes, query, first):
    assert names(load(routes), query, limit=1) == [first]


@pytest.mark.parametrize(
    ("routes", "query", "found"),
    [
        (LIBRARY, "the cover of Dune", ["book_covers", "find_titles"]),
        (LIBRARY, "extend the due date", ["renew_loan", "list_loans"]),
        (LIBRARY, "take it off the wall", ["drop_shelf", "list_shelves"]),
        (LIBRARY, "pay a fine", ["pay_fine", "whoami"]),
        (SHOP, "包裹轨迹", ["track", "list_orders"]),
    ],
)
def test_a_hit_brings_the_tool_that_supplies_its_id(routes, query, found):
    assert names(load(routes), query, limit=2) == found


def test_a_name_brings_the_search_that_finds_its_id_though_no_word_matches():
    assert names(load(LIBRARY), "who wrote Dune") == ["find_titles"]
    assert names(load(LIBRARY), "who wrote it") == []


@pytest.mark.parametrize("path", ["/search", "/api/v2/search", "/1/search.json"])
def test_a_search_of_everything_finds_the_id_of_any_named_thing(path):
    box = load(
        {
            "anything": (f"GET {path}", "Full text."),
            "comment": ("POST /cards/{id}/comments", "Comment on a card."),
        }
    )
    assert names(box, 'comment on "Fix login"') == ["comment", "anything"]
    assert names(box, "comment on it") == ["comment"]


def test_an_id_outside_the_path_is_supplied_too():
    refund = {"description": "Refund.", "http": "POST /refunds", "params": {"orderId": {}}}
    assert names(load(SHOP, refund=refund), "refund") == ["refund", "list_orders"]


def test_each_part_of_a_request_gets_its_tool():
    found = names(load(SHOP), "查一下库存，再发短信告诉客户", limit=2)
    assert sorted(found) == ["get_stock", "send_sms"]


def test_the_description_of_an_argument_is_searched():
    tool = {
        "description": "Filter.",
        "http": "GET /f",
        "params": {"q": {"description": "An ISBN."}},
    }
    assert names(load(LIBRARY, by_code=tool), "isbn") == ["by_code"]


def test_examples_and_aliases_are_searched():
    tool = {
        "description": "Filter.",
        "http": "GET /filter",
        "params": {"state": {"enum": ["late"], "aliases": {"逾期": "late"}}},
        "examples": [{"ask": "Which ones are overdue?", "args": {"state": "late"}}],
    }
    box = load(LIBRARY, by_state=tool)
    assert names(box, "overdue") == names(box, "逾期") == ["by_state"]


@pytest.mark.parametrize("query", ["", "   ", "zebra", '"' * 100_000, "x " * 100_000], ids=len)
def test_no_match_is_an_empty_list(query):
    assert names(load(LIBRARY), query) == []


def test_the_limit_holds_and_nothing_comes_twice():
    for limit in range(6):
        found = names(load(LIBRARY), "book loan shelf fine", limit)
        assert len(set(found)) == len(found) == limit
