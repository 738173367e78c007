"""Approval through an MCP client: by the host alone, or also by its user, through elicitation.

Before 2026-07-28 a server sends the question and waits. Since then it ends the request with the
question and a sealed state, and the client calls again with the answer, at any replica.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.store import digest
from reach_manifest.core.tool import Http, Steps
from reach_manifest.runtime.approval import (
    Approval,
    Asked,
    Decision,
    Ticket,
    paused_call,
    question,
)
from reach_manifest.toolbox import perform, runtime_of

ANSWER_SECONDS = 600
ASK = "reach_manifest.ask"  # in the scope of a request whose client can be asked
_KEY = "approval"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_ASK_THE_OPERATOR = (
    "Nothing was done. Do not try again. Tell the user to use a client that supports MCP "
    "elicitation, or to start the server with --allow-unasked."
)
_AGREES = "approve"


@dataclass(slots=True, kw_only=True, repr=False)
class Elicitation:
    """The approval of one `tools/call` request. `catalog` is its caller's view."""

    ctx: ServerRequestContext[Any, Any]
    params: types.CallToolRequestParams
    catalog: Catalog
    allow_unasked: bool
    ask_every_write: bool
    _pause: tuple[str, Ticket] | None = None  # the question, when the request is to end with it

    async def perform(self, call: Call) -> Result:
        if self.params.request_state is None:
            return await perform(self.catalog, call, AWAITING, Approval(ask=self._ask))
        # The SDK has unsealed this, and checked its caller, request and expiry.
        ticket, saved, meaning = jsondata.loads(self.params.request_state)
        paused = replace(Call.from_dict(saved), id=call.id)
        approval = Approval(
            answer=self._answer(paused, meaning), ticket=Ticket(ticket, listed=True)
        )
        return await perform(self.catalog, paused, AWAITING, approval)

    def pause(self, result: Result) -> types.InputRequiredResult | None:
        """The question, if there is one. Its state holds the repaired call, which is what runs."""
        if not self._pause:
            return None
        (words, ticket), paused = self._pause, paused_call(result)
        form = types.ElicitRequestFormParams(message=words, requested_schema=form_for(words))
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)},
            request_state=jsondata.dumps([ticket.id, paused.as_dict(), self._meaning(paused)]),
        )

    def _answer(self, paused: Call, meaning: str) -> bool | None:
        """None if a reload, or a replica with another manifest, would not do what the user saw."""
        answer = (self.params.input_responses or {}).get(_KEY)
        is_as_shown = (
            meaning == self._meaning(paused)
            and not self.catalog.check(paused.tool, paused.arguments).repairs
        )
        if isinstance(answer, types.ElicitResult) and is_as_shown:
            return is_yes(answer.action, answer.content)
        return None

    def _meaning(self, call: Call) -> str:
        """A digest of what the call's tool does with its arguments."""
        if (tool := self.catalog.box.tools.get(self.catalog.resolve(call).tool)) is None:
            return ""
        server = tool.action.base_url if isinstance(tool.action, Http) else None
        steps = tool.action if isinstance(tool.action, Steps) else None
        sent = [
            (param.name, param.location, param.wire, param.value) for param in tool.params.values()
        ]
        return digest(server, tool.route, steps, sent, tool.defaults)

    async def _ask(self, call: Call) -> Decision | None:
        """Decide what the toolbox's own `approve` has left open."""
        tool = self.catalog.box.tools[call.tool]
        seen_by_name = not self.catalog.searches and self.params.name == tool.name
        is_ordinary = tool.effect == "write" and tool.approval != "required"
        if seen_by_name and is_ordinary and not self.ask_every_write:
            return Decision(True, "host")
        if ask := self._way_to_ask():
            answer = await ask(question(call, tool, self.catalog.settings))
            if self._pause:
                raise Asked(call.tool)
            return None if answer is None else Decision(answer)
        if self.allow_unasked:
            return Decision(True, "host")
        message = f"{call.tool} needs the user's approval, and this client cannot be asked for it."
        raise Failure("needs_approval", message, _ASK_THE_OPERATOR)

    def _way_to_ask(self) -> Callable[[str], Awaitable[bool | None]] | None:
        ctx = self.ctx
        has_forms = ctx.session.check_client_capability(_FORMS)
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._ask_later if has_forms else None
        relayed = ctx.request and ctx.request.scope.get(ASK)
        ask = self._ask_in_session if has_forms else relayed
        return partial(_in_time, ask) if ask else None

    async def _ask_in_session(self, words: str) -> bool:
        answer = await self.ctx.session.elicit_form(words, form_for(words), self.ctx.request_id)
        return is_yes(answer.action, answer.content)

    async def _ask_later(self, words: str) -> None:
        self._pause = words, await Ticket.issue(runtime_of(self.catalog), AWAITING, ANSWER_SECONDS)


async def _in_time(ask: Callable[[str], Awaitable[bool]], words: str) -> bool | None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await ask(words)
    except (MCPError, TimeoutError):
        return None


def form_for(words: str) -> dict[str, Any]:
    """It has a required field, since some hosts accept an empty form without asking anyone."""
    title = "同意" if re.search("[\u4e00-\u9fff]", words.partition("\n")[0]) else "Approve"
    fields = {_AGREES: {"type": "boolean", "title": title}}
    return {"type": "object", "properties": fields, "required": [_AGREES]}


def is_yes(action: object, content: object) -> bool:
    return action == "accept" and isinstance(content, dict) and content.get(_AGREES) is True
