"""A few fixed tools through which a model finds, calls and reads any number of others."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from reach_manifest import providers, render, repair
from reach_manifest.catalog import tools
from reach_manifest.catalog.results import KeptResults
from reach_manifest.catalog.tools import CALL_CHANGE, CALL_READ, FIND, SHOW
from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import Diagnostic, did_you_mean
from reach_manifest.core.result import Call, Failure, Repair, Result
from reach_manifest.core.routes import written_origin
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Http, Tool
from reach_manifest.expressions import ExpressionError, expand
from reach_manifest.render.budget import compose
from reach_manifest.toolbox import Toolbox, Toolset

if TYPE_CHECKING:
    from reach_manifest.core.drivers import Driver

__all__ = ["Catalog"]

_GIST_CHARS = 160


class Catalog(Toolset):
    """Use it in place of its toolbox.

    With `search=False` the box's own tools are listed, and only the reader of long results is
    added. `search=None` chooses by the number of tools.
    """

    def __init__(self, box: Toolbox, *, search: bool | None = True) -> None:
        self.box, self.settings = box, box.settings
        limits = box.settings.limits
        self.searches = len(box.tools) > limits.listed_tools if search is None else search
        self._kept = KeptResults(box.settings.store, limits)
        self._reader = tools.reader(() if self.searches else box.tools)
        self._own = self._define()

    def bind(self, **options: Any) -> Self:
        """A view for one user, with the options of `Toolbox.bind`. Views share one store."""
        view = copy(self)
        view.box = self.box.bind(**options)
        view.settings = view.box.settings
        if len(view.box.tools) != len(self.box.tools):
            view._own = view._define()
        return view

    @property
    def tools(self) -> Mapping[str, Tool]:
        return dict(self._own) if self.searches else {**self.box.tools, **self._own}

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.box.report(diagnostics)

    def resolve(self, call: Call) -> Call:
        """The box's call that this one stands for. Any other, or a faulty one, comes back as is."""
        if self.searches:
            with suppress(Failure):
                tool, arguments, _ = self._checked(call)
                if tool.name in (CALL_READ, CALL_CHANGE):
                    return self._real_call(call, tool, arguments)
        return call

    async def perform(self, call: Call, driver: "Driver") -> Result:
        if not self.searches and call.tool != self._reader.name:
            return await self._keeping(await self.box.perform(call, driver), driver)
        try:
            tool, arguments, repairs = self._checked(call)
            if tool.name in (CALL_READ, CALL_CHANGE):
                result = await self._forward(self._real_call(call, tool, arguments), driver)
            else:
                # Indexing, a query and Redis all take a while, so they stay off the event loop.
                result = await driver.invoke(partial(self._answer, tool, arguments))
        except Failure as failure:
            return await self._refused(call, failure, driver)
        # Some providers match a result to its call by name, so it keeps the name that was called.
        return replace(result, tool=tool.name, id=call.id, repairs=repairs + result.repairs)

    def is_plain_read(self, call: Call) -> bool:
        real = self.resolve(call)
        return super().is_plain_read(call) and (real is call or self.box.is_plain_read(real))

    def __repr__(self) -> str:
        return f"<Catalog of {len(self.box.tools)} tools>"

    def _define(self) -> dict[str, Tool]:
        own = tools.searching(self.box.tools.values()) if self.searches else []
        return {tool.name: tool for tool in (*own, self._reader)}

    def _checked(self, call: Call) -> tuple[Tool, dict[str, Any], tuple[Repair, ...]]:
        if call.tool not in self._own and (unlisted := self.box.tools.get(call.tool)):
            message = f"`{call.tool}` cannot be called directly."
            raise Failure("unknown_tool", message, f"Call it through {_caller_of(unlisted)}.")
        name, renamed = repair.find_tool(call.tool, self._own)
        if call.cut_off:
            raise Failure("invalid_arguments", "The call was cut off, and nothing was done.")
        tool, settings = self._own[name], self.settings
        arguments, repairs = repair.check(
            tool, call.arguments, clock=settings.clock_for(tool), limits=settings.limits
        )
        if "arguments" in tool.params:  # they may hold a password, which only the real tool knows
            repairs = tuple(replace(each, given=None, value=None) for each in repairs)
        return tool, arguments, renamed + repairs

    def _real_call(self, call: Call, through: Tool, arguments: dict[str, Any]) -> Call:
        tool = self._named(arguments["name"])
        if through.effect == "read" != tool.effect:
            message = f"`{tool.name}` makes a change, and nothing was done."
            raise Failure("invalid_arguments", message, f"Call it through {CALL_CHANGE}.")
        return replace(call, tool=tool.name, arguments=arguments.get("arguments", {}))

    def _named(self, name: str) -> Tool:
        tools = self.box.tools
        try:
            return tools[repair.find_tool(name, tools)[0]]
        except Failure as failure:
            hint = f"Look for it with {FIND}.{did_you_mean(name, tools)}"
            raise Failure(failure.kind, failure.message, hint) from None

    async def _forward(self, call: Call, driver: "Driver") -> Result:
        result = await self._keeping(await self.box.perform(call, driver), driver)
        return replace(result, arguments={"name": call.tool, "arguments": result.arguments})

    async def _refused(self, call: Call, failure: Failure, driver: "Driver") -> Result:
        """Audited without its arguments, since only the real tool knows which is a password."""
        text = clip(str(failure), self.settings.limits.text_chars)
        result = Result(tool=call.tool, id=call.id, text=text, error=failure)
        logged = replace(result, text=text.partition("\n")[0])  # further lines quote arguments
        await self.box.record(replace(call, arguments=None), logged, driver)
        return result

    async def _keeping(self, result: Result, driver: "Driver") -> Result:
        if not result.truncated:
            return result
        kept: Result = await driver.invoke(partial(self._keep, result))
        return kept

    def _keep(self, result: Result) -> Result:
        origin = _origin(self.box.tools.get(result.tool), self.settings.context)
        return self._kept.keep(result, origin, self.settings, self._reader.name)

    def _answer(self, tool: Tool, arguments: dict[str, Any]) -> Result:
        read = partial(self._kept.read, self.settings)
        run: Any = {FIND: self._find, SHOW: self._show}.get(tool.name, read)
        shown = run(**tool.defaults | arguments)
        result = Result(
            tool=tool.name,
            text=shown.text,
            data=shown.data,
            arguments=arguments,
            truncated=shown.truncated,
        )
        return self._keep(result) if shown.truncated and tool.name == SHOW else result

    def _find(self, query: str, limit: int) -> render.Rendered:
        found = [
            {
                "name": tool.name,
                "effect": tool.effect,
                "required": tool.schema["required"],
                "description": _gist(tool),
            }
            for tool in self.box.search(query, limit)
        ]
        notes = [] if found else ["No tool matches. Try other words, or a topic alone."]
        budget = self.settings.limits.text_chars
        return render.Rendered(found, render.compact(found or "", budget, notes=notes))

    def _show(self, name: str) -> render.Rendered:
        tool, budget = self._named(name), self.settings.limits.text_chars
        [compiled], _ = providers.compile_tools([tool], "mcp", limits=self.settings.limits)
        shown = {
            "name": tool.name,
            "call_through": _caller_of(tool),
            "description": compiled["description"],
            "arguments": compiled["inputSchema"],
        }
        if len(text := jsondata.dumps(shown)) <= budget:
            return render.Rendered(shown, text)
        return render.Rendered(shown, *compose(shown, budget, advice=render.ASK_FOR_LESS))


def _caller_of(tool: Tool) -> str:
    return CALL_READ if tool.effect == "read" else CALL_CHANGE


def _gist(tool: Tool) -> str:
    text = " ".join(tool.description[: 2 * _GIST_CHARS].split())
    return clip(f"Deprecated. {text}" if tool.deprecated else text, _GIST_CHARS)


def _origin(tool: Tool | None, context: Mapping[str, Any]) -> str:
    """Where the tool's API lives, so that its links to itself stay out of further pages too."""
    if tool and isinstance(tool.action, Http) and tool.action.base_url:
        with suppress(ExpressionError):
            url = str(expand(tool.action.base_url, {"context": context}, lambda *_: None))
            return written_origin(url)
    return ""
