"""Every kind of store keeps the same promises."""

import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.store import FileStore, MemoryStore, Quota, RedisStore, StoreError


@pytest.fixture(params=["memory", "file", "redis"])
def store(request):
    if request.param == "redis":
        return RedisStore(request.getfixturevalue("redis").url)
    return MemoryStore() if request.param == "memory" else FileStore()


def kept(store, keys):
    return "".join(key for key in keys if block(store.get(BLOCKING, key)))


def test_a_value_lasts_for_its_lifetime_or_until_it_is_removed(store):
    for key, seconds in (("a", 0.01), ("b", 60), ("c", 60)):
        block(store.put(BLOCKING, key, b"x", seconds))
    block(store.put(BLOCKING, "c", None, 0))
    time.sleep(0.05)
    assert kept(store, "abcd") == "b"


def test_updates_from_many_threads_lose_none(store):
    def count(_):
        return block(store.update(BLOCKING, "n", lambda old: (old or b"") + b".", 60)) or b""

    with ThreadPoolExecutor(8) as pool:
        assert sorted(map(len, pool.map(count, range(40)))) == list(range(40))


def test_past_a_quota_the_oldest_go(store):
    def put(key, owner, size=1):
        quotas = Quota(owner, values=2, bytes=10), Quota("all", values=4, bytes=12)
        block(store.put(BLOCKING, key, b"x" * size, 60, quotas))

    for key, owner in zip("abcde", "xyyyx", strict=True):
        put(key, owner)
    assert kept(store, "abcde") == "acde"
    put("f", "z", size=10)
    assert kept(store, "abcdef") == "def"


def test_the_file_is_private_and_a_fault_names_it(tmp_path, monkeypatch):
    block(FileStore().put(BLOCKING, "a", b"x", 60))
    assert stat.S_IMODE(FileStore().path.stat().st_mode) == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(FileStore().path))
    with pytest.raises(StoreError, match=r"store\.sqlite cannot be used"):
        block(FileStore().put(BLOCKING, "a", b"x", 60))
