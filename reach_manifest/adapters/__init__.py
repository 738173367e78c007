"""A toolbox's tools in an agent framework's own form."""

import inspect
import json
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, Protocol, Self, cast

from reach_manifest.core.config import Approve, Settings
from reach_manifest.core.drivers import AWAITING, Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.store import Recent
from reach_manifest.core.tool import Schema, Tool

__all__ = ["FRAMEWORKS", "adapt"]

_WEEK = 7 * 24 * 3600
_ANOTHER_TIME = timedelta(days=400)  # another year, month and week


class Box(Protocol):
    settings: Settings

    @property
    def tools(self) -> Mapping[str, Tool]: ...
    def bind(self) -> Self: ...
    def check(self, name: str, arguments: Any) -> Result: ...


class Offer(Protocol):
    """A toolbox, or a catalog over one."""

    @property
    def tools(self) -> Mapping[str, Tool]: ...
    def schemas(self, dialect: str) -> list[dict[str, Any]]: ...
    def bind(self, *, approve: Approve) -> Self: ...
    async def perform(self, call: Call, driver: Driver) -> Result: ...


class Definition(NamedTuple):
    tool: Tool
    description: str
    schema: Schema


class _Asked(NamedTuple):
    arguments: dict[str, Any] | None  # as repaired then: "yesterday" changes at midnight
    verdict: bool | None = None


class Adapter:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        # A catalog's call stands for a call of its box.
        self._box = cast(Box, getattr(offer, "box", offer))
        self._resolve: Callable[[Call], Call] = getattr(offer, "resolve", lambda call: call)
        self._asked: Recent[_Asked] = Recent(1_000)

    def definitions(self) -> list[Definition]:
        """Not in strict form, which would make optional parameters required."""
        functions = (entry["function"] for entry in deepcopy(self._offer.schemas("openai")))
        tools = self._offer.tools
        return [Definition(tools[f["name"]], f["description"], f["parameters"]) for f in functions]

    def may_wait(self, tool: Tool) -> bool:
        """A catalog's own tool may stand for any other."""
        return tool.needs_approval or tool.name not in self._box.tools

    async def run(self, call: Call, driver: Driver, *, approved: bool = False) -> Result:
        """`approved` is a person's yes, given through the framework."""
        key, approve = _key(call), self._box.settings.approve
        asked = self._asked.get(key)
        if asked and asked.arguments is not None and (approved or asked.verdict is not None):
            self._asked.put(key, asked, seconds=0)  # it serves one call
            call = self._as_read_then(call, asked.arguments)
            approve = approve if asked.verdict is None else asked.verdict
        elif approved and (moving := self._read_by_the_clock(call)):
            names = ", ".join(moving)
            message = f"Nothing was done: {names} may have meant another time when asked."
            hint = "Make the call again, with each date and time written out in full."
            return Result.refusing(call, Failure("invalid_arguments", message, hint))
        offer = self._offer.bind(approve=_yes_if_open(approve) if approved else approve)
        result = await offer.perform(call, driver)
        if result.outcome == "needs_approval":
            is_direct = self._resolve(call) is call
            self._remember(call, result.arguments if is_direct else result.arguments["arguments"])
        return result

    async def would_wait(self, call: Call) -> bool:
        """For a framework that asks before it calls. A verdict is kept for that call."""
        real = self._resolve(call)
        tool = self._box.tools.get(real.tool)
        if not tool or not tool.needs_approval:
            return False
        checked = self._box.check(real.tool, real.arguments)
        if not checked.ok:
            return False
        settings = self._box.settings
        verdict: Any = settings.approve
        if callable(verdict):
            shown = replace(
                real,
                arguments=deepcopy(checked.arguments),
                effect=tool.effect,
                caller=settings.caller,
                repairs=checked.repairs,
            )
            verdict = await AWAITING.invoke(partial(verdict, shown))
        elif verdict is not None:
            return False
        self._remember(call, checked.arguments, verdict)
        return verdict is None

    def _remember(self, call: Call, arguments: dict[str, Any], verdict: bool | None = None) -> None:
        """Two waiting calls that look alike but were read differently cannot be told apart."""
        earlier = self._asked.get(key := _key(call))
        is_clear = verdict is not None or not earlier or earlier.arguments == arguments
        self._asked.put(key, _Asked(arguments if is_clear else None, verdict), seconds=_WEEK)

    def _as_read_then(self, call: Call, then: dict[str, Any]) -> Call:
        """What reads the same stays as it was written, with its digits and its repairs."""
        real = self._resolve(call)
        now = self._box.check(real.tool, real.arguments).arguments
        if now == then:
            return call
        kept = {k: now[k] if k in now and now[k] == v else v for k, v in then.items()}
        arguments = kept if real is call else {"name": real.tool, "arguments": kept}
        return replace(call, arguments=arguments)

    def _read_by_the_clock(self, call: Call) -> list[str]:
        """The arguments that mean something else at another time, as "yesterday" does."""
        real, settings, later = self._resolve(call), self._box.settings, self._box.bind()
        later.settings = replace(settings, clock=lambda: settings.clock() + _ANOTHER_TIME)
        now, then = (box.check(real.tool, real.arguments).arguments for box in (self._box, later))
        return [f"`{name}`" for name, value in now.items() if then.get(name) != value]


def _key(call: Call) -> Hashable:
    """Some providers give every reply's first call the same id."""
    arguments = call.arguments
    with suppress(TypeError, ValueError, RecursionError):
        arguments = json.loads(arguments)
    return call.tool, call.id, hash(repr(arguments))


def _yes_if_open(approve: Approve) -> Approve:
    """A person's yes does not overrule the program's no."""

    def settle(verdict: Any) -> Any:
        if inspect.isawaitable(verdict):
            return settle_later(verdict)
        return True if verdict is None else verdict

    async def settle_later(verdict: Awaitable[Any]) -> Any:
        return settle(await verdict)

    return (lambda call: settle(approve(call))) if callable(approve) else approve is not False


# Each is also the name of its extra, and of its module here.
FRAMEWORKS = ("langchain", "pydantic-ai", "openai-agents")


def adapt(offer: Offer, framework: str) -> Any:
    if framework not in FRAMEWORKS:
        raise ValueError(f"unknown framework {framework!r}; use one of {', '.join(FRAMEWORKS)}")
    try:
        adapter = import_module(f"{__name__}.{framework.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise ImportError(f'{error}. Install the extra: pip install ".[{framework}]"') from error
    return adapter.adapt(Adapter(offer))
