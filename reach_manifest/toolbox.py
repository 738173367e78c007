"""The library's front door: load tools, and call them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from threading import Lock
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from reach_manifest import manifest, providers
from reach_manifest.core.config import (
    DEFAULT_LIMITS,
    Approve,
    Limits,
    Settings,
    is_timezone,
    utc_now,
)
from reach_manifest.core.diagnostics import Diagnostic, raise_errors
from reach_manifest.core.result import Call, Result
from reach_manifest.core.store import redis_client
from reach_manifest.core.tool import Tool

if TYPE_CHECKING:
    from reach_manifest.core.drivers import Driver
    from reach_manifest.pipeline import Pipeline, Services
    from reach_manifest.runtime.audit import Sink
    from reach_manifest.search import ToolSearch


READS_AT_ONCE = 5


class Toolset(ABC):
    settings: Settings

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool]:
        """The tools that a model is offered, by name."""

    @abstractmethod
    async def perform(self, call: Call, driver: "Driver") -> Result:
        """The one coroutine behind `call`, `acall` and both forms of `dispatch`."""

    @abstractmethod
    def bind(self, *, approve: Approve) -> Self:
        """A view with other settings."""

    @abstractmethod
    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Keep what compiling had to say."""

    def schemas(self, dialect: str = "openai") -> list[dict[str, Any]]:
        """The tools as a provider wants them. What it cannot express is added to `diagnostics`."""
        tools, limits = list(self.tools.values()), self.settings.limits
        compiled, diagnostics = providers.compile_tools(tools, dialect, limits=limits)
        self.report(diagnostics)
        return compiled

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """Run one call. `arguments` may be the model's raw string. A failure is a `Result` too."""
        from reach_manifest.core.drivers import BLOCKING, block

        return block(self.perform(Call(tool=name, arguments=arguments), BLOCKING))

    async def acall(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        from reach_manifest.core.drivers import AWAITING

        return await self.perform(Call(tool=name, arguments=arguments), AWAITING)

    def calls(self, reply: object, dialect: str = "openai") -> list[Call]:
        """The calls in a model's reply, which is an SDK's object or a dict."""
        return providers.calls(reply, dialect)

    def messages(self, results: Sequence[Result], dialect: str = "openai") -> list[dict[str, Any]]:
        """The messages that take these results back to the model."""
        return providers.messages(results, dialect)

    def dispatch(self, reply: object, dialect: str = "openai") -> list[dict[str, Any]]:
        """Run a reply's calls, and give the messages to send back."""
        from reach_manifest.core.drivers import BLOCKING, block

        return block(self._dispatch(reply, dialect, BLOCKING))

    async def adispatch(self, reply: object, dialect: str = "openai") -> list[dict[str, Any]]:
        from reach_manifest.core.drivers import AWAITING

        return await self._dispatch(reply, dialect, AWAITING)

    def adapt(self, framework: str) -> Any:
        """Native tools for `langchain`, `pydantic-ai` or `openai-agents`."""
        from reach_manifest.adapters import adapt

        return adapt(self, framework)

    def batches(self, calls: Iterable[Call]) -> list[list[Call]]:
        """Neighbouring reads may run at once. Anything else runs alone, in its place."""
        found: list[list[Call]] = []
        for are_reads, group in groupby(calls, self.is_plain_read):
            run = list(group)
            found += [run] if are_reads else [[call] for call in run]
        return found

    async def perform_all(self, calls: Iterable[Call], driver: "Driver") -> list[Result]:
        results: list[Result] = []
        for batch in self.batches(calls):
            jobs = [partial(self.perform, call, driver) for call in batch]
            results += await driver.gather(jobs, at_once=READS_AT_ONCE)
        return results

    def is_plain_read(self, call: Call) -> bool:
        """Whether it changes nothing and asks nobody."""
        tool = self.tools.get(call.tool)
        return tool is not None and tool.effect == "read" and not tool.needs_approval

    async def _dispatch(
        self, reply: object, dialect: str, driver: "Driver"
    ) -> list[dict[str, Any]]:
        return self.messages(await self.perform_all(self.calls(reply, dialect), driver), dialect)


F = TypeVar("F", bound=Callable[..., Any])
Patterns = str | Sequence[str] | None

_KEEP: Any = object()


@dataclass(slots=True, repr=False)
class _Shared:
    """What a toolbox and all its views have in common."""

    audit: "Sink" = None
    transport: Any = None
    diagnostics: dict[Diagnostic, None] = field(default_factory=dict)
    services: "Services | None" = None  # started by the first call
    starting: Lock = field(default_factory=Lock)


class ToolIndex:
    """A set of tools. Views that differ only in their settings share one, and its index."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self.all = {tool.name: tool for tool in tools}
        self.offered = {n: tool for n, tool in self.all.items() if tool.enabled and not tool.hidden}

    @cached_property
    def index(self) -> "ToolSearch":
        from reach_manifest.search import ToolSearch

        return ToolSearch(list(self.offered.values()))


class Toolbox(Toolset):
    """Tools and the pipeline that calls them. Safe to share between threads and event loops."""

    def __init__(self, tools: Iterable[Tool] = (), settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._shelf = ToolIndex(tools)
        self._shared = _Shared()

    @classmethod
    def load(
        cls,
        *sources: manifest.Source,
        base_url: str | None = None,
        auth: Any = None,
        include: Patterns = None,
        exclude: Patterns = None,
        approve: Approve = None,
        clock: Callable[[], datetime] | None = None,
        audit: "Sink" = None,
        files: str | os.PathLike[str] | None = None,
        transport: Any = None,
        limits: Limits = DEFAULT_LIMITS,
        store: str | None = None,
        sandbox: bool = True,
    ) -> Self:
        """Load manifests, folders of them, OpenAPI documents or dicts.

        Raises `ManifestError`, with every problem, when a source has errors.
        """
        if store:
            redis_client(store)  # connects to nothing, and refuses a bad URL or a missing extra now
        manifests = manifest.load(sources, base_url=base_url, auth=auth, limits=limits)
        diagnostics = [found for loaded in manifests for found in loaded.diagnostics]
        raise_errors(diagnostics)
        selection = manifest.Selection(_listed(include), _listed(exclude))
        tools = selection.narrow(tool for loaded in manifests for tool in loaded.tools.values())
        settings = Settings(
            approve=approve,
            clock=clock or utc_now,
            files=_folder(files),
            limits=limits,
            store=store,
            sandbox=sandbox,
        )
        box = cls(tools, settings)
        box._shared = _Shared(audit, transport)
        box.report([*diagnostics, *selection.warnings()])
        return box

    def bind(
        self,
        *,
        caller: object = _KEEP,
        context: Mapping[str, Any] = _KEEP,
        timezone: str | None = _KEEP,
        approve: Approve = _KEEP,
        include: Patterns = None,
        exclude: Patterns = None,
        read_only: bool = False,
        files: str | os.PathLike[str] | None = _KEEP,
    ) -> Self:
        """A cheap view for one user. It can narrow the tools, and never widen them."""
        if isinstance(timezone, str) and not is_timezone(timezone):
            raise ValueError(f"unknown time zone {timezone!r}")
        changes: dict[str, Any] = {}
        if caller is not _KEEP:
            changes["caller"] = None if caller is None else str(caller)
        if context is not _KEEP:
            changes["context"] = {**self.settings.context, **(context or {})}
        if timezone is not _KEEP:
            changes["timezone"] = timezone
        if approve is not _KEEP:
            changes["approve"] = approve
        if files is not _KEEP:
            changes["files"] = _folder(files)
        view = type(self)((), replace(self.settings, **changes))
        view._shared, view._shelf = self._shared, self._shelf
        if include is not None or exclude is not None:
            selection = manifest.Selection(_listed(include), _listed(exclude))
            view._shelf = ToolIndex(selection.narrow(self._shelf.all.values()))
        if read_only:
            view._shelf = ToolIndex(t for t in view._shelf.all.values() if t.effect == "read")
        return view

    @property
    def tools(self) -> Mapping[str, Tool]:
        return MappingProxyType(self._shelf.offered)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings from loading, and from each dialect that `schemas` was asked for."""
        return list(self._shared.diagnostics)

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        self._shared.diagnostics.update(dict.fromkeys(diagnostics))

    def check(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """Repair and validate, and run nothing."""
        return self._pipeline.check(Call(tool=name, arguments=arguments))

    def preview(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """The request that a call would send, with its secrets masked."""
        return self._pipeline.preview(Call(tool=name, arguments=arguments))

    async def perform(self, call: Call, driver: "Driver") -> Result:
        return await self._pipeline.perform(call, driver)

    def search(self, query: str, limit: int = 10) -> list[Tool]:
        """The tools that fit a request in English or Chinese, best first."""
        return self._shelf.index.search(query, limit)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **keys: Any) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, **keys: Any) -> F | Callable[[F], F]:
        """Make a tool of a function. `keys` are `name` and a manifest's tool keys."""
        from reach_manifest.manifest.functions import tool_from_function

        def register(function: F) -> F:
            tool = tool_from_function(function, keys)
            if tool.name in self._shelf.all:
                raise ValueError(f"there is a tool named {tool.name!r} already; pass name=")
            # A new shelf, so that one user's view never adds a tool to another's.
            self._shelf = ToolIndex([*self._shelf.all.values(), tool])
            vars(self).pop("_pipeline", None)
            return function

        return register if function is None else register(function)

    async def record(self, call: Call, result: Result, driver: "Driver") -> None:
        """Audit a call that ended before it reached a tool, as one that a catalog refused."""
        await self._pipeline.record(call, result, driver)

    def close(self) -> None:
        """Close idle connections. The toolbox stays usable."""
        if self._shared.services:
            self._shared.services.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Toolbox of {len(self.tools)} tools>"

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from reach_manifest.pipeline import Pipeline, Services

        shared, store = self._shared, self.settings.store
        with shared.starting:
            if shared.services is None:
                shared.services = Services.start(shared.audit, shared.transport, store)
        return Pipeline(self._shelf.all, self._shelf.offered, self.settings, shared.services)


def _listed(patterns: Patterns) -> Sequence[str] | None:
    return [patterns] if isinstance(patterns, str) else patterns


def _folder(path: str | os.PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path).expanduser().absolute()
