"""Approval through an MCP client: by the host alone, or also by its user, through elicitation.

Before 2026-07-28 a server sends the question and waits. Since then it ends the request with the
question and a sealed state, and the client calls again with the answer, at any replica.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from secrets import token_urlsafe
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.store import StoreError
from reach_manifest.runtime import Runtime
from reach_manifest.runtime.approval import (
    OPEN,
    Approval,
    Asked,
    Decision,
    Ticket,
    needing_store,
    paused_call,
    question,
)
from reach_manifest.serve.auth import owner_in
from reach_manifest.toolbox import perform, runtime_of

ANSWER_SECONDS = 600
_AGREES = "approve"


def _form(words: str) -> dict[str, Any]:
    """It has a required field, since some hosts accept an empty form without asking anyone."""
    title = "同意" if re.search("[\u4e00-\u9fff]", words.partition("\n")[0]) else "Approve"
    fields = {_AGREES: {"type": "boolean", "title": title}}
    return {"type": "object", "properties": fields, "required": [_AGREES]}


def _is_yes(answer: types.ElicitResult) -> bool:
    return answer.action == "accept" and (answer.content or {}).get(_AGREES) is True


ASK = "reach_manifest.ask"  # in the scope of a request whose client can be asked

_SESSION, _CAN_BE_ASKED = "mcp-session-id", "forms."
_POLL_SECONDS = 0.2
_MOST_READ_BYTES = 256_000  # a handshake or an answer is far shorter


def relaying(app: ASGIApp, runtime: Runtime) -> ASGIApp:
    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        exchange = _Exchange(scope, receive, send, runtime)
        if Headers(scope=scope).get(_SESSION, "").startswith(_CAN_BE_ASKED):
            scope[ASK] = exchange.ask
        return await app(scope, exchange.receive, exchange.send)

    return relay


class _Exchange:
    """It acts only on what the SDK has accepted, and so after the checks of token and origin."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, runtime: Runtime) -> None:
        self._scope, self._receive, self._send, self._runtime = scope, receive, send, runtime
        self._body = b""
        self._streaming = asyncio.Event()

    async def receive(self) -> Message:
        event = await self._receive()
        if len(self._body) < _MOST_READ_BYTES:
            self._body += event.get("body", b"")
        return event

    async def send(self, event: Message) -> None:
        if event.get("status") == 202:
            await self._pass_answer_on(event)
        elif event.get("status") == 200 and b'"initialize"' in self._body and self._offers_forms():
            MutableHeaders(scope=event)[_SESSION] = _CAN_BE_ASKED + token_urlsafe()
        await self._send(event)
        self._streaming.set()

    async def ask(self, words: str) -> bool:
        ticket = await Ticket.issue(self._runtime, AWAITING, ANSWER_SECONDS)
        params = {"message": words, "requestedSchema": _form(words)}
        request = {
            "jsonrpc": "2.0",
            "id": ticket.id,
            "method": "elicitation/create",
            "params": params,
        }
        frame = b"event: message\r\ndata: %b\r\n\r\n" % jsondata.encode(request)
        await self._streaming.wait()
        await self._send({"type": "http.response.body", "body": frame, "more_body": True})
        # Polled, since a blocking read would hold a thread for as long as the user thinks.
        with needing_store():
            while (answer := await self._runtime.store.get(AWAITING, ticket.key)) == OPEN:
                await asyncio.sleep(_POLL_SECONDS)
        if answer is None:
            raise TimeoutError
        await ticket.redeem(self._runtime, AWAITING)
        return answer == self._signed("accept")

    def _offers_forms(self) -> bool:
        match self._message():
            case {"method": "initialize", "params": {"capabilities": {"elicitation": dict(modes)}}}:
                return "form" in modes or "url" not in modes
        return False

    async def _pass_answer_on(self, response: Message) -> None:
        match self._message():
            case {"id": str(ticket), "result": {"action": "accept", "content": {"approve": True}}}:
                answer = self._signed("accept")
            case {"id": str(ticket)}:
                answer = self._signed("decline")
            case _:
                return

        def answered(stored: bytes | None) -> bytes | None:
            return answer if stored == OPEN else stored

        try:
            await self._runtime.store.update(
                AWAITING, Ticket(ticket, listed=True).key, answered, ANSWER_SECONDS
            )
        except StoreError:
            response["status"] = 503

    def _signed(self, action: str) -> bytes:
        """Only the client that was asked can say yes."""
        return jsondata.encode([action, owner_in(self._scope)])

    def _message(self) -> Any:
        try:
            return jsondata.loads(self._body)
        except jsondata.DecodeError:
            return None


_KEY = "approval"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_ASK_THE_OPERATOR = (
    "Nothing was done. Do not try again. Tell the user to use a client that supports MCP "
    "elicitation, or to start the server with --allow-unasked."
)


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
        ticket, saved = jsondata.loads(self.params.request_state)
        paused = replace(Call.from_dict(saved), id=call.id)
        approval = Approval(answer=self._answer(paused), ticket=Ticket(ticket, listed=True))
        return await perform(self.catalog, paused, AWAITING, approval)

    def pause(self, result: Result) -> types.InputRequiredResult | None:
        """The question, if there is one. Its state holds the repaired call, which is what runs."""
        if not self._pause:
            return None
        words, ticket = self._pause
        form = types.ElicitRequestFormParams(message=words, requested_schema=_form(words))
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)},
            request_state=jsondata.dumps([ticket.id, paused_call(result).as_dict()]),
        )

    def _answer(self, paused: Call) -> bool | None:
        answer = (self.params.input_responses or {}).get(_KEY)
        # A further repair, as by a replica with a newer manifest, is not what the user saw.
        is_as_shown = not self.catalog.check(paused.tool, paused.arguments).repairs
        if isinstance(answer, types.ElicitResult) and is_as_shown:
            return _is_yes(answer)
        return None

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
        answer = await self.ctx.session.elicit_form(words, _form(words), self.ctx.request_id)
        return _is_yes(answer)

    async def _ask_later(self, words: str) -> None:
        self._pause = words, await Ticket.issue(runtime_of(self.catalog), AWAITING, ANSWER_SECONDS)


async def _in_time(ask: Callable[[str], Awaitable[bool]], words: str) -> bool | None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await ask(words)
    except (MCPError, TimeoutError):
        return None
