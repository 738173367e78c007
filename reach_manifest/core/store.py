"""Where values are kept for a while: in memory, in a private file, or in Redis.

Each kind of store supplies three operations on bytes. Quotas, and waiting without blocking an
event loop, are written once on top of them.
"""

import logging
import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from reach_manifest.core import jsondata
from reach_manifest.core.text import needs_extra

if TYPE_CHECKING:
    from sqlite3 import Connection

    from reach_manifest.core.drivers import Driver

T = TypeVar("T")
Change = Callable[[bytes | None], bytes | None]  # the old value to the new; None is no value

_SWEEP_SECONDS = 10
_FILE_LOCK_SECONDS = 10
_LONGEST_LOCK, _LOCK_POLL_SECONDS = 3600, 0.05
_REDIS_SECONDS = 2
_LOG_SECONDS = 10  # between the lines about one outage
_REDIS_PREFIX = "reach:"


class StoreError(ValueError):
    """A store is set up wrongly or cannot be reached. The message holds no password."""


class Quota(NamedTuple):
    """A bound on the values that are put under one `name`. Past it, the oldest go."""

    name: str
    values: int
    bytes: int


def state_folder() -> Path:
    """This user's private folder for logs, conversations and the file store."""
    from platformdirs import user_state_path

    return user_state_path("reach-manifest")


def digest(*parts: object) -> str:
    """A key that stands for these values and reveals none of them."""
    from hashlib import sha256

    return sha256(ascii(parts).encode()).hexdigest()


class _Ledger:
    """The keys under one quota and their sizes, oldest first."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes, self._total = sizes, sum(sizes.values())

    def enter(self, quota: Quota, key: str, size: int, gone: set[str]) -> set[str]:
        """Add a key and forget those that are `gone`. Gives the keys that no longer fit."""
        self._total += size - self.sizes.pop(key, 0)
        self.sizes[key] = size
        self._total -= sum(self.sizes.pop(name, 0) for name in gone)
        evicted = set()
        while self._total > quota.bytes or len(self.sizes) > quota.values:
            evicted.add(oldest := next(iter(self.sizes)))
            self._total -= self.sizes.pop(oldest)
        return evicted


class Store(ABC):
    """Bytes by key, each for a lifetime of its own. Any operation may raise `StoreError`."""

    is_shared = False  # with other machines
    _waits = True  # for a disk or a network

    async def get(self, driver: "Driver", key: str) -> bytes | None:
        return await self._run(driver, partial(self._get, key))

    async def put(
        self,
        driver: "Driver",
        key: str,
        value: bytes | None,
        seconds: float,
        quotas: Sequence[Quota] = (),
    ) -> None:
        """Set a value, or remove it with None. List the narrowest quota first."""
        await self._run(driver, partial(self._put_within, key, value, seconds, quotas))

    async def update(
        self, driver: "Driver", key: str, change: Change, seconds: float
    ) -> bytes | None:
        """Change a value in one atomic step, and give the old one. `change` may run again."""
        return await self._run(driver, partial(self._update, key, change, seconds))

    @asynccontextmanager
    async def locked(
        self, driver: "Driver", key: str, deadline: float, seconds: float
    ) -> AsyncIterator[None]:
        """Hold a lock among all who share the store. It lapses after `seconds`, as after a crash.

        Raises `TimeoutError` if it is not free by `deadline`, a `time.monotonic()`.
        """
        import asyncio

        key, holder, claim = f"lock:{key}", os.urandom(8).hex(), b""

        def take(held: bytes | None) -> bytes | None:
            nonlocal claim
            is_free = held is None or float(held.split()[0]) < time.time()
            claim = f"{time.time() + seconds} {holder}".encode() if is_free else b""
            return claim or held

        while True:
            await self.update(driver, key, take, _LONGEST_LOCK)
            if claim:
                break
            if time.monotonic() > deadline:
                raise TimeoutError
            await driver.io(asyncio.sleep(_LOCK_POLL_SECONDS))
        try:
            yield
        finally:
            # Without the driver, since nothing may be awaited after Ctrl-C.
            with suppress(StoreError):
                self._update(key, lambda held: None if held == claim else held, _LONGEST_LOCK)

    @abstractmethod
    def _get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def _put(self, key: str, value: bytes | None, seconds: float) -> None: ...

    @abstractmethod
    def _update(self, key: str, change: Change, seconds: float) -> bytes | None: ...

    async def _run(self, driver: "Driver", operation: Callable[[], T]) -> T:
        result: T = await driver.invoke(operation) if self._waits else operation()
        return result

    def _put_within(
        self, key: str, value: bytes | None, seconds: float, quotas: Sequence[Quota]
    ) -> None:
        self._put(key, value, seconds)
        evicted: set[str] = set()
        for quota in quotas:
            evicted |= self._admit(quota, key, len(value or b""), evicted, seconds)
        for name in evicted:
            self._put(name, None, 0)

    def _admit(self, quota: Quota, key: str, size: int, gone: set[str], seconds: float) -> set[str]:
        """Enter a key in its quota's ledger, which is a value too. Gives those that must go."""
        evicted: set[str] = set()

        def enter(stored: bytes | None) -> bytes:
            nonlocal evicted
            ledger = _Ledger(jsondata.loads(stored or b"{}"))
            evicted = ledger.enter(quota, key, size, gone)
            return jsondata.encode(ledger.sizes)

        self._update(f"quota:{quota.name}", enter, seconds)
        return evicted


