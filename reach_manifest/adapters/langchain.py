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
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.runtime.approval import Approval, Ticket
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
        return block(_perform(adapter, call, reach_state, BLOCKING))

    async def arun(call: Call, reach_state: State) -> ToolMessage | str:
        return await _perform(adapter, call, reach_state, AWAITING)

    return ReachTool(
        name=definition.tool.name,
        description=definition.description,
        args_schema=definition.schema,
        func=run,
        coroutine=arun,
    )


async def _perform(adapter: Adapter, call: Call, state: Any, driver: Driver) -> ToolMessage | str:
    result = await adapter.run(call, driver)
    can_resume = state is not None and "thread_id" in ensure_config()["configurable"]
    if result.outcome == "needs_approval" and can_resume:
        if _is_alone(state):
            result = await _ask(adapter, call, result, driver)
        else:
            result = Result.refusing(
                call, Failure("needs_approval", f"{call.tool} must wait.", _ALONE)
            )
    if call.id is None:
        return result.text
    status = "success" if result.ok else "error"
    return ToolMessage(result.text, tool_call_id=call.id, name=call.tool, status=status)


async def _ask(adapter: Adapter, call: Call, waiting: Result, driver: Driver) -> Result:
    # On resuming, all this runs again. A task's result is kept, and so is what the person saw.
    kept = _checkpoint(Ticket().id, jsondata.dumps(waiting.arguments))
    ticket, shown = kept.result() if driver is BLOCKING else await kept
    request = {"tool": call.tool, "id": call.id, "arguments": json.loads(shown)}
    approval = Approval(answer=interrupt(request) is True, ticket=Ticket(ticket))
    return await perform(adapter.toolset, replace(call, arguments=shown), driver, approval)


@task
def _checkpoint(ticket: str, arguments: str) -> list[str]:
    return [ticket, arguments]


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
