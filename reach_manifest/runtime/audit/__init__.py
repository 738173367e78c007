"""The audit log: one JSON record for each call."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.result import Failure, Result
from reach_manifest.repair import InvalidArguments, Problem
from reach_manifest.runtime import AuditSink
from reach_manifest.runtime.audit.redaction import redacted
from reach_manifest.runtime.context import CallContext

FORMAT_VERSION = 1
Record = dict[str, Any]

logger = logging.getLogger("reach_manifest.audit")


class AuditLog:
    def __init__(self, sink: AuditSink, *, has_results: bool = True) -> None:
        self.observer: Callable[[CallContext, str], None] | None = None  # told of each outcome
        self._has_results = has_results
        self._size = 0  # of the file, after the last record that was written whole from here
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
        if self.observer:
            self.observer(context, outcome)
        if not (self._file or self._function or logger.isEnabledFor(logging.INFO)):
            return
        record = _record(context, outcome, result if self._has_results else None)
        with _never_raising(record):
            self._write(record)
        if self._function:
            await driver.shield(_hand_over(record, self._function, driver))

    def _write(self, record: Record) -> None:
        line = jsondata.encode(record)
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s", line.decode(), extra={"audit": record})
        if self._file:
            self._append(self._file, line + b"\n")

    def _append(self, path: Path, line: bytes) -> None:
        """One appending write a record, which the system keeps whole among several processes."""
        try:
            file = _opened(path)
        except FileNotFoundError:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = _opened(path)
        with file:
            size = file.tell() if file.seekable() else 0
            if size not in (0, self._size) and _ends_torn(path):
                line = b"\n" + line
            if file.write(line) < len(line):
                raise OSError(f"{path} has no room for a whole record")
            self._size = size + len(line)


def _record(context: CallContext, outcome: str, result: Result | None = None) -> Record:
    """`outcome` is `ok`, an error's kind, `cancelled`, `crashed`, `asked` or `started`."""
    call, settings, tool = context.call, context.settings, context.found
    contents: Record = {"given": None, "arguments": None, "repairs": [], "result": None}
    if not context.is_private:
        contents = {
            "given": call.arguments,
            "arguments": context.checked,
            "repairs": [str(repair) for repair in context.repairs],
            "result": result.text if result else None,
        }
        if isinstance(context.failure, InvalidArguments):
            contents["problems"] = [_problem(problem) for problem in context.failure.problems]
    if tool and tool.service.prefix:  # `--advise` needs the tool's name in its manifest
        contents["prefix"] = tool.service.prefix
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
        "status": context.answer.status if context.answer else None,
        "approved_by": context.approved_by,
        "duration_ms": round((time.monotonic() - context.began) * 1000, 1),
    } | redacted(contents, context)


def _problem(problem: Problem) -> Record:
    """The value stands under its name, by which it is masked if need be."""
    name = ".".join(step for step in problem.path if isinstance(step, str))
    return {"path": problem.path, "kind": problem.kind, "given": {name: problem.given}}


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


def _opened(path: Path) -> FileIO:
    return FileIO(path, "ab", opener=partial(os.open, mode=0o600))


def _ends_torn(path: Path) -> bool:
    """Whether a crash or a full disk has left half a line. A log that cannot be read is whole."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            time.sleep(0.05)  # another process may be in the middle of its record
            return not file.read(1)
    return False
