"""The same work for us and for a peer, in one run. The peer is FastMCP unless a row names one."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import api, mcp_timings
from benchmarks.workbench import Cost, Row, Workbench

_LARGE_BYTES = 30_000_000
_CONTENDER = Path(__file__).with_name("contender.py")


def rows(bench: Workbench) -> Iterator[Row]:
    def both(*job: Any, runs: int = 3) -> tuple[Cost, Cost]:
        return (
            bench.run(sys.executable, _CONTENDER, "ours", *job, runs=runs),
            bench.run(bench.peer_python, _CONTENDER, "peer", *job, runs=runs),
        )

    yield "Work", "reach-manifest", "Peer", "Ratio", "Goal"
    for name, title, runs, goal in (
        ("small", "A small document", 7, "0.07"),
        ("github", "GitHub", 3, "0.07"),
        ("stripe", "Stripe", 1, "0.07"),
    ):
        ours, peer = both("load", bench.document(name), runs=runs)
        yield _row(
            f"{title} to a tool list, CPU", ours.cpu_seconds, peer.cpu_seconds, "{:.2f} s", goal
        )
        if name != "small":
            yield _row(
                f"{title} to a tool list, peak memory",
                ours.megabytes,
                peer.megabytes,
                "{:.0f} MB",
                "0.30",
            )

    github = bench.document("github")
    with api.running(bench.folder) as url:
        for title, in_flight, goal in (("one at a time", 1, "0.45"), ("50 in flight", 50, "0.36")):
            costs = both(
                "calls", bench.document("small"), url, json.dumps(api.ARGUMENTS), in_flight, runs=3
            )
            yield _row(
                f"A call, {title}, CPU", *(float(cost.output) for cost in costs), "{:.2f} ms", goal
            )
        document, count = _example_answers(bench, github, url)
        costs = both("text", document, url, count, runs=1)
        title = f"Text of GitHub's {count} example answers"
        yield _row(title, *(int(cost.output) for cost in costs), "{:,} characters", "0.50")
        for name, file in _large_answers(bench, github).items():
            ours, peer = ([*map(float, cost.output.split())] for cost in both("large", file, url))
            title = f"30 MB of {name}, with auth and audit, beside `json.loads`"
            yield _row(f"{title}, CPU", ours[0], peer[0], "{:.2f} s", "2.0")
            yield _row(f"{title}, added memory", ours[1], peer[1], "{:.0f} MB", "1.3")

    started = mcp_timings.start_to_list(bench.peer_python, github, runs=3)
    yield _row(
        "MCP, from start to GitHub's `tools/list`", *_pair(started, "seconds"), "{:.2f} s", "0.12"
    )
    rate = mcp_timings.call_rate(bench.peer_python, github, runs=3)
    yield _row("MCP, the server's CPU a call", *_pair(rate, "cpu_ms_per_call"), "{:.2f} ms", "0.45")
    ours = bench.run(
        Path(sys.executable).with_name("reach-manifest"), "validate", github, may_fail=True
    )
    peer = bench.run(bench.redocly, "lint", "--extends", "minimal", github, may_fail=True)
    assert "tools in 1 file" in ours.output, ours.output
    assert "validated in" in peer.output, peer.output
    title = "`validate` of GitHub, beside `redocly lint`, CPU"
    yield _row(title, ours.cpu_seconds, peer.cpu_seconds, "{:.2f} s", "0.5")


def _row(title: str, ours: float, peer: float, form: str, goal: str) -> Row:
    return title, form.format(ours), form.format(peer), f"{ours / peer:.2f}", goal


def _pair(figures: mcp_timings.Figures, key: str) -> tuple[float, float]:
    return figures["ours"][key], figures["fastmcp"][key]


def _example_answers(bench: Workbench, github: Path, url: str) -> tuple[Path, int]:
    """A document with an operation for each shared example that fits our budget uncut as JSON."""
    examples = json.loads(github.read_bytes())["components"]["examples"].values()
    texts = [json.dumps(example.get("value"), separators=(",", ":")) for example in examples]
    texts = [text for text in texts if text[0] in "[{" and len(text) <= 8000]
    paths = {}
    for n, text in enumerate(texts):
        bench.write(f"answer{n}", text.replace("https://api.github.com", url))
        paths[f"/file/answer{n}"] = {
            "get": {"operationId": f"get{n}", "responses": {"200": {"description": "It."}}}
        }
    return bench.write("answers.json", json.dumps(api.DOCUMENT | {"paths": paths})), len(texts)


def _large_answers(bench: Workbench, github: Path) -> dict[str, Path]:
    """Each is one record, repeated under new ids."""
    order = {
        "status": "paid",
        "total": 99.5,
        "note": "Leave it at the door.",
        "buyer": {"vip": True},
    }
    issue = json.loads(github.read_bytes())["components"]["examples"]["issue-items"]["value"][0]
    files = {}
    for name, record in {"small records": order, "GitHub's issues": issue}.items():
        count = _LARGE_BYTES // len(json.dumps(record | {"id": 100_000}) + ", ")
        rows = ", ".join(json.dumps(record | {"id": 100_000 + n}) for n in range(count))
        files[name] = bench.write(f"large{len(files)}", f"[{rows}]")
    return files
