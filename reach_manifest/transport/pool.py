"""HTTP/1.1 connections, and the idle ones that are kept for each event loop.

A connection is an httpx transport: h11 on an asyncio socket. httpx's own puts a pool, locks and
anyio between the same two, and looks at every connection for every request, which was over a
third of the CPU of a whole call. It still serves the routes that go through a proxy.
"""

import asyncio
import atexit
import contextvars
import os
import select
import ssl
import sys
import time
import urllib.request
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator
from concurrent import futures
from functools import lru_cache
from pathlib import Path
from socket import SOCK_STREAM, getaddrinfo
from typing import Any, NamedTuple

import aiohappyeyeballs
import h11
import httpx

from reach_manifest.core.rules import Tls

_MOST_HEADER_BYTES = 100 * 1024
_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305
# A server may answer before it has read a large body, whose rest would pass for the next request.
_UPLOAD_BYTES = 64 * 1024


class Connection(httpx.AsyncBaseTransport):
    """Serves one request at a time, sends it once, and connects anew when it has to."""

    def __init__(self, trust: ssl.SSLContext | None) -> None:
        self._trust = trust
        self._socket: _Socket | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions.get("timeout", {})
        if self._socket is None or not self._socket.is_reusable():
            await self.aclose()
            self._socket = await self._connect(request.url, timeouts.get("connect"))
        socket = self._socket
        socket.send(request, await request.aread(), timeouts.get("read"))
        while not isinstance(head := await socket.next_event(), h11.Response):
            if head is h11.PAUSED:  # anything else is on the way to an answer, as is 100 Continue
                raise httpx.RemoteProtocolError("it switched to another protocol")
        return httpx.Response(head.status_code, headers=head.headers.raw_items(), stream=socket)

    async def aclose(self) -> None:
        if self._socket:
            self._socket.transport.abort()

    async def _connect(self, url: httpx.URL, seconds: float | None) -> "_Socket":
        host, port = url.raw_host.decode(), url.port or (443 if self._trust else 80)
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds):
                # asyncio can race the addresses itself, but leaks a socket when it is cancelled.
                first = await aiohappyeyeballs.start_connection(
                    await _addresses(host, port), happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
                )
                _, socket = await loop.create_connection(
                    _Socket,
                    sock=first,
                    ssl=self._trust,
                    server_hostname=host if self._trust else None,
                )
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(str(error) or "it did not answer") from error
        return socket


async def _addresses(host: str, port: int) -> list[Any]:
    try:
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=SOCK_STREAM)
    except RuntimeError:  # once the main thread has ended, executors take no more work
        return getaddrinfo(host, port, type=SOCK_STREAM)


