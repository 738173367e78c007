"""Who approves a call: the host alone, or also its user, through elicitation.

Before 2026-07-28 a server sends the question and waits. Since then it ends the request with the
question and a sealed state, and the client calls again with the answer, at any replica.
"""

import asyncio
import unicodedata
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
from reach_manifest.core.secrets import without_passwords
from reach_manifest.core.tool import Effect, Tool
from reach_manifest.serve.auth import client_name
from reach_manifest.serve.tickets import RedisTickets, Tickets

ANSWER_SECONDS = 600
YES_OR_NO: dict[str, Any] = {"type": "object", "properties": {}}  # a form to accept or decline

_MOST_VALUE_CHARS = 2_000
# Controls, format marks and separators: they hide text, break a line or reorder what is read.
_UNSEEN = ("Cc", "Cf", "Zl", "Zp")
_WARNINGS: dict[Effect, str] = {
    "read": "",
    "write": " It makes a change.",
    "destructive": " It may delete or overwrite something for good.",
}


def question(call: Call, tool: Tool) -> str:
    """The repaired arguments and the defaults, one a line, with passwords masked."""
    arguments = without_passwords(tool, tool.defaults | call.arguments)
    lines = (f"{name}: {_shown(value)}" for name, value in arguments.items())
    return "\n".join([f"Run {tool.name}?{_WARNINGS[tool.effect]}", *map(_visible, lines)])


def _shown(value: object) -> str:
    text = jsondata.dumps(value)
    shown = text[:_MOST_VALUE_CHARS]
    left = len(text) - _MOST_VALUE_CHARS
    return f"{shown}… ({left:,} more characters are not shown)" if left > 0 else shown


def _visible(text: str) -> str:
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSEEN else c for c in text)


ASK = "reach_manifest.ask"  # in the scope of a request whose client can be asked

_SESSION, _CAN_BE_ASKED = "mcp-session-id", "forms."
_MOST_READ_BYTES = 256_000  # a handshake or an answer is far shorter


def relaying(app: ASGIApp, tickets: RedisTickets) -> ASGIApp:
    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        exchange = _Exchange(scope, receive, send, tickets)
        if Headers(scope=scope).get(_SESSION, "").startswith(_CAN_BE_ASKED):
            scope[ASK] = exchange.ask
        return await app(scope, exchange.receive, exchange.send)

    return relay


class _Exchange:
    """It acts only on what the SDK has accepted, and so after the checks of token and origin."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, tickets: RedisTickets) -> None:
        self._scope, self._receive, self._send, self._tickets = scope, receive, send, tickets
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
        ticket = await self._tickets.issue(ANSWER_SECONDS)
        params = {"message": words, "requestedSchema": YES_OR_NO}
        request = {"jsonrpc": "2.0", "id": ticket, "method": "elicitation/create", "params": params}
        frame = b"event: message\r\ndata: %b\r\n\r\n" % jsondata.encode(request)
        await self._streaming.wait()
        await self._send({"type": "http.response.body", "body": frame, "more_body": True})
        return await self._tickets.await_answer(ticket) == self._signed("accept")

    def _offers_forms(self) -> bool:
        match self._message():
            case {"method": "initialize", "params": {"capabilities": {"elicitation": dict(modes)}}}:
                return "form" in modes or "url" not in modes
        return False

    async def _pass_answer_on(self, response: Message) -> None:
        match self._message():
            case {"id": str(ticket), "result": {"action": "accept"}}:
                answer = self._signed("accept")
            case {"id": str(ticket)}:
                answer = self._signed("decline")
            case _:
                return
        try:
            await self._tickets.answer(ticket, answer)
        except Failure:
            response["status"] = 503

    def _signed(self, action: str) -> bytes:
        """Only the client that was asked can say yes."""
        return jsondata.encode([action, client_name(self._scope)])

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
_CHECK_FIRST = (
    "Nothing was done this time. Check whether the change took effect before asking anew."
)


@dataclass(slots=True, kw_only=True, repr=False)
class Approval:
    """One `tools/call` request. `catalog` is its caller's view."""

    ctx: ServerRequestContext[Any, Any]
    params: types.CallToolRequestParams
    catalog: Catalog
    tickets: Tickets
    allow_unasked: bool
    _ticket: str = ""
    _question: str = ""  # set when the request is to end with it

    async def perform(self, call: Call) -> Result:
        if self.params.request_state is None:
            return await self.catalog.bind(approve=self._decide).perform(call, AWAITING)
        # The SDK has unsealed this, and checked its caller, request and expiry.
        self._ticket, tool, arguments, readings = jsondata.loads(self.params.request_state)
        approved = replace(call, tool=tool, arguments=arguments)
        result = await self.catalog.bind(approve=self._take_answer).perform(approved, AWAITING)
        return replace(result, text=readings + result.text)

    def pause(self, result: Result) -> types.InputRequiredResult | None:
        """The question, if there is one. Its state holds the repaired call, which is what runs."""
        if not self._question:
            return None
        readings = result.text.removesuffix(str(result.error))
        form = types.ElicitRequestFormParams(message=self._question, requested_schema=YES_OR_NO)
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)},
            request_state=jsondata.dumps([self._ticket, result.tool, result.arguments, readings]),
        )

    async def _decide(self, call: Call) -> bool | None:
        box = self.catalog.box
        if (verdict := await self._own_verdict(call)) is not None:
            return verdict
        tool = box.tools[call.tool]
        seen_by_name = not self.catalog.searches and self.params.name == tool.name
        if seen_by_name and tool.effect == "write" and tool.approval != "required":
            return True
        if ask := self._way_to_ask():
            return await ask(question(call, tool))
        if self.allow_unasked:
            return True
        message = f"{call.tool} needs the user's approval, and this client cannot be asked for it."
        raise Failure("needs_approval", message, _ASK_THE_OPERATOR)

    async def _own_verdict(self, call: Call) -> bool | None:
        """A toolbox's own `approve` comes first. Only its None leaves the matter to MCP."""
        approve = self.catalog.box.settings.approve
        return await AWAITING.invoke(partial(approve, call)) if callable(approve) else approve

    def _way_to_ask(self) -> Callable[[str], Awaitable[bool | None]] | None:
        ctx = self.ctx
        has_forms = ctx.session.check_client_capability(_FORMS)
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._ask_later if has_forms else None
        relayed = ctx.request and ctx.request.scope.get(ASK)
        ask = self._ask_in_session if has_forms else relayed
        return partial(_in_time, ask) if ask else None

    async def _ask_in_session(self, words: str) -> bool:
        answer = await self.ctx.session.elicit_form(words, YES_OR_NO, self.ctx.request_id)
        return answer.action == "accept"

    async def _ask_later(self, words: str) -> None:
        self._ticket = await self.tickets.issue(ANSWER_SECONDS)
        self._question = words

    async def _take_answer(self, call: Call) -> bool | None:
        answer = (self.params.input_responses or {}).get(_KEY)
        # A further repair, as by a replica with a newer manifest, is not what the user saw.
        if call.repairs or not isinstance(answer, types.ElicitResult):
            return None
        if not await self.tickets.redeem(self._ticket):
            raise Failure("denied", "This approval was used already, or has lapsed.", _CHECK_FIRST)
        return answer.action == "accept" and await self._own_verdict(call) is not False


async def _in_time(ask: Callable[[str], Awaitable[bool]], words: str) -> bool | None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await ask(words)
    except (MCPError, TimeoutError):
        return None
