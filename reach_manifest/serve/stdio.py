"""Serve on stdin and stdout, which nothing else in the process may then use."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import SimpleQueue
from threading import Thread
from types import FrameType
from typing import Any

from mcp.server.stdio import stdio_server

from reach_manifest.serve.server import McpServer


@contextmanager
def stopping_with(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = {stop: signal.signal(stop, handler) for stop in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for stop, earlier in before.items():
            signal.signal(stop, earlier)


def run_stdio(server: McpServer) -> None:
    """Serve until stdin ends or a signal comes. From now on, what is printed goes to stderr."""

    async def serve() -> None:
        wire: Any = _Wire(*_take_over_stdio())
        with closing(wire), stopping_with(wire.hang_up):
            async with stdio_server(wire, wire) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())


def _take_over_stdio() -> tuple[int, int]:
    """For good: text left in a buffer, or printed at exit, would otherwise reach the host."""
    nothing = os.open(os.devnull, os.O_RDWR)  # first, to stand in for a stderr that is closed
    own = os.dup(0), os.dup(1)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return own


class _Wire:
    """Both files for the SDK. Its own wait for a thread three times a call, which is slow."""

    def __init__(self, stdin: int, stdout: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._read: asyncio.Queue[str] = asyncio.Queue()
        self._unwritten: SimpleQueue[str] = SimpleQueue()
        self._writer = Thread(target=self._write_all, args=[stdout], daemon=True)
        self._writer.start()
        Thread(target=self._read_all, args=[stdin], daemon=True).start()

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._read.get():
            yield line

    async def write(self, line: str) -> None:
        self._unwritten.put(line)

    async def flush(self) -> None:
        """The writer flushes each line."""

    def hang_up(self, *_: object) -> None:
        """End the input. The SDK then cancels the calls under way, and they are audited."""
        self._deliver("")

    def close(self) -> None:
        self._unwritten.put("")
        self._writer.join()

    def _deliver(self, line: str) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._read.put_nowait, line)

    def _read_all(self, stdin: int) -> None:
        with suppress(OSError), open(stdin, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._deliver(line)
        self.hang_up()

    def _write_all(self, stdout: int) -> None:
        with suppress(OSError), open(stdout, "w", 1, encoding="utf-8", newline="\n") as file:
            file.writelines(iter(self._unwritten.get, ""))
        self.hang_up()  # after an error, the host has gone
