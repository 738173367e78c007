"""What the calling program decides, as opposed to what a manifest declares."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from reach_manifest.core.caller import Caller
from reach_manifest.core.result import Call, Result
from reach_manifest.core.tool import Tool

MB = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Pass a changed copy to `Toolbox.load(limits=...)`. A tool's own keys come first."""

    document_bytes: int = 100 * MB
    document_depth: int = 200
    document_nodes: int = 10_000_000
    argument_bytes: int = 4 * MB
    argument_depth: int = 64
    response_bytes: int = 32 * MB
    response_records: int = 2_000_000  # objects and lists in one answer
    file_bytes: int = 100 * MB
    attachment_bytes: int = 3 * MB  # of an image or a file that is sent to an MCP host
    call_seconds: float = 30
    retries: int = 2
    redirects: int = 5
    pages: int = 5
    all_pages: int = 200  # for `run_code` and `lookup`, which need every row
    text_chars: int = 8_000
    template_seconds: float = 2
    template_size: int = 40_000_000  # characters and items, over everything that one run builds
    shared_schema_bytes: int = 64_000
    listed_tools: int = 40  # past this many, a model begins to pick the wrong one
    kept_seconds: float = 30 * 60
    kept_results: int = 1_000
    kept_bytes: int = 256 * MB
    # A caller's own bounds stop it crowding out the rest.
    caller_kept_results: int = 20
    caller_kept_bytes: int = 64 * MB
    script_memory_bytes: int = 1_000 * MB
    code_seconds: float = 120
    code_memory_bytes: int = 256 * MB
    code_calls: int = 200


DEFAULT_LIMITS = Limits()


def utc_now() -> datetime:
    return datetime.now(UTC)


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


@dataclass(frozen=True, slots=True)
class Clock:
    source: Callable[[], datetime] = utc_now
    timezone: str | None = None  # None is the machine's

    @property
    def zone(self) -> ZoneInfo:
        if self.timezone:
            return ZoneInfo(self.timezone)
        from tzlocal import get_localzone

        return get_localzone()

    def now(self) -> datetime:
        moment = self.source()
        if moment.tzinfo is None:
            raise ValueError("`clock` must return a datetime that has a time zone")
        return moment.astimezone(self.zone)


Approve = bool | Callable[[Call], bool | Awaitable[bool | None] | None] | None


Middleware = Callable[[Call, Callable[[Call], Awaitable[Result]]], Awaitable[Result]]
Format = Callable[[str], str | None]  # text to its one valid spelling, if it has one
Embed = Callable[[list[str]], Sequence[Sequence[float]]]  # texts to their vectors


class Extensions:
    """The functions that a program plugs in. Caches of what is built from them go by identity."""

    __slots__ = ("embed", "filters", "formats", "middleware")

    def __init__(
        self,
        middleware: Sequence[Middleware] = (),
        filters: Mapping[str, Callable[..., Any]] | None = None,
        formats: Mapping[str, Format] | None = None,
        embed: Embed | None = None,
    ) -> None:
        self.middleware = tuple(middleware)
        self.filters = dict(filters or {})
        self.formats = dict(formats or {})
        self.embed = embed
        for function in (*self.middleware, *self.filters.values(), *self.formats.values()):
            if not callable(function):
                raise TypeError(f"middleware, filters and formats are functions, not {function!r}")
        for function in (*self.filters.values(), *self.formats.values()):
            if iscoroutinefunction(function):
                raise TypeError(f"filters and formats cannot be async, as {function!r} is")


NO_EXTENSIONS = Extensions()


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The options of `Toolbox.load` and `bind` that each call needs."""

    caller: Caller | None = None
    context: Mapping[str, Any] = field(default_factory=dict, repr=False)
    timezone: str | None = None
    serves_others: bool = False  # over HTTP, so the machine's time zone need not be the user's
    approve: Approve = None
    clock: Callable[[], datetime] = utc_now
    files: Path | None = None
    limits: Limits = DEFAULT_LIMITS
    sandbox: bool = True
    extensions: Extensions = field(default=NO_EXTENSIONS, repr=False)

    def clock_for(self, tool: Tool) -> Clock:
        return Clock(self.clock, self.timezone or tool.service.timezone)
