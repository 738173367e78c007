"""The audit log: one JSON record for each call. This writes it, and reads it back."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.result import Failure, Result
from reach_manifest.core.secrets import redacted
from reach_manifest.runtime import AuditSink
from reach_manifest.runtime.context import CallContext

FORMAT_VERSION = 1
Record = dict[str, Any]

logger = logging.getLogger("reach_manifest.audit")


class AuditLog:
    def __init__(self, sink: AuditSink) -> None:
        self._function = sink if callable(sink) else None
        self._file = None if sink is None or callable(sink) else Path(sink).expanduser().absolute()

    def announce(self, context: CallContext) -> None:
        """Note a change before it is sent, so that a crash leaves a trace. No note, no change."""
        if self._file or logger.isEnabledFor(logging.INFO):
            try:
                self._write(_record(context, "started"))
            except OSError as error:
                message = f"Nothing was done, because the audit log cannot be written: {error}."
                raise Failure("tool_failed", message) from error

    async def finish(
        self, context: CallContext, outcome: str, result: Result | None, driver: Driver
    ) -> None:
        if not (self._file or self._function or logger.isEnabledFor(logging.INFO)):
            return
        record = _record(context, outcome, result)
        with _never_raising(record):
            self._write(record)
        if self._function:
            await driver.shield(_hand_over(record, self._function, driver))

    def _write(self, record: Record) -> None:
        line = jsondata.encode(record)
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s", line.decode(), extra={"audit": record})
        if self._file:
            _append(self._file, line + b"\n")


def _record(context: CallContext, outcome: str, result: Result | None = None) -> Record:
    """`outcome` is `ok`, an error's kind, `cancelled`, `crashed`, or `started`."""
    call, settings, tool = context.call, context.settings, context.found
    contents: Record = {"given": None, "arguments": None, "repairs": [], "result": None}
    if not context.is_private:
        contents = {
            "given": call.arguments,
            "arguments": context.checked,
            "repairs": [str(repair) for repair in context.repairs],
            "result": result.text if result else None,
        }
    return {
        "version": FORMAT_VERSION,
        "id": context.id,
        "parent": context.parent.id if context.parent else None,
        "call_id": call.id and encodable(call.id),
        "time": settings.clock().isoformat(timespec="milliseconds"),
        "caller": settings.caller and encodable(settings.caller),
        "tool": context.tool_name,
        "effect": tool.effect if tool else None,
        "outcome": outcome,
        "duration_ms": round((time.monotonic() - context.began) * 1000, 1),
    } | redacted(contents, tool, context.secrets, result.data if result else None)


async def _hand_over(record: Record, function: Callable[[Record], Any], driver: Driver) -> None:
    with _never_raising(record):
        await driver.invoke(partial(function, record))


@contextmanager
def _never_raising(record: Record) -> Iterator[None]:
    """The call has happened, and its result must not be lost."""
    try:
        yield
    except Exception as error:
        logger.error("The audit record of %s was not written: %r", record["tool"], error)


def _append(path: Path, line: bytes) -> None:
    """One appending write a record, which the system keeps whole among several processes."""
    if not path.parent.is_dir():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        if file.write(line) < len(line):
            raise OSError(f"{path} has no room for a whole record")


_SHAPE: dict[str, Any] = {
    "id": str,
    "tool": str,
    "outcome": str,
    "time": str,
    "repairs": list,
    "duration_ms": int | float,
}


def read_records(path: Path, on_bad_line: Callable[[int, str], None]) -> Iterator[Record]:
    """One record for each call. A change that began and never ended comes last, as `unfinished`."""
    started: dict[str, Record] = {}
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                record = _parse(line) if line.strip() else None
            except ValueError as error:
                on_bad_line(number, str(error))
                continue
            if record and record["outcome"] == "started":
                started[record["id"]] = record
            elif record:
                started.pop(record["id"], None)
                yield record
    yield from (record | {"outcome": "unfinished"} for record in started.values())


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
    outcome: str | None = None  # also `failed`, for all but `ok`
    since: datetime | None = None

    def __call__(self, record: Record) -> bool:
        outcomes = (None, record["outcome"], "ok" if record["outcome"] == "ok" else "failed")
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
    repaired: int = 0
    durations: list[float] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        calls, times = self.outcomes.total(), sorted(self.durations) or [0.0]
        return {
            "calls": calls,
            "success_rate": self.outcomes["ok"] / calls,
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
        tally.outcomes[record["outcome"]] += 1
        tally.repaired += bool(record["repairs"])
        if record["outcome"] != "unfinished":
            tally.durations.append(record["duration_ms"])
    busiest = sorted(tallies, key=lambda tool: -tallies[tool].outcomes.total())
    return {tool: tallies[tool].as_dict() for tool in busiest}
