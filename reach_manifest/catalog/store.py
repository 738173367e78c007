"""Long results, kept for a while so that a model can read on. Each is private to its caller."""

import hashlib
import threading
from collections import OrderedDict
from time import monotonic
from typing import Any, Protocol

from reach_manifest.core.config import Limits
from reach_manifest.core.store import redis_client


class StoreError(Exception):
    """The store cannot be reached. The message holds no address or password."""


class Store(Protocol):
    def put(self, owner: str, key: str, payload: bytes) -> None: ...

    def get(self, owner: str, key: str) -> bytes | None: ...


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class MemoryStore:
    """Past a bound, the oldest results go."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        # (owner, key) to (expiry, payload), oldest first.
        self._kept: OrderedDict[tuple[str, str], tuple[float, bytes]] = OrderedDict()

    def put(self, owner: str, key: str, payload: bytes) -> None:
        limits = self._limits
        with self._lock:
            self._expire()
            self._kept[owner, key] = monotonic() + limits.kept_seconds, payload
            self._kept.move_to_end((owner, key))
            own = [name for name in self._kept if name[0] == owner]
            self._trim(own, limits.caller_kept_results, limits.caller_kept_bytes)
            self._trim(list(self._kept), limits.kept_results, limits.kept_bytes)

    def get(self, owner: str, key: str) -> bytes | None:
        with self._lock:
            self._expire()
            return self._kept.get((owner, key), (0, None))[1]

    def _expire(self) -> None:
        while self._kept and next(iter(self._kept.values()))[0] <= monotonic():
            self._kept.popitem(last=False)

    def _trim(self, names: list[tuple[str, str]], count: int, room: int) -> None:
        for position, name in enumerate(reversed(names)):
            room -= len(self._kept[name][1])
            if position >= count or room < 0:
                del self._kept[name]


# `MemoryStore.put`, as one atomic step. KEYS: the result, its owner's list of results and the list
# of all, both newest first. ARGV: the payload, its life in ms, and each list's count and bytes.
_PUT = """
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
for list = 2, 3 do
    redis.call('LREM', KEYS[list], 0, KEYS[1])
    redis.call('LPUSH', KEYS[list], KEYS[1])
    redis.call('PEXPIRE', KEYS[list], ARGV[2])
    local count, room = tonumber(ARGV[2 * list - 1]), tonumber(ARGV[2 * list])
    for position, name in ipairs(redis.call('LRANGE', KEYS[list], 0, -1)) do
        room = room - redis.call('STRLEN', name)
        if position > count or room < 0 then
            redis.call('DEL', name)
            redis.call('LREM', KEYS[2], -1, name)
            redis.call('LREM', KEYS[3], -1, name)
        end
    end
end
"""
_PREFIX = "reach:results"


class RedisStore:
    """Shared by the replicas of a server, so that any of them can go on reading."""

    def __init__(self, url: str, limits: Limits) -> None:
        self._limits = limits
        self._client: Any = redis_client(url)

    def put(self, owner: str, key: str, payload: bytes) -> None:
        limits = self._limits
        keys = f"{_PREFIX}:{owner}:{key}", f"{_PREFIX}:{owner}", _PREFIX
        life = int(limits.kept_seconds * 1000)
        own = limits.caller_kept_results, limits.caller_kept_bytes
        overall = limits.kept_results, limits.kept_bytes
        self._run("EVAL", _PUT, len(keys), *keys, payload, life, *own, *overall)

    def get(self, owner: str, key: str) -> bytes | None:
        return self._run("GET", f"{_PREFIX}:{owner}:{key}")

    def _run(self, *command: object) -> bytes | None:
        from redis import RedisError

        try:
            reply: bytes | None = self._client.execute_command(*command)
        except RedisError as error:
            raise StoreError(f"the store of results failed ({type(error).__name__})") from error
        return reply
