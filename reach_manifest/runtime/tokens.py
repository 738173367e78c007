"""Fetched tokens: kept for each credential, and fetched once however many calls are waiting."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Failure
from reach_manifest.core.store import MemoryStore

EARLY_SECONDS = 30  # a token is renewed this long before it runs out


class Tokens:
    def __init__(self) -> None:
        self._known = MemoryStore()
        # Futures of the threading kind, since callers may be on any thread or loop.
        self._fetching: dict[tuple[int, str], Future[Failure | None]] = {}

    async def get(
        self,
        key: str,
        fetch: Callable[[], Awaitable[tuple[str, float]]],
        *,
        driver: Driver,
        deadline: float,
        refused: frozenset[str],
    ) -> str:
        """`fetch` gives a token and its lifetime. `refused` are those that the API turned away."""
        flight = os.getpid(), key  # a fetch that was under way at a fork never ends in the child
        while (token := await self._get(key, driver)) is None or token in refused:
            mine: Future[Failure | None] = Future()
            if (other := self._fetching.setdefault(flight, mine)) is not mine:
                if failure := await driver.io(_outcome(other, deadline)):
                    raise Failure(failure.kind, failure.message, failure.hint)
                refused = frozenset()
                continue
            failed = None
            try:
                if (token := await self._get(key, driver)) is None or token in refused:
                    token, seconds = await fetch()
                    lifetime = max(seconds - EARLY_SECONDS, seconds / 2)
                    await self._known.put(driver, key, token.encode(), lifetime)
                return token
            except Failure as error:
                failed = error if error.kind != "timeout" else None  # others may have more time
                raise
            finally:
                del self._fetching[flight]
                mine.set_result(failed)
        return token

    async def _get(self, key: str, driver: Driver) -> str | None:
        token = await self._known.get(driver, key)
        return token.decode() if token else None


async def _outcome(fetching: Future[Failure | None], deadline: float) -> Failure | None:
    waiting = asyncio.wrap_future(fetching)
    await asyncio.wait([waiting], timeout=deadline - time.monotonic())
    return waiting.result() if waiting.done() else Failure("timeout", "Logging in took too long.")
