"""A few fixed tools through which a model finds, calls and reads any number of others.

The catalog's own tools are checked by the same pipeline as real ones. Two of them only stand for
a call of the toolbox, which is then run there in full.
"""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, Self

from reach_manifest import manifest, pipeline, render, repair
from reach_manifest.catalog.results import KeptResults
from reach_manifest.catalog.show import show_tool, with_returns
from reach_manifest.catalog.tools import (
    CALL_CHANGE,
    CALL_READ,
    FIND,
    READ_RESULT,
    RUN_CODE,
    SHOW,
    caller_of,
    own_tools,
)
from reach_manifest.core.callables import failure_from
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.drivers import BLOCKING, Driver
from reach_manifest.core.lazy import lazy
from reach_manifest.core.result import Answer, Call, Failure, Note, Result
from reach_manifest.core.store import MemoryStore
from reach_manifest.core.text import clip, needs_extra
from reach_manifest.core.tool import SKIP_ROWS, Tool
from reach_manifest.render.results import result_of
from reach_manifest.runtime.approval import Approval
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.index import ToolIndex
from reach_manifest.toolbox import Mode, Toolbox, Toolset, runtime_of

__all__ = ["Catalog"]

_GIST_CHARS = 160
_ADVICE_CHARS = 160  # left free in a result, for the advice on reading the rest


