"""Streamable HTTP: who may connect, a health route, and a graceful stop."""

import asyncio
import logging
import math
import re
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import TokenVerifier
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from sse_starlette.sse import AppStatus
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from reach_manifest.core.result import Failure
from reach_manifest.core.tool import Http
from reach_manifest.serve.auth import (
    Gate,
    KnownClients,
    SetupError,
    SignIn,
    Tokens,
    identity_of,
    is_loopback,
)
from reach_manifest.serve.relay import relaying
from reach_manifest.serve.server import McpServer
from reach_manifest.serve.stdio import stopping_with
from reach_manifest.toolbox import Toolbox, every_tool, runtime_of

Clients = Tokens | TokenVerifier | None

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HOST = r"(?:[\w.-]+|\[[\w:.%]+\])(?::(?:\d+|\*))?"
_ORIGIN = rf"[\w+.-]+://{_HOST}|(?!https?:)[\w+.-]+://\*"
# An approved call carries its arguments twice, the second time escaped and sealed.
_BODY_TO_ARGUMENTS = 4
_LIST_CHANGED = b'{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
_NEEDS_CLIENTS = (
    "needs a token for each client: set REACH_CLIENTS, or pass --clients FILE or --issuer."
)


def asgi_app(
    server: McpServer,
    *,
    clients: Clients = None,
    sign_in: SignIn | None = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> Starlette:
    """An app that serves `/mcp`, `/metrics` and `/health`.

    `clients` maps names to bearer tokens, or is a `TokenVerifier` of the SDK. With neither it nor
    `sign_in`, only this machine is served. `hosts` and `origins` are accepted besides loopback's.
    """
    settings, runtime = server.catalog.settings, runtime_of(server.catalog)
    gate = _gate(clients, sign_in)
    if sign_in:
        hosts = [*hosts, urlsplit(sign_in.public_url).netloc]
    if gate is None and (named := [*filter(lambda h: not is_loopback(h), hosts)]):
        raise SetupError(f"Serving as {named[0]} {_NEEDS_CLIENTS}")
    _check_form(hosts, _HOST, "a host, such as mcp.example.com")
    _check_form(origins, _ORIGIN, "an origin, such as https://app.example.com")
    if runtime.store.is_shared and not server.has_seal_key:
        raise SetupError(
            "Replicas need a common key to seal approvals: set REACH_SEAL_KEY (`seal_key` in "
            "Python) to the same 32 or more random characters on each."
        )
    server.serve_others()
    security = TransportSecuritySettings(
        allowed_hosts=_on_any_port([*_LOOPBACK, *hosts]),
        allowed_origins=[*_on_any_port([f"http://{host}" for host in _LOOPBACK]), *origins],
    )
    app = server.streamable_http_app(
        stateless_http=runtime.store.is_shared,
        max_request_body_size=_BODY_TO_ARGUMENTS * settings.limits.argument_bytes,
        transport_security=security,
        auth=sign_in.settings if sign_in else None,
        token_verifier=gate,
        custom_starlette_routes=[Route("/health", _health)],
    )
    routes = _OwnRoutes(app, server, TransportSecurityMiddleware(security), has_gate=bool(gate))
    app.router.routes[:0] = [
        Route("/mcp", routes.changes, methods=["GET"]),
        Route("/metrics", routes.metrics),
    ]
    if runtime.store.is_shared:
        app.add_middleware(relaying, runtime)
    if gate is None:
        app.add_middleware(_ThisMachineOnly)
    elif not sign_in:  # with one, the SDK adds this itself
        app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(gate))
    return app


def _gate(clients: Clients, sign_in: SignIn | None) -> Gate | None:
    verifier = KnownClients(clients) if isinstance(clients, Mapping) else clients
    if sign_in is None:
        return None if verifier is None else Gate(verifier, None)
    from reach_manifest.serve.signin import Provider

    return Gate(verifier, Provider(sign_in))


