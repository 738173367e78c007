"""The library's front door: load tools, and call them.

`Toolset` is what a `Toolbox` and a `Catalog` have in common. The functions at the end are for the
parts of this package that drive one, such as the agent and the MCP server.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

from reach_manifest import manifest, providers
from reach_manifest.core.caller import Caller
from reach_manifest.core.config import (
    DEFAULT_LIMITS,
    Approve,
    Embed,
    Extensions,
    Format,
    Limits,
    Middleware,
    Settings,
    is_timezone,
    utc_now,
)
from reach_manifest.core.diagnostics import Diagnostic, raise_errors
from reach_manifest.core.forking import wait_for_imports_at_fork
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.tool import Steps, Tool
from reach_manifest.manifest.selection import log_unused_patterns
from reach_manifest.runtime import AuditSink, Runtime
from reach_manifest.runtime.index import ToolIndex

if TYPE_CHECKING:
    from reach_manifest.core.drivers import Driver
    from reach_manifest.runtime.approval import Approval
    from reach_manifest.runtime.context import CallContext

F = TypeVar("F", bound=Callable[..., Any])
Box = TypeVar("Box", bound="Toolbox")
View = TypeVar("View", bound="Toolset")
Arguments = Mapping[str, Any] | str | None
Patterns = str | Sequence[str] | None
Mode = Literal["perform", "check", "prepare", "preview"]  # how far a call goes

READS_AT_ONCE = 5
_KEEP: Any = object()

wait_for_imports_at_fork()


class Toolset(ABC):
    """Tools that a model can be offered and can call. Safe to share between threads and loops."""

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool]:
        """The tools that a model is offered, by name."""

    @abstractmethod
    def bind(self, *, approve: Approve = _KEEP, exclude: Sequence[str] = ()) -> Self:
        """A view with other settings."""

    @property
    @abstractmethod
    def _box(self) -> "Toolbox":
        """The toolbox that holds the real tools."""

    @abstractmethod
    async def _run(
        self, mode: Mode, call: Call, driver: "Driver", approval: "Approval | None" = None
    ) -> Result:
        """The one coroutine behind every way to call a tool."""

    @property
    def settings(self) -> Settings:
        """What was given to `load` and `bind`."""
        return self._box._settings

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings from loading and binding, and from each dialect given to `schemas`."""
        return [*self._box._diagnostics, *self._box._view_diagnostics]

    def schemas(self, dialect: str = "openai") -> list[dict[str, Any]]:
        """The tools as a provider wants them. What it cannot express is added to `diagnostics`."""
        compiled, warnings = providers.compile_tools([*self.tools.values()], dialect, self.settings)
        self._box._diagnostics.update(dict.fromkeys(warnings))
        return compiled

    def search(self, query: str, limit: int = 10) -> list[Tool]:
        """Find the toolbox's tools that fit a request in English or Chinese, best first."""
        return self._box._index.search(query, limit, self.settings.extensions.embed)

    def call(self, name: str, arguments: Arguments = None) -> Result:
        """Run one call. `arguments` may be the model's raw string. A failure is a `Result` too."""
        return self._run_blocking("perform", name, arguments)

    async def acall(self, name: str, arguments: Arguments = None) -> Result:
        from reach_manifest.core.drivers import AWAITING

        return await self._run("perform", Call(tool=name, arguments=arguments), AWAITING)

    def check(self, name: str, arguments: Arguments = None) -> Result:
        """Repair and validate a call, and send nothing."""
        return self._run_blocking("check", name, arguments)

    def preview(self, name: str, arguments: Arguments = None) -> Result:
        """Show the request that a call would send, with its secrets masked."""
        return self._run_blocking("preview", name, arguments)

    def calls(self, reply: object, dialect: str = "openai") -> list[Call]:
        """The calls in a model's reply, which is an SDK's object or a dict."""
        return providers.calls(reply, dialect, self.tools)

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
        """The tools in the form that `langchain`, `pydantic-ai` or `openai-agents` takes."""
        from reach_manifest.adapters import adapt

        return adapt(self, framework)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **keys: Any) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, **keys: Any) -> F | Callable[[F], F]:
        """Make a tool of a function. `keys` are `name` and a manifest's tool keys."""
        from reach_manifest.manifest.functions import tool_from_function

        def register(function: F) -> F:
            box, tool = self._box, tool_from_function(function, keys)
            if tool.name in box._index.all:
                raise ValueError(f"there is a tool named {tool.name!r} already; pass name=")
            # A new index, so that one user's view never adds a tool to another's.
            box._index = ToolIndex([*box._index.all.values(), tool])
            return function

        return register if function is None else register(function)

    def close(self) -> None:
        """Close idle connections. The tools stay usable."""
        self._box._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self._box.tools)} tools>"

    def _run_blocking(self, mode: Mode, name: str, arguments: Arguments) -> Result:
        from reach_manifest.core.drivers import BLOCKING, block

        return block(self._run(mode, Call(tool=name, arguments=arguments), BLOCKING))

    async def _dispatch(
        self, reply: object, dialect: str, driver: "Driver"
    ) -> list[dict[str, Any]]:
        return self.messages(await perform_all(self, self.calls(reply, dialect), driver), dialect)

    def _context(
        self, call: Call, driver: "Driver", approval: "Approval | None" = None
    ) -> "CallContext":
        from reach_manifest.pipeline import new_context

        box = self._box
        return new_context(call, box._index, box._settings, box._runtime, driver, approval)

    def _is_plain_read(self, call: Call) -> bool:
        """Whether a call changes nothing and asks nobody."""
        tool = self.tools.get(call.tool)
        return tool is not None and tool.effect == "read" and not tool.needs_approval


