"""Ask a client from before 2026-07-28 for approval, where replicas share no session.

The question goes out on the call's own stream. The answer may come to any replica, which passes it
on through the store.
"""

import asyncio
from secrets import token_urlsafe
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reach_manifest.core import jsondata
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.store import StoreError
from reach_manifest.runtime import Runtime
from reach_manifest.runtime.approval import (
    OPEN,
    Ticket,
    needing_store,
)
from reach_manifest.serve.auth import owner_in
from reach_manifest.serve.elicitation import ANSWER_SECONDS, ASK, form_for, is_yes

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
        params = {"message": words, "requestedSchema": form_for(words)}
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
            case {"id": str(ticket), "result": {"action": act, "content": form}} if is_yes(
                act, form
            ):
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
