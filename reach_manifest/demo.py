"""Real calls through the real pipeline, against a bundled API on loopback."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote
from zoneinfo import ZoneInfo

from reach_manifest.catalog import Catalog
from reach_manifest.core.result import Result
from reach_manifest.shipped import shipped_folder
from reach_manifest.toolbox import Toolbox

Fields = dict[str, Any]  # of a request: its path's id, its query and its body
Response = tuple[int, Any]  # the status and the JSON data

_MESSAGE = '{"to": "+8613800138000", "text": "Your order A1003 has shipped."}'
# A title, the tool, what the model sent, and whether the user has approved.
_SCRIPT = (
    (
        "A date in words and an enum in the wrong case",
        "list_orders",
        '{"since": "昨天", "status": "PAID"}',
        False,
    ),
    (
        "Python's syntax, an alias and another unit",
        "list_orders",
        "{'since': 'last Monday', 'status': '已发货', 'maxWeight': '1500g',}",
        False,
    ),
    ("A number in Chinese", "check_stock", '{"sku": "KB-01", "quantity": "二十五"}', False),
    ("Tomorrow's weather", "get_weather", '{"city": "上海", "day": "明天"}', False),
    (
        "What has two readings is refused, never guessed",
        "list_orders",
        '{"since": "03/04/2025", "status": "payed"}',
        False,
    ),
    ("A change waits for approval", "send_message", _MESSAGE, False),
    ("Once approved, it is sent", "send_message", _MESSAGE, True),
    ("A failure comes with a next step", "cancel_order", '{"order_id": "A1003"}', True),
    (
        "A chain: check stock, total the price, send the report",
        "send_quote",
        '{"sku": "KB-01", "quantity": "3", "to": "+8613800138000"}',
        True,
    ),
    (
        "A chain with a condition: 12% tax only above 30 degrees",
        "price_trip",
        '{"city": "Sanya", "day": "tomorrow"}',
        False,
    ),
)
_WHOLE_SET = (
    "A question about 5,000 invoices: what do the overdue ones add up to?",
    json.dumps(
        {
            "code": "from decimal import Decimal; sum(Decimal(row['amount']) "
            "for row in call('list_invoices', status='overdue')['invoices'])"
        }
    ),
)

# id, days ago, status, weight in kg, total in CNY
_ORDERS = (
    ("A1005", 0, "paid", 0.9, 189.5),
    ("A1004", 1, "paid", 4.2, 1299.0),
    ("A1003", 1, "shipped", 1.1, 268.5),
    ("A1002", 4, "shipped", 6.0, 2598.0),
    ("A1001", 6, "shipped", 0.2, 79.0),
)
_PRODUCTS = {
    "KB-01": {"name": "Mechanical keyboard", "price": 189.5, "in_stock": 42},
    "MS-02": {"name": "Wireless mouse", "price": 79.0, "in_stock": 0},
}
# sky, low, high, fare in CNY
_CITIES = {
    "Beijing": ("clear", -6, 3, 553),
    "Shanghai": ("light rain", 5, 11, 320),
    "Sanya": ("sunny", 24, 33, 1280),
}
_INVOICES, _PAGE_SIZE = 5_000, 200


@dataclass(frozen=True, slots=True)
class Scene:
    """One call of the demo."""

    title: str
    tool: str
    arguments: str  # as a model wrote them
    requests: list[str]  # as the API received them
    result: Result


def play() -> Iterator[Scene]:
    """Make the demo's calls in turn. The last runs code, if the extra for that is installed."""
    with DemoApi() as api:
        folder = shipped_folder("manifests")
        shop = Toolbox.load(folder / "shop.yaml", base_url=api.url)
        weather = Toolbox.load(folder / "weather.yaml", base_url=api.url)
        for title, tool, arguments, approved in _SCRIPT:
            box = shop if tool in shop.tools else weather
            result = box.bind(approve=approved or None).call(tool, arguments)
            yield Scene(title, tool, arguments, api.take_requests(), result)
        try:
            catalog = Catalog(shop, code=True)
        except ImportError:
            return
        title, arguments = _WHOLE_SET
        result = catalog.call("run_code", arguments)
        requests = api.take_requests()
        if (later := len(requests) - 2) > 0:
            requests[2:] = [f"… and {later} more pages"]
        yield Scene(title, "run_code", arguments, requests, result)


