"""pydantic-ai: a toolset for `Agent(toolsets=[...])`. Approval is a deferred tool request."""

from contextlib import suppress
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from reach_manifest.adapters import Adapter
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call

# Carries text that is not a JSON object, where pydantic-ai wants a dict. No parameter is so named.
_RAW = "(raw)"


class _Untouched:
    """In place of pydantic's validator, which would refuse what repair can read."""

    def validate_json(self, input: str | bytes | bytearray, **_: Any) -> dict[str, Any]:
        text = input if isinstance(input, str) else input.decode()
        with suppress(jsondata.DecodeError):
            if isinstance(arguments := jsondata.loads(text), dict):
                return arguments
        return {_RAW: text}

    def validate_python(self, input: Any, **_: Any) -> Any:
        return input


class ReachToolset(AbstractToolset[Any]):
    def __init__(self, bridge: Adapter) -> None:
        self._bridge = bridge
        self._definitions = [
            ToolDefinition(
                name=tool.name,
                description=description,
                parameters_json_schema=schema,
                strict=False,
                sequential=tool.effect != "read",
            )
            for tool, description, schema in bridge.definitions()
        ]

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            found.name: ToolsetTool(
                toolset=self,
                tool_def=found,
                max_retries=ctx.max_retries,
                args_validator=_Untouched(),
            )
            for found in self._definitions
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        arguments = tool_args[_RAW] if tool_args.keys() == {_RAW} else tool_args
        call = Call(tool=name, arguments=arguments, id=ctx.tool_call_id)
        result = await self._bridge.run(call, AWAITING, approved=ctx.tool_call_approved)
        if result.outcome == "needs_approval":
            raise ApprovalRequired(metadata={"arguments": result.arguments})
        if not result.ok:
            raise ToolFailed(result.text)  # `ModelRetry` would end the run at the second slip
        return result.text


adapt = ReachToolset
