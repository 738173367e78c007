"""Streamable HTTP: who may connect, a health route, and a graceful stop."""

import asyncio
import ipaddress
import logging
import math
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import TokenVerifier
from mcp.server.transport_security import TransportSecuritySettings
from sse_starlette.sse import AppStatus
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from reach_manifest.serve.auth import KnownClients, SetupError
from reach_manifest.serve.elicitation import relaying
from reach_manifest.serve.server import McpServer
from reach_manifest.serve.stdio import stopping_with
from reach_manifest.toolbox import runtime_of

Clients = Mapping[str, str] | TokenVerifier | None

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HOST = r"(?:[\w.-]+|\[[\w:.%]+\])(?::(?:\d+|\*))?"
_ORIGIN = rf"[\w+.-]+://{_HOST}|(?!https?:)[\w+.-]+://\*"
# An approved call carries its arguments twice, the second time escaped and sealed.
_BODY_TO_ARGUMENTS = 4
_NEEDS_CLIENTS = "needs a token for each client: set REACH_CLIENTS, or pass --clients FILE."


def asgi_app(
    server: McpServer,
    *,
    clients: Clients = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> Starlette:
    """An app that serves `/mcp` and `/health`. Without `clients`, to this machine only.

    `clients` maps names to bearer tokens, or is a `TokenVerifier` of the SDK. `hosts` and `origins`
    are accepted besides loopback's.
    """
    settings, runtime = server.catalog.settings, runtime_of(server.catalog)
    if clients is None and (named := [*filter(lambda h: not is_loopback(h), hosts)]):
        raise SetupError(f"Serving as {named[0]} {_NEEDS_CLIENTS}")
    _check_form(hosts, _HOST, "a host, such as mcp.example.com")
    _check_form(origins, _ORIGIN, "an origin, such as https://app.example.com")
    if runtime.store.is_shared and not server.has_seal_key:
        raise SetupError(
            "Replicas need a common key to seal approvals: set REACH_SEAL_KEY (`seal_key` in "
            "Python) to the same 32 or more random characters on each."
        )
    verifier = KnownClients(clients) if isinstance(clients, Mapping) else clients
    app = server.streamable_http_app(
        stateless_http=runtime.store.is_shared,
        max_request_body_size=_BODY_TO_ARGUMENTS * settings.limits.argument_bytes,
        transport_security=TransportSecuritySettings(
            allowed_hosts=_on_any_port([*_LOOPBACK, *hosts]),
            allowed_origins=[*_on_any_port([f"http://{host}" for host in _LOOPBACK]), *origins],
        ),
        token_verifier=verifier,
        custom_starlette_routes=[Route("/health", _health)],
    )
    # The SDK answers a GET with a stream that never ends, and would hold up a graceful stop.
    app.router.routes.insert(0, Route("/mcp", _no_stream, methods=["GET"]))
    if runtime.store.is_shared:
        app.add_middleware(relaying, runtime)
    if verifier is None:
        app.add_middleware(_ThisMachineOnly)
    else:
        app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(verifier))
    return app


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
    box = server.catalog.box
    longest = max([box.settings.limits.call_seconds, *(t.timeout or 0 for t in box.tools.values())])
    config = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=math.ceil(longest), ws="none"
    )
    # Left on, it cuts the streams on which older clients get their results.
    AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
    runner = _Runner(config)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    # Uvicorn raises the signal again once it has stopped, and an orderly stop is no failure.
    with stopping_with(runner.handle_exit), _listen(host, port) as listener:
        on_ready(f"http://{name}:{listener.getsockname()[1]}/mcp")
        asyncio.run(runner.serve([listener]))


class _Runner(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """From Python 3.12, uvicorn would wait for open connections even after a second Ctrl-C."""
        waiting = asyncio.create_task(super().shutdown(sockets))
        try:
            while not (waiting.done() or self.force_exit):
                await asyncio.wait([waiting], timeout=0.1)
        finally:
            waiting.cancel()


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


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


async def _no_stream(_: Request) -> Response:
    return Response(status_code=405, headers={"Allow": "POST, DELETE"})


class _ThisMachineOnly:
    """An app cannot know where it will be bound, and anyone can write `Host: localhost`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        peer = scope.get("client")
        refusal = PlainTextResponse(f"Serving other machines {_NEEDS_CLIENTS}", 403)
        await (refusal if peer and not is_loopback(peer[0]) else self._app)(scope, receive, send)
