"""Run a manifest's `python:` tool in a fresh process, which `reach_manifest.scripting` confines."""

import asyncio
import os
import signal
import sys
import tempfile
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from reach_manifest.actions.function import all_arguments, log_for_author
from reach_manifest.core import jsondata
from reach_manifest.core.callables import answer_from, cut_short
from reach_manifest.core.config import MB
from reach_manifest.core.result import Answer, Failure, caveat
from reach_manifest.core.tool import Script, method_effect
from reach_manifest.runtime.context import CallContext
from reach_manifest.scripting import wire
from reach_manifest.transport import as_response

_START = (
    "import sys; sys.path += [p for p in sys.argv[1:] if p not in sys.path]; del sys.argv[1:]; "
    "from reach_manifest.scripting.process import main; main()"
)
# What Python needs in order to start. The process then swaps them for those in `allow.env`.
_TO_START = ("LD_LIBRARY_PATH", "SYSTEMROOT")
_PRINTED_BYTES = 8_000
_GRACE_SECONDS = 1
_MOST_PROCESSES = 64
_COUNT_EVERY_SECONDS = 0.05


class Lost(Exception):
    """The process gave no outcome. The text ends the sentence "The tool's process …"."""


class Child:
    _process: Process

    def __init__(self) -> None:
        self._printed = b""
        self._had_too_many = False

    @property
    def printed(self) -> str:
        """The last whole lines of its stdout and stderr."""
        kept = self._printed
        whole = kept if len(kept) < _PRINTED_BYTES else kept.partition(b"\n")[2]
        return whole.decode(errors="replace")

    @asynccontextmanager
    async def running(self, folder: str) -> AsyncIterator[None]:
        """However the block ends, the process and its children end with it."""
        paths = [*filter(os.path.isabs, sys.path), str(Path(wire.__file__).parents[2])]
        environment = {name: os.environ[name] for name in _TO_START if name in os.environ}
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-B", "-u", "-X", "utf8", "-c", _START, *paths),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=folder,
            # Else each thread reserves 64 MB of the addresses that the memory cap counts.
            env=environment | {"MALLOC_ARENA_MAX": "1"},
            start_new_session=True,
        )
        listening = asyncio.create_task(self._listen())
        counting = asyncio.create_task(self._count_processes())
        try:
            yield
        finally:
            counting.cancel()
            self._kill()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await asyncio.gather(listening, self._skip_to_end(), self._process.wait())

    async def send(self, message: wire.Message, body: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(wire.frame(message, body))
        with suppress(ConnectionError):  # `receive` finds out how it ended
            await self._process.stdin.drain()

    async def receive(self, most_bytes: int) -> tuple[wire.Message, bytes]:
        assert self._process.stdout
        read = self._process.stdout.readexactly
        try:
            head_size, body_size = wire.SIZES.unpack(await read(wire.SIZES.size))
            if head_size > MB or body_size > most_bytes:
                raise Lost("sent more than it may at once")
            return wire.parse(await read(head_size)), await read(body_size)
        except (jsondata.DecodeError, UnicodeError, RecursionError):
            raise Lost("sent a message that cannot be read") from None
        except asyncio.IncompleteReadError:
            if self._had_too_many:
                raise Lost(f"was stopped for having over {_MOST_PROCESSES} processes") from None
            raise Lost(f"ended with no result{await self._ending()}") from None

    async def let_finish(self) -> None:
        """Python writes out the files that a script left open only as it exits."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._skip_to_end(), _GRACE_SECONDS)

    async def _ending(self) -> str:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_SECONDS)
        if (code := self._process.returncode) is None:
            return ""
        return f" ({signal.strsignal(-code)})" if code < 0 else f" (exit code {code})"

    async def _listen(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(MB):
            self._printed = (self._printed + chunk)[-_PRINTED_BYTES:]

    async def _count_processes(self) -> None:
        """RLIMIT_NPROC would count all of the user's processes, and does not hold for root."""
        while sys.platform == "linux" and not self._had_too_many:
            await asyncio.sleep(_COUNT_EVERY_SECONDS)
            if sum(group == self._process.pid for group in _process_groups()) > _MOST_PROCESSES:
                self._had_too_many = True
                self._kill()

    async def _skip_to_end(self) -> None:
        assert self._process.stdout
        while await self._process.stdout.read(MB):
            pass

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of the dead
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)


