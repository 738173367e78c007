"""Sockets: send one request once, within a deadline and a size, and say whether it left."""

import asyncio
import random
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from io import BytesIO
from typing import Any

import httpx

from reach_manifest.core.headers import Headers, asked_wait
from reach_manifest.core.media import EVENT_STREAM
from reach_manifest.core.result import ErrorKind
from reach_manifest.core.routes import ROUTE_ORIGIN
from reach_manifest.core.rules import Tls
from reach_manifest.transport.compression import NotDecodable, decompress
from reach_manifest.transport.pool import Pool, Route, close_idle_connections

__all__ = [
    "HEADERS",
    "Network",
    "Reply",
    "Request",
    "TooManyRedirects",
    "TransportFault",
    "as_response",
    "asked_wait",
    "backoff",
    "follow_redirects",
    "is_allowed_host",
    "join_url",
    "origin_of",
    "redirect_target",
]


@dataclass(frozen=True, slots=True, repr=False)  # any part may hold a secret
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)  # with lower-case names
    body: bytes = b""


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    request: httpx.Request
    status: int
    headers: Headers
    raw_headers: list[tuple[bytes, bytes]]
    body: bytes  # decompressed
    stopped: str = ""  # what cut an event stream short


class TransportFault(Exception):
    """`sent` is false only if the request provably never left. `status` came before the fault."""

    def __init__(
        self, kind: ErrorKind, message: str, *, sent: bool = True, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.sent = sent
        self.status = status


def origin_of(url: str) -> str:
    """The scheme, host and port, as in `https://example.com:8443`."""
    start = ROUTE_ORIGIN.match(url)
    return _origin(start[0] if start else url)


@lru_cache(maxsize=256)
def _origin(url: str) -> str:
    parsed = _parse(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


def join_url(base: httpx.URL, reference: str) -> str:
    return str(_parse(reference, base).copy_with(fragment=None, userinfo=b""))


def redirect_target(reply: Reply) -> str | None:
    if reply.status in (301, 302, 303, 307, 308) and "location" in reply.headers:
        return join_url(reply.request.url, reply.headers["location"])
    return None


def is_allowed_host(url: str, patterns: Iterable[str]) -> bool:
    """A pattern is a host, with or without a port, in which `*` matches anything."""
    parsed = _parse(url)
    names = (
        parsed.host,
        f"{parsed.host}:{parsed.port or (443 if parsed.scheme == 'https' else 80)}",
    )
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns for name in names)


def _parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        parsed = base.join(url) if base else httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 65536:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise TransportFault("unreachable", f"{url[:200]!r} is not an HTTP URL", sent=False)


async def read_body(response: httpx.Response, max_bytes: int) -> bytes:
    if response.is_stream_consumed:  # a mock transport's, which httpx has already decoded
        return _within(response.content, max_bytes)
    received = BytesIO()
    await _receive(response, received, max_bytes)
    return _within(_decompressed(response, received, max_bytes), max_bytes)


async def _read_events(
    response: httpx.Response, max_bytes: int, deadline: float
) -> tuple[bytes, str]:
    """The whole events of a stream that may never end, and what stopped it if it did not."""
    received = BytesIO()
    try:
        async with asyncio.timeout(deadline - time.monotonic() - _STREAM_MARGIN):
            await _receive(response, received, max_bytes)
    except TimeoutError:
        stopped = "the time ran out"
    except TransportFault:
        stopped = "it reached the limit on size"
    except httpx.HTTPError:
        stopped = "its connection broke"
    else:
        return _within(_decompressed(response, received, max_bytes), max_bytes), ""
    body = _decompressed(response, received, max_bytes, is_whole=False)
    ends = (
        body.rfind(blank) + len(blank) for blank in (b"\n\n", b"\r\n\r\n", b"\r\r") if blank in body
    )
    return body[: max(ends, default=0)], stopped


async def _receive(response: httpx.Response, received: BytesIO, max_bytes: int) -> None:
    assert isinstance(response.stream, AsyncIterable)
    async for chunk in response.stream:
        if received.tell() + len(chunk) > max_bytes:
            raise _too_large(max_bytes)
        received.write(chunk)


def _decompressed(
    response: httpx.Response, received: BytesIO, max_bytes: int, *, is_whole: bool = True
) -> bytes:
    if not (encoding := response.headers.get("content-encoding")):
        return received.getvalue()
    try:
        return decompress(received.getvalue(), encoding, max_bytes, is_whole=is_whole)
    except NotDecodable as error:
        raise TransportFault("upstream", str(error)) from None


def _within(body: bytes, max_bytes: int) -> bytes:
    if len(body) > max_bytes:
        raise _too_large(max_bytes)
    return body


def _too_large(max_bytes: int) -> TransportFault:
    return TransportFault("too_large", f"the answer is larger than {max_bytes:,} bytes")


HEADERS = {
    "accept": "application/json, */*;q=0.8",
    "accept-encoding": "gzip",
    "user-agent": "reach-manifest",
}
_CONNECT_SECONDS = 10
_STREAM_MARGIN = 0.05  # seconds, so that a stream is left before the whole call is
_LONGEST_BACKOFF = 8
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class Network:
    """Its coroutines need an event loop: run them through a driver's `io`."""

    def __init__(self, transport: Any = None, tls: Tls | None = None) -> None:
        self._tls = tls  # for the requests that bring none
        plain = isinstance(transport, httpx.BaseTransport)
        if plain and not isinstance(transport, httpx.AsyncBaseTransport):
            transport = _InThread(transport)
        self._transport: httpx.AsyncBaseTransport | None = transport
        self._route_to = lru_cache(maxsize=1_000)(Route.from_environment)

    async def send(
        self,
        request: Request,
        *,
        deadline: float,
        max_bytes: int,
        signer: httpx.Auth | None = None,
        tls: Tls | None = None,
        is_stream: bool = False,
    ) -> Reply:
        """The whole reply by `deadline`, a `time.monotonic()`, or a `TransportFault`.

        Of an event stream, what has come by then is kept. `is_stream` takes any answer for one.
        """
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TransportFault("timeout", "the time for this call ran out", sent=False)
        origin = origin_of(request.url)
        status = None  # given to this request, and not to one that a signer makes for itself

        async def exchange(outgoing: httpx.Request) -> Reply:
            nonlocal status
            outgoing.extensions["tls"] = tls or self._tls
            to = origin_of(str(outgoing.url)) if signer else origin
            async with self._open(to, outgoing) as response:
                if not signer or (to == origin and outgoing.url.path == first.url.path):
                    status = response.status_code
                raw, stopped = response.headers.raw, ""
                headers = Headers.of(raw)
                has_events = is_stream or headers.get("content-type", "").startswith(EVENT_STREAM)
                if has_events and not response.is_stream_consumed:
                    body, stopped = await _read_events(response, max_bytes, deadline)
                else:
                    body = await read_body(response, max_bytes)
            return Reply(outgoing, response.status_code, headers, raw, body, stopped)

        try:
            async with asyncio.timeout(seconds):
                first = _to_httpx(request, seconds)
                return await (_signed(first, signer, exchange) if signer else exchange(first))
        except (TransportFault, httpx.HTTPError, OSError) as error:
            fault = _as_fault(error, origin)
            fault.status = status
            fault.sent |= status not in (None, 401)  # a signer may have sent it once before
            raise fault from None  # httpx's errors carry the request, secrets and all

    @asynccontextmanager
    async def stream(self, request: Request, *, silence: float) -> AsyncIterator[httpx.Response]:
        """A response to read as it comes, which may fall silent for so many seconds."""
        origin = origin_of(request.url)
        try:
            outgoing = _to_httpx(request, silence)
            outgoing.extensions["timeout"] |= {"read": silence, "write": silence}
            async with self._open(origin, outgoing) as response:
                yield response
        except httpx.HTTPError as error:
            raise _as_fault(error, origin) from None

    def close(self) -> None:
        close_idle_connections()

    @asynccontextmanager
    async def _open(self, origin: str, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        if self._transport:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                yield response
            return
        pool = await Pool.current()
        await _take_turn(pool, request)
        try:
            try:
                route, tls = self._route_to(origin), request.extensions.get("tls")
                route = route.secured(tls) if tls and origin.startswith("https") else route
                transport = pool.take(route)
            except (OSError, ValueError, ImportError) as error:
                message = f"the proxy or the certificates cannot be used: {error}"
                raise TransportFault("unreachable", message, sent=False) from None
            try:
                async with aclosing(await transport.handle_async_request(request)) as response:
                    yield response
            except BaseException:
                await transport.aclose()
                raise
            await pool.give_back(route, transport)
        finally:
            pool.turns.release()


async def _take_turn(pool: Pool, request: httpx.Request) -> None:
    if not pool.turns.locked():
        await pool.turns.acquire()
        return
    try:
        await asyncio.wait_for(
            pool.turns.acquire(), request.extensions.get("timeout", {}).get("pool")
        )
    except TimeoutError:
        message = "the call's time ran out while it waited for a free connection"
        raise TransportFault("timeout", message, sent=False) from None


class _InThread(httpx.AsyncBaseTransport):
    """A caller's sync-only transport, such as `httpx.WSGITransport`."""

    def __init__(self, transport: httpx.BaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await asyncio.to_thread(self._transport.handle_request, request)
        body = await asyncio.to_thread(response.read)
        return _decoded_response(request, response.status_code, response.headers.raw, body)


async def _signed(
    request: httpx.Request,
    signer: httpx.Auth,
    exchange: Callable[[httpx.Request], Awaitable[Reply]],
) -> Reply:
    """Send each request that the signer asks for, and give the last reply."""
    reply = None
    async with aclosing(signer.async_auth_flow(request)) as flow:
        while True:
            try:
                request = await (flow.asend(as_response(reply)) if reply else anext(flow))
            except Exception as error:
                if reply and isinstance(error, StopAsyncIteration):
                    return reply
                message = f"the request could not be signed: {type(error).__name__}: {error}"
                raise TransportFault("auth", message, sent=False) from None
            reply = await exchange(request)


def _to_httpx(request: Request, seconds: float) -> httpx.Request:
    # Connecting gives up before the deadline does, which proves that nothing was sent.
    timeout = {"connect": min(_CONNECT_SECONDS, seconds * 0.9)}
    # So does waiting for a turn. A change that left with no time to spare would end in doubt.
    timeout["pool"] = seconds * (0.9 if request.method == "GET" else 0.5)
    try:
        return httpx.Request(
            request.method,
            request.url,
            headers=[(name.encode(), value.encode()) for name, value in request.headers.items()],
            content=request.body or None,
            extensions={"timeout": timeout},
        )
    except (httpx.InvalidURL, UnicodeError) as error:
        raise httpx.LocalProtocolError(str(error)) from error


def as_response(reply: Reply) -> httpx.Response:
    return _decoded_response(reply.request, reply.status, reply.raw_headers, reply.body)


def _decoded_response(
    request: httpx.Request, status: int, headers: list[tuple[bytes, bytes]], body: bytes
) -> httpx.Response:
    kept = [pair for pair in headers if pair[0].lower() != b"content-encoding"]
    return httpx.Response(status, headers=kept, content=body, request=request)


def _as_fault(error: Exception, origin: str) -> TransportFault:
    if isinstance(error, TransportFault):
        return error
    cause = str(error) or type(error).__name__
    if isinstance(error, _NEVER_LEFT):
        return TransportFault("unreachable", f"cannot connect to {origin}: {cause}", sent=False)
    if isinstance(error, httpx.LocalProtocolError):
        return TransportFault(
            "invalid_arguments", f"the request is not valid HTTP: {cause}", sent=False
        )
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return TransportFault("timeout", f"{origin} did not answer in time")
    return TransportFault("unreachable", f"the connection to {origin} broke: {cause}")


def backoff(attempt: int, first: float, asked: float | None) -> float:
    """Seconds to wait before trying again: what the server asked for, or a growing pause.

    Both are jittered, so that callers who failed together do not come back together.
    """
    pause = min(first * 2.0 ** min(attempt, 30), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
    return pause if asked is None else asked + pause / 10


class TooManyRedirects(Exception):
    pass


async def follow_redirects(
    request: Request,
    send: Callable[[Request], Awaitable[Reply]],
    onward: Callable[[Request, Reply], Request | None],
    limit: int,
) -> Reply:
    """Send a request, and then each one that `onward` makes of a reply, until it makes none."""
    for _ in range(limit + 1):
        reply = await send(request)
        if (following := onward(request, reply)) is None:
            return reply
        request = following
    raise TooManyRedirects(f"more than {limit} redirects")
