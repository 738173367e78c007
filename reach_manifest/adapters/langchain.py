"""LangChain and LangGraph: a list of tools. Approval is an `interrupt`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.func import task
from langgraph.prebuilt import InjectedState
from langgraph.types import interrupt

from reach_manifest.adapters import Adapter, Definition
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING, BLOCKING, Driver, block
from reach_manifest.core.result import Call, Failure
from reach_manifest.core.tool import Tool
from reach_manifest.runtime.approval import Approval
from reach_manifest.toolbox import perform

State = Annotated[Any, InjectedState]

_ALONE = "Nothing was done. Make this call again on its own, so that the user can be asked."


class ReachTool(StructuredTool):
    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments go on untouched and in one piece: as keywords, `config` would be lost."""
        arguments = tool_input if isinstance(tool_input, str) else dict(tool_input)
        state = None if isinstance(arguments, str) else arguments.pop("reach_state", None)
        return (Call(tool=self.name, arguments=arguments, id=tool_call_id), state), {}


def adapt(adapter: Adapter) -> list[BaseTool]:
    return [_tool(adapter, definition) for definition in adapter.definitions()]


def _tool(adapter: Adapter, definition: Definition) -> BaseTool:
    def run(call: Call, reach_state: State) -> ToolMessage | str:
        return block(_perform(adapter, definition.tool, call, reach_state, BLOCKING))

    async def arun(call: Call, reach_state: State) -> ToolMessage | str:
        return await _perform(adapter, definition.tool, call, reach_state, AWAITING)

    return ReachTool(
        name=definition.tool.name,
        description=definition.description,
        args_schema=definition.schema,
        func=run,
        coroutine=arun,
    )


async def _perform(
    adapter: Adapter, tool: Tool, call: Call, state: Any, driver: Driver
) -> ToolMessage | str:
    can_resume = state is not None and "thread_id" in ensure_config()["configurable"]
    if can_resume and adapter.may_wait(tool) and _is_alone(state):
        outcome, text = await _run_or_ask(adapter, call, driver)
    else:
        result = await adapter.run(call, driver)
        outcome, text = result.outcome, result.text
        if outcome == "needs_approval" and can_resume:
            text = str(Failure("needs_approval", f"{call.tool} must wait.", _ALONE))
    if call.id is None:
        return text
    status = "success" if outcome == "ok" else "error"
    return ToolMessage(text, tool_call_id=call.id, name=call.tool, status=status)


async def _run_or_ask(adapter: Adapter, call: Call, driver: Driver) -> tuple[str, str]:
    """A call's outcome and text. On resuming all this runs again, but a task's result is kept."""
    tried_now = False

    async def attempt() -> list[str]:
        nonlocal tried_now
        result, tried_now = await adapter.run(call, driver), True
        waits = result.outcome == "needs_approval"
        return [result.outcome, jsondata.dumps(result.arguments) if waits else result.text]

    def attempt_here() -> list[str]:
        return block(attempt())

    attempt_here.__name__ = attempt.__name__  # a task is known by its name, also to `ainvoke`
    outcome, text = task(attempt_here)().result() if driver is BLOCKING else await task(attempt)()
    if outcome != "needs_approval":
        return outcome, text
    answer = interrupt({"tool": call.tool, "id": call.id, "arguments": json.loads(text)}) is True
    # The namespace names this step of this thread, in whichever process it is resumed.
    config = ensure_config()["configurable"]
    ticket = adapter.ticket(call, (config["thread_id"], config["checkpoint_ns"]))
    if tried_now:  # replayed from a checkpoint's id, so `text` need not be what the person saw
        result = await adapter.resume(call, answer, ticket, driver)
    else:
        approval = Approval(answer=answer, ticket=ticket)
        result = await perform(adapter.toolset, replace(call, arguments=text), driver, approval)
    return result.outcome, result.text


def _is_alone(state: Any) -> bool:
    """Whether no other call shares this step of the graph.

    Resuming runs the whole step again, which would repeat a neighbour's change, and could give
    one call the answer meant for another. `create_agent` gives each call a step of its own.
    """
    if ensure_config()["metadata"].get("ls_integration") == "langchain_create_agent":
        return True
    is_mapping = isinstance(state, Mapping)
    messages = state.get("messages") if is_mapping else getattr(state, "messages", ())
    calls = (message.tool_calls for message in reversed(messages or ()) if message.type == "ai")
    return len(next(calls, ())) == 1