class DemoApi(ThreadingHTTPServer):
    """The made-up shop and weather API. It serves on loopback for the length of a `with` block."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: deque[str] = deque(maxlen=100)

    def take_requests(self) -> list[str]:
        """The requests that have come since this was last called."""
        return [self.requests.popleft() for _ in range(len(self.requests))]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: DemoApi

    def _respond(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        self.server.requests.append(f"{self.command} {self.path} {body}".strip())
        status, data = self._answer(body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def _answer(self, body: str) -> Response:
        path, _, query = self.path.partition("?")
        collection, _, item = path.strip("/").partition("/")
        if (route := ROUTES.get(f"{self.command} {collection}")) is None:
            return 404, {"message": "no such route"}
        try:
            fields = {"id": unquote(item), **dict(parse_qsl(query)), **json.loads(body or "{}")}
            return route(fields)
        except (KeyError, TypeError, ValueError) as error:
            return 400, {"message": f"bad or missing field: {error}"}

    do_GET = do_POST = do_DELETE = _respond

    def log_message(self, format: str, *args: Any) -> None:
        """The demo shows the requests itself."""


def _list_orders(fields: Fields) -> Response:
    since = date.fromisoformat(fields["since"])
    today = datetime.now(ZoneInfo("Asia/Shanghai")).date()
    orders = [
        {"id": id, "placed": day.isoformat(), "status": status, "weight": weight, "total": total}
        for id, days_ago, status, weight, total in _ORDERS
        if (day := today - timedelta(days_ago)) >= since
        and status == fields.get("status", status)
        and weight <= float(fields.get("weight[lte]", weight))
    ]
    return 200, {"orders": orders}


def _cancel_order(fields: Fields) -> Response:
    match next((status for id, _, status, *_ in _ORDERS if id == fields["id"]), None):
        case None:
            return 404, {"message": "no such order"}
        case "shipped":
            return 409, {"message": "order already shipped"}
    return 200, {"id": fields["id"], "status": "cancelled"}


def _list_invoices(fields: Fields) -> Response:
    every = map(_invoice, range(1, _INVOICES + 1))
    rows = [row for row in every if row["status"] == fields.get("status", row["status"])]
    page = max(int(fields.get("page", 1)), 1)
    end = page * _PAGE_SIZE
    next_page = page + 1 if end < len(rows) else None
    return 200, {"invoices": rows[end - _PAGE_SIZE : end], "next_page": next_page}


def _invoice(number: int) -> Fields:
    """Its amount is text, as many APIs send money."""
    yuan, fen = divmod(number * 7919 % 100_000, 100)
    status = "paid" if number % 3 else "overdue"
    return {"id": f"I{number:04}", "status": status, "amount": f"{yuan}.{fen:02}"}


def _check_stock(fields: Fields) -> Response:
    if (product := _PRODUCTS.get(fields["id"])) is None:
        return 404, {"message": f"no such product; we sell {', '.join(_PRODUCTS)}"}
    enough = int(fields.get("quantity", 1)) <= int(str(product["in_stock"]))
    return 200, {"sku": fields["id"], **product, "enough": enough}


def _send_message(fields: Fields) -> Response:
    return 201, {"id": "M2001", "to": fields["to"], "text": fields["text"], "status": "queued"}


def _get_weather(fields: Fields) -> Response:
    sky, low, high, _ = _CITIES[fields["city"]]
    day = date.fromisoformat(fields["day"]).isoformat()
    return 200, {"city": fields["city"], "day": day, "sky": sky, "low": low, "high": high}


def _get_fare(fields: Fields) -> Response:
    return 200, {"to": fields["to"], "fare": _CITIES[fields["to"]][-1]}


ROUTES: dict[str, Callable[[Fields], Response]] = {
    "GET orders": _list_orders,
    "DELETE orders": _cancel_order,
    "GET invoices": _list_invoices,
    "GET stock": _check_stock,
    "POST messages": _send_message,
    "GET weather": _get_weather,
    "GET fares": _get_fare,
}