class MemoryStore(Store):
    """For one process."""

    _waits = False

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, bytes]] = {}  # each with the time that it expires
        self._locks: dict[int, threading.RLock] = {}
        self._ledgers: dict[str, tuple[float, _Ledger]] = {}  # not as values, which would be slow
        self._next_sweep = 0.0

    @property
    def _lock(self) -> threading.RLock:
        """One for each process, since a fork may happen while another thread holds it."""
        return self._locks.get(os.getpid()) or self._locks.setdefault(
            os.getpid(), threading.RLock()
        )

    def _get(self, key: str) -> bytes | None:
        entry = self._entries.get(key)
        return entry[1] if entry and time.monotonic() < entry[0] else None

    def _put(self, key: str, value: bytes | None, seconds: float) -> None:
        now = time.monotonic()
        with self._lock:
            if now > self._next_sweep:
                self._entries = {k: entry for k, entry in self._entries.items() if now < entry[0]}
                self._ledgers = {k: entry for k, entry in self._ledgers.items() if now < entry[0]}
                self._next_sweep = now + _SWEEP_SECONDS
            if value is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = now + seconds, value

    def _update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._lock:
            old = self._get(key)
            self._put(key, change(old), seconds)
        return old

    def _admit(self, quota: Quota, key: str, size: int, gone: set[str], seconds: float) -> set[str]:
        with self._lock:
            _, ledger = self._ledgers.get(quota.name) or (0, _Ledger({}))
            self._ledgers[quota.name] = time.monotonic() + seconds, ledger
            return ledger.enter(quota, key, size, gone)


class FileStore(Store):
    """For all of one user's processes on a machine: an SQLite file in the state folder."""

    @property
    def path(self) -> Path:
        return state_folder() / "store.sqlite"

    def _get(self, key: str) -> bytes | None:
        if not os.path.exists(self.path):  # noqa: PTH110  (pathlib's raises for a closed folder)
            return None
        with self._transaction() as file:
            return self._select(file, key)

    def _put(self, key: str, value: bytes | None, seconds: float) -> None:
        self._update(key, lambda _: value, seconds)

    def _update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._transaction() as file:
            old, now = self._select(file, key), time.time()
            file.execute("DELETE FROM entries WHERE key = ? OR expires <= ?", (key, now))
            if (new := change(old)) is not None:
                file.execute("INSERT INTO entries VALUES (?, ?, ?)", (key, new, now + seconds))
        return old

    @staticmethod
    def _select(file: "Connection", key: str) -> bytes | None:
        query = "SELECT value FROM entries WHERE key = ? AND expires > ?"
        row = file.execute(query, (key, time.time())).fetchone()
        return bytes(row[0]) if row else None

    @contextmanager
    def _transaction(self) -> Iterator["Connection"]:
        import sqlite3

        path = self.path
        try:
            # Only if it is new: closing a file drops the locks that SQLite holds on it elsewhere.
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path, timeout=_FILE_LOCK_SECONDS)) as file, file:
                file.execute("PRAGMA secure_delete = ON")
                file.execute("BEGIN IMMEDIATE")
                file.execute("CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, value, expires)")
                file.execute("CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires)")
                yield file
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{path} cannot be used: {cause}") from error


class RedisStore(Store):
    """For replicas on several machines. It connects on first use."""

    is_shared = True
    _quiet_until = 0.0

    def __init__(self, url: str) -> None:
        try:
            import redis
        except ImportError:
            raise StoreError(needs_extra("A store", "redis")) from None
        try:
            self.client: Any = redis.Redis.from_url(
                url, socket_timeout=_REDIS_SECONDS, socket_connect_timeout=_REDIS_SECONDS
            )
        except ValueError:
            raise StoreError("The store must be a URL such as redis://HOST:6379/0.") from None
        # Left to the garbage collector, a socket may go before the connection that would close it.
        weakref.finalize(self, self.client.close)

    def ping(self) -> None:
        with self.translating_errors():
            self.client.ping()

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise a failure of `client` as a `StoreError`."""
        from redis import RedisError

        try:
            yield
        except (RedisError, TypeError) as error:  # a TypeError is an unknown option in the URL
            message = f"Redis failed: {str(error).rstrip('.')}"
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _LOG_SECONDS
                logging.getLogger(__name__).error("%s", message)
            raise StoreError(message) from None

    def _get(self, key: str) -> bytes | None:
        with self.translating_errors():
            value: bytes | None = self.client.get(_REDIS_PREFIX + key)
        return value

    def _put(self, key: str, value: bytes | None, seconds: float) -> None:
        with self.translating_errors():
            self._write(self.client, key, value, seconds)

    def _update(self, key: str, change: Change, seconds: float) -> bytes | None:
        def attempt(pipeline: Any) -> bytes | None:
            old: bytes | None = pipeline.get(_REDIS_PREFIX + key)
            pipeline.multi()
            self._write(pipeline, key, change(old), seconds)
            return old

        with self.translating_errors():
            old: bytes | None = self.client.transaction(
                attempt, _REDIS_PREFIX + key, value_from_callable=True
            )
        return old

    @staticmethod
    def _write(client: Any, key: str, value: bytes | None, seconds: float) -> None:
        if value is None:
            client.delete(_REDIS_PREFIX + key)
        else:
            client.set(_REDIS_PREFIX + key, value, px=max(int(seconds * 1000), 1))
