"""Each default limit on size, just below it and just above, under a cap on memory and CPU."""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import api
from benchmarks.workbench import Row, Workbench

_MEMORY_CAP, _CPU_CAP = 4 * 2**30, 60
_DOCUMENT = '{"openapi":"3.1.0","paths":{"/":{"get":{}}},"tags":%s}'


def _nested(levels: int) -> str:
    return "[" * levels + "]" * levels


def _records(size: int) -> str:
    """JSON of `size` bytes, as a list of small records."""
    record = '{"id":"A1234567","status":"paid","note":"Leave it at the door, please."}'
    return f"[{','.join([record] * (size // (len(record) + 1) - 1))}]".ljust(size)


def _aliases(nodes: int) -> str:
    rows = "[" + "*row," * (nodes // 1000) + "]"
    return (
        f"openapi: 3.1.0\npaths: {{/: {{get: {{}}}}}}\nx-row: &row [{'0,' * 999}]\nx-rows: {rows}\n"
    )


# What the limit is on, a size below it and one above, and the input of a given size.
_CASES: dict[str, tuple[str, int, int, Callable[[int], str]]] = {
    "A document's 100 MB": ("document", 99_999_000, 100_000_001, lambda n: _DOCUMENT % _records(n)),
    "A document's 200 levels": ("document", 199, 201, lambda n: _DOCUMENT % _nested(n)),
    "A document's 10 million nodes, by aliases": ("document", 9_990_000, 10_000_000, _aliases),
    "Arguments' 4 MB": ("arguments", 3_999_000, 4_000_001, lambda n: f'{{"x":{_records(n)}}}'),
    "Arguments' 64 levels": ("arguments", 63, 65, lambda n: f'{{"x":{_nested(n)}}}'),
    "An answer's 32 MB": ("answer", 32_000_000, 32_000_001, _records),
}


def rows(bench: Workbench) -> Iterator[Row]:
    yield "Limit", "Just below", "Just above"
    with api.running(bench.folder) as url:
        for title, (_, below, above, _) in _CASES.items():
            cells = []
            for size in (below, above):
                bench.run(
                    sys.executable, "-m", __name__, "write", title, bench.folder, size, runs=1
                )
                cost = bench.run(
                    sys.executable, "-m", __name__, "try", title, bench.folder, url, runs=1
                )
                cells.append(f"{cost.output}, {cost.megabytes:.0f} MB")
            yield title, *cells
    (bench.folder / "bounds").unlink()


def _try(subject: str, file: Path, url: str) -> str:
    from reach_manifest import ManifestError, Toolbox

    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_CAP, _MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_CAP, _CPU_CAP))
    tool = {"http": f"GET /file/{file.name}", "params": {"x": {"optional": True}}}
    box = Toolbox.load({"reach": 1, "name": "bounds", "base_url": url, "tools": {"t": tool}})
    attempts = {
        "document": lambda: bool(Toolbox.load(file, base_url=url).tools),
        "arguments": lambda: box.check("t", file.read_text()).ok,
        "answer": lambda: box.call("t").ok,
    }
    began = time.perf_counter()
    try:
        accepted = attempts[subject]()
    except ManifestError:
        accepted = False
    return f"{'accepted' if accepted else 'refused'} in {time.perf_counter() - began:.2f} s"


if __name__ == "__main__":
    job, title, folder, detail = sys.argv[1:]
    subject, *_, make = _CASES[title]
    if job == "write":
        Path(folder, "bounds").write_text(make(int(detail)))
    else:
        print(_try(subject, Path(folder, "bounds"), detail))
