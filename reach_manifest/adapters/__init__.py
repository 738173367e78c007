"""A toolbox's tools in an agent framework's own form.

`Adapter` has what every framework's module needs: the tools' definitions, and calls that can wait
for a person. The framework does the pausing, and `runtime.approval` the rest.
"""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from typing import Any, NamedTuple

from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.store import MemoryStore, Quota, digest
from reach_manifest.core.text import needs_extra
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.runtime.approval import Approval, Ticket, program_verdict
from reach_manifest.toolbox import Toolbox, Toolset, box_of, perform, prepare, refuse, runtime_of

__all__ = ["FRAMEWORKS", "adapt"]

# Each is also the name of its extra, and of its module here.
FRAMEWORKS = ("langchain", "pydantic-ai", "openai-agents")

WAITING_SECONDS = 7 * 24 * 3600
_WAITING = (Quota("waiting", values=1_000, bytes=256_000_000),)
_ANOTHER_TIME = timedelta(days=400)  # another year, month and week


def adapt(toolset: Toolset, framework: str) -> Any:
    if framework not in FRAMEWORKS:
        raise ValueError(f"unknown framework {framework!r}; use one of {', '.join(FRAMEWORKS)}")
    try:
        module = import_module(f"{__name__}.{framework.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise ImportError(needs_extra("This adapter", framework)) from error
    return module.adapt(Adapter(toolset))


class Definition(NamedTuple):
    tool: Tool
    description: str
    schema: Schema


class Adapter:
    """Two frameworks resume a call with the arguments that the model wrote, and not the repaired
    ones. So this remembers how each waiting call was repaired.
    """

    def __init__(self, toolset: Toolset) -> None:
        self.toolset = toolset
        self.runtime = runtime_of(toolset)
        self._box = box_of(toolset)
        self._waiting = MemoryStore()

    def definitions(self) -> list[Definition]:
        """The tools, not in strict form, which would make optional parameters required."""
        functions = (entry["function"] for entry in self.toolset.schemas("openai"))
        tools = self.toolset.tools
        return [Definition(tools[f["name"]], f["description"], f["parameters"]) for f in functions]

    def may_wait(self, tool: Tool) -> bool:
        """Whether a call of it may need approval. A catalog's own tool can stand for any other."""
        return tool.needs_approval or tool.name not in self._box.tools

    def ticket(self, call: Call, turn: object) -> Ticket:
        """The same ticket in any process that resumes this call of this turn of a conversation."""
        return Ticket(digest(self._key(call), turn))

    async def run(self, call: Call, driver: Driver) -> Result:
        """Run a call that no person has answered for."""
        toolset = self.toolset
        then, verdict = await self._recall(call, driver)
        if then is not None and verdict is not None:  # `would_wait` has asked the program
            await self._waiting.put(driver, self._key(call), None, 0)
            call, toolset = self._as_repaired_then(call, then), toolset.bind(approve=verdict)
        result = await perform(toolset, call, driver)
        if result.outcome == "needs_approval":
            await self._remember(call, self._real_arguments(call, result), None, driver)
        return result

    async def resume(self, call: Call, answer: bool, ticket: Ticket, driver: Driver) -> Result:
        """Run or deny a call that has waited, as it was shown to the person."""
        then, _ = await self._recall(call, driver)
        if then is not None:
            await self._waiting.put(driver, self._key(call), None, 0)
            call = self._as_repaired_then(call, then)
        elif answer and (moving := self._read_by_the_clock(call)):
            names = ", ".join(moving)
            message = f"Nothing was done: {names} may have meant another time when asked."
            hint = "Make the call again, with each date and time written out in full."
            failure = Failure("invalid_arguments", message, hint)
            try:
                await ticket.redeem(self.runtime, driver)
            except Failure as spent:
                failure = spent
            refused = await refuse(self.toolset, self.resolve(call), failure, driver)
            return replace(refused, tool=call.tool)
        return await perform(self.toolset, call, driver, Approval(answer=answer, ticket=ticket))

    async def would_wait(self, call: Call, driver: Driver) -> bool:
        """For a framework that asks before it calls. The program's verdict is kept for `run`."""
        real, settings = self.resolve(call), self.toolset.settings
        tool = self._box.tools.get(real.tool)
        if not (tool and tool.needs_approval) or isinstance(settings.approve, bool):
            return False
        checked = await prepare(self._box, real, driver)
        if not checked.ok:
            return False
        shown = replace(
            real,
            arguments=deepcopy(checked.arguments),
            effect=tool.effect,
            caller=settings.caller,
            repairs=checked.repairs,
        )
        verdict = await program_verdict(settings.approve, shown, driver)
        await self._remember(call, checked.arguments, verdict, driver)
        return verdict is None

    def resolve(self, call: Call) -> Call:
        return self.toolset.resolve(call) if isinstance(self.toolset, Catalog) else call

    def _real_arguments(self, call: Call, result: Result) -> Any:
        return result.arguments if self.resolve(call) is call else result.arguments["arguments"]

    def _key(self, call: Call) -> str:
        """The arguments count too, since some providers give every reply's first call one id."""
        arguments = call.arguments
        with suppress(TypeError, ValueError, RecursionError):
            arguments = json.loads(arguments)
        return digest(self.toolset.settings.caller, call.tool, call.id, arguments)

    async def _recall(self, call: Call, driver: Driver) -> tuple[Any, bool | None]:
        """A waiting call's repaired arguments and the program's verdict, where they are known."""
        arguments, verdict = jsondata.loads(
            await self._waiting.get(driver, self._key(call)) or "[null, null]"
        )
        return arguments, verdict

    async def _remember(
        self, call: Call, arguments: Any, verdict: bool | None, driver: Driver
    ) -> None:
        key, value = self._key(call), jsondata.encode([arguments, verdict])
        if verdict is None and await self._waiting.get(driver, key) not in (None, value):
            # Two waiting calls that look alike but were repaired differently cannot be told apart.
            value = jsondata.encode([None, None])
        await self._waiting.put(driver, key, value, WAITING_SECONDS, _WAITING)

    def _as_repaired_then(self, call: Call, then: dict[str, Any]) -> Call:
        """What reads the same now stays as it was written, with its digits and its repairs."""
        real = self.resolve(call)
        now = self._box.check(real.tool, real.arguments).arguments
        if now == then:
            return call
        kept = {k: now[k] if k in now and now[k] == v else v for k, v in then.items()}
        arguments = kept if real is call else {"name": real.tool, "arguments": kept}
        return replace(call, arguments=arguments)

    def _read_by_the_clock(self, call: Call) -> list[str]:
        """The arguments that mean something else at another time, as "yesterday" does."""
        real, settings = self.resolve(call), self._box.settings
        moved = replace(settings, clock=lambda: settings.clock() + _ANOTHER_TIME)
        later = Toolbox(self._box.tools.values(), moved)
        now, then = (box.check(real.tool, real.arguments).arguments for box in (self._box, later))
        return [f"`{name}`" for name, value in now.items() if then.get(name) != value]