class _OwnRoutes:
    """What is served beside the SDK's routes, under the same checks of host, origin and token."""

    def __init__(
        self,
        app: Starlette,
        server: McpServer,
        security: TransportSecurityMiddleware,
        *,
        has_gate: bool,
    ) -> None:
        self._app, self._server, self._security, self._has_gate = app, server, security, has_gate
        from reach_manifest.serve.metrics import Metrics  # which stdio never needs

        self._metrics = Metrics()
        runtime_of(server.catalog).audit.observer = self._metrics.observe

    async def metrics(self, request: Request) -> Response:
        if refusal := await self._refusal(request):
            return refusal
        try:
            view = await self._server.view_for(request)
        except Failure as failure:
            return PlainTextResponse(failure.message, 403)
        return Response(
            self._metrics.text({*view.box.tools, *view.tools}),
            media_type=self._metrics.content_type,
        )

    async def changes(self, request: Request) -> Response:
        """The stream on which a client from before 2026-07-28 hears of a reload.

        Unlike the SDK's, it needs no session and ends when the server stops. Only `run_http` can
        tell it so, and under another runner it would hold up a graceful stop.
        """
        streams: set[asyncio.Queue[object]] | None = getattr(self._app.state, "streams", None)
        if streams is None or "text/event-stream" not in request.headers.get("accept", ""):
            return Response(status_code=405, headers={"Allow": "POST, DELETE"})

        async def events() -> AsyncIterator[bytes]:
            streams.add(changes := asyncio.Queue[object]())
            unsubscribe = self._server.changes.subscribe(changes.put_nowait)
            try:
                while await changes.get():
                    yield b"event: message\r\ndata: %b\r\n\r\n" % _LIST_CHANGED
            finally:
                unsubscribe()
                streams.discard(changes)

        refusal = await self._refusal(request)
        return refusal or StreamingResponse(events(), media_type="text/event-stream")

    async def _refusal(self, request: Request) -> Response | None:
        if self._has_gate and identity_of(request.scope) is None:
            return PlainTextResponse(
                "This needs a client's token.", 401, {"WWW-Authenticate": "Bearer"}
            )
        return await self._security.validate_request(request)


def run_http(
    server: McpServer,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    hosts: Sequence[str] = (),
    on_ready: Callable[[str], object] = lambda url: None,
    **options: Any,
) -> None:
    """Serve `asgi_app` until SIGTERM or Ctrl-C, then let the calls under way finish."""
    name = f"[{host}]" if ":" in host else host or "0.0.0.0"
    app = asgi_app(server, hosts=[name, *hosts], **options)
    app.state.streams = streams = set[asyncio.Queue[object]]()
    config = uvicorn.Config(app, log_level="warning", ws="none")

    def before_stopping() -> None:
        config.timeout_graceful_shutdown = math.ceil(_longest_call(server.catalog.box))
        server.listeners.close()
        for stream in streams:
            stream.put_nowait(None)

    # Left on, it cuts the streams on which older clients get their results.
    AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
    runner = _Runner(config, before_stopping)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    # Uvicorn raises the signal again once it has stopped, and an orderly stop is no failure.
    with stopping_with(runner.handle_exit), _listen(host, port) as listener:
        on_ready(f"http://{name}:{listener.getsockname()[1]}/mcp")
        asyncio.run(runner.serve([listener]))


def _longest_call(box: Toolbox) -> float:
    usual = box.settings.limits.call_seconds
    waits = (t.action.wait for t in every_tool(box) if isinstance(t.action, Http))
    longest_wait = max((wait.up_to for wait in waits if wait), default=0)
    return max([usual, *(tool.timeout or 0 for tool in box.tools.values())]) + longest_wait


class _Runner(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, before_stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._before_stopping = before_stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """From Python 3.12, uvicorn would wait for open connections even after a second Ctrl-C."""
        self._before_stopping()
        waiting = asyncio.create_task(super().shutdown(sockets))
        try:
            while not (waiting.done() or self.force_exit):
                await asyncio.wait([waiting], timeout=0.1)
        finally:
            waiting.cancel()


def _check_form(given: Sequence[str], pattern: str, wanted: str) -> None:
    """Anything else would match no header, and every client would be refused."""
    for value in given:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise SetupError(f"{value!r} is not {wanted}, in ASCII and with no path or pattern.")


def _is_news(record: logging.LogRecord) -> bool:
    """A stop that cannot wait cancels what is under way, which uvicorn would report as crashes."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, asyncio.CancelledError) or "CancelledError" in str(record.msg))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _on_any_port(names: Sequence[str]) -> list[str]:
    return [form for name in names for form in (name, f"{name}:*")]


async def _health(_: Request) -> Response:
    """Says nothing of the store or the APIs: their outage must not take every replica away."""
    return JSONResponse({"status": "ok"})


class _ThisMachineOnly:
    """An app cannot know where it will be bound, and anyone can write `Host: localhost`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        peer = scope.get("client")
        refusal = PlainTextResponse(f"Serving other machines {_NEEDS_CLIENTS}", 403)
        await (refusal if peer and not is_loopback(peer[0]) else self._app)(scope, receive, send)
