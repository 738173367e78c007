"""Read an audit log back: its records, the last of them, and each tool's figures."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from reach_manifest.core import jsondata
from reach_manifest.runtime.audit import FORMAT_VERSION, Record

_SHAPE: dict[str, Any] = {
    "id": str,
    "tool": str,
    "outcome": str,
    "time": str,
    "repairs": list,
    "duration_ms": int | float,
}


OnBadLine = Callable[[int, str], None]  # its number and its fault

_ASKED = "asked"  # a question to a person, which is neither a success nor a failure
_BLOCK_BYTES = 1 << 16


def read_records(path: Path, on_bad_line: OnBadLine) -> Iterator[Record]:
    """One record for each call. A change that began and never ended comes last, as `unfinished`."""
    started: dict[str, Record] = {}
    with path.open("rb") as file:
        for record in _records(enumerate(file, 1), on_bad_line):
            if record["outcome"] == "started":
                started[record["id"]] = record
            else:
                started.pop(record["id"], None)
                yield record
    yield from (record | {"outcome": "unfinished"} for record in started.values())


def latest_records(path: Path, on_bad_line: OnBadLine) -> Iterator[Record]:
    """The same, newest first. Only as much of the file is read as is asked for."""
    ended: set[str] = set()
    with path.open("rb") as opened:
        file = opened if opened.seekable() else BytesIO(opened.read())

        def on_bad_offset(offset: int, fault: str) -> None:
            on_bad_line(_line_number(file, offset), fault)

        for record in _records(_backwards(file), on_bad_offset):
            if record["outcome"] != "started":
                ended.add(record["id"])
                yield record
            elif record["id"] not in ended:
                yield record | {"outcome": "unfinished"}


def _backwards(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each line with the offset of its start."""
    end, rest = file.seek(0, os.SEEK_END), b""
    while end:
        start = file.seek(max(end - max(_BLOCK_BYTES, len(rest)), 0))
        offset = end + len(rest) + 1
        rest, *lines = (file.read(end - start) + rest).split(b"\n")
        for line in reversed(lines):
            offset -= len(line) + 1
            yield offset, line
        end = start
    yield 0, rest


def _line_number(file: BinaryIO, offset: int) -> int:
    file.seek(0)
    sizes = (min(_BLOCK_BYTES, offset - done) for done in range(0, offset, _BLOCK_BYTES))
    return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def _records(lines: Iterable[tuple[int, bytes]], on_bad_line: OnBadLine) -> Iterator[Record]:
    for number, line in lines:
        try:
            if line.strip():
                yield _parse(line)
        except ValueError as error:
            on_bad_line(number, str(error))


def _parse(line: bytes) -> Record:
    record = jsondata.loads(line.decode("utf-8-sig"))
    if not isinstance(record, dict) or record.get("version") != FORMAT_VERSION:
        raise ValueError(f"not an audit record of format version {FORMAT_VERSION}")
    if not all(isinstance(record.get(key), kind) for key, kind in _SHAPE.items()):
        raise ValueError("a field is missing or of the wrong type")
    datetime.fromisoformat(record["time"])
    return record


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    tool: str | None = None  # `*` matches anything
    caller: str | None = None
    outcome: str | None = None  # also `failed`, for all but `ok` and `asked`
    since: datetime | None = None

    def __call__(self, record: Record) -> bool:
        outcome = record["outcome"]
        outcomes = (None, outcome, outcome if outcome in ("ok", _ASKED) else "failed")
        return (
            self.outcome in outcomes
            and self.caller in (None, record.get("caller"))
            and fnmatchcase(record["tool"], self.tool or "*")
            and (self.since is None or _time_of(record) >= self.since)
        )


def _time_of(record: Record) -> datetime:
    return datetime.fromisoformat(record["time"]).astimezone()


@dataclass(slots=True)
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    asked: int = 0
    repaired: int = 0
    durations: list[float] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        calls, times = self.outcomes.total(), sorted(self.durations) or [0.0]
        return {
            "calls": calls,
            "success_rate": self.outcomes["ok"] / calls if calls else None,
            "asked": self.asked,
            "repaired": self.repaired,
            "p50_ms": times[(len(times) - 1) // 2],
            "p95_ms": times[len(times) * 95 // 100],
            "failures": {kind: n for kind, n in self.outcomes.most_common() if kind != "ok"},
        }


def summarise(records: Iterable[Record]) -> dict[str, dict[str, Any]]:
    """Each tool's success rate, repairs and latency, the busiest first."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for record in records:
        tally = tallies[record["tool"]]
        if record["outcome"] == _ASKED:
            tally.asked += 1
            continue
        tally.outcomes[record["outcome"]] += 1
        tally.repaired += bool(record["repairs"])
        if record["outcome"] != "unfinished":
            tally.durations.append(record["duration_ms"])
    busiest = sorted(tallies, key=lambda tool: -tallies[tool].outcomes.total())
    return {tool: tallies[tool].as_dict() for tool in busiest}
