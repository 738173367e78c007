"""A few fixed tools through which a model finds, calls and reads any number of others.

The catalog's own tools are checked by the same pipeline as real ones. Two of them only stand for
a call of the toolbox, which is then run there in full.
"""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from reach_manifest import manifest, pipeline, providers, render, repair
from reach_manifest.catalog.results import KeptResults
from reach_manifest.catalog.tools import CALL_CHANGE, CALL_READ, FIND, SHOW, own_tools
from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.drivers import BLOCKING, Driver
from reach_manifest.core.result import Answer, Call, Failure, Note, Result
from reach_manifest.core.store import MemoryStore
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Tool
from reach_manifest.runtime.approval import Approval
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.index import ToolIndex
from reach_manifest.toolbox import Mode, Toolbox, Toolset, runtime_of

__all__ = ["Catalog"]

_GIST_CHARS = 160


class Catalog(Toolset):
    """Stands in for a toolbox that has too many tools to list, and has the same members.

    With `search=False` the box's own tools are listed, and only the reader of long results is
    added. `search=None` chooses by the number of tools.
    """

    def __init__(self, box: Toolbox, *, search: bool | None = True) -> None:
        self.box = box
        self._search = search
        store = runtime_of(box).store
        self._kept = KeptResults(store if store.is_shared else MemoryStore())
        self._defined: tuple[ToolIndex, ToolIndex] | None = None  # the box's tools, and its own

    @classmethod
    def load(cls, *sources: manifest.Source, search: bool | None = True, **options: Any) -> Self:
        """A catalog over `Toolbox.load(*sources, **options)`."""
        return cls(Toolbox.load(*sources, **options), search=search)

    def bind(self, **options: Any) -> Self:
        """A view for one user, with the options of `Toolbox.bind`. Views share kept results."""
        self._own  # noqa: B018  (defined once, for all the views that have the same tools)
        view = copy(self)
        view.box = self.box.bind(**options)
        return view

    @property
    def searches(self) -> bool:
        """Whether the model finds the tools, or is given them all."""
        if self._search is None:
            return len(self.box.tools) > self.settings.limits.listed_tools
        return self._search

    @property
    def tools(self) -> Mapping[str, Tool]:
        own = self._own.offered
        return dict(own) if self.searches else {**self.box.tools, **own}

    def resolve(self, call: Call) -> Call:
        """The box's call that this one stands for. Any other, or a faulty one, comes back as is."""
        if self.searches:
            with suppress(Failure):
                return self._unwrap(self._own_context(call, BLOCKING)) or call
        return call

    @property
    def _box(self) -> Toolbox:
        return self.box

    @property
    def _own(self) -> ToolIndex:
        """The catalog's own tools, which describe the box's and so change with them."""
        index = self.box._index
        if self._defined is None or self._defined[0] is not index:
            self._defined = index, ToolIndex(own_tools(index.offered, searches=self.searches))
        return self._defined[1]

    async def _run(
        self, mode: Mode, call: Call, driver: Driver, approval: Approval | None = None
    ) -> Result:
        if not (self.searches or call.tool in self._own.all):
            return await self._run_real(mode, call, driver, approval)
        context = self._own_context(call, driver)
        try:
            real = self._unwrap(context)
            if real is None and mode == "perform":
                return await self._answer(context)
        except Failure as failure:
            # Only the real tool would know which of the arguments is a password.
            context.is_private, context.checked, context.repairs = True, None, ()
            return await pipeline.refuse(context, failure, audited=mode == "perform")
        if real is None:
            return await pipeline.MODES[mode](self._own_context(call, driver))
        result = await self._run_real(mode, real, driver, approval)
        # The arguments around the real ones may hold a password, which only the real tool knows.
        own_repairs = context.repairs[len(call.repairs) :]
        # Some providers match a result to its call by name, so it keeps the name that was called.
        return replace(
            result,
            tool=context.tool.name,
            arguments={"name": real.tool, "arguments": result.arguments},
            repairs=(*(replace(r, given=None, value=None) for r in own_repairs), *result.repairs),
        )

    async def _run_real(
        self, mode: Mode, call: Call, driver: Driver, approval: Approval | None
    ) -> Result:
        context = self._context(call, driver, approval)
        context.keeper = self._keep
        return await pipeline.MODES[mode](context)

    def _is_plain_read(self, call: Call) -> bool:
        real = self.resolve(call)
        return super()._is_plain_read(call) and (real is call or self.box._is_plain_read(real))

    def _own_context(self, call: Call, driver: Driver) -> CallContext:
        context = self._context(call, driver)
        context.tools = self._own
        return context

    def _unwrap(self, context: CallContext) -> Call | None:
        """Check a call of an own tool. If it stands for one of the box's, give that."""
        call = context.call
        if call.tool not in self._own.all and (unlisted := self.box.tools.get(call.tool)):
            message = f"`{call.tool}` cannot be called directly."
            raise Failure("unknown_tool", message, f"Call it through {_caller_of(unlisted)}.")
        pipeline.check_call(context)
        if context.tool.name not in (CALL_READ, CALL_CHANGE):
            return None
        tool = self._named(context.arguments["name"])
        if tool.effect != "read" and not context.is_change:
            message = f"`{tool.name}` makes a change, and nothing was done."
            raise Failure("invalid_arguments", message, f"Call it through {CALL_CHANGE}.")
        return replace(call, tool=tool.name, arguments=context.arguments.get("arguments", {}))

    def _named(self, name: str) -> Tool:
        tools = self.box.tools
        try:
            return tools[repair.find_tool(name, tools)[0]]
        except Failure as failure:
            hint = f"Look for it with {FIND}.{did_you_mean(name, tools)}"
            raise Failure(failure.kind, failure.message, hint) from None

    async def _keep(
        self, context: CallContext, answer: Answer, shown: render.Rendered
    ) -> render.Rendered:
        if not shown.is_cut:
            return shown
        key = await self._kept.keep(context, replace(answer, data=shown.data))
        *_, reader = self._own.all
        return shown.advising(key and f"For the rest, call {reader} with id={key}.")

    async def _answer(self, context: CallContext) -> Result:
        """Run one of the tools that reach no API."""
        name, arguments = context.tool.name, context.arguments
        shown: render.Rendered
        if name == FIND:  # indexing takes a while, so it stays off the event loop
            shown = await context.driver.invoke(partial(self._find, **arguments))
        elif name == SHOW:
            shown = await context.driver.invoke(partial(self._show, **arguments))
            shown = await self._keep(context, Answer(data=shown.data), shown)
        else:
            shown = await self._kept.read(context, **arguments)
        return pipeline.result_of(context, shown.text, data=shown.data, truncated=shown.truncated)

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
        notes = [] if found else [Note("No tool matches. Try other words, or a topic alone.")]
        shown = render.compose(found or "", self.settings.limits.text_chars, notes=notes)
        return replace(shown, data=found)

    def _show(self, name: str) -> render.Rendered:
        tool, limits = self._named(name), self.settings.limits
        [compiled], _ = providers.compile_tools([tool], "mcp", self.settings)
        shown = {
            "name": tool.name,
            "call_through": _caller_of(tool),
            "description": compiled["description"],
            "arguments": compiled["inputSchema"],
        }
        if len(text := jsondata.dumps(shown)) <= limits.text_chars:
            return render.Rendered(data=shown, body=text, budget=limits.text_chars)
        return render.compose(shown, limits.text_chars, advice=render.ASK_FOR_LESS)


def _caller_of(tool: Tool) -> str:
    return CALL_READ if tool.effect == "read" else CALL_CHANGE


def _gist(tool: Tool) -> str:
    text = " ".join(tool.description[: 2 * _GIST_CHARS].split())
    return clip(f"Deprecated. {text}" if tool.deprecated else text, _GIST_CHARS)