class Toolbox(Toolset):
    """The tools of some manifests, documents and functions. Start with `Toolbox.load`."""

    def __init__(self, tools: Iterable[Tool] = (), settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._index = ToolIndex(tools)
        self._runtime = Runtime()
        self._diagnostics: dict[Diagnostic, None] = {}  # which every view shares
        self._view_diagnostics: tuple[Diagnostic, ...] = ()

    @classmethod
    def load(
        cls,
        *sources: manifest.Source,
        base_url: str | None = None,
        auth: Any = None,
        include: Patterns = None,
        exclude: Patterns = None,
        infer: bool = True,
        approve: Approve = None,
        clock: Callable[[], datetime] | None = None,
        audit: AuditSink = None,
        audit_results: bool = True,
        files: str | os.PathLike[str] | None = None,
        transport: Any = None,
        limits: Limits = DEFAULT_LIMITS,
        store: str | None = None,
        sandbox: bool = True,
        middleware: Sequence[Middleware] = (),
        filters: Mapping[str, Callable[..., Any]] | None = None,
        formats: Mapping[str, Format] | None = None,
        embed: Embed | None = None,
    ) -> Self:
        """Load manifests, folders of them, OpenAPI documents, Postman collections or dicts.

        Raises `ManifestError`, with every problem, when a source has errors.
        """
        runtime = Runtime(
            audit=audit, audit_results=audit_results, transport=transport, store=store
        )
        settings = Settings(
            approve=approve,
            clock=clock or utc_now,
            files=_folder(files),
            limits=limits,
            sandbox=sandbox,
            extensions=Extensions(middleware, filters, formats, embed),
        )
        access = manifest.Access(network=lambda: runtime.network)
        manifests = manifest.load(
            sources, base_url=base_url, auth=auth, limits=limits, infer=infer, access=access
        )
        diagnostics = [found for loaded in manifests for found in loaded.diagnostics]
        raise_errors(diagnostics)
        selection = manifest.Selection(include, exclude)
        tools = selection.narrow(tool for loaded in manifests for tool in loaded.tools.values())
        box = cls(tools, settings)
        box._runtime = runtime
        box._diagnostics = dict.fromkeys([*diagnostics, *selection.warnings()])
        log_unused_patterns(box._diagnostics)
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
            changes["caller"] = caller if isinstance(caller, Caller | None) else Caller(str(caller))
        if context is not _KEEP:
            changes["context"] = {**self._settings.context, **(context or {})}
        if timezone is not _KEEP:
            changes["timezone"] = timezone
        if approve is not _KEEP:
            changes["approve"] = approve
        if files is not _KEEP:
            changes["files"] = _folder(files)
        view = with_settings(self, **changes)
        if include is not None or exclude is not None:
            selection = manifest.Selection(include, exclude)
            view._index = ToolIndex(selection.narrow(self._index.all.values()))
            view._view_diagnostics += tuple(selection.warnings())
            log_unused_patterns(selection.warnings())
        if read_only:
            view._index = ToolIndex(t for t in view._index.all.values() if t.effect == "read")
        return view

    @property
    def tools(self) -> Mapping[str, Tool]:
        return MappingProxyType(self._index.offered)

    @property
    def _box(self) -> "Toolbox":
        return self

    async def _run(
        self, mode: Mode, call: Call, driver: "Driver", approval: "Approval | None" = None
    ) -> Result:
        from reach_manifest.pipeline import MODES

        return await MODES[mode](self._context(call, driver, approval))


def _folder(path: str | os.PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path).expanduser().absolute()


def box_of(toolset: Toolset) -> Toolbox:
    return toolset._box


def every_tool(toolset: Toolset) -> Iterable[Tool]:
    """The real tools, hidden ones too."""
    return toolset._box._index.all.values()


def with_tools_of(box: Toolbox, other: Toolbox) -> Toolbox:
    """A toolbox with another's tools, which keeps its own settings and all that it has learned."""
    swapped = copy(box)
    swapped._index, swapped._diagnostics = other._index, other._diagnostics
    return swapped


def with_settings(box: Box, **changes: Any) -> Box:
    view = copy(box)
    view._settings = replace(box._settings, **changes)
    return view


def without_broken_chains(view: View) -> View:
    """A view without the chains that lack a step in it, and so would stop half way."""
    while broken := _chains_that_lack_a_step(view):
        view = view.bind(exclude=broken)
    return view


def _chains_that_lack_a_step(toolset: Toolset) -> list[str]:
    tools = {tool.name: tool.action for tool in every_tool(toolset)}
    chains = ((name, action) for name, action in tools.items() if isinstance(action, Steps))
    return [name for name, chain in chains if any(step.tool not in tools for step in chain.steps)]


def contexts(toolset: Toolset, driver: "Driver") -> "Iterator[CallContext]":
    """A context for each tool, hidden ones too, to work with its credentials outside a call."""
    for tool in every_tool(toolset):
        context = toolset._context(Call(tool=tool.name), driver)
        context.found = tool
        yield context


def runtime_of(toolset: Toolset) -> Runtime:
    return toolset._box._runtime


async def perform(
    toolset: Toolset, call: Call, driver: "Driver", approval: "Approval | None" = None
) -> Result:
    """Run a model's call, with what the caller knows of its approval."""
    return await toolset._run("perform", call, driver, approval)


async def prepare(toolset: Toolset, call: Call, driver: "Driver") -> Result:
    """Take a call as far as the question of approval, and no further."""
    return await toolset._run("prepare", call, driver)


async def refuse(toolset: Toolset, call: Call, failure: Failure, driver: "Driver") -> Result:
    """End a call with a failure that its driver has found, and audit it."""
    from reach_manifest import pipeline

    context = toolset._context(call, driver)
    context.found = box_of(toolset).tools.get(call.tool)
    return await pipeline.refuse(context, failure)


def batches(toolset: Toolset, calls: Iterable[Call]) -> list[list[Call]]:
    """Group a reply's calls: neighbouring reads may run at once, and anything else runs alone."""
    found: list[list[Call]] = []
    for are_reads, group in groupby(calls, toolset._is_plain_read):
        if are_reads:
            found.append(list(group))
        else:
            found += ([call] for call in group)
    return found


async def perform_all(toolset: Toolset, calls: Iterable[Call], driver: "Driver") -> list[Result]:
    """Run a reply's calls, batch by batch. The results keep the calls' order."""
    results: list[Result] = []
    for batch in batches(toolset, calls):
        jobs = [partial(perform, toolset, call, driver) for call in batch]
        results += await driver.gather(jobs, at_once=READS_AT_ONCE)
    return results
