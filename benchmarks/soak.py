"""20,000 calls, 200 at once, against an API that fails one request in five. Linux only."""

import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks import api
from benchmarks.workbench import Row, Workbench

CALLS, AT_ONCE = 20_000, 200

_ID = {"id": {"type": "integer"}}
_TOOLS = {
    "read": {"http": "GET /flaky/{id}", "params": _ID},
    "change": {"http": "POST /flaky/{id}", "params": _ID},
}


def rows(bench: Workbench) -> Iterator[Row]:
    from reach_manifest import Toolbox

    log = bench.write("soak.jsonl", "")
    outcomes: Counter[str] = Counter()
    samples: list[tuple[float, int]] = []
    numbers = iter(range(1, CALLS + 1))

    async def work(box: Toolbox) -> None:
        for number in numbers:
            result = await box.acall("change" if number % 2 else "read", {"id": number})
            outcomes[result.error.kind if result.error else "ok"] += 1
            if outcomes.total() % (CALLS // 5) == 0:
                samples.append(_memory_and_files())

    async def crowd(box: Toolbox) -> None:
        await asyncio.gather(*(work(box) for _ in range(AT_ONCE)))

    with api.running(bench.folder) as url:
        manifest = {"reach": 1, "name": "soak", "base_url": url, "tools": _TOOLS}
        began = time.perf_counter()
        asyncio.run(crowd(Toolbox.load(manifest, approve=True, audit=log)))
        seconds = time.perf_counter() - began
        applied = json.load(build_opener(ProxyHandler({})).open(f"{url}/applied"))
    with log.open("rb") as lines:
        records = sum(json.loads(line)["outcome"] != "started" for line in lines)
    twice = sum(count for times, count in applied.items() if times != "1")

    yield "What", "Measured"
    yield "Calls that ended in a `Result`", f"{outcomes.total():,} of {CALLS:,}, in {seconds:.0f} s"
    yield "Outcomes", ", ".join(f"{count:,} {kind}" for kind, count in outcomes.most_common())
    yield "Final audit records", f"{records:,}"
    yield "Writes applied once, and more than once", f"{applied['1']:,} and {twice}"
    yield "Memory after each fifth, MB", ", ".join(f"{memory:.0f}" for memory, _ in samples)
    yield "Open files after each fifth", ", ".join(str(files) for _, files in samples)
    assert (records, twice) == (CALLS, 0)


def _memory_and_files() -> tuple[float, int]:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(list(Path("/proc/self/fd").iterdir()))
