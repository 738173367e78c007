"""Formats, lookups, code, sign-in, reloading and Postman, at a usual size and ten times that."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from benchmarks.inside import cpu
from benchmarks.workbench import Row, Workbench
from reach_manifest import Catalog, Toolbox

Work = Callable[[], Any]


def _rows(count: int) -> list[dict[str, Any]]:
    return [{"id": n, "name": f"Order {n}", "total": f"{n}.50"} for n in range(count)]


def _box(tools: dict[str, Any], answer: Callable[[httpx.Request], httpx.Response]) -> Toolbox:
    manifest = {"reach": 1, "name": "bench", "base_url": "http://127.0.0.1:9", "tools": tools}
    return Toolbox.load(manifest, transport=httpx.MockTransport(answer))


def _format(parse: str, line: str, around: str = "{}") -> Callable[[int], Work]:
    def work(count: int) -> Work:
        body = around.format("".join(line % row for row in _rows(count))).encode()
        box = _box(
            {"t": {"http": "GET /", "parse": parse}}, lambda _: httpx.Response(200, content=body)
        )
        return lambda: box.call("t")

    return work


def _paged(count: int, **more_tools: Any) -> Toolbox:
    rows = _rows(count)

    def answer(request: httpx.Request) -> httpx.Response:
        start = int(request.url.params.get("start", 0))
        link = {"link": f"</?start={start + 100}>; rel=next"} if start + 100 < count else {}
        return httpx.Response(200, json=rows[start : start + 100], headers=link)

    return _box({"rows": {"http": "GET /", "paginate": {"next": "link"}}} | more_tools, answer)


def _lookup(count: int) -> Work:
    params = {"order": {"type": "integer", "lookup": {"call": "rows"}}}
    box = _paged(count, t={"http": "GET /", "params": params})
    return lambda: box.call("t", {"order": "order 7"})


def _code(count: int) -> Work:
    catalog = Catalog(_paged(count), code=True)
    return lambda: catalog.call("run_code", {"code": "sum(r['id'] for r in call('rows'))"})


def _postman(count: int) -> Work:
    items = [
        {
            "name": f"Get {n}",
            "request": {"method": "GET", "url": f"http://127.0.0.1:9/r{n}/:id?a=1"},
        }
        for n in range(count)
    ]
    schema = "https://schema.getpostman.com/json/collection/v2.1.0/collection.json"
    return lambda: Toolbox.load({"info": {"name": "bench", "schema": schema}, "item": items})


def _reload(count: int) -> Work:
    from reach_manifest.serve import McpServer

    tools = {f"get_{n}": {"http": f"GET /{n}"} for n in range(count)}
    access = [{"group": f"team{n}", "include": f"get_{n}*"} for n in range(1, 10)]
    server = McpServer(_box(tools, httpx.Response), access=access)
    return lambda: server.reload(_box(tools, httpx.Response))


def _sign_in(count: int) -> Work:
    import jwt
    from cryptography.hazmat.primitives.asymmetric import rsa

    from reach_manifest.serve import SignIn
    from reach_manifest.serve.signin import Provider

    key, url = rsa.generate_private_key(65537, 2048), "http://127.0.0.1:9"
    provider = Provider(SignIn(url, url))
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key())
    provider._keys, provider._tried = {None: jwt.PyJWK(json.loads(public))}, float("inf")
    claims = {"iss": url, "aud": url, "sub": "ann", "exp": time.time() + 3600}
    token = jwt.encode(claims, key, "RS256")

    async def check() -> None:
        for _ in range(count):
            await provider.verify_token(token)

    return lambda: asyncio.run(check())


_JSON_ROW = '{"id":%(id)d,"name":"%(name)s","total":%(total)s}'
_XML_ROW = "<row><id>%(id)d</id><name>%(name)s</name><total>%(total)s</total></row>"
# What is timed, its usual size, and how to set it up at a size.
_WORK: dict[str, tuple[int, Callable[[int], Work]]] = {
    "A CSV answer, rows": (
        10_000,
        _format("csv", "%(id)d,%(name)s,%(total)s\n", "id,name,total\n{}"),
    ),
    "An NDJSON answer, rows": (10_000, _format("ndjson", f"{_JSON_ROW}\n")),
    "An XML answer, rows": (10_000, _format("xml", _XML_ROW, "<rows>{}</rows>")),
    "An event stream, events": (10_000, _format("sse", f"data: {_JSON_ROW}\n\n")),
    "A `lookup`, rows in pages of 100": (1_000, _lookup),
    "`run_code`, rows in pages of 100": (2_000, _code),
    "Loading a Postman collection, requests": (200, _postman),
    "A reload with nine access rules, tools": (200, _reload),
    "Checking a sign-in's RS256 token, requests": (100, _sign_in),
}


def rows(bench: Workbench) -> Iterator[Row]:
    yield "Work, and what is counted", "Count", "CPU", "At ten times that"
    for title, (count, work) in _WORK.items():
        yield title, f"{count:,}", cpu(work(count)), cpu(work(count * 10))