class Catalog(Toolset):
    """Stands in for a toolbox that has too many tools to list, and has the same members.

    With `search=False` the box's own tools are listed, and only the reader of long results is
    added. `search=None` chooses by the number of tools. `code=True` adds `run_code`.
    """

    def __init__(self, box: Toolbox, *, search: bool | None = True, code: bool = False) -> None:
        if code and not find_spec("pydantic_monty"):
            raise ImportError(needs_extra("run_code", "code"))
        self.box = box
        self._code = code
        self._search = search
        store = runtime_of(box).store
        self._kept = KeptResults(store if store.is_shared else MemoryStore())
        self._latest_offer: _Offer | None = None

    @classmethod
    def load(
        cls,
        *sources: manifest.Source,
        search: bool | None = True,
        code: bool = False,
        **options: Any,
    ) -> Self:
        """A catalog over `Toolbox.load(*sources, **options)`."""
        return cls(Toolbox.load(*sources, **options), search=search, code=code)

    def bind(self, **options: Any) -> Self:
        """A view for one user, with the options of `Toolbox.bind`. Views share kept results."""
        view = copy(self)
        view._latest_offer = self._offer  # made once, for all the views that have the same tools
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
        return dict(self._offer.tools)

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
    def _offer(self) -> "_Offer":
        """It describes the box's tools, and so is made anew when they change."""
        if self._latest_offer is None or self._latest_offer.real is not self.box._index:
            self._latest_offer = _Offer(self.box, searches=self.searches, code=self._code)
        return self._latest_offer

    def _is_plain_read(self, call: Call) -> bool:
        real = self.resolve(call)
        return super()._is_plain_read(call) and (real is call or self.box._is_plain_read(real))

    async def _run(
        self, mode: Mode, call: Call, driver: Driver, approval: Approval | None = None
    ) -> Result:
        if not (self.searches or call.tool in self._offer.own.all):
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
        context.keeper = self._advise
        tool = context.tools.all.get(call.tool)
        if self._code or tool is None or SKIP_ROWS in tool.params:  # else no advice is added
            context.keeper_chars = min(_ADVICE_CHARS, self.settings.limits.text_chars // 4)
        return await pipeline.MODES[mode](context)

    def _own_context(self, call: Call, driver: Driver) -> CallContext:
        context = self._context(call, driver)
        context.tools = self._offer.own
        return context

    def _unwrap(self, context: CallContext) -> Call | None:
        """Check a call of an own tool. If it stands for one of the box's, give that."""
        call = context.call
        if call.tool not in context.tools.all and (unlisted := self.box.tools.get(call.tool)):
            message = f"`{call.tool}` cannot be called directly."
            raise Failure("unknown_tool", message, f"Call it through {caller_of(unlisted)}.")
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

    async def _answer(self, context: CallContext) -> Result:
        """Run a checked call of an own tool that stands for no other."""
        name = context.tool.name
        if name == FIND:
            return await self._find_tools(context)
        if name == SHOW:
            return await self._show_tool(context)
        if name == self._offer.names[READ_RESULT]:
            return _result(context, await self._kept.read(context, **context.arguments))
        return await pipeline.perform(context, self._run_code)

    async def _find_tools(self, context: CallContext) -> Result:
        try:  # indexing takes a while, so it stays off the event loop
            tools = await context.driver.invoke(partial(self.box.search, **context.arguments))
        except Exception as error:  # of the program's `embed`
            cause = failure_from(error, is_change=False)
            raise Failure(cause.kind, f"The search failed. {cause.message}") from None
        found = [*map(_hit, tools)]
        notes = [] if found else [Note("No tool matches. Try other words, or a topic alone.")]
        shown = render.compose(found or "", self.settings.limits.text_chars, notes=notes)

        async def answer(context: CallContext) -> Result:
            return _result(context, replace(shown, data=found))

        # Only a search that finds nothing is audited: it shows which words the tools lack.
        return await (answer(context) if found else pipeline.perform(context, answer))

    async def _show_tool(self, context: CallContext) -> Result:
        tool, part = self._named(context.arguments["name"]), context.arguments.get("part", "")
        shown = await context.driver.invoke(partial(show_tool, tool, self.settings, part))
        return _result(context, await self._keep(context, Answer(data=shown.data), shown))

    async def _run_code(self, context: CallContext) -> Result:
        from reach_manifest.catalog.code import run_code

        context.tools = self.box._index  # for the calls that the code makes
        answer, shown = await run_code(context)
        shown = await self._keep(context, answer, shown)
        return _result(context, replace(shown, data=answer.data))

    async def _keep(
        self, context: CallContext, answer: Answer, shown: render.Rendered, then: str = ""
    ) -> render.Rendered:
        """Keep a result that was cut, and tell the model how to read it. `then` is more advice."""
        if not shown.is_cut:
            return shown
        key = await self._kept.keep(context, answer, shown)
        reader = self._offer.names[READ_RESULT]
        return shown.advising(key and f"For the rest, call {reader} with id={key}. {then}")

    async def _advise(
        self, context: CallContext, answer: Answer, shown: render.Rendered
    ) -> render.Rendered:
        """Tell the model what else can reach the data that a real tool's text leaves out."""
        shown = replace(shown, budget=shown.budget + context.keeper_chars)
        if not (shown.truncated or (answer.rows and answer.rows.more)):
            return shown
        names, advice = self._offer.names, ""
        if self._code and not context.is_change and not context.tool.needs_approval:
            advice = f"To count, total or join all the rows, use {names[RUN_CODE]}."
        if shown.is_cut:
            return await self._keep(context, answer, shown, advice)
        # A paged tool's own note says how to read on, and this one how to query.
        if shown.truncated and (key := await self._kept.keep(context, answer, shown)):
            advice += (
                f" To query the rows that were fetched, call {names[READ_RESULT]} with id={key}."
            )
        return replace(shown, notes=(*shown.notes, Note(advice))) if advice else shown


class _Offer:
    """The tools that a catalog offers for one set of real ones."""

    def __init__(self, box: Toolbox, *, searches: bool, code: bool) -> None:
        self.real = box._index
        self._searches, self._code = searches, code
        own = own_tools(box.tools, box.settings.limits, searches=searches, code=code)
        self.own = ToolIndex(own.values())
        self.names = {usual: tool.name for usual, tool in own.items()}

    @lazy
    def tools(self) -> Mapping[str, Tool]:
        if self._searches:
            return self.own.offered
        listed = self.real.offered
        if self._code:
            listed = {name: with_returns(tool) for name, tool in listed.items()}
        return listed | self.own.offered


def _result(context: CallContext, shown: render.Rendered) -> Result:
    """The result of an own tool."""
    caveats = tuple(note.text for note in shown.notes if note.is_caveat)
    return result_of(
        context, shown.text, data=shown.data, truncated=shown.truncated, caveats=caveats
    )


def _hit(tool: Tool) -> dict[str, Any]:
    """A tool as `find_tools` lists it."""
    gist = " ".join(tool.description[: 2 * _GIST_CHARS].split())
    return {
        "name": tool.name,
        "effect": tool.effect,
        "required": tool.schema["required"],
        "description": clip(f"Deprecated. {gist}" if tool.deprecated else gist, _GIST_CHARS),
    }
