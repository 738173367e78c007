"""The OpenAI Agents SDK: a list for `Agent(tools=...)`. Approval interrupts the run."""

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from agents import FunctionTool, RunContextWrapper
from agents.tool_context import ToolContext

from reach_manifest.adapters import WAITING_SECONDS, Adapter, Definition
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call
from reach_manifest.core.store import StoreError, digest
from reach_manifest.runtime.approval import denial
from reach_manifest.toolbox import refuse


def adapt(adapter: Adapter) -> list[FunctionTool]:
    return [_Tool(adapter, definition).for_sdk() for definition in adapter.definitions()]


def _turn(context: RunContextWrapper[Any]) -> tuple[int, int]:
    """What tells a turn from others, and is the same after the run's state was saved."""
    return context.usage.requests, context.usage.total_tokens


class _Tool:
    def __init__(self, adapter: Adapter, definition: Definition) -> None:
        self._adapter, self._definition = adapter, definition
        self._name = definition.tool.name
        self._store = adapter.runtime.durable_store

    def for_sdk(self) -> FunctionTool:
        may_wait = self._adapter.may_wait(self._definition.tool)
        return FunctionTool(
            name=self._name,
            description=self._definition.description,
            params_json_schema=self._definition.schema,
            on_invoke_tool=self._invoke,
            strict_json_schema=False,
            needs_approval=self._would_wait if may_wait else False,
            is_enabled=self._audit_refusals if may_wait else True,
        )

    async def _would_wait(
        self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str
    ) -> bool:
        call = Call(tool=self._name, arguments=arguments, id=id)
        if not await self._adapter.would_wait(call, AWAITING):
            return False
        with suppress(StoreError):  # resuming will say so
            # The SDK has no id for a run, so an earlier one may have spent the same ticket.
            ticket = self._adapter.ticket(call, _turn(context))
            await self._store.put(AWAITING, ticket.key, None, 0)
            await self._change_waiting(context, add={id: self._adapter.resolve(call).tool})
        return True

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> str:
        call = Call(tool=self._name, arguments=arguments, id=context.tool_call_id)
        if context.is_tool_approved(self._name, context.tool_call_id) is not True:
            return (await self._adapter.run(call, AWAITING)).text
        ticket = self._adapter.ticket(call, _turn(context))
        return (await self._adapter.resume(call, True, ticket, AWAITING)).text

    async def _audit_refusals(self, context: RunContextWrapper[Any], _: object) -> bool:
        """The SDK never tells a tool of a rejection. It does ask, each turn, if it is enabled."""
        with suppress(StoreError):
            waiting = _calls(await self._store.get(AWAITING, self._waiting_key(context)))
            refused = {id for id in waiting if context.is_tool_approved(self._name, id) is False}
            if refused:
                waiting = await self._change_waiting(context, remove=refused)
                for id in refused & waiting.keys():
                    call = Call(tool=waiting[id], id=id)
                    await refuse(self._adapter.toolset, call, denial(call.tool), AWAITING)
        return True

    async def _change_waiting(
        self,
        context: RunContextWrapper[Any],
        *,
        add: Mapping[str, str] = {},
        remove: Set[str] = frozenset(),
    ) -> dict[str, str]:
        """Edit this turn's waiting calls, each an id with its real tool. Gives the old ones."""

        def change(stored: bytes | None) -> bytes:
            calls = {**_calls(stored), **add}
            return jsondata.encode({id: calls[id] for id in calls.keys() - remove})

        key = self._waiting_key(context)
        return _calls(await self._store.update(AWAITING, key, change, WAITING_SECONDS))

    def _waiting_key(self, context: RunContextWrapper[Any]) -> str:
        caller = self._adapter.toolset.settings.caller
        return f"waiting:{digest(caller, self._name, _turn(context))}"


def _calls(stored: bytes | None) -> dict[str, str]:
    return dict(jsondata.loads(stored or "{}"))