def _process_groups() -> Iterator[int]:
    """That of each process on the machine."""
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            yield os.getpgid(int(name))


# About one connection and its framing. With `host`, a script could reach a server's other sites.
_NOT_RELAYED = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-length",
        "host",
        "proxy-authorization",
        "transfer-encoding",
        "upgrade",
    }
)


async def relay(
    context: CallContext, fetch: wire.Fetch, body: bytes
) -> tuple[wire.Fetched | wire.Failed, bytes]:
    from reach_manifest.transport import Request, TransportFault, is_allowed_host, origin_of

    headers = {k.lower(): v for k, v in fetch.headers.items() if k.lower() not in _NOT_RELAYED}
    for name, value in headers.items():
        context.secrets.add_if_credential(name, value, context.tool.service)
    try:
        if not is_allowed_host(fetch.url, context.tool.allow.hosts):
            message = f"{origin_of(fetch.url)} is not among the tool's `allow.hosts`"
            raise TransportFault("tool_failed", message, sent=False)
        reply = await context.runtime.network.send(
            Request(fetch.method, fetch.url, headers | {"accept-encoding": "gzip"}, body),
            deadline=context.deadline,
            max_bytes=context.settings.limits.response_bytes,
        )
    except TransportFault as fault:
        is_change = context.is_change and method_effect(fetch.method) != "read"
        failure = Failure(fault.kind, f"The tool's request failed: {fault}.")
        return wire.Failed.of(cut_short(failure, is_change=is_change and fault.sent)), b""
    kept = [
        pair for pair in as_response(reply).headers.multi_items() if pair[0] not in _NOT_RELAYED
    ]
    return wire.Fetched(reply.status, kept), reply.body


async def run(context: CallContext) -> Answer:
    arguments = {name: answer_from(v).data for name, v in all_arguments(context).items()}
    child = Child()
    try:
        return await context.driver.io(_supervise(context, child, jsondata.encode(arguments)))
    except TimeoutError:
        failure = Failure("timeout", "The tool ran out of time, and was stopped.")
    except Lost as lost:
        failure = Failure("tool_failed", f"The tool's process {lost}.")
    except OSError as error:
        raise Failure("tool_failed", f"The tool could not be started: {error}.") from None
    finally:
        log_for_author(context, child.printed)
    raise cut_short(failure, is_change=context.is_change)


async def _supervise(context: CallContext, child: Child, arguments: bytes) -> Answer:
    for folder in context.tool.allow.write:
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="reach-", ignore_cleanup_errors=True) as scratch:
        job = _job(context, scratch)
        async with child.running(job.folder):
            async with asyncio.timeout(context.deadline - time.monotonic()):
                await child.send(job, arguments)
                message, body = await child.receive(job.result_bytes)
                while isinstance(message, wire.Fetch):
                    await child.send(*await relay(context, message, body))
                    message, body = await child.receive(job.result_bytes)
            await child.let_finish()
    return _outcome(message, body)


def _outcome(message: wire.Message, body: bytes) -> Answer:
    try:
        data = jsondata.loads(body)
    except jsondata.DecodeError:
        raise Lost("gave a result that cannot be read") from None
    match message:
        case wire.Done(notes):
            return Answer(data=data, notes=tuple(map(caveat, notes)))
        case wire.Failed(kind, text, hint):
            raise Failure(kind, text, hint, data=data)
    raise Lost("spoke out of turn")


def _job(context: CallContext, scratch: str) -> wire.Job:
    tool, limits = context.tool, context.settings.limits
    assert isinstance(tool.action, Script)
    environment = {name: os.environ[name] for name in tool.allow.env if name in os.environ}
    for name, value in environment.items():
        context.secrets.add_if_named(name, value, tool.service)
    return wire.Job(
        folder=str(tool.service.folder),
        module=tool.action.module,
        function=tool.action.function,
        is_change=tool.effect != "read",
        environment=environment,
        sandbox=context.settings.sandbox,
        read=[str(path) for path in tool.allow.read],
        write=[str(path) for path in tool.allow.write],
        scratch=scratch,
        memory_bytes=limits.script_memory_bytes,
        file_bytes=limits.file_bytes,
        result_bytes=limits.response_bytes,
    )
