"""One measurement of one product, in a fresh process: `contender.py ours|peer JOB ARGUMENT…`.

It runs under either product's Python, so it imports nothing that only one of them has.
"""

import json
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

Caller = Callable[[str, dict[str, Any]], Awaitable[str]]


def _fastmcp(document: str, base_url: str) -> Any:
    from pathlib import Path

    import httpx2
    from fastmcp import FastMCP

    spec = json.loads(Path(document).read_bytes())
    return FastMCP.from_openapi(spec, client=httpx2.AsyncClient(base_url=base_url))


def _toolbox(document: str, base_url: str) -> Any:
    from reach_manifest import Toolbox

    return Toolbox.load(document, base_url=base_url)


def load(product: str, document: str) -> int:
    """From a document to a tool list. The parent process reads the cost."""
    if product == "ours":
        return len(_toolbox(document, "http://127.0.0.1:9").schemas("mcp"))
    import asyncio

    tools = asyncio.run(_fastmcp(document, "http://127.0.0.1:9").list_tools())
    return len([(tool.name, tool.description, tool.parameters) for tool in tools])


def _caller(product: str, document: str, base_url: str) -> Caller:
    ours = product == "ours"
    target = (_toolbox if ours else _fastmcp)(document, base_url)

    async def call(name: str, arguments: dict[str, Any]) -> str:
        if not ours:
            return str((await target.call_tool(name, arguments)).content[0].text)
        result = await target.acall(name, arguments)
        assert result.ok, result.text
        return str(result.text)

    return call


def calls(product: str, document: str, base_url: str, arguments: str, in_flight: str) -> float:
    """Milliseconds of CPU for one call: the best of five rounds of 1,000."""
    import asyncio

    call, given, workers = (
        _caller(product, document, base_url),
        json.loads(arguments),
        int(in_flight),
    )

    async def work() -> None:
        for _ in range(1000 // workers):
            await call("list_orders", given)

    async def rounds() -> float:
        costs = []
        for _ in range(5):
            started = time.process_time()
            await asyncio.gather(*(work() for _ in range(workers)))
            costs.append(time.process_time() - started)
        return min(costs)

    return asyncio.run(rounds())


def text(product: str, document: str, base_url: str, operations: str) -> int:
    """The characters that a model would read, for calls without arguments."""
    import asyncio

    async def total() -> int:
        call = _caller(product, document, base_url)
        return sum([len(await call(f"get{n}", {})) for n in range(int(operations))])

    return asyncio.run(total())


def large(product: str, file: str, base_url: str) -> str:
    """The CPU seconds and the added MB for one large answer. The peer is `json.loads` alone."""
    from pathlib import Path

    def peak() -> int:
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) // 1024

    def read() -> object:
        return json.loads(Path(file).read_bytes())

    if product == "ours":
        from reach_manifest import Toolbox

        tools = {"small": {"http": "GET /"}, "large": {"http": f"GET /file/{Path(file).name}"}}
        auth = {"type": "bearer", "token": "0123456789abcdef0123456789abcdef"}
        manifest = {"reach": 1, "name": "b", "base_url": base_url, "auth": auth, "tools": tools}
        box = Toolbox.load(manifest, audit=f"{file}.log")
        box.call("small")
    before, began = peak(), time.process_time()
    kept = box.call("large").data if product == "ours" else read()
    assert kept
    return f"{time.process_time() - began} {peak() - before}"


if __name__ == "__main__":
    jobs: dict[str, Callable[..., object]] = {
        job.__name__: job for job in (load, calls, text, large)
    }
    print(jobs[sys.argv[2]](sys.argv[1], *sys.argv[3:]))
