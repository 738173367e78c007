"""pydantic-ai: a toolset for `Agent(toolsets=[...])`. Approval is a deferred tool request."""

from contextlib import suppress
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from reach_manifest.adapters import Adapter
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call, Failure
from reach_manifest.core.store import digest
from reach_manifest.runtime.approval import Ticket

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
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._definitions = [
            ToolDefinition(
                name=tool.name,
                description=description,
                parameters_json_schema=schema,
                strict=False,
                sequential=tool.effect != "read",
            )
            for tool, description, schema in adapter.definitions()
        ]

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        await self._audit_refusals(ctx)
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
        if ctx.tool_call_approved:
            result = await self._adapter.resume(call, True, _ticket(ctx, call, "run"), AWAITING)
        else:
            result = await self._adapter.run(call, AWAITING)
        if result.outcome == "needs_approval":
            raise ApprovalRequired(metadata={"arguments": result.arguments})
        if not result.ok:
            raise ToolFailed(result.text)  # `ModelRetry` would end the run at the second slip
        return result.text

    async def _audit_refusals(self, ctx: RunContext[Any]) -> None:
        """pydantic-ai answers a denied call itself, and it shows only in the messages."""
        reply, since = _last_turn(ctx)
        denied = {
            part.tool_call_id
            for message in since
            for part in message.parts
            if isinstance(part, ToolReturnPart) and part.outcome == "denied"
        }
        for part in reply.tool_calls if reply and denied else ():
            if part.tool_call_id in denied and part.tool_name in self._adapter.toolset.tools:
                call = Call(tool=part.tool_name, arguments=part.args, id=part.tool_call_id)
                with suppress(Failure):  # it has been audited already
                    await _ticket(ctx, call, "audit").redeem(self._adapter.runtime, AWAITING)
                    await self._adapter.resume(call, False, Ticket(), AWAITING)


def _last_turn(ctx: RunContext[Any]) -> tuple[ModelResponse | None, list[ModelMessage]]:
    """The model's latest reply, and the messages after it."""
    for index, message in reversed(list(enumerate(ctx.messages))):
        if isinstance(message, ModelResponse):
            return message, ctx.messages[index + 1 :]
    return None, []


def _ticket(ctx: RunContext[Any], call: Call, purpose: str) -> Ticket:
    """The same in any process that resumes this call, and whatever arguments it is given."""
    reply, _ = _last_turn(ctx)
    return Ticket(
        digest(purpose, call.tool, call.id, reply.timestamp.timestamp() if reply else ctx.run_id)
    )


adapt = ReachToolset
