"""The OpenAI Agents SDK: a list for `Agent(tools=...)`. Approval interrupts the run."""

from typing import Any

from agents import FunctionTool, RunContextWrapper
from agents.tool_context import ToolContext

from reach_manifest.adapters import Adapter, Definition
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call


def adapt(bridge: Adapter) -> list[FunctionTool]:
    return [_tool(bridge, definition) for definition in bridge.definitions()]


def _tool(bridge: Adapter, definition: Definition) -> FunctionTool:
    name = definition.tool.name

    async def would_wait(_: RunContextWrapper[Any], arguments: dict[str, Any], id: str) -> bool:
        return await bridge.would_wait(Call(tool=name, arguments=arguments, id=id))

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        call = Call(tool=name, arguments=arguments, id=context.tool_call_id)
        approved = context.is_tool_approved(name, context.tool_call_id) is True
        return (await bridge.run(call, AWAITING, approved=approved)).text

    return FunctionTool(
        name=name,
        description=definition.description,
        params_json_schema=definition.schema,
        on_invoke_tool=invoke,
        strict_json_schema=False,
        needs_approval=would_wait if bridge.may_wait(definition.tool) else False,
    )