class _Socket(asyncio.Protocol, httpx.AsyncByteStream):
    """As a stream, it is the body of the current response."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._http = h11.Connection(h11.CLIENT, _MOST_HEADER_BYTES)
        self._arrival: asyncio.Future[None] | None = None
        self._silence: float | None = None
        self._broke: Exception | None = None
        self._has_uploaded = False

    def is_reusable(self) -> bool:
        if self._http.our_state is not h11.IDLE or self.transport.is_closing():
            return False
        # The server may have hung up while the loop was too busy to notice.
        descriptor = self.transport.get_extra_info("socket").fileno()
        if sys.platform == "win32":
            return not select.select([descriptor], [], [], 0)[0]
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        return not poll.poll(0)

    def send(self, request: httpx.Request, body: bytes, silence: float | None) -> None:
        self._silence, self._has_uploaded = silence, len(body) > _UPLOAD_BYTES
        try:
            head = h11.Request(
                method=request.method, target=request.url.raw_path, headers=request.headers.raw
            )
            end = h11.EndOfMessage()
            events = (head, h11.Data(body), end) if body else (head, end)
            message = b"".join(self._http.send(event) or b"" for event in events)
        except h11.LocalProtocolError as error:
            raise httpx.LocalProtocolError(str(error)) from error
        self.transport.write(message)

    async def next_event(self) -> Any:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                await self._more_data()
        except h11.RemoteProtocolError as error:
            _, is_closed = self._http.trailing_data
            cause = "it was closed before the answer ended" if is_closed else str(error)
            raise httpx.RemoteProtocolError(cause) from error
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        http = self._http
        is_done = http.our_state is http.their_state is h11.DONE
        if is_done and http.trailing_data == (b"", False) and not self._has_uploaded:
            http.start_next_cycle()
            self.transport.resume_reading()
        else:
            self.transport.abort()

    async def _more_data(self) -> None:
        if self._broke:
            raise httpx.ReadError(str(self._broke))
        self._arrival = arrival = asyncio.get_running_loop().create_future()
        self.transport.resume_reading()
        try:
            await (asyncio.wait_for(arrival, self._silence) if self._silence else arrival)
        except TimeoutError as error:
            raise httpx.ReadTimeout("it fell silent") from error

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if self._http.our_state is h11.IDLE:
            self.transport.abort()  # unasked for, it must never pass for the next caller's answer
            return
        self._http.receive_data(data)
        if not self._wake():
            self.transport.pause_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if error is None:
            self._http.receive_data(b"")
        self._broke = error
        self._wake()

    def _wake(self) -> bool:
        if self._arrival is None or self._arrival.done():
            return False
        self._arrival.set_result(None)
        return True


MOST_CONNECTIONS = 256  # for each event loop, and no more than a quarter of the open files allowed
_KEEP_SECONDS = 4.0  # many servers hang up at 5, and a change sent just then would be in doubt


class Route(NamedTuple):
    """All that makes one connection unlike another."""

    origin: str
    proxy: str | None
    ca_file: str | None
    ca_folder: str | None
    tls: Tls | None = None
    versions: tuple[int, ...] = ()  # of its files, so that a renewed certificate is used

    def secured(self, tls: Tls) -> "Route":
        files = filter(None, (tls.ca, tls.cert, tls.key))
        return self._replace(tls=tls, versions=tuple(Path(f).stat().st_mtime_ns for f in files))

    @classmethod
    def from_environment(cls, origin: str) -> "Route":
        scheme, _, host = origin.partition("://")
        proxies = {} if urllib.request.proxy_bypass(host) else urllib.request.getproxies()
        proxy = proxies.get(scheme) or proxies.get("all")
        env = os.environ.get
        ca_file = env("SSL_CERT_FILE") or env("REQUESTS_CA_BUNDLE") or env("CURL_CA_BUNDLE")
        proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        return cls(origin, proxy, ca_file, env("SSL_CERT_DIR"))

    def connect(self) -> httpx.AsyncBaseTransport:
        if not self.proxy and not self.origin.startswith("https"):
            return Connection(None)
        trust = _trust(self._replace(origin="", proxy=None))
        if not self.proxy:
            return Connection(trust)
        try:
            return httpx.AsyncHTTPTransport(verify=trust, proxy=self.proxy)
        except (ValueError, httpx.InvalidURL):  # whose message may quote a password
            raise ValueError(
                "the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is no valid URL"
            ) from None


@lru_cache(maxsize=64)
def _trust(route: Route) -> ssl.SSLContext:
    """The environment's authorities, or else the system's and Mozilla's; and the manifest's."""
    if route.ca_file or route.ca_folder:
        trust = ssl.create_default_context(cafile=route.ca_file, capath=route.ca_folder)
    else:
        import certifi

        if sys.platform in ("darwin", "win32"):  # elsewhere, OpenSSL's store is the system's
            from truststore import SSLContext

            trust = SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        else:
            trust = ssl.create_default_context()
        trust.load_verify_locations(certifi.where())
    tls = route.tls or Tls()
    try:
        if file := tls.ca:
            trust.load_verify_locations(file)
        if file := tls.cert:
            # Given no function, OpenSSL would ask for the password on the terminal.
            trust.load_cert_chain(file, tls.key or None, lambda: tls.password)
    except ssl.SSLError as error:
        if file == tls.ca:
            raise ValueError(f"{file} holds no PEM certificate") from error
        raise ValueError(f"{file} is not PEM, or its key or password does not fit") from error
    return trust


def _most_connections() -> int:
    if sys.platform == "win32":
        return MOST_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MOST_CONNECTIONS if files < 0 else min(MOST_CONNECTIONS, files // 4)


class Pool:
    def __init__(self) -> None:
        self._idle: defaultdict[Route, deque[tuple[float, httpx.AsyncBaseTransport]]]
        self._idle = defaultdict(deque)
        self.pid = os.getpid()
        self._most = _most_connections()
        self.turns = asyncio.Semaphore(self._most)  # hold one for as long as a connection is out
        self._sweep: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._lifetime = self._until_the_loop_ends()

    @classmethod
    async def current(cls) -> "Pool":
        loop = asyncio.get_running_loop()
        if (pool := _pools.get(loop)) is None:
            for dead in [other for other in list(_pools) if other.is_closed()]:
                _pools.pop(dead, None)
            pool = _pools[loop] = cls()
            await anext(pool._lifetime)
        return pool

    @property
    def has_idle(self) -> bool:
        return any(list(self._idle.values()))

    def take(self, route: Route) -> httpx.AsyncBaseTransport:
        stack = self._idle[route]
        is_fresh = stack and time.monotonic() - stack[-1][0] < _KEEP_SECONDS
        return stack.pop()[1] if is_fresh else route.connect()

    async def give_back(self, route: Route, transport: httpx.AsyncBaseTransport) -> None:
        if len(self._idle) > 1 and sum(map(len, self._idle.values())) >= self._most:
            await transport.aclose()
            return
        self._idle[route].append((time.monotonic(), transport))
        self._sweep_later()

    def _sweep_later(self) -> None:
        """Close the connections that have been idle for too long, whether or not a call comes."""

        async def sweep() -> None:
            await self.close_idle(since=time.monotonic() - _KEEP_SECONDS)
            self._sweep = None
            if self._idle:
                self._sweep_later()

        def start() -> None:
            self._sweep = asyncio.create_task(sweep())

        if self._sweep is None:
            loop = asyncio.get_running_loop()
            self._sweep = loop.call_later(_KEEP_SECONDS / 2, start, context=contextvars.Context())

    async def close_idle(self, *, since: float = float("inf")) -> None:
        stale = []
        for route, stack in list(self._idle.items()):
            while stack and stack[0][0] < since:
                stale.append(stack.popleft()[1])
            if not stack:
                del self._idle[route]
        for transport in stale:
            await transport.aclose()
        await asyncio.sleep(0)  # asyncio closes the sockets on its next turn

    async def _until_the_loop_ends(self) -> AsyncGenerator[None]:
        """`asyncio.run` closes open generators last, which makes one a hook for the loop's end."""
        try:
            yield
        finally:
            if self._sweep:
                self._sweep.cancel()
            await self.close_idle()


_pools: dict[asyncio.AbstractEventLoop, Pool] = {}


def close_idle_connections(*, wait: float = 0) -> None:
    """From any thread. Each loop closes its own as soon as it runs."""
    closing = [
        asyncio.run_coroutine_threadsafe(pool.close_idle(), loop)
        for loop, pool in list(_pools.items())
        if loop.is_running() and pool.pid == os.getpid() and pool.has_idle
    ]
    futures.wait(closing, wait)


atexit.register(close_idle_connections, wait=1)
