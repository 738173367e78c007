"""The Redis in which replicas keep what they share."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from redis import Redis


_TIMEOUT_SECONDS = 2


class StoreError(ValueError):
    """Says what is wrong with a store's setting, without the URL's password."""


def redis_client(url: str) -> "Redis":
    """It connects on first use."""
    try:
        import redis
    except ImportError:
        raise StoreError('A store needs the `redis` extra: pip install ".[redis]"') from None
    try:
        return redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS
        )
    except ValueError:
        raise StoreError("The store must be a URL such as redis://HOST:6379/0.") from None


V = TypeVar("V")


class Recent(Generic[V]):
    """The last `size` values, each for its own lifetime."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, tuple[float, V]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> V | None:
        entry = self._entries.get(key)
        return entry[1] if entry and time.monotonic() < entry[0] else None

    def put(self, key: Hashable, value: V, *, seconds: float) -> None:
        with self._lock:
            self._entries[key] = time.monotonic() + seconds, value
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
