"""A manifest's rate limits, as moving windows in this process or in a store that replicas share."""

import threading
import time
from functools import cache, partial
from math import ceil
from typing import TYPE_CHECKING

from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Failure
from reach_manifest.core.store import RedisStore, Store
from reach_manifest.core.tool import Tool

if TYPE_CHECKING:
    from limits import RateLimitItem
    from limits.storage import Storage
    from limits.strategies import RateLimiter


Window = tuple["RateLimitItem", str]

# After a hit, a memory store looks through all its keys. Many small ones keep that short.
_MEMORY_STORES = 256


class Rates:
    def __init__(self, store: Store) -> None:
        self._store = store if isinstance(store, RedisStore) else None
        self._limiters: dict[int, RateLimiter] = {}
        self._starting = threading.Lock()

    async def spend(self, tool: Tool, caller: str | None, driver: Driver) -> None:
        if self._store:
            await driver.invoke(partial(self._spend, tool, caller))
        else:
            self._spend(tool, caller)

    def _spend(self, tool: Tool, caller: str | None) -> None:
        from limits.errors import StorageError

        # A caller's own first: when replicas race, its refusal then costs the others nothing.
        rules = sorted(tool.rate_limits, key=lambda rule: not rule.per_caller)
        windows = dict.fromkeys(
            (_rate(rule.limit), ascii((rule.bucket, caller) if rule.per_caller else rule.bucket))
            for rule in rules
        )
        try:
            if not (full := self._count(list(windows))):
                return
            waits = {w[0]: self._limiter(w[1]).get_window_stats(*w).reset_time for w in full}
        except StorageError:
            message = "Nothing was done, because the store that counts calls cannot be reached."
            raise Failure("unreachable", message) from None
        rate = max(waits, key=waits.__getitem__)
        hint = f"Wait {max(ceil(waits[rate] - time.time()), 1)} s before calling again."
        raise Failure("rate_limited", f"{tool.name} is limited to {rate}.", hint)

    def _count(self, windows: list[Window]) -> list[Window]:
        """Count a call in every window, or give those that are full and use up no allowance."""
        if full := [window for window in windows if not self._limiter(window[1]).test(*window)]:
            return full
        return next(([w] for w in windows if not self._limiter(w[1]).hit(*w)), [])

    def _limiter(self, key: str) -> "RateLimiter":
        from limits import storage, strategies

        number = 0 if self._store else hash(key) % _MEMORY_STORES
        with self._starting:
            if number not in self._limiters:
                counts = _in_redis(self._store) if self._store else storage.MemoryStorage()
                self._limiters[number] = strategies.MovingWindowRateLimiter(counts)
            return self._limiters[number]


def _in_redis(store: RedisStore) -> "Storage":
    from limits.storage import RedisStorage

    pool = store.client.connection_pool
    return RedisStorage(
        "redis://", connection_pool=pool, key_prefix="reach:rates", wrap_exceptions=True
    )


@cache
def _rate(limit: str) -> "RateLimitItem":
    from limits import parse

    return parse(limit)
