"""A ticket for each open question, so that one yes runs one call.

The store lists the tickets that are still good, not the spent ones: if it forgets, nothing runs.
"""

import asyncio
from functools import partial
from secrets import token_urlsafe
from typing import Any, Protocol

from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Failure
from reach_manifest.core.store import Recent, redis_client
from reach_manifest.serve.auth import SetupError

_MOST_OPEN = 100_000
_POLL_SECONDS = 0.2
_PREFIX = "reach:approvals:"


class Tickets(Protocol):
    async def issue(self, seconds: int) -> str: ...

    async def redeem(self, ticket: str) -> bool:
        """True the first time only."""


class MemoryTickets:
    def __init__(self) -> None:
        self._open: Recent[list[bool]] = Recent(_MOST_OPEN)

    async def issue(self, seconds: int) -> str:
        self._open.put(ticket := token_urlsafe(), [True], seconds=seconds)
        return ticket

    async def redeem(self, ticket: str) -> bool:
        unused = self._open.get(ticket)
        return unused.pop() if unused else False


class RedisTickets:
    def __init__(self, url: str) -> None:
        """Connects at once, so that a wrong address stops the server and not its first call."""
        self._client: Any = redis_client(url)
        from redis import RedisError

        self._failures = RedisError
        try:
            self._client.ping()
        except (RedisError, TypeError) as error:  # a TypeError is an unknown option in the URL
            raise SetupError(f"The store cannot be used: {error}") from None

    async def issue(self, seconds: int) -> str:
        await self._run("SET", _PREFIX + (ticket := token_urlsafe()), "", "EX", seconds)
        return ticket

    async def redeem(self, ticket: str) -> bool:
        return bool(await self._run("DEL", _PREFIX + ticket))

    async def answer(self, ticket: str, answer: bytes) -> None:
        """Leave an answer for the replica that waits for it."""
        await self._run("SET", _PREFIX + ticket, answer, "XX", "KEEPTTL")

    async def await_answer(self, ticket: str) -> bytes:
        # Polled, since a blocking read would hold a thread for as long as the user thinks.
        while (answer := await self._run("GET", _PREFIX + ticket)) == b"":
            await asyncio.sleep(_POLL_SECONDS)
        if not await self.redeem(ticket):
            raise TimeoutError
        return bytes(answer)

    async def _run(self, *command: object) -> Any:
        try:
            return await AWAITING.invoke(partial(self._client.execute_command, *command))
        except self._failures:
            message = "Nothing was done, because the store of approvals cannot be reached."
            raise Failure("unreachable", message) from None
